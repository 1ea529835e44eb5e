/* The live tasks that have no awaiter. */
#ifndef AC_CORE_ROOTS_H
#define AC_CORE_ROOTS_H

#include "loop.h"

/* Calls `visit` for each, oldest first. It may cancel the root that it is given, but must run none
 * of the program's code that calls the library. This allocates nothing. */
void ac__visit_roots(ac_loop_t *loop, void (*visit)(ac_task_t *root, void *data), void *data);

#endif
