/* Running the ready queue. */
#ifndef AC_CORE_TRAMPOLINE_H
#define AC_CORE_TRAMPOLINE_H

#include "observer.h"
#include "promise.h"
#include "queue.h"

/* Starts a leaf. Returns whether it has ended at once. */
static AC__INLINE bool ac__begin_leaf(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__set_state(task, AC__RUNNING);
  if (ac__is_undisturbed_promise(task)) {
    if (ac__begin_promise(loop, task, result)) return true;
  } else {
    if (task->kind->start(loop, task, result)) return true;
    /* One that is queued may have a result already, which shares this word. */
    if (!(task->flags & AC__QUEUED)) task->since_ms = loop->clock.batch_ms;
  }
  ac__observe(loop, task, AC_SPAN_WAIT, NULL);
  if (AC__UNLIKELY(loop->on_wait)) loop->on_wait(task, loop->on_wait_data);
  return false;
}

/* Runs ready tasks until there are none, or a bounded amount of work has been done. */
AC__NOINLINE void ac__run_batch(ac_loop_t *loop);

#endif
