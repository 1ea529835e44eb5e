/* The trampoline follows a chain down to its next wait, and up again as tasks end, with the result
 * in hand: no link of a chain is queued, and none uses the stack. It also deals out the turns. */
#include "trampoline.h"

#include <stdio.h>

#include "clock.h"
#include "task.h"
#include "watch.h"

enum { SLOW_CALLBACK_MS = 100 };

/* ---- A chain ---- */

static AC__COLD void amend_outcome(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__set_state(task, AC__DONE);
  if (task->flags & AC__REFUSED) {
    ac__fail_as_refused(task, result, task->flags);
  } else if (task->flags & AC__SKIP && result->status == AC_OK) {
    ac__discard(result);
    *result = ac_cancelled();
  }
  if (task->watchers) ac__wake_watchers(loop, task);
}

/* For a task that has its result when the turn is used up. A chain gives way only where it "turns
 * round": where it stops starting children and begins to pass a result up. So no rival can get
 * between a result and the race that it is about to win. On its way up it stops just for the poll.
 * Returns whether the task has been queued. */
static AC__NOINLINE bool give_way(ac_loop_t *loop, ac_task_t *task, const ac_result_t *result,
                                  bool turns_round) {
  if (task == loop->must_end) {
    loop->must_end = NULL;
    return false;
  }
  if (!turns_round && loop->turn_left > -AC__BATCH_LINKS) return false;
  ac__set_state(task, AC__DONE);
  ac__clear_flags(task, AC__DEFERS);
  task->result = *result;
  (turns_round ? ac__put_off : ac__continue_with)(loop, task);
  return true;
}

static AC__INLINE void note_end(ac_loop_t *loop, const ac_task_t *task, const ac_result_t *result) {
  if (AC__LIKELY(result->status <= AC_TIMEOUT)) loop->ended_as[result->status]++;
  if (AC__LIKELY(!loop->observer) || task->kind == &ac__ready_kind) return;
  if (task->kind == &ac__named_kind) ac__observe(loop, task, AC_SPAN_NAMED, result);
  if (ac__is_leaf(task)) ac__observe(loop, task, AC_SPAN_WAIT, result);
}

