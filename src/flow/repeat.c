#include "core/repeat.h"

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  *result = ac_ok(0);
  return task->flags & AC__SKIP ? task : ac__begin_round(loop, task, result);
}

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  return ac__next_round(loop, task, result);
}

ac_task_t *ac_repeat(ac_loop_t *loop, ac_step_cb step, void *data) {
  static const ac__kind_t kind = {.name = "repeat", .start = start, .resume = resume};
  if (!step) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *task = ac__new_task(loop, &kind, sizeof(ac__repeat_t), AC__REPEATS);
  if (!task) return ac__no_memory(loop);
  task->step = step;
  task->data = data;
  task->child = NULL;
  return task;
}
