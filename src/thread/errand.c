/* The threads of errands. An errand can outlive its loop, so their bounds and queues are the
 * process's, under one lock. A thread ends when it has found nothing queued for a moment. */
#include "errand.h"

#include <asynccancel/task.h>

#include "base/compiler.h"
#include "base/fatal.h"

enum { MAX_THREADS = 64 /* in each lane */, IDLE_MS = 50 };

static ac__errand_t *errand_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac__errand_t, link);
}

void ac__init_errand(ac__errand_t *errand, ac__lane_t *lane) {
  atomic_init(&errand->job.cancelled, false);
  atomic_init(&errand->refs, 1);
  errand->lane = lane;
  errand->has_thread = false;
  errand->code[0] = errand->code[1] = NULL;
  ac__ring_init(&errand->followers);
}

static void unref(ac__errand_t *errand) {
  if (atomic_fetch_sub(&errand->refs, 1) == 1) errand->lane->destroy(errand);
}

/* ---- With the lock held ---- */

static void give_thread(ac__errand_t *errand) {
  atomic_fetch_add(&errand->refs, 1);
  errand->has_thread = true;
  ac__ring_append(&errand->lane->running, &errand->link);
}

/* The errand may be freed as soon as the last has been told. */
static void tell_followers(ac__errand_t *errand) {
  for (bool has_more = true; has_more;) {
    ac__follower_t *follower = AC__CONTAINER(errand->followers.next, ac__follower_t, link);
    ac__ring_remove(&follower->link);
    follower->link.next = NULL;
    has_more = !ac__ring_empty(&errand->followers);
    ac__post(follower->mailbox, &follower->letter); /* its task is live, so its loop is open */
  }
}

static ac__errand_t *find_equal(const ac__ring_t *ring, const ac__errand_t *errand) {
  const ac__ring_t *link = errand->lane->equals ? ring->prev : ring;
  /* Only the newest of a long queue, so that it is not quadratic. */
  for (int left = MAX_THREADS; left && link != ring; left--, link = link->prev) {
    if (errand->lane->equals(errand_at(link), errand)) return errand_at(link);
  }
  return NULL;
}

/* One thread is woken at a time, and wakes the next before it begins. So jobs that block all get a
 * thread, and short ones are done by a few. */
static void wake_a_thread(ac__lane_t *lane) {
  if (lane->is_waking || !lane->idle_threads || !lane->queued_count) return;
  lane->is_waking = true;
  uv_cond_signal(&lane->has_work);
}

static void enqueue(ac__errand_t *errand) {
  ac__ring_append(&errand->lane->queued, &errand->link);
  errand->lane->queued_count++;
  wake_a_thread(errand->lane);
}

static void dequeue(ac__errand_t *errand) {
  if (errand->link.next == &errand->link) return; /* a fork has emptied the queue */
  ac__ring_remove(&errand->link);
  errand->lane->queued_count--;
}

/* NULL if none comes. Starting a thread costs several times what waking one does. */
static ac__errand_t *take_next(ac__lane_t *lane) {
  for (bool was_woken = true; was_woken && !lane->queued_count;) {
    lane->idle_threads++;
    was_woken = ac__wait_in_lock(AC__ERRANDS, &lane->has_work, IDLE_MS);
    lane->idle_threads--;
    lane->is_waking = false;
  }
  if (!lane->queued_count) return NULL;
  ac__errand_t *next = errand_at(lane->queued.next);
  dequeue(next);
  give_thread(next);
  wake_a_thread(lane);
  return next;
}

static void run_errands(void *first) {
  for (ac__errand_t *errand = first, *next = NULL; errand; errand = next) {
    ac__lane_t *lane = errand->lane;
    lane->run(errand);
    ac__lock(AC__ERRANDS);
    ac__ring_remove(&errand->link);
    /* If it has followers, one of them frees it: before their loop has closed, and not after. */
    bool is_followed = !ac__ring_empty(&errand->followers);
    if (is_followed) {
      atomic_fetch_sub(&errand->refs, 1);
      tell_followers(errand);
    }
    if (!is_followed) {
      ac__unlock(AC__ERRANDS);
      unref(errand);
      ac__lock(AC__ERRANDS);
    }
    next = take_next(lane);
    lane->threads -= !next;
    ac__unlock(AC__ERRANDS);
  }
}

