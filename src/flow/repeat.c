/* The `while` loop: a step that is run again after each task that it returns. */
#include "core/task.h"

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  ac__drop_lent(loop, task);
  if (AC__UNLIKELY(result->status != AC_OK)) return task;
  ac_task_t *round = ac__run_step(loop, task, result, true);
  if (AC__UNLIKELY(!round)) return task;
  /* A round that begins with a request pending runs only its cleanups. Otherwise rounds that
   * never wait, or are all shielded, could not be stopped. */
  round = ac__take_child(loop, task, round);
  if (AC__UNLIKELY(task->flags & AC__CANCEL) && !ac_ended(round)) {
    ac__request(loop, round, ac__reason(task));
  }
  return round;
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  *result = ac_ok(0);
  return task->flags & AC__SKIP ? task : resume(loop, task, NULL, result);
}

ac_task_t *ac_repeat(ac_loop_t *loop, ac_step_cb step, void *data) {
  static const ac__kind_t kind = {
      .name = "repeat", .start = start, .resume = resume, .lends = true};
  if (!step) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *task = ac__new_stepper(loop, &kind, sizeof *task, step, data);
  return task ? task : ac__no_memory(loop);
}
