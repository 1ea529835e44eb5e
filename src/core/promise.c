/* The leaf that the program settles, with its cancel, its offers and its abandoning. */
#include "promise.h"

#include <asynccancel/adapter.h>
#include <asynccancel/deadline.h>

#include "task.h"

enum { DATA_OFFSET = (sizeof(ac__promise_t) + AC__GRAIN - 1) / AC__GRAIN * AC__GRAIN };

static ac__promise_t *promise_of(const ac_task_t *task) {
  return (ac__promise_t *)task;
}

static const char *describe(const ac_task_t *task) {
  const char *name = promise_of(task)->type->name;
  return name ? name : "promise";
}

static bool must_be_told(const ac_task_t *task) {
  return task->flags & AC__CANCEL && ac__promise_state(task) < AC__TOLD &&
         promise_of(task)->type->cancel;
}

static bool has_offer(const ac_task_t *task) {
  return ac__promise_state(task) == AC__OFFERED || ac__promise_state(task) == AC__TOLD_OFFERED;
}

/* For an open promise. */
static void set_offer(ac_task_t *task, bool has_one) {
  bool was_told = ac__promise_state(task) >= AC__TOLD;
  ac__set_promise_state(task, has_one ? (was_told ? AC__TOLD_OFFERED : AC__OFFERED)
                                      : (was_told ? AC__TOLD : AC__WAITING));
}

static AC__NOINLINE void call_cancel(ac_task_t *task) {
  unsigned was_in_call = task->flags & AC__IN_CALL;
  ac__set_promise_state(task, AC__TOLD);
  ac__call_promise(task, promise_of(task)->type->cancel);
  ac__set_flags(task, was_in_call);
}

/* The cancel has queued it already, so it is looked at afterwards. */
bool ac_deliver_cancel(ac_task_t *promise) {
  ac__require_task(promise);
  bool is_due = AC__UNLIKELY(promise->flags & AC__CANCEL) && promise->kind == &ac__promise_kind &&
                ac__state(promise) == AC__RUNNING && must_be_told(promise);
  if (is_due) call_cancel(promise);
  return is_due;
}

/* Drops the late value of an abandoned promise, and lets go of that. */
static void release_abandoned(ac_loop_t *loop, ac_task_t *promise, ac_result_t late) {
  if (late.status == AC_ERROR) ac__report_lost(loop, describe(promise), &late);
  ac__discard(&late);
  ac__release_promise(promise);
  loop->closing.holds--;
}

/* Until its settle comes, it holds itself. */
static AC__COLD ac_task_t *end_abandoned(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__set_state(task, AC__DONE);
  loop->closing.holds++;
  if (ac__promise_state(task) == AC__SETTLED_LATE) {
    release_abandoned(loop, task, task->result);
  } else {
    task->refs++;
  }
  return ac__end_with(task, result, ac_cancelled());
}

ac_task_t *ac__wake_promise(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (has_offer(task) && !(task->flags & AC__LOST && must_be_told(task))) {
    /* What it takes must reach its race before a rival has a turn, so this one must have room. */
    if (AC__UNLIKELY(loop->turn_left <= 0)) {
      ac__put_off(loop, task);
      return NULL;
    }
    set_offer(task, false);
    ac__call_promise(task, task->take);
  }
  if (AC__UNLIKELY(must_be_told(task))) call_cancel(task);
  if (ac__has_its_result(task)) return ac__end_promise(task, result);
  if (AC__UNLIKELY(!ac__is_open_promise(task))) return end_abandoned(loop, task, result);
  if (has_offer(task)) ac__enqueue(loop, task);
  return NULL;
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (ac__has_its_result(task) && ac__is_never_reached(task)) {
    ac_result_t unwanted = task->result;
    task->result = ac_cancelled();
    ac__set_state(task, AC__DONE); /* the drop may look at it */
    ac__discard(&unwanted);
    return ac__end_promise(task, result);
  }
  if (ac__phase(task)) return ac__wake_promise(loop, task, result);
  /* Under an abort, a cleanup's close still has to happen. */
  bool must_begin = (task->flags & (AC__ABORT | AC__SKIP)) == AC__ABORT &&
                    !promise_of(task)->type->cancel && ac__in_cleanup(task);
  if (must_begin || !(task->flags & AC__CANCEL)) {
    return ac__begin_promise(loop, task, result) ? task : NULL;
  }
  ac__set_promise_state(task, AC__SETTLED);
  task->result = ac_cancelled();
  return ac__end_promise(task, result);
}

