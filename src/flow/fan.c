#include "fan.h"

void ac__stop_fan(ac_loop_t *loop, ac__fan_t *fan, ac_reason_t reason) {
  ac_task_t *task = &fan->task;
  if (task->flags & AC__STOPPING) return;
  ac__set_flags(task, AC__STOPPING);
  for (ac_task_t *child = NULL; (child = ac__child_after(task, child));) {
    ac__request(loop, child, reason);
  }
  if (task->kind->interrupt) task->kind->interrupt(loop, task);
}

void ac__weigh(ac_loop_t *loop, ac__fan_t *fan, const ac__policy_t *policy, const ac_task_t *child,
               ac_result_t *result) {
  /* Children that ended before the fan started are heard from in argument order. */
  uint32_t rank = policy->rank[result->status];
  bool has_best = fan->task.flags & AC__HAS_BEST;
  uint32_t best_rank = has_best ? policy->rank[fan->best.status] : 0;
  bool wins =
      !has_best || rank > best_rank || (rank == best_rank && child->end_order < fan->best_order);
  ac_result_t loser = !wins ? *result : has_best ? fan->best : ac_ok(0);
  if (wins) {
    ac__set_flags(&fan->task, AC__HAS_BEST);
    fan->best = *result;

    fan->best_order = child->end_order;
  }
  /* After a request on the fan itself, the others have had theirs. */
  bool echo = result->status == AC_CANCELLED && fan->task.flags & AC__CANCEL;
  if (policy->stops & 1U << result->status && !echo) ac__stop_fan(loop, fan, AC_REASON_SIBLING);
  ac__discard(&loser);
}
