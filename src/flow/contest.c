/* Deciding a race, an any, or a gather with AC_FIRST_COMPLETED.
 *
 * The losers take nothing, because they hear of the decision in the winner's own turn, before any
 * of them can take an offer. A contest ends only after its losers have, so the contests around it
 * are decided in that turn too. */
#include "contest.h"

#include <asynccancel/gather.h>

#include "core/clock.h"
#include "slots.h"

typedef struct {
  ac__fan_t fan;
  const ac__policy_t *policy;
  const ac_task_t *winner; /* until it has been heard from. It beats its equals. */
} contest_t;

static const ac__policy_t first_to_end = {{[AC_OK] = 1, [AC_ERROR] = 1, [AC_TIMEOUT] = 1},
                                          UINT8_MAX};
static const ac__policy_t first_to_succeed = {{[AC_OK] = 2, [AC_CANCELLED] = 1}, 1 << AC_OK};
static const ac__kind_t first_completed_kind;

static contest_t *contest_of(ac_task_t *task) {
  return task->kind->is_fan && task->flags & AC__IS_CONTEST ? (contest_t *)task : NULL;
}

static ac_task_t *waiter_of(const ac_task_t *task) {
  return task->flags & AC__AWAITED ? task->awaiter : NULL;
}

/* `task`, a child of `around`, has ended with `status` or is sure to. */
static void decide(ac_loop_t *loop, ac_task_t *around, const ac_task_t *task, ac_status_t status) {
  for (; around; task = around, around = waiter_of(around)) {
    contest_t *contest = contest_of(around);
    if (!contest) {
      if (around->kind->passes_on && around->kind->passes_on(around, status)) continue;
      return;
    }
    if (around->flags & AC__STOPPING || !ac__stops(around, contest->policy, status)) return;
    contest->winner = task;
    ac__stop_fan(loop, around, task);
    if (status == AC_CANCELLED) return; /* another child may still give the outcome */
    if (around->kind == &first_completed_kind) status = AC_OK;
  }
}

/* A child that had ended before the start has won already, and the earliest such is the winner. */
static void notice_early_end(ac_loop_t *loop, contest_t *contest) {
  ac_task_t *fan = &contest->fan.task;
  for (uint32_t i = 0; fan->flags & AC__STARTED_INSIDE && i < fan->count; i++) {
    const ac_task_t *child = fan->slots[i].ptr;
    if (ac__state(child) != AC__ENDED || !ac__stops(fan, contest->policy, child->result.status)) {
      continue;
    }
    ac__stop_fan(loop, fan, child);
    if (child->result.status == AC_CANCELLED) continue;
    decide(loop, waiter_of(fan), fan,
           fan->kind == &first_completed_kind ? AC_OK : child->result.status);
    return;
  }
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  notice_early_end(loop, (contest_t *)fan);
  return ac__start_many(loop, fan, result);
}

/* Leaves in `*result` the outcome that is beaten, if there is one. */
static void judge(ac_loop_t *loop, contest_t *contest, const ac_task_t *child,
                  ac_result_t *result) {
  contest->fan.task.slots[child->place] = ac_ok(0);
  decide(loop, &contest->fan.task, child, result->status);
  bool is_winner = child == contest->winner;
  if (is_winner) contest->winner = NULL;
  ac__keep_best(&contest->fan, contest->policy, is_winner ? 0 : child->end_order, result);
}

static ac_task_t *end_with_best(ac_task_t *fan, ac_result_t *result) {
  ac__take_best((ac__fan_t *)fan, result);
  ac__free_slots(fan);
  return fan;
}

static ac_task_t *new_contest(ac_loop_t *loop, const ac__kind_t *kind, size_t size,
                              const ac__policy_t *policy, ac_task_t *const *tasks, size_t count) {
  if (!count || !tasks) return ac_ready(loop, ac_error(UV_EINVAL));
  contest_t *contest = (contest_t *)ac__new_slotted_fan(loop, kind, size, tasks, count);
  if (!contest) return ac__fan_without_memory(loop, tasks, count);
  ac__set_flags(&contest->fan.task, AC__IS_CONTEST);
  contest->policy = policy;
  contest->winner = NULL;
  return &contest->fan.task;
}

/* ---- ac_race ---- */

static ac_task_t *hear_race(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child,
                            ac_result_t *result) {
  judge(loop, (contest_t *)fan, child, result);
  ac__discard(result);
  return ac__was_last((ac__fan_t *)fan) ? end_with_best(fan, result) : NULL;
}

