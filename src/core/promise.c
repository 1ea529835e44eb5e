/* The leaf that the program settles, with its cancel, its offers and its abandoning. */
#include "promise.h"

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

static AC__COLD ac_task_t *wake_abandoned(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__leaf_t *leaf = &promise_of(task)->leaf;
  if (task->flags & AC__LEFT_BEHIND) {
    ac_result_t late = {.ptr = leaf->data, .drop = leaf->cleanup, .loan = task->result.loan};
    ac__discard(&late);
    ac__release_promise(task);
    loop->closing.holds--;
    ac_unref(task);
    return NULL;
  }
  /* Only a task from the queue is sure to end at once, and the settle will need its place there. */
  if (!(task->flags & AC__QUEUED_TO_END)) {
    ac__set_flags(task, AC__QUEUED_TO_END);
    ac__enqueue(loop, task);
    return NULL;
  }
  /* The cleanup runs here, where a settle from inside it still finds the promise in one piece. */
  if (task->flags & AC__DEFERS && !(task->flags & AC__SETTLED)) {
    task->flags ^= AC__DEFERS | AC__IN_CALL;
    leaf->cleanup(leaf->data);
    ac__clear_flags(task, AC__IN_CALL);
  }
  if (task->flags & AC__SETTLED) {
    ac__set_state(task, AC__DONE);
    ac_result_t late = task->result;
    if (late.status == AC_ERROR) ac__seal(task, &late);
    ac__discard(&late);
    ac__release_promise(task);
  } else {
    ac__set_flags(task, AC__LEFT_BEHIND);
    task->refs++;
    loop->closing.holds++;
    loop->must_end = task;
  }
  return ac__end_with(task, result, ac_cancelled());
}

static bool must_be_told(const ac_task_t *task) {
  return (task->flags & (AC__CANCEL | AC__TOLD | AC__SETTLED | AC__ABANDONED)) == AC__CANCEL &&
         promise_of(task)->type->cancel;
}

static bool has_offer(const ac_task_t *task) {
  return (task->flags & (AC__OFFERED | AC__SETTLED | AC__ABANDONED)) == AC__OFFERED;
}

ac_task_t *ac__wake_promise(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (has_offer(task) && !(task->flags & AC__LOST && must_be_told(task))) {
    /* What it takes must reach its race before a rival has a turn, so this one must have room. */
    if (AC__UNLIKELY(loop->turn_left <= 0)) {
      ac__put_off(loop, task);
      return NULL;
    }
    ac__clear_flags(task, AC__OFFERED);
    ac__call_promise(task, task->take);
  }
  if (AC__UNLIKELY(must_be_told(task))) {
    ac__clear_flags(task, AC__OFFERED);
    ac__set_flags(task, AC__TOLD);
    ac__call_promise(task, promise_of(task)->type->cancel);
  }
  if (AC__UNLIKELY(task->flags & AC__ABANDONED)) return wake_abandoned(loop, task, result);
  if (task->flags & AC__SETTLED) return ac__end_promise(task, result);
  if (has_offer(task)) ac__enqueue(loop, task);
  return NULL;
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (ac__phase(task)) return ac__wake_promise(loop, task, result);
  /* Under an abort, a cleanup's close still has to happen. */
  bool must_begin = (task->flags & (AC__ABORT | AC__SKIP)) == AC__ABORT &&
                    !promise_of(task)->type->cancel && ac__in_cleanup(task);
  if (must_begin || !(task->flags & AC__CANCEL)) {
    return ac__begin_promise(loop, task, result) ? task : NULL;
  }
  ac__set_flags(task, AC__SETTLED);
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

static AC__COLD void settle_with_checks(ac_task_t *task, ac_status_t status, int error,
                                        int64_t value, ac_cleanup_cb drop, uint64_t loan) {
  ac_loop_t *loop = ac__require_task(task);
  ac_result_t result = {status, error, {value}, drop, loan};
  ac__check_thread(loop, "ac_settle");
  ac__consume(&result);
  if (task->kind != &ac__promise_kind || task->flags & AC__SETTLED) {
    /* The program cannot tell a promise that had no memory from one that works. */
    if (task != loop->no_memory) {
      ac_report(task, AC_REPORT_MISUSE, "settled twice, or it is not a promise");
    }
    ac__discard(&result);
    return;
  }
  if (loop->options.debug) ac__check_result_outlives(task, &result);
  bool stopped = result.error == UV_ECANCELED || result.error == UV_EAI_CANCELED;
  if (stopped && result.status == AC_ERROR && task->flags & (AC__CANCEL | AC__ABANDONED)) {
    result.status = AC_CANCELLED;
    result.error = UV_ECANCELED;
  }
  ac__clear_flags(task, AC__EXPECTS_SETTLE);
  ac__set_flags(task, AC__SETTLED);
  if (task->flags & AC__LEFT_BEHIND) {
    /* Its outcome stays for those who hold it, so the late value goes where there is room. */
    if (result.status == AC_ERROR) ac__report_lost(loop, describe(task), &result);
    promise_of(task)->leaf.cleanup = result.drop;
    promise_of(task)->leaf.data = result.ptr;
    task->result.loan = result.loan;
  } else {
    task->result = result;
  }
  if (!ac__unstarted(task)) ac__enqueue_once(loop, task);
}

extern inline void ac_settle(ac_task_t *promise, ac_result_t result);

/* The short way earns a sixth in `spawn`. */
void ac_settle_fields(ac_task_t *promise, ac_status_t status, int error, int64_t value,
                      ac_cleanup_cb drop, uint64_t loan) {
  if (AC__UNLIKELY(!promise || !(promise->flags & AC__EXPECTS_SETTLE) || status == AC_ERROR ||
                   (drop && loan))) {
    settle_with_checks(promise, status, error, value, drop, loan);
    return;
  }
  promise->flags ^= AC__EXPECTS_SETTLE | AC__SETTLED;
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
  return !(task->flags & (AC__SETTLED | AC__ABANDONED));
}

void ac_offer(ac_task_t *promise, void (*take)(ac_task_t *promise, void *data)) {
  ac_loop_t *loop = ac__require_task(promise);
  if (AC__UNLIKELY(!take)) ac__fatal("NULL was passed to ", __func__);
  if (!is_open(promise, "offered something, but it is not a promise that has begun")) return;
  promise->take = take;
  ac__set_flags(promise, AC__OFFERED);
  ac__enqueue_once(loop, promise);
}

void ac_on_idle(ac_task_t *promise, int64_t (*quiet_ms)(void *data)) {
  ac__require_task(promise);
  if (is_open(promise, "asked about, but it is not a promise that has begun")) {
    promise->quiet_ms = quiet_ms;
  }
}

void ac_abandon(ac_task_t *promise) {
  ac_loop_t *loop = ac__require_task(promise);
  if (!is_open(promise, "abandoned, but it is not a promise that has begun")) return;
  ac__clear_flags(promise, AC__EXPECTS_SETTLE);
  ac__set_flags(promise, AC__ABANDONED);
  ac__enqueue_once(loop, promise);
}
