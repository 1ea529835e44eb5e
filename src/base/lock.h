/* The locks of what all loops share, and what happens to that at a fork. */
#ifndef AC_BASE_LOCK_H
#define AC_BASE_LOCK_H

#include <uv.h>

#include "ring.h"

/* A thread that needs two takes them in this order. Each is ready at its first use. */
typedef enum { AC__HANDLE_TABLE, AC__JOBS, AC__FORK_HOOKS, AC__LOCKS } ac__lock_t;

void ac__lock(ac__lock_t lock);
void ac__unlock(ac__lock_t lock);

/* uv_cond_timedwait, for a lock that is held. False if the time has passed. */
bool ac__wait_in_lock(ac__lock_t lock, uv_cond_t *condition, uint64_t ms);

/* For something that a forked child must not share with its parent. `in_child` runs inside the
 * fork, also that of uv_spawn, with every lock held, so it may do only what a signal handler may.
 */
typedef struct ac__fork_hook {
  ac__ring_t link;
  void (*in_child)(struct ac__fork_hook *hook);
} ac__fork_hook_t;

void ac__add_fork_hook(ac__fork_hook_t *hook, void (*in_child)(ac__fork_hook_t *hook));
void ac__remove_fork_hook(ac__fork_hook_t *hook);

#endif
