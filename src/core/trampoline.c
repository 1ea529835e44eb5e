/* The trampoline follows a chain down to its next wait, and up again as tasks end, with the result
 * in hand: no link of a chain is queued, and none uses the stack. */
#include "trampoline.h"

#include "clock.h"
#include "repeat.h"
#include "watch.h"

/* The simulation also runs with tiny numbers here, so that batches end at every kind of place. */
#ifndef BATCH_LINKS
#define BATCH_LINKS 4096  /* then no further chain begins, and the loop polls */
#define OVERRUN_LINKS 256 /* then the last one is queued again: short ones never are */
#endif

enum { SLOW_CALLBACK_MS = 100 };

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
    ac__set_state(task, AC__DONE);
    ((ac__leaf_t *)task)->cleanup(((ac__leaf_t *)task)->data);
  }
  if (AC__UNLIKELY(loop->ended >= loop->slice_end)) {
    ac__set_state(task, AC__DONE);
    ac__clear_flags(task, AC__DEFERS);
    task->result = *result;
    ac__enqueue(loop, task);
    return false;
  }
  if (AC__UNLIKELY(task->flags & (AC__SKIP | AC__REFUSED | AC__WATCHED))) {
    ac__set_state(task, AC__DONE);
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

/* For a child that has other holders, or a task that is to run only its cleanups. */
static AC__NOINLINE void part_from_child(ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  if (!task->kind->is_fan) task->child = NULL; /* the child may be a group, and run again */
  if (child->refs > 1) {
    child->awaiter = NULL;
    child->result = ac__without_value(result);
  }
  if (task->flags & AC__SKIP && !(child->flags & (AC__SKIP | AC__REFUSED)) &&
      !(task->flags & AC__CLEANING)) {
    /* The child was spawned and got on by itself, but its wrapper must not take a step. */
    ac__discard(result);
    *result = ac_cancelled();
  }
}

/* Gives `task` the result of `child`, and lets go of the child. */
static AC__INLINE ac_task_t *deliver(ac_loop_t *loop, ac_task_t *task, ac_task_t *child,
                                     ac_result_t *result) {
  if (AC__UNLIKELY(child->refs > 1 || task->flags & AC__SKIP)) {
    part_from_child(task, child, result);
  } else if (task->flags & AC__REPEATS) {
    task->child = NULL;
    ac__pool_give(&loop->pool, &child->block); /* first, so that the next round can reuse it */
    return ac__next_round(loop, task, result);
  }
  ac_task_t *next = task;
  if (task->flags & AC__ARMED) {
    ac__disarm(loop, task);
  } else {
    next = task->kind->resume(loop, task, child, result);
  }
  if (AC__LIKELY(--child->refs == 0)) ac__pool_give(&loop->pool, &child->block);
  return next;
}

/* That, for a child that had ended before it was awaited. */
static AC__NOINLINE ac_task_t *collect(ac_loop_t *loop, ac_task_t *task, ac_task_t *ended,
                                       ac_result_t *result) {
  ac__copy_result(result, &ended->result);
  return deliver(loop, task, ended, result);
}

static AC__INLINE ac_task_t *begin(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  const ac__kind_t *kind = task->kind;
  if (!kind->start) {
    ac__set_state(task, AC__RUNNING);
    if (kind->expire) ac__arm(loop, task, task->timer.when);
    return task->child;
  }
  if (ac__is_leaf(task)) return ac__begin_leaf(loop, task, result) ? task : NULL;
  ac__set_state(task, AC__RUNNING);
  return kind->start(loop, task, result);
}

/* Goes down from `*task`, which said that `next` comes next. False at a wait. True at a task that
 * has its result, which `*task` then is. */
static AC__INLINE bool descend(ac_loop_t *loop, ac_task_t **task, ac_task_t *next,
                               ac_result_t *result) {
  while (next != *task) {
    if (!next) return false;
    ac__set_flags(next, AC__AWAITED);
    if (AC__UNLIKELY(ac__state(next) != AC__NEW)) {
      if (ac__state(next) != AC__ENDED) return false;
      next = collect(loop, *task, next, result);
      continue;
    }
    *task = next;
    if (ac__is_undisturbed_promise(next)) return ac__begin_leaf(loop, next, result);
    next = begin(loop, next, result);
  }
  return true;
}

static AC__INLINE void run_chain(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (ac__state(task) == AC__DONE) {
    ac__copy_result(result, &task->result);
  } else if (ac__state(task) == AC__SPAWNED) {
    if (!descend(loop, &task, begin(loop, task, result), result)) return;
  } else if (task->kind == &ac__promise_kind && ac__has_its_result(task)) {
    ac__end_promise(task, result);
  } else if (!descend(loop, &task, task->kind->wake(loop, task, result), result)) {
    return;
  }
  while (end(loop, task, result)) {
    ac_task_t *child = task;
    task = child->awaiter;
    if (!descend(loop, &task, deliver(loop, task, child, result), result)) return;
  }
}

static ac_task_t *pop(ac_loop_t *loop) {
  ac_task_t *task = loop->ready.first;
  loop->ready.first = task->next;
  if (AC__UNLIKELY(!task->next)) loop->ready.end = &loop->ready.first;
  /* Many tasks mostly run in the order of their addresses, and then wait for memory more than for
   * anything. */
  ac__prefetch(task->next, 0);
  ac__prefetch(task, 2048);
  ac__prefetch(task->awaiter, 1024);
  ac__clear_flags(task, AC__QUEUED);
  return task;
}

/* Runs ready chains while the slice has more than its overrun left, or just `one`. */
static AC__INLINE void run_ready(ac_loop_t *loop, bool one) {
  ac_result_t result = {0};
  do {
    run_chain(loop, pop(loop), &result);
  } while (loop->ended + OVERRUN_LINKS < --loop->slice_end && loop->ready.first && !one);
}

/* Debug mode times one chain at a time, so that the other mode need not ask. */
static AC__COLD void run_timed(ac_loop_t *loop) {
  while (loop->ready.first && loop->ended + OVERRUN_LINKS < loop->slice_end) {
    const ac_task_t *first = loop->ready.first;
    bool is_task = first != &loop->hook_runner && first != &loop->clock.firer;
    char full_name[AC__NAME_SIZE];
    if (is_task) ac__full_name(first, full_name);
    const char *name = is_task ? full_name : first->kind->name;
    uint64_t began = uv_hrtime();
    run_ready(loop, true);
    if (uv_hrtime() - began < SLOW_CALLBACK_MS * UINT64_C(1000000)) continue;
    ac__report(loop, &(ac_report_t){AC_REPORT_SLOW, 0, name,
                                    "the callbacks after it blocked the loop for over 100 ms"});
  }
}

void ac__run_batch(ac_loop_t *loop) {
  loop->slice_end = loop->ended + BATCH_LINKS + OVERRUN_LINKS;
  if (AC__UNLIKELY(loop->options.debug)) {
    run_timed(loop);
  } else if (loop->ready.first) {
    run_ready(loop, false);
  }
}
