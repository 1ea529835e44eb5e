/* The two leaves that need nothing but the queues: ac_ready and ac_yield. */
#include "task.h"

static ac_task_t *start_ready(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop;
  *result = task->result;
  if (AC__UNLIKELY(result->status == AC_ERROR) && !ac__is_never_reached(task)) {
    ac__seal(task, result);
  }
  if (AC__LIKELY(!(task->flags & AC__SKIP))) return task;
  ac__set_state(task, AC__DONE); /* the drop may look at it */
  ac__discard(result);
  return ac__end_with(task, result, ac_cancelled());
}

const ac__kind_t ac__ready_kind = {.name = "returned", .start = start_ready};

static AC__COLD ac_task_t *ready_without_memory(ac_loop_t *loop, ac_result_t result) {
  ac__move_in_place(&result);
  ac_task_t *task = result.drop ? ac__pool_reserve(&loop->pool, sizeof *task) : NULL;
  if (!task) {
    ac__discard(&result);
    return ac__no_memory(loop);
  }
  ac__init_task(loop, task, &ac__ready_kind, AC__NO_MEMORY)->result = result;
  return ac__finish_vital(task);
}

extern inline ac_task_t *ac_ready(ac_loop_t *loop, ac_result_t result);

ac_task_t *ac_ready_fields(ac_loop_t *loop, ac_status_t status, int error, int64_t value,
                           ac_cleanup_cb drop, uint64_t loan) {
  ac_task_t *task = ac__new_task(loop, &ac__ready_kind, sizeof *task, 0);
  if (AC__UNLIKELY(!task)) {
    return ready_without_memory(loop, (ac_result_t){status, error, {value}, drop, loan});
  }
  task->result = (ac_result_t){status, error, {value}, drop, loan};
  ac__move_in_place(&task->result);
  return task;
}

static ac_task_t *wake_yield(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop;
  return ac__end_with(task, result, task->flags & AC__CANCEL ? ac_cancelled() : ac_ok(0));
}

static ac_task_t *start_yield(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (AC__UNLIKELY(task->flags & AC__CANCEL)) return ac__end_with(task, result, ac_cancelled());
  ac__queue_push(&loop->yielding, task);
  return NULL;
}

ac_task_t *ac_yield(ac_loop_t *loop) {
  static const ac__kind_t kind = {.name = "yield", .start = start_yield, .wake = wake_yield};
  ac_task_t *task = ac__new_task(loop, &kind, sizeof(ac__leaf_t), AC__CAN_DEFER);
  return AC__LIKELY(task) ? task : ac__no_memory(loop);
}