ac_task_t *ac_race(ac_loop_t *loop, ac_task_t *const *tasks, size_t count) {
  static const ac__kind_t kind = {
      .name = "race", .start = start, .wake = ac__start_many, .resume = hear_race, .is_fan = true};
  return new_contest(loop, &kind, sizeof(contest_t), &first_to_end, tasks, count);
}

/* ---- AC_FIRST_COMPLETED ---- */

enum { HAS_OUTCOME = AC__FAN_PHASES }; /* of a child that was not cancelled */

static ac_task_t *hear_first_completed(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child,
                                       ac_result_t *result) {
  ac__fill_slot(fan, child, result);
  if (result->status != AC_CANCELLED) ac__set_flags(fan, HAS_OUTCOME);
  decide(loop, fan, child, result->status);
  if (!ac__was_last((ac__fan_t *)fan)) return NULL;
  if ((fan->flags & (AC__CANCEL | HAS_OUTCOME)) != AC__CANCEL) {
    return ac__end_with_slots(fan, result);
  }
  ac__free_slots(fan);
  return ac__end_with(fan, result, ac_cancelled());
}

static const ac__kind_t first_completed_kind = {.name = "gather",
                                                .start = start,
                                                .wake = ac__start_many,
                                                .resume = hear_first_completed,
                                                .is_fan = true};

ac_task_t *ac__first_completed(ac_loop_t *loop, ac_task_t *const *tasks, size_t count) {
  return new_contest(loop, &first_completed_kind, sizeof(contest_t), &first_to_end, tasks, count);
}

/* ---- ac_any ---- */

typedef struct {
  contest_t contest;
  uint64_t stagger_ticks;
  uint64_t success_order; /* when the first success ended, once there is one */
  ac_task_t pacer;        /* only a timer, since the fan's own has the slots in it */
} any_t;

static void hurry(ac_loop_t *loop, ac_task_t *fan) {
  ac__disarm(loop, &((any_t *)fan)->pacer);
  if (fan->started < fan->count) ac__enqueue_once(loop, fan);
}

static void expire_pacer(ac_loop_t *loop, ac_task_t *pacer) {
  hurry(loop, &AC__CONTAINER(pacer, any_t, pacer)->contest.fan.task);
}

static ac_task_t *start_paced(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  any_t *any = (any_t *)fan;
  if (!any->stagger_ticks && !fan->started) notice_early_end(loop, &any->contest);
  if (!any->stagger_ticks || fan->flags & (AC__STOPPING | AC__CANCEL)) {
    return ac__start_next(loop, fan, result);
  }
  if (fan->started + 1 < fan->count) ac__arm(loop, &any->pacer, any->stagger_ticks);
  return ac__next_child(fan);
}

/* Failures are kept in their slots, since they are reported only if no later child succeeds. */
static ac_task_t *hear_any(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child, ac_result_t *result) {
  const ac_result_t *best = &((ac__fan_t *)fan)->best;
  bool had_succeeded = fan->flags & AC__HAS_BEST && best->status == AC_OK;
  hurry(loop, fan);
  judge(loop, (contest_t *)fan, child, result);
  if (had_succeeded && child->end_order > ((any_t *)fan)->success_order) {
    ac__discard(result);
  } else {
    ac__fill_slot(fan, child, result);
  }
  if (!had_succeeded) ((any_t *)fan)->success_order = child->end_order;
  if (!ac__was_last((ac__fan_t *)fan)) return NULL;
  for (uint32_t i = 0; best->status == AC_OK && i < fan->count; i++) ac__unseal(&fan->slots[i]);
  return end_with_best(fan, result);
}

ac_task_t *ac_any(ac_loop_t *loop, ac_task_t *const *tasks, size_t count, int64_t stagger_ms) {
  static const ac__kind_t pacer = {.expire = expire_pacer};
  static const ac__kind_t kind = {.name = "any",
                                  .start = start_paced,
                                  .wake = start_paced,
                                  .resume = hear_any,
                                  .is_fan = true,
                                  .interrupt = hurry};
  ac_task_t *fan = new_contest(loop, &kind, sizeof(any_t), &first_to_succeed, tasks, count);
  if (fan->kind == &kind) {
    ((any_t *)fan)->stagger_ticks = ac__ticks_of_ms(stagger_ms);
    ((any_t *)fan)->pacer = (ac_task_t){.kind = &pacer};
  }
  return fan;
}
