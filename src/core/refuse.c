/* The tasks that stand for one that cannot be made, or cannot be awaited. */
#include "task.h"
#include "watch.h"

ac_task_t *ac__refuse(ac_task_t *task, unsigned why) {
  ac_loop_t *loop = ac__require_task(task);
  if (task->flags & AC__CLAIMED) task = ac__stand_in(task);
  if (!ac_ended(task)) {
    ac__set_flags(task, why);
    return ac__finish_vital(task);
  }
  if (task->refs == 1) {
    ac__recall(loop, &task->result);
    ac__fail_as_refused(task, &task->result, why);
    return task;
  }
  if (task == loop->no_memory) return task;
  ac_unref(task); /* its outcome stays with its other holders */
  return ac_ready(loop, ac_error(why == AC__INVALID ? UV_EINVAL : UV_ENOMEM));
}

ac_task_t *ac__refuse_cycle(ac_task_t *parent, ac_task_t *child) {
  if (!ac__would_deadlock(parent, child)) return child;
  ac_unref(child);
  return ac_ready(ac__loop_of(parent), ac_error(UV_EBUSY));
}
