/* The threads of detached jobs. A job can outlive its loop, so their bounds and queues are the
 * process's, under one lock. A thread ends when it has found nothing queued for a moment. */
#include "detached_job.h"

#include <asynccancel/task.h>

#include "base/compiler.h"
#include "base/fatal.h"

enum { MAX_THREADS = 64 /* in each pool */, IDLE_MS = 50 };

static ac__job_t *job_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac__job_t, link);
}

void ac__init_job(ac__job_t *job, ac__job_pool_t *pool) {
  atomic_init(&job->work.cancelled, false);
  atomic_init(&job->refs, 1);
  job->pool = pool;
  job->has_thread = false;
  job->code[0] = job->code[1] = NULL;
  ac__ring_init(&job->waiters);
}

static void unref(ac__job_t *job) {
  if (atomic_fetch_sub(&job->refs, 1) == 1) job->pool->destroy(job);
}

/* ---- With the lock held ---- */

static void give_thread(ac__job_t *job) {
  atomic_fetch_add(&job->refs, 1);
  job->has_thread = true;
  ac__ring_append(&job->pool->running, &job->link);
}

/* The job may be freed as soon as the last has been told. */
static void tell_waiters(ac__job_t *job) {
  for (bool has_more = true; has_more;) {
    ac__job_waiter_t *waiter = AC__CONTAINER(job->waiters.next, ac__job_waiter_t, link);
    ac__ring_remove(&waiter->link);
    waiter->link.next = NULL;
    has_more = !ac__ring_empty(&job->waiters);
    ac__post(waiter->mailbox, &waiter->message); /* its task is live, so its loop is open */
  }
}

static ac__job_t *find_equal(const ac__ring_t *ring, const ac__job_t *job) {
  const ac__ring_t *link = job->pool->equals ? ring->prev : ring;
  /* Only the newest of a long queue, so that it is not quadratic. */
  for (int left = MAX_THREADS; left && link != ring; left--, link = link->prev) {
    if (job->pool->equals(job_at(link), job)) return job_at(link);
  }
  return NULL;
}

/* One thread is woken at a time, and wakes the next before it begins. So jobs that block all get a
 * thread, and short ones are done by a few. */
static void wake_a_thread(ac__job_pool_t *pool) {
  if (pool->is_waking || !pool->idle_threads || !pool->queued_count) return;
  pool->is_waking = true;
  uv_cond_signal(&pool->has_work);
}

static void enqueue(ac__job_t *job) {
  ac__ring_append(&job->pool->queued, &job->link);
  job->pool->queued_count++;
  wake_a_thread(job->pool);
}

static void dequeue(ac__job_t *job) {
  if (job->link.next == &job->link) return; /* a fork has emptied the queue */
  ac__ring_remove(&job->link);
  job->pool->queued_count--;
}

/* NULL if none comes. Starting a thread costs several times what waking one does. */
static ac__job_t *take_next(ac__job_pool_t *pool) {
  for (bool was_woken = true; was_woken && !pool->queued_count;) {
    pool->idle_threads++;
    was_woken = ac__wait_in_lock(AC__JOBS, &pool->has_work, IDLE_MS);
    pool->idle_threads--;
    pool->is_waking = false;
  }
  if (!pool->queued_count) return NULL;
  ac__job_t *next = job_at(pool->queued.next);
  dequeue(next);
  give_thread(next);
  wake_a_thread(pool);
  return next;
}

static void run_jobs(void *first) {
  for (ac__job_t *job = first, *next = NULL; job; job = next) {
    ac__job_pool_t *pool = job->pool;
    pool->run(job);
    ac__lock(AC__JOBS);
    ac__ring_remove(&job->link);
    /* If it has waiters, one of them frees it: before their loop has closed, and not after. */
    bool is_awaited = !ac__ring_empty(&job->waiters);
    if (is_awaited) {
      atomic_fetch_sub(&job->refs, 1);
      tell_waiters(job);
    } else {
      ac__unlock(AC__JOBS);
      unref(job);
      ac__lock(AC__JOBS);
    }
    next = take_next(pool);
    pool->threads -= !next;
    ac__unlock(AC__JOBS);
  }
}

