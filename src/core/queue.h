/* The queues of tasks that have something to do, and the turns that they take.
 *
 * A *turn* is one chain, running until it waits. One that is too long is put off to the `busy`
 * queue, so that it holds up neither what has just become `ready` nor the timers. */
#ifndef AC_CORE_QUEUE_H
#define AC_CORE_QUEUE_H

#include "loop.h"

/* All count links of ready work. tests/sim also runs with tiny numbers here, so that turns and
 * batches end at every kind of place. */
#ifndef AC__BATCH_LINKS
#define AC__BATCH_LINKS 4096 /* then no further turn begins, and the loop polls */
#define AC__TURN_LINKS 512   /* then a chain takes no further offer in this turn */
#define AC__HURRIED_LINKS 8  /* the same, while timers wait behind a long queue */
#define AC__GRACE_LINKS 64   /* more, to bring what it has taken to its race */
#endif

static inline void ac__queue_init(ac__queue_t *queue) {
  queue->first = NULL;
  queue->end = &queue->first;
}

static inline void ac__queue_push(ac__queue_t *queue, ac_task_t *task) {
  assert(!(task->flags & (AC__QUEUED | AC__ARMED)));
  ac__set_flags(task, AC__QUEUED);
  task->next = NULL;
  *queue->end = task;
  queue->end = &task->next;
}

static inline bool ac__has_ready(const ac_loop_t *loop) {
  return loop->ready.first || loop->continuing || loop->busy.first;
}

/* Makes sure that a batch runs after the next poll, and that the poll does not sleep. */
AC__NOINLINE void ac__wake_loop(ac_loop_t *loop);

/* Takes each hook out of a list and calls it, until the list is empty. */
static inline void ac__run_hooks(ac__link_t **list) {
  while (*list) {
    ac_hook_t *hook = AC__CONTAINER(*list, ac_hook_t, link);
    assert(hook->link.prev == list);
    ac__chain_remove(&hook->link);
    hook->cleanup(hook->data);
  }
}

/* Runs the hooks of ac_before_poll() that have been added by now. */
void ac__run_before_poll(ac_loop_t *loop);

static inline void ac__enqueue(ac_loop_t *loop, ac_task_t *task) {
  ac__queue_push(&loop->ready, task);
  if (AC__UNLIKELY(!loop->awake)) ac__wake_loop(loop);
}

/* Makes sure that `task` is looked at. */
static inline void ac__enqueue_once(ac_loop_t *loop, ac_task_t *task) {
  if (!(task->flags & (AC__QUEUED | AC__IN_CALL))) ac__enqueue(loop, task);
}

/* For a leaf that is neither armed nor queued, and has nothing more to do. */
static inline void ac__end_from_loop(ac_loop_t *loop, ac_task_t *task, ac_result_t result) {
  ac__set_state(task, AC__DONE);
  task->result = result;
  ac__enqueue(loop, task);
}

/* ---- From a batch only ---- */

/* `task` is woken as part of this turn, as soon as the running chain waits. */
static inline void ac__continue_with(ac_loop_t *loop, ac_task_t *task) {
  ac__set_flags(task, AC__QUEUED);
  task->next = loop->continuing;
  loop->continuing = task;
}

/* `task` is woken in a later turn, behind the other long chains. */
static inline void ac__put_off(ac_loop_t *loop, ac_task_t *task) {
  ac__queue_push(&loop->busy, task);
}

/* Counts one link against the turn. False if that is used up, and its grace too. */
static inline bool ac__spend_link(ac_loop_t *loop) {
  return --loop->turn_left >= -AC__GRACE_LINKS;
}

#endif
