/* A detached job: a blocking call on a thread of its own. Nothing has to wait for it: neither the
 * tasks that await it, nor a closing loop, nor the exit. */
#ifndef AC_THREAD_DETACHED_JOB_H
#define AC_THREAD_DETACHED_JOB_H

#include <asynccancel/promise.h>
#include <stdatomic.h>

#include "base/lock.h"
#include "mailbox.h"
#include "pin.h"

/* What a job can see of itself. */
struct ac_work {
  atomic_bool cancelled;
};

typedef struct ac__job ac__job_t;

/* A kind of job. Each has threads of its own, so that those of one kind hold up no other. */
typedef struct {
  void (*run)(ac__job_t *job);
  /* On a loop's thread, for each waiter. */
  ac_result_t (*result_of)(ac__job_t *job, ac_task_t *promise, void *waiter);
  /* On any thread, whether it ran or not. */
  void (*destroy)(ac__job_t *job);
  /* Optional: whether a waiter of `other` can wait for `job` instead. */
  bool (*equals)(const ac__job_t *job, const ac__job_t *other);

  ac__ring_t running, queued; /* all zero at first */
  size_t threads, idle_threads, queued_count;
  bool is_waking; /* an idle thread has been signalled, and has yet to look at the queue */
  uv_cond_t has_work;
  ac__fork_hook_t fork_hook;
} ac__job_pool_t;

struct ac__job {
  struct ac_work work;
  ac__job_pool_t *pool;
  ac__ring_t link, waiters;
  atomic_size_t refs;
  ac__code_t code[2]; /* of the program, that its thread may run */
  bool has_thread;
};

/* The start of the data of a promise that waits for a job. */
typedef struct {
  ac__job_t *job; /* a reference; at first its own, whose `pool` is set */
  ac__mailbox_t *mailbox;
  ac__ring_t link; /* `next` is NULL once it no longer waits */
  ac__message_t message;
} ac__job_waiter_t;

void ac__init_job(ac__job_t *job, ac__job_pool_t *pool);

/* The `start`, `cancel` and `release` of a waiter, which is their data. */
void ac__await_job(ac_task_t *promise, void *data);
void ac__leave_job(ac_task_t *promise, void *data);
void ac__release_job(void *waiter);

#endif
