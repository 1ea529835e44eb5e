/* Fans whose children are all known at the start. Each child has a slot, which points at it until
 * it has ended. The slots are those of an ac_outcomes_t, which a gather goes on to hand out. */
#ifndef AC_FLOW_SLOTS_H
#define AC_FLOW_SLOTS_H

#include "fan.h"

static inline ac__outcomes_t *ac__slots_owner(const ac_task_t *fan) {
  return AC__CONTAINER(fan->slots, ac__outcomes_t, at);
}

static inline ac_task_t *ac__next_child(ac_task_t *fan) {
  ac_task_t *child = fan->slots[fan->started].ptr;
  child->place = fan->started++; /* again, since the loop's `no_memory` task can be in many slots */
  return child;
}

static inline void ac__fill_slot(ac_task_t *fan, const ac_task_t *child,
                                 const ac_result_t *result) {
  fan->slots[child->place] = *result;
  if (result->drop) ac__slots_owner(fan)->owns_values = true;
}

static inline ac_task_t *ac__end_with_slots(ac_task_t *fan, ac_result_t *result) {
  return ac__end_with(fan, result, ac_ok_ptr(&ac__slots_owner(fan)->shown, ac_outcomes_free));
}

static inline void ac__free_slots(ac_task_t *fan) {
  fan->count = 0; /* a drop may cancel the fan, which must not look at the slots then */
  ac_outcomes_free(&ac__slots_owner(fan)->shown);
}

/* Starts one child. The fan waits at the front of the queue for the rest, so they start depth first
 * and with no recursion. */
ac_task_t *ac__start_next(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result);

/* The same, but several at a time while they are running already or are leaves, as most are.
 * That saves a tenth of the time of the `spawn` benchmark. */
ac_task_t *ac__start_many(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result);

/* The task to return for a fan that could not be made. */
AC__COLD ac_task_t *ac__fan_without_memory(ac_loop_t *loop, ac_task_t *const *tasks, size_t count);

/* NULL if there is no memory. */
static AC__INLINE ac_task_t *ac__new_slotted_fan(ac_loop_t *loop, const ac__kind_t *kind,
                                                 size_t size, ac_task_t *const *tasks,
                                                 size_t count) {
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
  outcomes->loans = 0;
  outcomes->owns_values = outcomes->was_shown = false;
  outcomes->shown = (ac_outcomes_t){count, outcomes->at};
  fan->slots = outcomes->at;
  fan->started = 0;
  fan->count = fan->waiting = (uint32_t)count;
  ac_result_t *slot = outcomes->at;
  for (size_t i = 0; i < count; i++, slot++) {
    ac__require_same_loop(loop, tasks[i]);
    ac_task_t *child = ac__adopt(fan, tasks[i]);
    child->place = (uint32_t)i;
    slot->status = AC__PENDING;
    slot->ptr = child;
  }
  return fan;
}

#endif
