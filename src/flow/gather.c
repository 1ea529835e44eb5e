/* Fans whose children are all known at the start: ac_gather, ac_race and ac_any. Each child has a
 * slot, which points at it until it has ended. */
#include <asynccancel/gather.h>

#include "core/clock.h"
#include "core/trampoline.h"
#include "fan.h"

enum { COLLECTS_ALL = AC__FAN_PHASES, SAW_CANCEL = AC__FAN_PHASES << 1 };

static ac__outcomes_t *outcomes_of(const ac_task_t *fan) {
  return AC__CONTAINER(fan->slots, ac__outcomes_t, at);
}

static ac_task_t *next_child(ac_task_t *fan) {
  ac_task_t *child = fan->slots[fan->started].ptr;
  child->slot = fan->started++; /* again, since the loop's `no_memory` task can be in many slots */
  return child;
}

/* Children start depth first and without recursion: the fan waits at the front of the queue. */
static ac_task_t *start_next(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  (void)result;
  ac_task_t *child = next_child(fan);
  if (fan->started < fan->count) ac__enqueue_first(loop, fan);
  return child;
}

/* Most children are running already, or are leaves that wait at once. Those need no trip through
 * the queue. */
static ac_task_t *start_many(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  enum { AT_ONCE = 16 }; /* so that a large fan's starts count against the batch */
  const ac_result_t *slot = fan->slots + fan->started;
  const ac_result_t *end =
      slot + (fan->count - fan->started < AT_ONCE ? fan->count - fan->started : AT_ONCE);
  ac_task_t *ended = NULL;
  for (; slot < end && !ended; slot++) {
    ac_task_t *child = slot->ptr;
    bool is_new = ac__state(child) == AC__NEW;
    if (is_new ? !ac__is_leaf(child) : ac__state(child) == AC__ENDED)
      return start_next(loop, fan, result);
    fan->started++;
    ac__set_flags(child, AC__AWAITED);
    if (is_new) ended = ac__begin_leaf(loop, child, result);
  }
  if (fan->started < fan->count) ac__enqueue_first(loop, fan);
  if (AC__UNLIKELY(ended)) {
    ac__set_state(ended, AC__DONE);
    ac__copy_result(&ended->result, result);
    ac__enqueue_first(loop, ended);
  }
  return NULL;
}

/* ---- With no memory for slots, the children are cancelled at once and found through the pool ----
 */

static ac_task_t *slotless_child_after(const ac_task_t *fan, const ac_task_t *child) {
  const ac__pool_t *pool = &ac__loop_of(fan)->pool;
  ac_task_t *next = (ac_task_t *)child;
  do {
    next = (ac_task_t *)ac__pool_next_live(pool, (ac__block_t *)next);
  } while (next && next->awaiter != fan);
  return next;
}

static ac_task_t *wake_slotless(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  (void)loop;
  return ac__was_last((ac__fan_t *)fan) ? ac__end_with(fan, result, ac_cancelled()) : NULL;
}

static ac_task_t *hear_slotless(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child,
                                ac_result_t *result) {
  (void)child;
  ac__discard(result);
  return wake_slotless(loop, fan, result);
}

static AC__COLD ac_task_t *fail_for_memory(ac_loop_t *loop, ac_task_t *const *tasks, size_t count) {
  static const ac__kind_t kind = {.name = "gather without memory",
                                  .wake = wake_slotless,
                                  .hear = hear_slotless,
                                  .child_after = slotless_child_after};
  size_t live = 0;
  for (size_t i = 0; i < count; i++) {
    ac__require_same_loop(loop, tasks[i]);
    live += !ac_ended(tasks[i]);
  }
  if (!live) {
    for (size_t i = 0; i < count; i++) ac_unref(tasks[i]);
    return ac__no_memory(loop);
  }
  ac_task_t *fan = ac__new_vital_task(loop, &kind, sizeof(ac__fan_t), AC__NO_MEMORY);
  ac__set_flags(fan, AC__STARTED_INSIDE | AC__SKIP);
  ac__set_state(fan, AC__RUNNING);
  fan->waiting = 1; /* for its own wake */
  ac__enqueue(loop, fan);
  for (size_t i = 0; i < count; i++) {
    ac_task_t *child = ac__adopt(fan, tasks[i]);
    if (ac_cancel(child)) {
      ac__set_flags(child, AC__AWAITED);
      fan->waiting++;
    } else {
      child->awaiter = NULL;
      ac_unref(child);
    }
  }
  return fan;
}

/* NULL if there is no memory. */
static AC__INLINE ac_task_t *new_fan(ac_loop_t *loop, const ac__kind_t *kind, size_t size,
                                     ac_task_t *const *tasks, size_t count) {
  ac__require_loop(loop);
  if (AC__UNLIKELY(count > INT32_MAX / sizeof(ac_result_t))) return NULL;
  ac__outcomes_t *outcomes =
      ac__pool_take(&loop->pool, sizeof *outcomes + count * sizeof(ac_result_t));
  if (AC__UNLIKELY(!outcomes)) return NULL;
  ac_task_t *fan = ac__new_task(loop, kind, size, 0);
  if (AC__UNLIKELY(!fan)) {
    ac__pool_free(&outcomes->block);
    return NULL;
  }
  outcomes->has_sealed = outcomes->owns_values = false;
  outcomes->shown = (ac_outcomes_t){count, outcomes->at};
  fan->slots = outcomes->at;
  fan->started = 0;
  fan->count = fan->waiting = (uint32_t)count;
  ac_result_t *slot = outcomes->at;
  for (size_t i = 0; i < count; i++, slot++) {
    ac__require_same_loop(loop, tasks[i]);
    ac_task_t *child = ac__adopt(fan, tasks[i]);
    child->slot = (uint32_t)i;
    slot->status = AC__PENDING;
    slot->ptr = child;
  }
  return fan;
}

