#include <asynccancel/promise.h>

#include "task.h"

typedef struct {
  ac__leaf_t leaf; /* once an abandoned promise has ended, its cleanup is the late value's drop */
  const ac_promise_type_t *type;
  void *data;
} promise_t;

enum { DATA_OFFSET = (sizeof(promise_t) + AC__GRAIN - 1) / AC__GRAIN * AC__GRAIN };

/* Bits of `phase`. */
enum { TOLD = 1, SETTLED = 2, ABANDONED = 4, LEFT_BEHIND = 8 };

static promise_t *promise_of(const ac_task_t *task) {
  return (promise_t *)task;
}

static void release(ac_task_t *task) {
  const promise_t *promise = promise_of(task);
  if (promise->type->release) promise->type->release(promise->data);
}

/* Whatever the callback does to its promise is seen to when it returns, so nothing is queued. */
static AC__INLINE void call(ac_task_t *task, void (*callback)(ac_task_t *, void *)) {
  ac__set_flags(task, AC__QUEUED);
  callback(task, promise_of(task)->data);
  ac__clear_flags(task, AC__QUEUED);
}

static AC__INLINE ac_task_t *deliver(ac_task_t *task, ac_result_t *result) {
  ac__copy_result(result, &task->result);
  if (AC__UNLIKELY(result->status == AC_ERROR)) ac__seal(task, result);
  release(task);
  return task;
}

static AC__COLD ac_task_t *wake_abandoned(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__leaf_t *leaf = &promise_of(task)->leaf;
  if (task->phase & LEFT_BEHIND) {
    if (leaf->cleanup) leaf->cleanup(leaf->data);
    release(task);
    loop->holds--;
    ac_unref(task);
    return NULL;
  }
  /* The cleanup runs here, where a settle from inside it still finds the promise in one piece. */
  ac__set_flags(task, AC__QUEUED);
  if (task->flags & AC__DEFERS && !(task->phase & SETTLED)) {
    ac__clear_flags(task, AC__DEFERS);
    leaf->cleanup(leaf->data);
  }
  ac__clear_flags(task, AC__QUEUED);
  if (task->phase & SETTLED) {
    ac_result_t late = task->result;
    if (late.status == AC_ERROR) ac__seal(task, &late);
    ac__discard(&late);
    release(task);
  } else {
    task->phase |= LEFT_BEHIND;
    task->refs++;
    loop->holds++;
    if (loop->slice < 1) loop->slice = 1; /* it must end now, since its settle will queue it */
  }
  return ac__end_with(task, result, ac_cancelled());
}

static bool must_be_told(const ac_task_t *task) {
  return task->flags & AC__CANCEL && !task->phase && promise_of(task)->type->cancel;
}

static ac_task_t *wake(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (AC__LIKELY(task->phase == SETTLED)) return deliver(task, result);
  if (must_be_told(task)) {
    task->phase = TOLD;
    call(task, promise_of(task)->type->cancel);
  }
  if (task->phase & ABANDONED) return wake_abandoned(loop, task, result);
  return task->phase & SETTLED ? deliver(task, result) : NULL;
}

/* Under an abort, a cleanup's close still has to happen. */
static AC__COLD bool begins_anyway(const ac_task_t *task) {
  return (task->flags & (AC__ABORT | AC__SKIP)) == AC__ABORT && !promise_of(task)->type->cancel &&
         ac__in_cleanup(task);
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (AC__UNLIKELY(task->phase)) return wake(loop, task, result);
  if (AC__UNLIKELY(task->flags & AC__CANCEL) && !begins_anyway(task)) {
    task->phase = SETTLED;
    release(task);
    return ac__end_with(task, result, ac_cancelled());
  }
  call(task, promise_of(task)->type->start);
  if (task->phase == SETTLED) return deliver(task, result);
  return AC__UNLIKELY(task->phase || task->flags & AC__CANCEL) ? wake(loop, task, result) : NULL;
}

static void interrupt(ac_loop_t *loop, ac_task_t *task) {
  if (must_be_told(task)) ac__enqueue_once(loop, task);
}

