#include "core/task.h"

typedef struct {
  ac_task_t task;
  ac_cleanup_cb drop; /* with `value`, what the step was given, while its task runs */
  void *value;
} repeat_t;

static AC__INLINE ac_task_t *next_round(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac_task_t *round = ac__run_step(loop, task, task->step, task->data, result);
  if (!round) return task;
  ((repeat_t *)task)->drop = result->drop;
  ((repeat_t *)task)->value = result->ptr;
  /* A round that begins with a request pending runs only its cleanups. Otherwise rounds that
   * never wait, or are all shielded, could not be stopped. */
  round = ac__take_child(loop, task, round);
  if (AC__UNLIKELY(task->flags & AC__CANCEL) && !ac_ended(round)) {
    ac__request(loop, round, (ac_reason_t)task->reason);
  }
  return round;
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  *result = ac_ok(0);
  return task->flags & AC__SKIP ? task : next_round(loop, task, result);
}

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  const repeat_t *repeat = (repeat_t *)task;
  if (repeat->drop) repeat->drop(repeat->value);
  return result->status == AC_OK ? next_round(loop, task, result) : task;
}

ac_task_t *ac_repeat(ac_loop_t *loop, ac_step_cb step, void *data) {
  static const ac__kind_t kind = {.name = "repeat", .start = start, .resume = resume};
  if (!step) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *task = ac__new_task(loop, &kind, sizeof(repeat_t), 0);
  if (!task) return ac__no_memory(loop);
  task->step = step;
  task->data = data;
  task->child = NULL;
  return task;
}