/* ---- Gather ---- */

static AC__NOINLINE ac_task_t *end_gather(ac_task_t *fan, ac_result_t *result) {
  ac_outcomes_t *outcomes = &outcomes_of(fan)->shown;
  bool cancelled = fan->phase & SAW_CANCEL && fan->flags & AC__CANCEL;
  if (!ac__take_best((ac__fan_t *)fan, result)) {
    if (AC__LIKELY(!cancelled))
      return ac__end_with(fan, result, ac_ok_ptr(outcomes, ac__drop_outcomes));
    *result = ac_cancelled();
  }
  fan->count = 0; /* a drop may cancel the fan, which must not look at the slots then */
  ac__drop_outcomes(outcomes);
  return fan;
}

static ac_task_t *start_gather(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  return AC__LIKELY(fan->count) ? start_many(loop, fan, result) : end_gather(fan, result);
}

static AC__NOINLINE ac_task_t *consider_child(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child,
                                              ac_result_t *result) {
  static const ac__policy_t policy = {{[AC_CANCELLED] = 1, [AC_ERROR] = 2, [AC_TIMEOUT] = 2},
                                      1 << AC_CANCELLED | 1 << AC_ERROR | 1 << AC_TIMEOUT};
  ac_result_t *slot = &fan->slots[child->slot];
  if (result->status == AC_OK || fan->phase & COLLECTS_ALL) {
    ac__copy_result(slot, result);
    if (result->status == AC_CANCELLED) fan->phase |= SAW_CANCEL;
    if (result->drop) outcomes_of(fan)->owns_values = true;
    if (ac__has_sealed(result)) outcomes_of(fan)->has_sealed = true;
  } else {
    *slot = ac_cancelled();
    ac__weigh(loop, (ac__fan_t *)fan, &policy, child, result);
  }
  return ac__was_last((ac__fan_t *)fan) ? end_gather(fan, result) : NULL;
}

/* A plain success, or one more cancel, only has to be written down. */
static ac_task_t *hear_gather(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child,
                              ac_result_t *result) {
  bool plain =
      result->status == AC_OK || (result->status == AC_CANCELLED && fan->phase & AC__HAS_BEST &&
                                  child->end_order > ((ac__fan_t *)fan)->best_order);
  if (AC__UNLIKELY(!plain || result->drop)) return consider_child(loop, fan, child, result);
  ac__copy_result(&fan->slots[child->slot], result);
  return ac__was_last((ac__fan_t *)fan) ? end_gather(fan, result) : NULL;
}

ac_task_t *ac_gather(ac_loop_t *loop, ac_task_t *const *tasks, size_t count, unsigned flags) {
  static const ac__kind_t kind = {
      .name = "gather", .start = start_gather, .wake = start_many, .hear = hear_gather};
  if (AC__UNLIKELY(count && !tasks)) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *fan = new_fan(loop, &kind, sizeof(ac__fan_t), tasks, count);
  if (AC__UNLIKELY(!fan)) return fail_for_memory(loop, tasks, count);
  if (flags & AC_RETURN_EXCEPTIONS) fan->phase = COLLECTS_ALL;
  return AC__UNLIKELY(flags & ~AC_RETURN_EXCEPTIONS) ? ac__refuse(fan, AC__INVALID) : fan;
}

/* ---- Race and any ---- */

static ac_task_t *hear_contest(ac_loop_t *loop, ac_task_t *fan, const ac__policy_t *policy,
                               const ac_task_t *child, ac_result_t *result) {
  fan->slots[child->slot].status = AC_OK;
  ac__weigh(loop, (ac__fan_t *)fan, policy, child, result);
  if (!ac__was_last((ac__fan_t *)fan)) return NULL;
  ac__take_best((ac__fan_t *)fan, result);
  fan->count = 0;
  ac__pool_free(&outcomes_of(fan)->block);
  return fan;
}

static ac_task_t *hear_race(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child,
                            ac_result_t *result) {
  static const ac__policy_t policy = {{[AC_OK] = 1, [AC_ERROR] = 1, [AC_TIMEOUT] = 1}, UINT8_MAX};
  return hear_contest(loop, fan, &policy, child, result);
}

ac_task_t *ac_race(ac_loop_t *loop, ac_task_t *const *tasks, size_t count) {
  static const ac__kind_t kind = {
      .name = "race", .start = start_many, .wake = start_many, .hear = hear_race};
  if (!count || !tasks) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *fan = new_fan(loop, &kind, sizeof(ac__fan_t), tasks, count);
  return fan ? fan : fail_for_memory(loop, tasks, count);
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
  if (!any->stagger_ticks || fan->phase & AC__STOPPING || fan->flags & AC__CANCEL) {
    return start_next(loop, fan, result);
  }
  if (fan->started + 1 < fan->count) ac__arm(loop, &any->pacer, any->stagger_ticks);
  return next_child(fan);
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
                                  .hear = hear_any,
                                  .interrupt = hurry};
  if (!count || !tasks) return ac_ready(loop, ac_error(UV_EINVAL));
  any_t *any = (any_t *)new_fan(loop, &kind, sizeof *any, tasks, count);
  if (!any) return fail_for_memory(loop, tasks, count);
  any->stagger_ticks = ac__ticks_of_ms(stagger_ms);
  any->pacer = (ac_task_t){.kind = &pacer};
  return &any->fan.task;
}
