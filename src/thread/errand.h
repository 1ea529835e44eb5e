/* A blocking call on a thread of its own, which nothing has to wait for: neither the tasks that
 * follow it, nor a closing loop, nor the exit. */
#ifndef AC_THREAD_ERRAND_H
#define AC_THREAD_ERRAND_H

#include <asynccancel/promise.h>
#include <stdatomic.h>

#include "base/lock.h"
#include "mailbox.h"
#include "pin.h"

/* What a job can see of itself. */
struct ac_work {
  atomic_bool cancelled;
};

typedef struct ac__errand ac__errand_t;

/* A kind of errand. Each has threads of its own, so that those of one kind hold up no other. */
typedef struct {
  void (*run)(ac__errand_t *errand);
  /* On a loop's thread, for each follower. */
  ac_result_t (*result_of)(ac__errand_t *errand, ac_task_t *promise, void *follower);
  /* On any thread, whether it ran or not. */
  void (*destroy)(ac__errand_t *errand);
  /* Optional: whether a follower of `other` can follow `errand` instead. */
  bool (*equals)(const ac__errand_t *errand, const ac__errand_t *other);

  ac__ring_t running, queued; /* all zero at first */
  size_t threads, idle_threads, queued_count;
  bool is_waking; /* an idle thread has been signalled, and has yet to look at the queue */
  uv_cond_t has_work;
  ac__fork_hook_t fork_hook;
} ac__lane_t;

struct ac__errand {
  struct ac_work job;
  ac__lane_t *lane;
  ac__ring_t link, followers;
  atomic_size_t refs;
  ac__code_t code[2]; /* of the program, that its thread may run */
  bool has_thread;
};

/* The start of the data of a promise that waits for an errand. */
typedef struct {
  ac__errand_t *errand; /* a reference; at first its own, whose `lane` is set */
  ac__mailbox_t *mailbox;
  ac__ring_t link; /* `next` is NULL once it no longer follows */
  ac__letter_t letter;
} ac__follower_t;

void ac__init_errand(ac__errand_t *errand, ac__lane_t *lane);

/* The `start`, `cancel` and `release` of a follower, which is their data. */
void ac__follow_errand(ac_task_t *promise, void *data);
void ac__leave_errand(ac_task_t *promise, void *data);
void ac__release_errand(void *follower);

#endif
