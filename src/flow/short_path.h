/* The short path of an await that need not wait: a promise that has a `try_now`, alone or inside a
 * deadline. Neither task is started, and no timer is set. That saves a third of the time of the
 * `lines` benchmark. */
#ifndef AC_FLOW_SHORT_PATH_H
#define AC_FLOW_SHORT_PATH_H

#include "core/promise.h"
#include "core/task.h"

/* Whether nothing has happened to a task but that its awaiter took it, so that nobody else can tell
 * how it ends. A cancel, a lost race, a spawn and a cleanup each leave a flag. */
static AC__INLINE bool ac__is_untouched(const ac_task_t *task, unsigned flags_at_birth) {
  return task->refs == 1 && task->flags == (flags_at_birth | AC__CLAIMED) && !task->watchers;
}

/* Tries to end `task`, which a coroutine has just awaited. Returns its number, and frees it. Or
 * returns a negative number, and the task is still to be started. */
static AC__INLINE int64_t ac__try_short_path(ac_loop_t *loop, ac_task_t *task) {
  bool has_deadline = task->kind->only_sets_timer;
  if (has_deadline && !ac__is_untouched(task, 0)) return -1;
  ac_task_t *leaf = has_deadline ? task->child : task;
  if (leaf->kind != &ac__promise_kind || !leaf->try_now || !ac__is_untouched(leaf, AC__CAN_DEFER) ||
      AC__UNLIKELY(loop->turn_left <= 0 || loop->observer)) {
    return -1;
  }
  int64_t number = leaf->try_now(((ac__promise_t *)leaf)->data);
  if (number < 0) return number;
  loop->turn_left -= 1 + has_deadline;
  task->awaiter->child = NULL;
  if (has_deadline) ac__dissolve(loop, task);
  ac__set_state(leaf, AC__ENDED); /* its release may walk the loop's tasks */
  ac__release_promise(leaf);
  loop->ended++;
  ac__pool_give(&loop->pool, &leaf->block);
  return number;
}

#endif
