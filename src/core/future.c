/* A promise with no work of its own, which any task may settle. */
#include <asynccancel/sync.h>

#include "promise.h"
#include "task.h"

static void start(ac_task_t *promise, void *data) {
  (void)promise, (void)data;
}

static void cancel(ac_task_t *promise, void *data) {
  (void)data;
  ac_settle(promise, ac_cancelled());
}

static const ac_promise_type_t type = {"future", start, cancel, NULL};

ac_task_t *ac_future(ac_loop_t *loop) {
  return ac_promise(loop, &type, NULL);
}

bool ac_fulfill(ac_task_t *future, ac_result_t result) {
  const ac_loop_t *loop = ac__require_task(future);
  bool is_future = future->kind == &ac__promise_kind && ((ac__promise_t *)future)->type == &type;
  if (!is_future && future != loop->no_memory) {
    ac_report(future, AC_REPORT_MISUSE, "it was passed to ac_fulfill, but is not an ac_future");
  }
  /* One that is waiting can still take a result that comes together with its cancel. */
  bool will_never_wait = ac__unstarted(future) && future->flags & AC__CANCEL;
  bool is_wanted = is_future && ac__is_open_promise(future) && !will_never_wait;
  if (is_wanted) {
    ac_settle(future, result);
  } else {
    ac_result_clear(&result);
  }
  return is_wanted;
}
