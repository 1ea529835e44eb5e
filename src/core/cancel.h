/* Requests: how they go down a tree, pass on to the next task, and are absorbed. None of this runs
 * the program's code except an observer, so the tree holds still during a walk. */
#ifndef AC_CORE_CANCEL_H
#define AC_CORE_CANCEL_H

#include "queue.h"

/* Makes a new request of `task`, which has not ended, for a caller that will see to starting it. */
void ac__request(ac_loop_t *loop, ac_task_t *task, ac_reason_t reason);

/* The same, from a race that `task` has lost. */
void ac__request_of_loser(ac_loop_t *loop, ac_task_t *task);

/* Hands the request that is pending on `task` to the child that its step has just returned. Unlike
 * a new request it lets the child run up to its first wait. */
void ac__pass_request(ac_loop_t *loop, const ac_task_t *task, ac_task_t *child);

/* Makes later requests of the tasks around it go all the way down to `task` again. */
void ac__uncover(ac_task_t *task);

/* Withdraws the requests that have reached `task`. */
void ac__absorb(ac_task_t *task);

/* Whether `task` is part of a cleanup. */
bool ac__in_cleanup(const ac_task_t *task);

/* Queues a task that is new, to be started. */
static inline void ac__enqueue_start(ac_loop_t *loop, ac_task_t *task) {
  ac__set_state(task, AC__SPAWNED);
  ac__enqueue(loop, task);
}

/* Whether `task` was only to follow a task that did not succeed. Its error is then not reported. */
AC__COLD bool ac__is_never_reached(const ac_task_t *task);

#endif
