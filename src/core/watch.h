/* Waiting for a task without being its awaiter. */
#ifndef AC_CORE_WATCH_H
#define AC_CORE_WATCH_H

#include "loop.h"

/* `task`, which has watchers, is ending. */
void ac__wake_watchers(ac_loop_t *loop, ac_task_t *task);

/* A task that ends AC_OK once `task`, which is consumed, has ended. Nothing interrupts it. */
ac_task_t *ac__outlast(ac_task_t *task);

/* Whether `parent` must not await `child`, since that cannot end before `parent` has, whatever is
 * cancelled. If so, it has been reported. */
bool ac__would_deadlock(const ac_task_t *parent, const ac_task_t *child);

#endif
