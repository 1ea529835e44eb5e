/* The cleanup phase of a task, which ac_finally and coroutines share. */
#ifndef AC_FLOW_CLEANUP_H
#define AC_FLOW_CLEANUP_H

#include "core/task.h"

typedef struct {
  ac_result_t outcome; /* the body's */
  uint64_t began_ms;
} ac__cleanup_t;

/* Puts the body's outcome aside, and keeps requests from the children of `task` from now on. */
void ac__begin_cleanup(ac_task_t *task, ac__cleanup_t *cleanup, const ac_result_t *outcome);

/* Turns `*result`, the cleanup's, into the outcome of the whole. */
void ac__end_cleanup(const ac_task_t *task, const ac__cleanup_t *cleanup, ac_result_t *result);

/* Leaves the worse of the two in `*result`, of equals the earlier, and drops the other. */
void ac__keep_worse(const ac_result_t *earlier, ac_result_t *result);

#endif
