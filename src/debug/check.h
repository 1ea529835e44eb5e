/* What ac_sweep and the simulator watch a loop for. */
#ifndef AC_DEBUG_CHECK_H
#define AC_DEBUG_CHECK_H

#include "core/loop.h"

enum { AC__FAULT_SIZE = 170, AC__NAME_IN_MESSAGE = 95, AC__ORPHANS_GRACE_MS = 10 };

typedef struct {
  size_t blocks_out;
  bool (*refuses)(void *check); /* optional: whether this allocation fails */
  bool was_cancelled;           /* so a cancel that is absorbed has been swallowed */
  char fault[AC__FAULT_SIZE];   /* the first, as it follows "it" */
} ac__check_t;

/* Options for a loop in debug mode, whose allocations and reports go to `check`. */
ac_loop_options_t ac__checked_options(ac__check_t *check);

/* The tasks that have been started, and that nothing awaits. */
size_t ac__count_roots(ac_loop_t *loop);

/* A message has room for two names, so a long path loses its beginning. */
const char *ac__end_of_name(const char *name);

#endif
