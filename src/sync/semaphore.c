/* A permit that comes back goes straight to the first waiter, so permits are free only while
 * nobody waits, and a newcomer cannot jump the line. */
#include <asynccancel/sync.h>

#include "waiters.h"

struct ac_semaphore {
  ac_loop_t *loop;
  size_t refs; /* handles, waiters and permits that are out */
  size_t permits, free_permits;
  ac__waiter_t line;
};

ac_semaphore_t *ac_semaphore_new(ac_loop_t *loop, size_t permits) {
  ac_semaphore_t *semaphore = ac_alloc(loop, sizeof *semaphore);
  if (!semaphore) return NULL;
  *semaphore =
      (ac_semaphore_t){.loop = loop, .refs = 1, .permits = permits, .free_permits = permits};
  ac__init_line(&semaphore->line);
  return semaphore;
}

void ac_semaphore_unref(ac_semaphore_t *semaphore) {
  if (semaphore && --semaphore->refs == 0) ac_free(semaphore);
}

static void give_back(void *permit) {
  ac_semaphore_t *semaphore = permit;
  ac__waiter_t *waiter = ac__first_in_line(&semaphore->line);
  if (waiter) {
    ac__serve(waiter, ac_ok_ptr(semaphore, give_back));
  } else {
    semaphore->free_permits++;
    ac_semaphore_unref(semaphore);
  }
}

static void start(ac_task_t *promise, void *data) {
  ac__waiter_t *waiter = data;
  ac_semaphore_t *semaphore = waiter->object;
  if (semaphore->free_permits) {
    semaphore->free_permits--;
    semaphore->refs++;
    ac_settle(promise, ac_ok_ptr(semaphore, give_back));
  } else if (semaphore->permits) {
    ac__join_line(&semaphore->line, waiter);
  } else {
    ac_settle(promise, ac_error(UV_EINVAL));
  }
}

static void release(void *waiter) {
  ac_semaphore_unref(((ac__waiter_t *)waiter)->object);
}

ac_task_t *ac_acquire(ac_semaphore_t *semaphore) {
  static const ac_promise_type_t type = {"semaphore", start, ac__leave_line, release};
  AC__REQUIRE_OBJECT(semaphore);
  return ac__new_waiter(semaphore->loop, &type, semaphore, &semaphore->refs);
}
