/* The trampoline follows a chain down to its next wait, and up again as tasks end, with the result
 * in hand: no link of a chain is queued, and none uses the stack. */
#include "trampoline.h"

#include "task.h"
#include "watch.h"

enum {
  SLICE_LINKS = 256,  /* then an endless chain goes to the back of the queue */
  BATCH_LINKS = 4096, /* then the loop polls */
  SLOW_CALLBACK_MS = 100
};

static AC__COLD void amend_outcome(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (task->flags & AC__REFUSED) {
    ac__fail_as_refused(task, result, task->flags);
  } else if (task->flags & AC__SKIP && result->status == AC_OK) {
    ac__discard(result);
    *result = ac_cancelled();
  }
  if (task->flags & AC__WATCHED) ac__wake_watchers(loop, task);
}

/* Ends `task`. Returns whether its awaiter is waiting to be given `*result`. */
static AC__INLINE bool end(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (task->flags & AC__DEFERS) {
    ac__clear_flags(task, AC__DEFERS);
    ac__set_state(task, AC__DONE);
    ((ac__leaf_t *)task)->cleanup(((ac__leaf_t *)task)->data);
  }
  if (AC__UNLIKELY(--loop->slice < 0)) {
    if (ac__state(task) != AC__DONE) ac__set_state(task, AC__DONE);
    task->result = *result;
    ac__enqueue(loop, task);
    return false;
  }
  if (AC__UNLIKELY(task->flags & (AC__SKIP | AC__REFUSED | AC__WATCHED))) {
    if (ac__state(task) != AC__DONE) ac__set_state(task, AC__DONE);
    amend_outcome(loop, task, result);
  }
  ac__set_state(task, AC__ENDED);
  task->end_order = ++loop->ended;
  if (AC__LIKELY(task->flags & AC__AWAITED)) return true;
  if (task->refs) {
    ac__copy_result(&task->result, result);
  } else {
    ac__pool_give(&loop->pool, &task->block);
    ac__discard(result);
  }
  return false;
}

/* Gives `task` the result of `child`, and lets go of the child. */
static AC__INLINE ac_task_t *deliver(ac_loop_t *loop, ac_task_t *task, ac_task_t *child,
                                     ac_result_t *result) {
  task->child = NULL;
  if (AC__UNLIKELY(child->refs > 1)) {
    child->awaiter = NULL;
    child->result = *result;
    (void)ac_move(&child->result);
  }
  if (AC__UNLIKELY(task->flags & AC__SKIP) && !(child->flags & (AC__SKIP | AC__REFUSED)) &&
      !(task->flags & AC__CLEANING)) {
    /* The child was spawned and got on by itself, but its wrapper must not take a step. */
    ac__discard(result);
    *result = ac_cancelled();
  }
  ac_task_t *next = task->kind->resume(loop, task, child, result);
  if (AC__LIKELY(--child->refs == 0)) ac__pool_give(&loop->pool, &child->block);
  return next;
}

static AC__INLINE ac_task_t *begin(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__set_state(task, AC__RUNNING);
  ac_task_t *next = task->kind->start(loop, task, result);
  if (!next && !task->kind->resume) {
    task->since_ms = loop->clock.batch_ms;
    if (AC__UNLIKELY(loop->on_wait)) loop->on_wait(task, loop->on_wait_data);
  }
  return next;
}

static AC__INLINE void run_chain(ac_loop_t *loop, ac_task_t *task) {
  ac_result_t result;
  ac_task_t *next = task;
  if (ac__state(task) == AC__SPAWNED) {
    next = begin(loop, task, &result);
  } else if (AC__UNLIKELY(ac__state(task) == AC__DONE)) {
    result = task->result;
  } else {
    next = task->kind->wake(loop, task, &result);
  }
  while (next) {
    if (next == task) {
      if (!end(loop, task, &result)) return;
      task = next->awaiter;
    } else {
      ac__set_flags(next, AC__AWAITED);
      if (AC__LIKELY(ac__state(next) == AC__NEW)) {
        task = next;
        next = begin(loop, task, &result);
        continue;
      }
      if (ac__state(next) != AC__ENDED) return;
      ac__copy_result(&result, &next->result);
    }
    next = deliver(loop, task, next, &result);
  }
}

/* Returns how much of `budget` is left. */
static int run_ready(ac_loop_t *loop, int budget) {
  while (budget > 0 && loop->ready.first) {
    ac_task_t *task = loop->ready.first;
    loop->ready.first = task->next;
    if (!task->next) loop->ready.end = &loop->ready.first;
    ac__clear_flags(task, AC__QUEUED);
    loop->slice = SLICE_LINKS;
    run_chain(loop, task);
    budget -= 1 + SLICE_LINKS - loop->slice;
  }
  return budget;
}

/* Debug mode times one chain at a time, so that the other mode need not ask. */
static AC__COLD void run_timed(ac_loop_t *loop) {
  for (int budget = BATCH_LINKS; budget > 0 && loop->ready.first;) {
    char name[AC__NAME_SIZE] = "a token's cleanup";
    if (loop->ready.first != &loop->hook_runner) ac__full_name(loop->ready.first, name);
    uint64_t began = uv_hrtime();
    budget -= 1 - run_ready(loop, 1);
    if (uv_hrtime() - began < SLOW_CALLBACK_MS * UINT64_C(1000000)) continue;
    ac__report(loop, &(ac_report_t){AC_REPORT_SLOW, 0, name,
                                    "the callbacks after it blocked the loop for over 100 ms"});
  }
}

void ac__run_batch(ac_loop_t *loop) {
  if (AC__UNLIKELY(loop->options.debug)) {
    run_timed(loop);
  } else {
    run_ready(loop, BATCH_LINKS);
  }
}
