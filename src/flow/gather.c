/* Waiting for all of several tasks. */
#include <asynccancel/gather.h>

#include "contest.h"
#include "slots.h"

enum { COLLECTS_ALL = AC__FAN_PHASES, SAW_CANCEL = AC__FAN_PHASES << 1 };

static ac_task_t *end_gather(ac_task_t *fan, ac_result_t *result) {
  if (!ac__take_best((ac__fan_t *)fan, result)) {
    bool cancelled = fan->flags & SAW_CANCEL && fan->flags & AC__CANCEL;
    if (AC__LIKELY(!cancelled)) return ac__end_with_slots(fan, result);
    *result = ac_cancelled();
  }
  ac__free_slots(fan);
  return fan;
}

static ac_task_t *start_gather(ac_loop_t *loop, ac_task_t *fan, ac_result_t *result) {
  return AC__LIKELY(fan->count) ? ac__start_many(loop, fan, result) : end_gather(fan, result);
}

static ac_task_t *hear_gather(ac_loop_t *loop, ac_task_t *fan, ac_task_t *child,
                              ac_result_t *result) {
  static const ac__policy_t policy = {{[AC_CANCELLED] = 1, [AC_ERROR] = 2, [AC_TIMEOUT] = 2},
                                      1 << AC_CANCELLED | 1 << AC_ERROR | 1 << AC_TIMEOUT};
  if (AC__LIKELY(result->status == AC_OK || fan->flags & COLLECTS_ALL)) {
    ac__fill_slot(fan, child, result);
    if (result->status == AC_CANCELLED) ac__set_flags(fan, SAW_CANCEL);
  } else {
    fan->slots[child->place] = ac_cancelled();
    ac__weigh(loop, (ac__fan_t *)fan, &policy, child, result);
  }
  return ac__was_last((ac__fan_t *)fan) ? end_gather(fan, result) : NULL;
}

ac_task_t *ac_gather(ac_loop_t *loop, ac_task_t *const *tasks, size_t count, unsigned flags) {
  static const ac__kind_t kind = {.name = "gather",
                                  .start = start_gather,
                                  .wake = ac__start_many,
                                  .resume = hear_gather,
                                  .is_fan = true};
  if ((flags & ~AC_RETURN_EXCEPTIONS) == AC_FIRST_COMPLETED) {
    return ac__first_completed(loop, tasks, count);
  }
  if (AC__UNLIKELY(count && !tasks)) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *fan = ac__new_slotted_fan(loop, &kind, sizeof(ac__fan_t), tasks, count);
  if (AC__UNLIKELY(!fan)) return ac__fan_without_memory(loop, tasks, count);
  if (flags & AC_RETURN_EXCEPTIONS) ac__set_flags(fan, COLLECTS_ALL);
  return AC__UNLIKELY(flags & ~AC_RETURN_EXCEPTIONS) ? ac__refuse(fan, AC__INVALID) : fan;
}
