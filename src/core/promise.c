#include "promise.h"

#include "task.h"

enum { DATA_OFFSET = (sizeof(ac__promise_t) + AC__GRAIN - 1) / AC__GRAIN * AC__GRAIN };

static ac__promise_t *promise_of(const ac_task_t *task) {
  return (ac__promise_t *)task;
}

static AC__COLD ac_task_t *wake_abandoned(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__leaf_t *leaf = &promise_of(task)->leaf;
  if (task->flags & AC__LEFT_BEHIND) {
    if (leaf->cleanup) leaf->cleanup(leaf->data);
    ac__release_promise(task);
    loop->holds--;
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
  ac__set_flags(task, AC__QUEUED);
  if (task->flags & AC__DEFERS && !(task->flags & AC__SETTLED)) {
    ac__clear_flags(task, AC__DEFERS);
    leaf->cleanup(leaf->data);
  }
  ac__clear_flags(task, AC__QUEUED);
  if (task->flags & AC__SETTLED) {
    ac__set_state(task, AC__DONE);
    ac_result_t late = task->result;
    if (late.status == AC_ERROR) ac__seal(task, &late);
    ac__discard(&late);
    ac__release_promise(task);
  } else {
    ac__set_flags(task, AC__LEFT_BEHIND);
    task->refs++;
    loop->holds++;
    ac__end_in_this_slice(loop);
  }
  return ac__end_with(task, result, ac_cancelled());
}

static bool must_be_told(const ac_task_t *task) {
  return task->flags & AC__CANCEL && !ac__phase(task) && promise_of(task)->type->cancel;
}

ac_task_t *ac__wake_promise(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (must_be_told(task)) {
    ac__set_flags(task, AC__TOLD);
    ac__call_promise(task, promise_of(task)->type->cancel);
  }
  if (task->flags & AC__ABANDONED) return wake_abandoned(loop, task, result);
  return task->flags & AC__SETTLED ? ac__end_promise(task, result) : NULL;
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

static const char *describe(const ac_task_t *task) {
  const char *name = promise_of(task)->type->name;
  return name ? name : "promise";
}

const ac__kind_t ac__promise_kind = {
    .start = start, .wake = ac__wake_promise, .interrupt = interrupt, .describe = describe};

static AC__INLINE ac_task_t *fill(ac_task_t *task, const ac_promise_type_t *type, void *data) {
  promise_of(task)->type = type;
  promise_of(task)->data = data;
  return task;
}

static AC__INLINE ac_task_t *init(ac_task_t *task, const ac_promise_type_t *type, void *data) {
  static const ac_promise_type_t no_type = {0};
  if (AC__UNLIKELY(!type || !type->start)) ac__set_flags(task, AC__INVALID);
  return ac__finish_vital(fill(task, type ? type : &no_type, data));
}

static AC__NOINLINE ac_task_t *new_promise(ac_loop_t *loop, const ac_promise_type_t *type,
                                           void *data) {
  ac_task_t *task = ac__new_task(loop, &ac__promise_kind, sizeof(ac__promise_t), AC__CAN_DEFER);
  if (AC__UNLIKELY(!task)) {
    if (!type || !type->release) return ac__no_memory(loop);
    task = ac__init_task(loop, ac__take_reserve(loop, sizeof(ac__promise_t)), &ac__promise_kind,
                         AC__NO_MEMORY);
  }
  return init(task, type, data);
}

ac_task_t *ac_promise(ac_loop_t *loop, const ac_promise_type_t *type, void *data) {
  /* Asked first, this leaves a path with no calls, which needs no stack frame. */
  if (AC__UNLIKELY(!loop || !type || !type->start ||
                   !ac__pool_has_cached(&loop->pool, sizeof(ac__promise_t)))) {
    return new_promise(loop, type, data);
  }
  ac_task_t *task = ac__new_task(loop, &ac__promise_kind, sizeof(ac__promise_t), AC__CAN_DEFER);
  return fill(task, type, data);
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

static bool is_promise(const ac_task_t *task) {
  return task->kind->start == start;
}

static AC__COLD void settle_unusually(ac_task_t *task, ac_status_t status, int error, int64_t value,
                                      ac_cleanup_cb drop) {
  ac_loop_t *loop = ac__require_task(task);
  ac_result_t result = {status, error, {value}, drop};
  ac__check_thread(loop, "ac_settle");
  if (!is_promise(task) || task->flags & AC__SETTLED) {
    /* The program cannot tell a promise that had no memory from one that works. */
    if (task != loop->no_memory) {
      ac_report(task, AC_REPORT_MISUSE, "settled twice, or it is not a promise");
    }
    ac__discard(&result);
    return;
  }
  bool stopped = result.error == UV_ECANCELED || result.error == UV_EAI_CANCELED;
  if (stopped && result.status == AC_ERROR && !ac__is_undisturbed(task)) {
    result.status = AC_CANCELLED;
    result.error = UV_ECANCELED;
  }
  ac__clear_flags(task, AC__EXPECTS_SETTLE);
  ac__set_flags(task, AC__SETTLED);
  if (task->flags & AC__LEFT_BEHIND) {
    if (result.status == AC_ERROR) ac__report_lost(loop, describe(task), &result);
    promise_of(task)->leaf.cleanup = result.drop;
    promise_of(task)->leaf.data = result.ptr;
  } else {
    task->result = result;
  }
  if (!ac__unstarted(task)) ac__enqueue_once(loop, task);
}

extern inline void ac_settle(ac_task_t *promise, ac_result_t result);

void ac_settle_fields(ac_task_t *promise, ac_status_t status, int error, int64_t value,
                      ac_cleanup_cb drop) {
  if (AC__UNLIKELY(!promise || !(promise->flags & AC__EXPECTS_SETTLE) || status == AC_ERROR)) {
    settle_unusually(promise, status, error, value, drop);
    return;
  }
  promise->flags ^= AC__EXPECTS_SETTLE | AC__SETTLED;
  promise->result = (ac_result_t){status, error, {value}, drop};
  ac__enqueue_once(ac__loop_of(promise), promise);
}

void ac_abandon(ac_task_t *promise) {
  ac_loop_t *loop = ac__require_task(promise);
  if (!is_promise(promise) || ac__unstarted(promise)) {
    ac_report(promise, AC_REPORT_MISUSE, "abandoned, but it is not a promise that has begun");
  } else if (!(promise->flags & (AC__SETTLED | AC__ABANDONED))) {
    ac__clear_flags(promise, AC__EXPECTS_SETTLE);
    ac__set_flags(promise, AC__ABANDONED);
    ac__enqueue_once(loop, promise);
  }
}
