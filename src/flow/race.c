/* Fans that give one child's outcome: ac_race and ac_any. */
#include <asynccancel/gather.h>

#include "core/clock.h"
#include "slots.h"

static ac_task_t *hear_contest(ac_loop_t *loop, ac_task_t *fan, const ac__policy_t *policy,
                               const ac_task_t *child, ac_result_t *result) {
  fan->slots[child->slot].status = AC_OK;
  ac__weigh(loop, (ac__fan_t *)fan, policy, child, result);
  if (!ac__was_last((ac__fan_t *)fan)) return NULL;
  ac__take_best((ac__fan_t *)fan, result);
  fan->count = 0;
  ac__pool_free(&ac__slots_owner(fan)->block);
  return fan;
}

static ac_task_t *hear_race(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child,
                            ac_result_t *result) {
  static const ac__policy_t policy = {{[AC_OK] = 1, [AC_ERROR] = 1, [AC_TIMEOUT] = 1}, UINT8_MAX};
  return hear_contest(loop, fan, &policy, child, result);
}

ac_task_t *ac_race(ac_loop_t *loop, ac_task_t *const *tasks, size_t count) {
  static const ac__kind_t kind = {.name = "race",
                                  .start = ac__start_many,
                                  .wake = ac__start_many,
                                  .resume = hear_race,
                                  .is_fan = true};
  if (!count || !tasks) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *fan = ac__new_slotted_fan(loop, &kind, sizeof(ac__fan_t), tasks, count);
  return fan ? fan : ac__fan_without_memory(loop, tasks, count);
}

typedef struct {
  ac__fan_t fan;
  uint64_t stagger_ticks;
  ac_task_t pacer; /* only a timer, since the fan's own has the slots in it */
} any_t;

static void hurry(ac_loop_t *loop, ac_task_t *fan) {
  ac__disarm(loop, &((any_t *)fan)->pacer);
  if (fan->started < fan->count) ac__enqueue_once(loop, fan);
}

static void expire_pacer(ac_loop_t *loop, ac_task_t *pacer) {
  hurry(loop, &AC__CONTAINER(pacer, any_t, pacer)->fan.task);
}

static ac_task_t *start_paced(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  any_t *any = (any_t *)fan;
  if (!any->stagger_ticks || fan->flags & (AC__STOPPING | AC__CANCEL)) {
    return ac__start_next(loop, fan, result);
  }
  if (fan->started + 1 < fan->count) ac__arm(loop, &any->pacer, any->stagger_ticks);
  return ac__next_child(fan);
}

static ac_task_t *hear_any(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child, ac_result_t *result) {
  static const ac__policy_t policy = {{[AC_OK] = 2, [AC_CANCELLED] = 1}, 1 << AC_OK};
  hurry(loop, fan);
  return hear_contest(loop, fan, &policy, child, result);
}

ac_task_t *ac_any(ac_loop_t *loop, ac_task_t *const *tasks, size_t count, int64_t stagger_ms) {
  static const ac__kind_t pacer = {.expire = expire_pacer};
  static const ac__kind_t kind = {.name = "any",
                                  .start = start_paced,
                                  .wake = start_paced,
                                  .resume = hear_any,
                                  .is_fan = true,
                                  .interrupt = hurry};
  if (!count || !tasks) return ac_ready(loop, ac_error(UV_EINVAL));
  any_t *any = (any_t *)ac__new_slotted_fan(loop, &kind, sizeof *any, tasks, count);
  if (!any) return ac__fan_without_memory(loop, tasks, count);
  any->stagger_ticks = ac__ticks_of_ms(stagger_ms);
  any->pacer = (ac_task_t){.kind = &pacer};
  return &any->fan.task;
}