/* A forked child has none of the threads, and what they were to do is its parent's. */
static void forget_threads(ac__fork_hook_t *hook) {
  ac__job_pool_t *pool = AC__CONTAINER(hook, ac__job_pool_t, fork_hook);
  ac__ring_t *rings[] = {&pool->running, &pool->queued};
  for (int i = 0; i < 2; i++) {
    for (ac__ring_t *link = NULL; (link = rings[i]->next) != rings[i]; ac__ring_init(link)) {
      ac__ring_remove(link);
    }
  }
  pool->threads = pool->idle_threads = pool->queued_count = 0;
  pool->is_waking = false;
  uv_cond_init(&pool->has_work);
}

static void open_pool(ac__job_pool_t *pool) {
  ac__ring_init(&pool->running);
  ac__ring_init(&pool->queued);
  if (uv_cond_init(&pool->has_work) != 0) ac__fatal("cannot make ", "a condition variable");
  ac__add_fork_hook(&pool->fork_hook, forget_threads);
}

static void pin_library(void) {
  ac__pin_module(pin_library);
}

/* Returns 0 or a libuv code. */
static int begin(ac__job_t *job) {
  ac__job_pool_t *pool = job->pool;
  if (pool->idle_threads > pool->queued_count) {
    enqueue(job);
    return 0;
  }
  uv_thread_t thread;
  int error = pool->threads < MAX_THREADS ? uv_thread_create(&thread, run_jobs, job) : UV_EAGAIN;
  if (error) {
    if (!pool->threads) return error;
    enqueue(job);
    return 0;
  }
  pool->threads++;
  give_thread(job);
#ifdef _WIN32
  CloseHandle(thread);
#else
  pthread_detach(thread);
#endif
  return 0;
}

/* ---- Waiters ---- */

static void settle(ac__job_waiter_t *waiter, ac_result_t result) {
  ac__expect_message(waiter->mailbox, -1);
  ac_settle(ac_promise_of(waiter), result);
}

static void deliver(ac__message_t *message) {
  ac__job_waiter_t *waiter = AC__CONTAINER(message, ac__job_waiter_t, message);
  settle(waiter, waiter->job->pool->result_of(waiter->job, ac_promise_of(waiter), waiter));
}

void ac__await_job(ac_task_t *promise, void *data) {
  ac__job_waiter_t *waiter = data;
  ac__job_t *own = waiter->job;
  ac__job_pool_t *pool = own->pool;
  waiter->message.deliver = deliver;
  waiter->mailbox = ac__mailbox_of(ac_task_loop(promise));
  if (!waiter->mailbox) {
    ac_settle(promise, ac_error(UV_ENOMEM));
    return;
  }
  ac__expect_message(waiter->mailbox, +1);
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, pin_library);
  ac__lock(AC__JOBS);
  if (!pool->running.next) open_pool(pool);
  ac__job_t *equal = find_equal(&pool->running, own);
  if (!equal) equal = find_equal(&pool->queued, own);
  if (equal) {
    atomic_fetch_add(&equal->refs, 1);
    waiter->job = equal;
  }
  int error = equal ? 0 : begin(own);
  if (!error) ac__ring_append(&waiter->job->waiters, &waiter->link);
  ac__unlock(AC__JOBS);
  if (equal) unref(own);
  if (error) settle(waiter, ac_error(error));
}

void ac__leave_job(ac_task_t *promise, void *data) {
  (void)promise;
  ac__job_waiter_t *waiter = data;
  ac__job_t *job = waiter->job;
  ac__lock(AC__JOBS);
  bool was_waiting = waiter->link.next;
  if (was_waiting) ac__ring_remove(&waiter->link);
  if (was_waiting && ac__ring_empty(&job->waiters)) {
    atomic_store(&job->work.cancelled, true);
    if (!job->has_thread) dequeue(job);
  }
  bool is_left_running = was_waiting && job->has_thread;
  ac__unlock(AC__JOBS);
  for (int i = 0; is_left_running && i < 2; i++) ac__pin_module(job->code[i]);
  if (was_waiting) {
    settle(waiter, ac_cancelled());
  } else {
    ac__collect_messages(waiter->mailbox); /* it has finished, so its result is delivered */
  }
}

void ac__release_job(void *waiter) {
  unref(((ac__job_waiter_t *)waiter)->job);
}
