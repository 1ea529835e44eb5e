/* The library's handles on the uv loop, and the batch that they run after each poll. */
#ifndef AC_CORE_DRIVER_H
#define AC_CORE_DRIVER_H

#include "loop.h"

enum { AC__HANDLES = 4 };

uv_handle_t *ac__handle(ac_loop_t *loop, int index);

/* Sets up a handle that is new, or has finished closing. */
void ac__open_handle(ac_loop_t *loop, int index);

/* Does all that follows a poll. */
void ac__run_iteration(ac_loop_t *loop);

/* From now on that is the caller's to call, whenever the loop has work. For the simulator. */
void ac__drive_by_hand(ac_loop_t *loop);

/* A loop that is waiting for its handles to close is awake, but only libuv can go on. */
static inline bool ac__has_work(const ac_loop_t *loop) {
  return loop->awake && loop->state < AC__CLOSING_HANDLES &&
         uv_is_active((const uv_handle_t *)&loop->no_sleep);
}

#endif
