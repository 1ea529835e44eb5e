/* Cancelling a task, and spawning one, which a cancel needs for its cleanups to run. */
#include "cancel.h"

#include <asynccancel/adapter.h>

#include "clock.h"
#include "observer.h"
#include "report.h"

/* Marks one task. Returns whether the request goes on to its children. */
static AC__INLINE bool reach(ac_loop_t *loop, ac_task_t *task, unsigned flags, ac_reason_t reason) {
  if (!(task->flags & AC__CANCEL) || flags & AC__ABORT) ac__set_reason(task, reason);
  ac__set_flags(task, flags);
  const ac__kind_t *kind = task->kind;
  if (ac__state(task) == AC__RUNNING && kind->interrupt) {
    kind->interrupt(loop, task);
  } else if (ac__state(task) == AC__RUNNING && kind->expire && ac__is_leaf(task)) {
    ac__disarm(loop, task);
    ac__end_from_loop(loop, task, ac_cancelled());
  }
  return !(task->flags & AC__SHIELDED) || flags & AC__ABORT;
}

static bool is_waiting_leaf(const ac_result_t *slot) {
  return slot->status == AC__PENDING && ac__state(slot->ptr) == AC__RUNNING &&
         ac__is_leaf(slot->ptr);
}

/* Marks the leaves that wait in the slots right after `leaf`, and returns the last. Finding each
 * through the one before would take three loads in a row, and over a tenth more in the `cancel`
 * benchmark. */
static AC__INLINE ac_task_t *reach_next_leaves(ac_loop_t *loop, ac_task_t *leaf, unsigned flags,
                                               ac_reason_t reason) {
  const ac_task_t *fan = leaf->awaiter;
  const ac_result_t *end = fan->slots + fan->count;
  for (const ac_result_t *slot = fan->slots + leaf->place + 1; slot < end && is_waiting_leaf(slot);
       slot++) {
    leaf = slot->ptr;
    reach(loop, leaf, flags, reason);
  }
  return leaf;
}

typedef enum {
  PASSED_ON,   /* by a step, to the task that it has just made */
  MADE,        /* of a task that has started */
  MADE_EARLIER /* than the task's first step */
} origin_t;

/* Whether `task`, which has not started, is to run only its cleanups. */
static AC__NOINLINE bool is_skipped(const ac_task_t *root, const ac_task_t *task, origin_t origin,
                                    bool abort) {
  if (origin == MADE_EARLIER || (task != root && task->awaiter->flags & AC__SKIP)) return true;
  bool starts_alone =
      ac__state(task) == AC__SPAWNED ||
      (origin == MADE && !ac__unstarted(task->awaiter) && !task->awaiter->kind->awaits_in_turn);
  return starts_alone && !(abort && ac__in_cleanup(task)); /* that may be a close */
}

/* Whether a request with these flags would change nothing in `task` or inside it. So any number of
 * requests of one tree cost no more than one. */
static bool is_covered(const ac_task_t *task, unsigned flags) {
  return (task->flags & flags) == flags && (task->flags & AC__SKIP || !ac__unstarted(task));
}

static void walk(ac_loop_t *loop, ac_task_t *root, ac_reason_t reason, origin_t origin,
                 unsigned flags) {
  flags |= AC__CANCEL | AC__COVERED | (reason == AC_REASON_ABORT ? AC__ABORT : 0);
  if (AC__UNLIKELY(loop->observer) && origin != PASSED_ON && !is_covered(root, flags)) {
    ac__tell_observer(root, AC_SPAN_CANCEL, reason, NULL);
  }
  for (ac_task_t *task = root; task;) {
    bool descend = false;
    if (!is_covered(task, flags)) {
      if (AC__UNLIKELY(ac__unstarted(task)) && is_skipped(root, task, origin, flags & AC__ABORT)) {
        ac__set_flags(task, AC__SKIP);
        ac__clear_flags(task, AC__SHIELDED);
      }
      descend = reach(loop, task, flags, reason);
    }
    if (task != root && ac__is_leaf(task) && ac__has_slots(task->awaiter)) {
      task = reach_next_leaves(loop, task, flags, reason);
    }
    task = ac__next_in_tree(root, task, descend);
  }
}

