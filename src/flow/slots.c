/* Starting the children of a fan with slots, and doing without the slots if there is no memory. */
#include "slots.h"

#include "core/trampoline.h"

ac_task_t *ac__start_next(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  (void)result;
  ac_task_t *child = ac__next_child(fan);
  if (fan->started < fan->count) ac__continue_with(loop, fan);
  return child;
}

ac_task_t *ac__start_many(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  enum { AT_ONCE = 16 }; /* so that a large fan's starts count against the batch */
  const ac_result_t *slot = fan->slots + fan->started;
  const ac_result_t *end =
      slot + (fan->count - fan->started < AT_ONCE ? fan->count - fan->started : AT_ONCE);
  ac_task_t *ended = NULL;
  for (; slot < end && !ended; slot++) {
    ac_task_t *child = slot->ptr;
    bool is_new = ac__state(child) == AC__NEW;
    /* A promise is a leaf too, but asking that first saves a load from its kind. */
    if (ac__state(child) == AC__ENDED ||
        (is_new && !ac__is_undisturbed_promise(child) && !ac__is_leaf(child))) {
      return ac__start_next(loop, fan, result);
    }
    fan->started++;
    loop->turn_left--;
    ac__set_flags(child, AC__AWAITED);
    if (is_new && AC__UNLIKELY(ac__begin_leaf(loop, child, result))) ended = child;
  }
  if (fan->started < fan->count) ac__continue_with(loop, fan);
  if (AC__UNLIKELY(ended)) {
    ac__set_state(ended, AC__DONE);
    ended->result = *result;
    ac__continue_with(loop, ended);
  }
  return NULL;
}

/* ---- With no slots, the children are cancelled at once, and found through the pool ---- */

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

/* The fan runs from its birth, since a child that was spawned may end at any time. So this stands
 * in front of it, to keep the cleanups of the others from running ahead of their turn. */
static ac_task_t *start_slotless(ac_loop_t *loop, ac_task_t *gate, ac_result_t *result) {
  (void)result;
  ac_task_t *fan = gate->child;
  ac__enqueue(loop, fan);
  for (ac_task_t *child = NULL; (child = slotless_child_after(fan, child));) ac_spawn(child);
  return fan;
}

ac_task_t *ac__fan_without_memory(ac_loop_t *loop, ac_task_t *const *tasks, size_t count) {
  static const ac__kind_t kind = {.name = "gather without memory",
                                  .wake = wake_slotless,
                                  .resume = hear_slotless,
                                  .is_fan = true,
                                  .child_after = slotless_child_after};
  static const ac__kind_t gate = {
      .name = "gather", .start = start_slotless, .resume = ac__pass_on, .is_plumbing = true};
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
  for (size_t i = 0; i < count; i++) {
    ac_task_t *child = ac__adopt(fan, tasks[i]);
    if (!ac_ended(child)) {
      ac__request(loop, child, AC_REASON_BY_HAND);
      ac__set_flags(child, AC__AWAITED);
      fan->waiting++;
    } else {
      child->awaiter = NULL;
      ac_unref(child);
    }
  }
  return ac__finish_vital(ac__wrap_vital(fan, &gate, sizeof(ac_task_t)));
}
