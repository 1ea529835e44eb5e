/* Telling a loop's observer of a span. */
#ifndef AC_CORE_OBSERVER_H
#define AC_CORE_OBSERVER_H

#include "loop.h"

AC__COLD void ac__tell_observer(const ac_task_t *task, ac_span_kind_t kind, ac_reason_t reason,
                                const ac_result_t *outcome);

/* Of its beginning, or with an `outcome` of its end. */
static inline void ac__observe(const ac_loop_t *loop, const ac_task_t *task, ac_span_kind_t kind,
                               const ac_result_t *outcome) {
  if (AC__UNLIKELY(loop->observer)) ac__tell_observer(task, kind, ac__reason(task), outcome);
}

#endif
