/* The rounds of a loop are here, for the trampoline to inline: most long-lived tasks are loops. */
#ifndef AC_CORE_REPEAT_H
#define AC_CORE_REPEAT_H

#include "task.h"

enum { AC__HOLDS_VALUE = AC__PHASE };

typedef struct {
  ac_task_t task;
  ac_cleanup_cb drop; /* with `value`, what the step was given, while its task runs */
  void *value;
} ac__repeat_t;

/* Runs the step. Returns the round to await, or `task` after the last. */
static AC__INLINE ac_task_t *ac__begin_round(ac_loop_t *loop, ac_task_t *task,
                                             ac_result_t *result) {
  ac_task_t *round = ac__run_step(loop, task, task->step, task->data, result);
  if (AC__UNLIKELY(!round)) return task;
  if (AC__UNLIKELY(result->drop)) {
    ((ac__repeat_t *)task)->drop = result->drop;
    ((ac__repeat_t *)task)->value = result->ptr;
    ac__set_flags(task, AC__HOLDS_VALUE);
  }
  /* A round that begins with a request pending runs only its cleanups. Otherwise rounds that
   * never wait, or are all shielded, could not be stopped. */
  round = ac__take_child(loop, task, round);
  if (AC__UNLIKELY(task->flags & AC__CANCEL) && !ac_ended(round)) {
    ac__request(loop, round, ac__reason(task));
  }
  return round;
}

/* The same, after a round that has ended with `*result`. */
static AC__INLINE ac_task_t *ac__next_round(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  const ac__repeat_t *repeat = (ac__repeat_t *)task;
  if (AC__UNLIKELY(task->flags & AC__HOLDS_VALUE)) {
    ac__clear_flags(task, AC__HOLDS_VALUE);
    repeat->drop(repeat->value);
  }
  return AC__LIKELY(result->status == AC_OK) ? ac__begin_round(loop, task, result) : task;
}

#endif
