/* Waiting for several children: what gather, race, any and group share. They differ only in how
 * they rank outcomes, and in which ones stop the other children. */
#ifndef AC_FLOW_FAN_H
#define AC_FLOW_FAN_H

#include "core/task.h"

typedef struct {
  uint8_t rank[4]; /* by status. The highest wins, and of equals the earliest. */
  uint8_t stops;   /* a bit for each status that cancels the rest */
} ac__policy_t;

/* A fan's own flags. Its kind may use the higher ones. */
enum {
  AC__HAS_BEST = AC__PHASE,
  AC__STOPPING = AC__PHASE << 1,
  AC__IS_CONTEST = AC__PHASE << 2, /* one child wins it: see contest.c */
  AC__FAN_PHASES = AC__PHASE << 3
};

typedef struct {
  ac_task_t task;
  uint64_t best_order;
  ac_result_t best;
} ac__fan_t;

/* Cancels the children, once, but for `winner` if that is set: then the others have lost to it. The
 * fan's kind must still start those that are unstarted. */
void ac__stop_fan(ac_loop_t *loop, ac_task_t *fan, const ac_task_t *winner);

/* Whether a child that has ended with `status` stops the rest. */
static inline bool ac__stops(const ac_task_t *fan, const ac__policy_t *policy, ac_status_t status) {
  /* After a request on the fan itself, the others have had theirs. */
  bool is_echo = status == AC_CANCELLED && fan->flags & AC__CANCEL;
  return policy->stops & 1U << status && !is_echo;
}

/* Leaves the better of `*result` and the fan's best in the fan, and the other in `*result`.
 * `order` is when it ended. */
void ac__keep_best(ac__fan_t *fan, const ac__policy_t *policy, uint64_t order, ac_result_t *result);

/* That, and it stops the rest if the policy says so, and drops the worse. */
void ac__weigh(ac_loop_t *loop, ac__fan_t *fan, const ac__policy_t *policy, const ac_task_t *child,
               ac_result_t *result);

/* Counts a child as heard from. True if that was the last, and the fan may end now. */
static inline bool ac__was_last(ac__fan_t *fan) {
  return --fan->task.waiting == 0 && !(fan->task.flags & AC__QUEUED);
}

/* Moves the winning result out, if there is one. */
static inline bool ac__take_best(ac__fan_t *fan, ac_result_t *result) {
  if (AC__LIKELY(!(fan->task.flags & AC__HAS_BEST))) return false;
  ac__clear_flags(&fan->task, AC__HAS_BEST);
  *result = fan->best;
  return true;
}

#endif
