/* Ranking the outcomes of a fan's children, and stopping those that are left. */
#include "fan.h"

void ac__stop_fan(ac_loop_t *loop, ac_task_t *fan, const ac_task_t *winner) {
  if (fan->flags & AC__STOPPING) return;
  ac__set_flags(fan, AC__STOPPING);
  for (ac_task_t *child = NULL; (child = ac__child_after(fan, child));) {
    if (!winner) {
      ac__request(loop, child, AC_REASON_SIBLING);
    } else if (child != winner) {
      ac__request_of_loser(loop, child);
    }
  }
  if (fan->kind->interrupt) fan->kind->interrupt(loop, fan);
}

void ac__keep_best(ac__fan_t *fan, const ac__policy_t *policy, uint64_t order,
                   ac_result_t *result) {
  ac_result_t before = ac_ok(0);
  if (fan->task.flags & AC__HAS_BEST) {
    /* Children that ended before the fan started are heard from in argument order. */
    int lead = policy->rank[result->status] - policy->rank[fan->best.status];
    if (lead < 0 || (lead == 0 && order >= fan->best_order)) return;
    before = fan->best;
  }
  ac__set_flags(&fan->task, AC__HAS_BEST);
  fan->best = *result;
  fan->best_order = order;
  *result = before;
}

void ac__weigh(ac_loop_t *loop, ac__fan_t *fan, const ac__policy_t *policy, const ac_task_t *child,
               ac_result_t *result) {
  bool stops = ac__stops(&fan->task, policy, result->status);
  ac__keep_best(fan, policy, child->end_order, result);
  if (stops) ac__stop_fan(loop, &fan->task, NULL);
  ac__discard(result);
}
