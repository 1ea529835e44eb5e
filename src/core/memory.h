/* The program's share of a loop's pool. */
#ifndef AC_CORE_MEMORY_H
#define AC_CORE_MEMORY_H

#include "loop.h"

/* Frees all that ac_loop_local() gave. */
void ac__free_locals(ac_loop_t *loop);

#endif
