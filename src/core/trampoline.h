/* Running the ready queue. */
#ifndef AC_CORE_TRAMPOLINE_H
#define AC_CORE_TRAMPOLINE_H

#include "loop.h"

/* Runs ready tasks until there are none, or a bounded amount of work has been done. */
void ac__run_batch(ac_loop_t *loop);

#endif
