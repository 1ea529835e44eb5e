/* Fans that one child wins: a race, an any, and a gather with AC_FIRST_COMPLETED. */
#ifndef AC_FLOW_CONTEST_H
#define AC_FLOW_CONTEST_H

#include "core/loop.h"

/* ac_gather() with AC_FIRST_COMPLETED. */
ac_task_t *ac__first_completed(ac_loop_t *loop, ac_task_t *const *tasks, size_t count);

#endif