/* Ends `task`. Returns whether its awaiter is waiting to be given `*result`. */
static AC__INLINE bool end(ac_loop_t *loop, ac_task_t *task, ac_result_t *result,
                           bool turns_round) {
  if (task->flags & AC__DEFERS) {
    ac__set_state(task, AC__DONE);
    ((ac__leaf_t *)task)->cleanup(((ac__leaf_t *)task)->data);
  }
  if (AC__UNLIKELY(!ac__spend_link(loop)) && give_way(loop, task, result, turns_round)) {
    return false;
  }
  if (AC__UNLIKELY(task->flags & (AC__SKIP | AC__REFUSED) || task->watchers)) {
    amend_outcome(loop, task, result);
  }
  if (AC__UNLIKELY(result->status != loop->quiet_status)) note_end(loop, task, result);
  ac__set_state(task, AC__ENDED);
  task->end_order = ++loop->ended;
  if (AC__LIKELY(task->flags & AC__AWAITED)) return true;
  if (task->refs) {
    task->result = *result;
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
  if (AC__UNLIKELY(child->refs > 1 || task->flags & AC__SKIP)) part_from_child(task, child, result);
  ac_task_t *next = task;
  loop->running_flags = task->flags;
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
  ac__recall(loop, &ended->result);
  *result = ended->result;
  return deliver(loop, task, ended, result);
}

static AC__INLINE ac_task_t *begin(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  const ac__kind_t *kind = task->kind;
  if (!kind->start) {
    ac__set_state(task, AC__RUNNING);
    if (kind->expire) {
      ac__arm(loop, task, task->timer.when);
    } else if (kind == &ac__named_kind) {
      ac__observe(loop, task, AC_SPAN_NAMED, NULL);
    }
    return task->child;
  }
  if (ac__is_leaf(task)) return ac__begin_leaf(loop, task, result) ? task : NULL;
  ac__set_state(task, AC__RUNNING);
  return kind->start(loop, task, result);
}

static AC__INLINE ac_task_t *wake(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  loop->running_flags = task->flags;
  if (ac__state(task) == AC__SPAWNED) return begin(loop, task, result);
  if (ac__state(task) == AC__DONE) {
    *result = task->result;
    return task;
  }
  if (task->kind == &ac__promise_kind && ac__has_its_result(task)) {
    return ac__end_promise(task, result);
  }
  return task->kind->wake(loop, task, result);
}

static AC__INLINE void run_chain(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  bool went_down = true;
  for (ac_task_t *next = wake(loop, task, result); next;) {
    if (next == task) {
      if (!end(loop, task, result, went_down)) return;
      went_down = false;
      task = next->awaiter;
      next = deliver(loop, task, next, result);
      continue;
    }
    ac__set_flags(next, AC__AWAITED);
    if (AC__LIKELY(ac__state(next) == AC__NEW)) {
      went_down = true;
      task = next;
      next = begin(loop, task, result);
    } else {
      next = ac__state(next) == AC__ENDED ? collect(loop, task, next, result) : NULL;
    }
  }
}

/* ---- A batch ---- */

/* Long chains get every other turn in the last quarter of each batch, however much else is ready.
 */
static AC__INLINE ac_task_t *next_task(ac_loop_t *loop, int batch_left) {
  ac_task_t *task = loop->continuing;
  if (task) {
    loop->continuing = task->next;
    loop->turn_left--;
  } else {
    ac__queue_t *queue = &loop->ready;
    if (AC__UNLIKELY(loop->busy.first)) {
      bool is_due = !queue->first || (loop->busy_has_waited && batch_left <= AC__BATCH_LINKS / 4);
      if (is_due) queue = &loop->busy;
      loop->busy_has_waited = !is_due;
    }
    task = queue->first;
    queue->first = task->next;
    if (AC__UNLIKELY(!task->next)) {
      queue->end = &queue->first;
      if (!loop->ready.first) loop->hurry_at = AC__NEVER;
    }
    loop->turn_left = loop->ended < loop->hurry_at ? AC__TURN_LINKS : AC__HURRIED_LINKS;
  }
  ac__clear_flags(task, AC__QUEUED);
  return task;
}

/* Debug mode times each chain. */
typedef struct {
  char name[AC__NAME_SIZE];
  uint64_t began;
} stopwatch_t;

static AC__COLD void start_timing(const ac_loop_t *loop, const ac_task_t *task,
                                  stopwatch_t *watch) {
  if (task == &loop->tokens.runner || task == &loop->clock.firer) {
    snprintf(watch->name, sizeof watch->name, "%s", task->kind->name);
  } else {
    ac__full_name(task, watch->name);
  }
  watch->began = uv_hrtime();
}

static AC__COLD void stop_timing(ac_loop_t *loop, const stopwatch_t *watch) {
  if (uv_hrtime() - watch->began < SLOW_CALLBACK_MS * UINT64_C(1000000)) return;
  ac_loop_report(loop, &(ac_report_t){AC_REPORT_SLOW, 0, watch->name,
                                      "the callbacks after it blocked the loop for over 100 ms"});
}

void ac__run_batch(ac_loop_t *loop) {
  const bool timed = loop->options.debug && !loop->is_driven_by_hand;
  stopwatch_t watch;
  ac_result_t result = {0};
  loop->turn_left = AC__TURN_LINKS;
  for (int left = AC__BATCH_LINKS; left > 0 && ac__has_ready(loop);) {
    ac_task_t *task = next_task(loop, left);
    left -= 1 + loop->turn_left;
    if (AC__UNLIKELY(timed)) start_timing(loop, task, &watch);
    run_chain(loop, task, &result);
    if (AC__UNLIKELY(timed)) stop_timing(loop, &watch);
    left += loop->turn_left;
  }
  loop->running_flags = 0;
  /* A fan that has spent half of the batch on starting its children does not get the next too. */
  ac_task_t *fan = loop->continuing;
  if (fan && ac__state(fan) != AC__DONE && loop->turn_left < -AC__BATCH_LINKS / 2) {
    loop->continuing = fan->next;
    ac__clear_flags(fan, AC__QUEUED);
    ac__put_off(loop, fan);
  }
}