/* A forked child has none of the threads, and what they were to do is its parent's. */
static void forget_threads(ac__fork_hook_t *hook) {
  ac__lane_t *lane = AC__CONTAINER(hook, ac__lane_t, fork_hook);
  ac__ring_t *rings[] = {&lane->running, &lane->queued};
  for (int i = 0; i < 2; i++) {
    for (ac__ring_t *link = NULL; (link = rings[i]->next) != rings[i]; ac__ring_init(link)) {
      ac__ring_remove(link);
    }
  }
  lane->threads = lane->idle_threads = lane->queued_count = 0;
  lane->is_waking = false;
  uv_cond_init(&lane->has_work);
}

static void open_lane(ac__lane_t *lane) {
  ac__ring_init(&lane->running);
  ac__ring_init(&lane->queued);
  if (uv_cond_init(&lane->has_work) != 0) ac__fatal("cannot make ", "a condition variable");
  ac__add_fork_hook(&lane->fork_hook, forget_threads);
}

static void pin_library(void) {
  ac__pin_module(pin_library);
}

/* Returns 0 or a libuv code. */
static int begin(ac__errand_t *errand) {
  ac__lane_t *lane = errand->lane;
  if (lane->idle_threads > lane->queued_count) {
    enqueue(errand);
    return 0;
  }
  uv_thread_t thread;
  int error =
      lane->threads < MAX_THREADS ? uv_thread_create(&thread, run_errands, errand) : UV_EAGAIN;
  if (error) {
    if (!lane->threads) return error;
    enqueue(errand);
    return 0;
  }
  lane->threads++;
  give_thread(errand);
#ifdef _WIN32
  CloseHandle(thread);
#else
  pthread_detach(thread);
#endif
  return 0;
}

/* ---- Followers ---- */

static void settle(ac__follower_t *follower, ac_result_t result) {
  ac__expect_letter(follower->mailbox, -1);
  ac_settle(ac_promise_of(follower), result);
}

static void deliver(ac__letter_t *letter) {
  ac__follower_t *follower = AC__CONTAINER(letter, ac__follower_t, letter);
  settle(follower,
         follower->errand->lane->result_of(follower->errand, ac_promise_of(follower), follower));
}

void ac__follow_errand(ac_task_t *promise, void *data) {
  ac__follower_t *follower = data;
  ac__errand_t *own = follower->errand;
  ac__lane_t *lane = own->lane;
  follower->letter.deliver = deliver;
  follower->mailbox = ac__mailbox_of(ac_task_loop(promise));
  if (!follower->mailbox) {
    ac_settle(promise, ac_error(UV_ENOMEM));
    return;
  }
  ac__expect_letter(follower->mailbox, +1);
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, pin_library);
  ac__lock(AC__ERRANDS);
  if (!lane->running.next) open_lane(lane);
  ac__errand_t *equal = find_equal(&lane->running, own);
  if (!equal) equal = find_equal(&lane->queued, own);
  if (equal) {
    atomic_fetch_add(&equal->refs, 1);
    follower->errand = equal;
  }
  int error = equal ? 0 : begin(own);
  if (!error) ac__ring_append(&follower->errand->followers, &follower->link);
  ac__unlock(AC__ERRANDS);
  if (equal) unref(own);
  if (error) settle(follower, ac_error(error));
}

void ac__leave_errand(ac_task_t *promise, void *data) {
  (void)promise;
  ac__follower_t *follower = data;
  ac__errand_t *errand = follower->errand;
  ac__lock(AC__ERRANDS);
  bool was_following = follower->link.next;
  if (was_following) ac__ring_remove(&follower->link);
  if (was_following && ac__ring_empty(&errand->followers)) {
    atomic_store(&errand->job.cancelled, true);
    if (!errand->has_thread) dequeue(errand);
  }
  bool is_left_running = was_following && errand->has_thread;
  ac__unlock(AC__ERRANDS);
  for (int i = 0; is_left_running && i < 2; i++) ac__pin_module(errand->code[i]);
  if (was_following) {
    settle(follower, ac_cancelled());
  } else {
    ac__collect_letters(follower->mailbox); /* it has finished, so its result is delivered */
  }
}

void ac__release_errand(void *follower) {
  unref(((ac__follower_t *)follower)->errand);
}