static void interrupt(ac_loop_t *loop, ac_task_t *task) {
  if (must_be_told(task)) ac__enqueue_once(loop, task);
}

const ac__kind_t ac__promise_kind = {
    .start = start, .wake = ac__wake_promise, .interrupt = interrupt, .describe = describe};

static AC__INLINE ac_task_t *init(ac_task_t *task, const ac_promise_type_t *type, void *data) {
  static const ac_promise_type_t no_type = {0};
  if (AC__UNLIKELY(!type || !type->start)) ac__set_flags(task, AC__INVALID);
  promise_of(task)->type = type ? type : &no_type;
  promise_of(task)->data = data;
  task->try_now = NULL;
  return ac__finish_vital(task);
}

ac_task_t *ac_promise(ac_loop_t *loop, const ac_promise_type_t *type, void *data) {
  ac_task_t *task = ac__new_task(loop, &ac__promise_kind, sizeof(ac__promise_t), AC__CAN_DEFER);
  if (AC__UNLIKELY(!task)) {
    if (!type || !type->release) return ac__no_memory(loop);
    task = ac__init_task(loop, ac__take_reserve(loop, sizeof(ac__promise_t)), &ac__promise_kind,
                         AC__NO_MEMORY);
  }
  return init(task, type, data);
}

void *ac_promise_alloc(ac_loop_t *loop, const ac_promise_type_t *type, size_t size) {
  if (AC__UNLIKELY(size > PTRDIFF_MAX)) return NULL;
  ac_task_t *task = ac__new_task(loop, &ac__promise_kind, DATA_OFFSET + size, AC__CAN_DEFER);
  if (AC__UNLIKELY(!task)) return NULL;
  char *data = (char *)task + DATA_OFFSET;
  init(task, type, data);
  return data;
}

ac_task_t *ac_promise_of(void *data) {
  return (ac_task_t *)(void *)((char *)data - DATA_OFFSET);
}

/* ---- A settle that comes after the end gets a task of its own, which keeps the value ---- */

typedef struct {
  ac_task_t task;
  ac_task_t *promise;
  ac_result_t value;
} late_t;

static ac_task_t *drop_late_value(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac_task_t *promise = ((late_t *)task)->promise;
  if (!ac_ended(promise)) { /* its release has to come last */
    ac__put_off(loop, task);
    return NULL;
  }
  release_abandoned(loop, promise, ((late_t *)task)->value);
  ac_unref(promise);
  return ac__end_with(task, result, ac_ok(0));
}

static void settle_late(ac_loop_t *loop, ac_task_t *promise, const ac_result_t *result) {
  static const ac__kind_t kind = {
      .name = "late value", .wake = drop_late_value, .is_plumbing = true};
  late_t *late = (late_t *)ac__new_vital_task(loop, &kind, sizeof *late, 0);
  late->promise = promise;
  late->value = *result;
  late->task.since_ms = loop->clock.batch_ms;
  late->task.refs = late->task.flags = 0;
  ac__set_state(&late->task, AC__RUNNING);
  ac__enqueue(loop, &late->task);
}

/* ---- Settling ---- */

