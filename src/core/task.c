/* Holding, releasing and launching tasks, and the cold paths of making one. */
#include "task.h"

ac_task_t *ac__await_child(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop, (void)result;
  return task->child;
}

ac_task_t *ac__pass_on(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)loop, (void)child, (void)result;
  return task;
}

void ac__launch(ac_loop_t *loop, ac_task_t *wrapper) {
  ac_task_t *child = wrapper->child;
  ac__set_state(wrapper, AC__RUNNING);
  if (ac__state(child) == AC__ENDED) {
    ac__enqueue(loop, wrapper);
    return;
  }
  ac__set_flags(child, AC__AWAITED);
  if (ac__state(child) == AC__NEW) ac__enqueue_start(loop, child);
}

void ac__check_result_outlives(const ac_task_t *task, const ac_result_t *result) {
  if (!ac__block_contains(&task->block, result->ptr)) return;
  ac_report(task, AC_REPORT_MISUSE, "its result points into its own data, which is freed with it");
}

/* ---- With no memory ---- */

void *ac__take_reserve(ac_loop_t *loop, size_t size) {
  void *block = ac__pool_reserve(&loop->pool, size);
  if (!block) {
    ac__fatal("out of memory, ", "with no reserve left to keep a cleanup from running early");
  }
  return block;
}

ac_task_t *ac__no_memory(ac_loop_t *loop) {
  /* One shared task cannot know whether each of its holders saw the error. */
  ac_loop_report(loop, &(ac_report_t){AC_REPORT_ERROR, UV_ENOMEM, "a new task", "out of memory"});
  return ac_ref(loop->no_memory);
}

void ac__fail_as_refused(ac_task_t *task, ac_result_t *result, unsigned why) {
  int error = why & AC__INVALID ? UV_EINVAL : UV_ENOMEM;
  if (result->status == AC_ERROR && result->error == error) return; /* one cause, one error */
  ac_result_t replaced = *result;
  *result = ac_cancelled(); /* the drop may look at it */
  ac__discard(&replaced);
  ac__fail_with(task, result, error);
}

/* ---- Handles ---- */

ac_task_t *ac_ref(ac_task_t *task) {
  ac__require_task(task);
  task->refs++;
  return task;
}

void ac_unref(ac_task_t *task) {
  if (!task || --task->refs) return;
  if (ac__state(task) == AC__ENDED) {
    ac__recall(ac__loop_of(task), &task->result);
    ac__discard(&task->result);
    ac__pool_free(&task->block);
  } else if (ac__state(task) == AC__NEW) {
    if (ac__loop_of(task)->options.debug && !(task->flags & AC__REFUSED)) {
      ac_report(task, AC_REPORT_NEVER_STARTED, "it was released without being started");
    }
    ac_cancel(task);
  }
}

bool ac_ended(const ac_task_t *task) {
  ac__require_task(task);
  return ac__state(task) == AC__ENDED;
}

ac_task_t *ac_current(ac_loop_t *loop) {
  ac__require_loop(loop);
  return loop->current;
}

ac_loop_t *ac_task_loop(const ac_task_t *task) {
  return ac__require_task(task);
}
