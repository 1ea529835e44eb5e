/* Handing a task's result back to code that is not a task. */
#include "task.h"

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  if (task->done) {
    ac__loans_t loans = 0;
    if (result->drop) ac__show(loop, &loans, result);
    task->done(result, task->done_data);
    ac__take_back(loop, &loans, result);
  }
  ac__discard(result);
  return ac__end_with(task, result, ac_ok(0));
}

/* Returns the wrapper, which nobody holds. */
static ac_task_t *detach(ac_task_t *task, ac_done_cb done, void *data) {
  static const ac__kind_t kind = {
      .name = "detached", .wake = ac__await_child, .resume = resume, .is_plumbing = true};
  ac_loop_t *loop = ac__require_task(task);
  ac__check_thread(loop, "ac_detach");
  ac_task_t *wrapper = ac__wrap_root(task, &kind);
  wrapper->done = done;
  wrapper->done_data = data;
  wrapper->refs = 0;
  ac__launch(loop, wrapper);
  if (AC__UNLIKELY(loop->state != AC__OPEN)) ac__request(loop, wrapper, AC_REASON_CLOSING);
  return wrapper;
}

void ac_detach(ac_task_t *task, ac_done_cb done, void *data) {
  ac_loop_t *loop = ac__require_task(task);
  if (!done && (task->refs == 1 || task == loop->no_memory)) {
    ac_unref(ac_spawn(task));
  } else {
    detach(task, done, data);
  }
}

static void keep_result(ac_result_t *result, void *kept) {
  *(ac_result_t *)kept = ac_move(result);
}

/* One iteration at a time, since the uv loop may have other work that goes on for ever. */
static bool run_to_end(uv_loop_t *uv, const ac_task_t *task) {
  while (!ac_ended(task) && uv_loop_alive(uv)) uv_run(uv, UV_RUN_ONCE);
  return ac_ended(task);
}

ac_result_t ac_run(ac_task_t *task) {
  ac_loop_t *loop = ac__require_task(task);
  if (loop->in_batch) {
    ac_report(task, AC_REPORT_MISUSE, "ac_run was called from a step: return the task instead");
    ac_unref(task);
    return ac_error(UV_EINVAL);
  }
  ac_result_t result = ac_error(UV_EBUSY);
  ac_task_t *wrapper = ac_ref(detach(task, keep_result, &result));
  if (!run_to_end(loop->uv, wrapper)) {
    ac_report(wrapper->child, AC_REPORT_DEADLOCK,
              "deadlock: the loop has nothing left to wait for");
    wrapper->done = NULL;
    ac_abort(wrapper);
    run_to_end(loop->uv, wrapper);
  }
  ac_unref(wrapper);
  return result;
}
