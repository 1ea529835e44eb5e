/* What a coroutine offers the rest of the library. */
#ifndef AC_FLOW_COROUTINE_H
#define AC_FLOW_COROUTINE_H

#include "core/loop.h"

/* If a coroutine is running, it calls `cleanup` when it ends, unless `hook->link` has been taken
 * out of its chain by then. */
void ac__at_end_of_coroutine(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb cleanup, void *data);

#endif