static AC__COLD void settle_with_checks(ac_task_t *task, ac_status_t status, int error,
                                        int64_t value, ac_cleanup_cb drop, uint64_t loan) {
  ac_loop_t *loop = ac__require_task(task);
  ac_result_t result = {status, error, {value}, drop, loan};
  ac__check_thread(loop, "ac_settle");
  ac__move_in_place(&result);
  bool is_late = ac__promise_state(task) == AC__ABANDONED;
  if (task->kind != &ac__promise_kind || !(is_late || ac__is_open_promise(task))) {
    /* The program cannot tell a promise that had no memory from one that works. */
    if (task != loop->no_memory) {
      ac_report(task, AC_REPORT_MISUSE, "it was settled twice, or it is not a promise");
    }
    ac__discard(&result);
    return;
  }
  if (loop->options.debug) ac__check_result_outlives(task, &result);
  bool stopped = result.error == UV_ECANCELED || result.error == UV_EAI_CANCELED;
  if (stopped && result.status == AC_ERROR && (is_late || task->flags & AC__CANCEL)) {
    result.status = AC_CANCELLED;
    result.error = UV_ECANCELED;
  }
  ac__set_promise_state(task, is_late ? AC__SETTLED_LATE : AC__SETTLED);
  if (is_late && ac__state(task) != AC__RUNNING) {
    settle_late(loop, task, &result);
    return;
  }
  task->result = result;
  if (!ac__unstarted(task)) ac__enqueue_once(loop, task);
}

extern inline void ac_settle(ac_task_t *promise, ac_result_t result);

/* Leaving out the checks saves a sixth of the time of the `spawn` benchmark. */
void ac_settle_fields(ac_task_t *promise, ac_status_t status, int error, int64_t value,
                      ac_cleanup_cb drop, uint64_t loan) {
  if (AC__UNLIKELY(!promise || !(promise->flags & AC__EXPECTS_SETTLE) || status == AC_ERROR ||
                   (drop && loan))) {
    settle_with_checks(promise, status, error, value, drop, loan);
    return;
  }
  ac__set_promise_state(promise, AC__SETTLED);
  promise->result = (ac_result_t){status, error, {value}, drop, 0};
  ac__enqueue_once(ac__loop_of(promise), promise);
}

/* Whether `task` is a promise that has begun and is still open. If it never was, that
 * is reported. */
static bool is_open(const ac_task_t *task, const char *complaint) {
  if (AC__UNLIKELY(task->kind != &ac__promise_kind || ac__unstarted(task))) {
    ac_report(task, AC_REPORT_MISUSE, complaint);
    return false;
  }
  return ac__is_open_promise(task);
}

void ac_offer(ac_task_t *promise, void (*take)(ac_task_t *promise, void *data)) {
  ac_loop_t *loop = ac__require_task(promise);
  if (AC__UNLIKELY(!take)) ac__fatal("NULL was passed to ", __func__);
  if (!is_open(promise, "it was passed to ac_offer, but is not a promise that has begun")) return;
  promise->take = take;
  set_offer(promise, true);
  ac__enqueue_once(loop, promise);
}

void ac_on_await(ac_task_t *promise, int64_t (*try_now)(void *data)) {
  if (AC__LIKELY(promise && promise->flags == AC__CAN_DEFER &&
                 promise->kind == &ac__promise_kind)) {
    promise->try_now = try_now;
  }
}

void ac_on_idle(ac_task_t *promise, int64_t (*quiet_ms)(void *data)) {
  ac__require_task(promise);
  if (is_open(promise, "it was passed to ac_on_idle, but is not a promise that has begun")) {
    promise->quiet_ms = quiet_ms;
  }
}

void ac_abandon(ac_task_t *promise) {
  ac_loop_t *loop = ac__require_task(promise);
  if (!is_open(promise, "it was passed to ac_abandon, but is not a promise that has begun")) return;
  ac__set_promise_state(promise, AC__ABANDONED);
  ac__enqueue_once(loop, promise);
}
