/* The library's handles on the uv loop, and the batch that they run after each poll. */
#ifndef AC_CORE_DRIVER_H
#define AC_CORE_DRIVER_H

#include "loop.h"

enum { AC__HANDLES = 4 };

uv_handle_t *ac__handle(ac_loop_t *loop, int index);

/* Sets up a handle that is new, or has finished closing. */
void ac__open_handle(ac_loop_t *loop, int index);

#endif