static const char *describe(const ac_task_t *task) {
  const char *name = promise_of(task)->type->name;
  return name ? name : "promise";
}

static const ac__kind_t kind = {
    .start = start, .wake = wake, .interrupt = interrupt, .describe = describe};

static AC__INLINE ac_task_t *init(ac_task_t *task, const ac_promise_type_t *type, void *data) {
  static const ac_promise_type_t no_type = {0};
  promise_of(task)->type = type ? type : &no_type;
  promise_of(task)->data = data;
  if (AC__UNLIKELY(!type || !type->start)) ac__set_flags(task, AC__INVALID);
  return ac__finish_vital(task);
}

ac_task_t *ac_promise(ac_loop_t *loop, const ac_promise_type_t *type, void *data) {
  ac_task_t *task = ac__new_task(loop, &kind, sizeof(promise_t), AC__CAN_DEFER);
  if (AC__UNLIKELY(!task)) {
    if (!type || !type->release) return ac__no_memory(loop);
    task = ac__init_task(loop, ac__take_reserve(loop, sizeof(promise_t)), &kind, AC__NO_MEMORY);
  }
  return init(task, type, data);
}

void *ac_promise_alloc(ac_loop_t *loop, const ac_promise_type_t *type, size_t size) {
  if (AC__UNLIKELY(size > PTRDIFF_MAX)) return NULL;
  ac_task_t *task = ac__new_task(loop, &kind, DATA_OFFSET + size, AC__CAN_DEFER);
  if (AC__UNLIKELY(!task)) return NULL;
  char *data = (char *)task + DATA_OFFSET;
  init(task, type, data);
  return data;
}

ac_task_t *ac_promise_of(void *data) {
  return (ac_task_t *)(void *)((char *)data - DATA_OFFSET);
}

static bool is_promise(const ac_task_t *task) {
  return task->kind->start == start;
}

static AC__COLD void settle_unusually(ac_loop_t *loop, ac_task_t *task, ac_result_t result) {
  if (!is_promise(task) || task->phase & SETTLED) {
    /* One that failed for lack of memory cannot be told from one that works, so that is no fault.
     */
    if (task != loop->no_memory) {
      ac_report(task, AC_REPORT_MISUSE, "settled twice, or it is not a promise");
    }
    ac__discard(&result);
    return;
  }
  bool stopped = result.error == UV_ECANCELED || result.error == UV_EAI_CANCELED;
  if (stopped && result.status == AC_ERROR && (task->flags & AC__CANCEL || task->phase)) {
    result.status = AC_CANCELLED;
    result.error = UV_ECANCELED;
  }
  task->phase |= SETTLED;
  if (task->phase & LEFT_BEHIND) {
    if (result.status == AC_ERROR) ac__report_lost(loop, describe(task), &result);
    promise_of(task)->leaf.cleanup = result.drop;
    promise_of(task)->leaf.data = result.ptr;
  } else {
    task->result = result;
  }
  if (!ac__unstarted(task)) ac__enqueue_once(loop, task);
}

void ac_settle(ac_task_t *promise, ac_result_t result) {
  ac_loop_t *loop = ac__require_task(promise);
  ac__check_thread(loop, "ac_settle");
  if (AC__UNLIKELY(promise->kind != &kind || promise->phase || result.status == AC_ERROR ||
                   ac__state(promise) != AC__RUNNING)) {
    settle_unusually(loop, promise, result);
    return;
  }
  promise->phase = SETTLED;
  ac__copy_result(&promise->result, &result);
  ac__enqueue_once(loop, promise);
}

void ac_abandon(ac_task_t *promise) {
  ac_loop_t *loop = ac__require_task(promise);
  if (!is_promise(promise) || ac__unstarted(promise)) {
    ac_report(promise, AC_REPORT_MISUSE, "abandoned, but it is not a promise that has begun");
  } else if (!(promise->phase & (SETTLED | ABANDONED))) {
    promise->phase |= ABANDONED;
    ac__enqueue_once(loop, promise);
  }
}