void ac__request(ac_loop_t *loop, ac_task_t *task, ac_reason_t reason) {
  walk(loop, task, reason, ac__unstarted(task) ? MADE_EARLIER : MADE, 0);
}

void ac__request_of_loser(ac_loop_t *loop, ac_task_t *task) {
  walk(loop, task, AC_REASON_SIBLING, ac__unstarted(task) ? MADE_EARLIER : MADE, AC__LOST);
}

void ac__pass_request(ac_loop_t *loop, const ac_task_t *task, ac_task_t *child) {
  bool held_back = (task->flags & (AC__SHIELDED | AC__ABORT)) == AC__SHIELDED;
  if (held_back || ac__state(child) == AC__ENDED) return;
  walk(loop, child, ac__reason(task), PASSED_ON, task->flags & AC__LOST);
}

void ac__uncover(ac_task_t *task) {
  for (; task && task->flags & AC__COVERED; task = task->awaiter) {
    ac__clear_flags(task, AC__COVERED);
  }
}

void ac__absorb(ac_task_t *task) {
  do {
    ac__clear_flags(task, AC__CANCEL | AC__LOST);
    ac__set_reason(task, AC_REASON_NONE);
    task = task->awaiter;
  } while (task && (task->flags & (AC__CANCEL | AC__SHIELDED | AC__SKIP)) == AC__CANCEL &&
           !task->kind->is_fan);
}

bool ac__is_never_reached(const ac_task_t *task) {
  for (; (task->flags & (AC__SKIP | AC__CLEANING)) == AC__SKIP && task->awaiter;
       task = task->awaiter) {
    const ac_task_t *around = task->awaiter;
    if (around->kind->awaits_in_turn && around->flags & AC__GAVE_UP) return true;
  }
  return false;
}

bool ac__in_cleanup(const ac_task_t *task) {
  while (task && !(task->flags & AC__CLEANING)) task = task->awaiter;
  return task != NULL;
}

ac_task_t *ac_spawn(ac_task_t *task) {
  ac_loop_t *loop = ac__require_task(task);
  if (AC__UNLIKELY(ac__state(task) != AC__NEW)) return task;
  ac__check_thread(loop, "ac_spawn");
  if (AC__UNLIKELY(loop->state != AC__OPEN) && !task->awaiter && !(task->flags & AC__SKIP)) {
    ac__request(loop, task, AC_REASON_CLOSING);
  }
  for (ac_task_t *t = task; t && !(t->flags & AC__STARTED_INSIDE); t = t->awaiter) {
    ac__set_flags(t, AC__STARTED_INSIDE);
  }
  ac__enqueue_start(loop, task);
  return task;
}

static bool cancel(ac_task_t *task, ac_reason_t reason) {
  if (!task || ac__state(task) == AC__ENDED) return false;
  ac_loop_t *loop = ac__loop_of(task);
  ac__check_thread(loop, "ac_cancel");
  ac__request(loop, task, reason);
  if (ac__state(task) == AC__NEW) ac_spawn(task); /* to run its cleanups */
  return true;
}

bool ac_cancel(ac_task_t *task) {
  return cancel(task, AC_REASON_BY_HAND);
}

bool ac_cancel_because(ac_task_t *task, ac_reason_t reason) {
  bool usable = reason != AC_REASON_NONE && reason != AC_REASON_ABORT && reason <= AC_REASON_MAX;
  return cancel(task, usable ? reason : AC_REASON_BY_HAND);
}

bool ac_abort(ac_task_t *task) {
  return cancel(task, AC_REASON_ABORT);
}

bool ac_is_aborting(const ac_loop_t *loop) {
  ac__require_loop(loop);
  return loop->running_flags & AC__ABORT;
}

bool ac_cancel_requested(const ac_task_t *task) {
  return task && task->flags & AC__CANCEL && ac__state(task) != AC__ENDED;
}

ac_reason_t ac_cancel_reason(const ac_task_t *task) {
  return task ? ac__reason(task) : AC_REASON_NONE;
}
