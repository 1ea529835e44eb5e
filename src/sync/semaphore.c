/* A number of permits. One that comes back goes straight to the first waiter, so permits are free
 * only while nobody waits, and a newcomer cannot jump the line. */
#include <asynccancel/chain.h>
#include <asynccancel/sync.h>

#include "line.h"

struct ac_semaphore {
  ac__object_t object; /* a permit that is out has a reference too */
  size_t permits, free_permits;
  bool can_grow; /* so tasks that hold every permit may still get another */
  ac__line_t line;
};

ac_semaphore_t *ac_semaphore_new(ac_loop_t *loop, size_t permits) {
  ac_semaphore_t *semaphore = ac_alloc(loop, sizeof *semaphore);
  if (!semaphore) return NULL;
  *semaphore = (ac_semaphore_t){{AC__SEMAPHORE, 1, loop}, permits, permits, !permits, {0}};
  ac__ring_init(&semaphore->line);
  return semaphore;
}

ac_semaphore_t *ac_semaphore_ref(ac_semaphore_t *semaphore) {
  return ac__ref_object(semaphore, AC__SEMAPHORE, __func__);
}

void(ac_semaphore_unref)(void *semaphore) {
  if (ac__was_last_ref(semaphore, AC__SEMAPHORE, __func__)) ac__free_object(semaphore);
}

void ac_release(void *permit) {
  ac_semaphore_t *semaphore = permit;
  if (!semaphore) return;
  AC__REQUIRE(semaphore, AC__SEMAPHORE);
  if (semaphore->free_permits == semaphore->permits) {
    ac__fatal("a permit that had not been acquired was passed to ", __func__);
  }
  ac__waiter_t *waiter = ac__first_in_line(&semaphore->line);
  if (waiter) {
    ac__serve(waiter, ac_ok_ptr(semaphore, ac_release));
  } else {
    semaphore->free_permits++;
    ac_semaphore_unref(semaphore);
  }
}

int ac_semaphore_add(ac_semaphore_t *semaphore, size_t permits) {
  AC__REQUIRE(semaphore, AC__SEMAPHORE);
  if (permits > SIZE_MAX - semaphore->permits) return UV_EINVAL;
  semaphore->can_grow = true;
  semaphore->permits += permits;
  semaphore->free_permits += permits;
  ac__waiter_t *waiter = NULL;
  while (semaphore->free_permits && (waiter = ac__first_in_line(&semaphore->line))) {
    ac__serve(waiter, ac_try_acquire(semaphore));
  }
  return 0;
}

size_t ac_free_permits(const ac_semaphore_t *semaphore) {
  AC__REQUIRE(semaphore, AC__SEMAPHORE);
  return semaphore->free_permits;
}

ac_result_t ac_try_acquire(ac_semaphore_t *semaphore) {
  if (!ac_free_permits(semaphore)) return ac_error(UV_EAGAIN);
  semaphore->free_permits--;
  return ac_ok_ptr(ac_semaphore_ref(semaphore), ac_release);
}

static void start(ac_task_t *promise, void *data) {
  ac__waiter_t *waiter = data;
  ac_semaphore_t *semaphore = waiter->object;
  if (!semaphore->free_permits) ac_drop_jumped_over(promise, semaphore, ac_release);
  if (semaphore->free_permits) {
    ac_settle(promise, ac_try_acquire(semaphore));
  } else if (!semaphore->can_grow &&
             ac_times_held(promise, semaphore, ac_release) >= semaphore->permits) {
    ac_report(promise, AC_REPORT_DEADLOCK,
              "deadlock: it waits for itself, since the tasks that await it hold every permit");
    ac_settle(promise, ac_error(UV_EBUSY));
  } else {
    ac__join_line(&semaphore->line, waiter);
  }
}

static void release(void *waiter) {
  ac_semaphore_unref(((ac__waiter_t *)waiter)->object);
}

ac_task_t *ac_acquire(ac_semaphore_t *semaphore) {
  static const ac_promise_type_t type = {"semaphore", start, ac__leave_line, release};
  AC__REQUIRE(semaphore, AC__SEMAPHORE);
  return ac__new_waiter(&semaphore->object, &type, sizeof(ac__waiter_t));
}

/* A cancel can come between the permit and this, and the task must not begin then. */
static ac_task_t *unless_cancelled(ac_loop_t *loop, ac_result_t *permit, void *data) {
  (void)permit, (void)data;
  return ac_cancel_requested(ac_current(loop)) ? ac_ready(loop, ac_cancelled()) : NULL;
}

ac_task_t *ac_with_permit(ac_task_t *task, ac_semaphore_t *semaphore) {
  AC__REQUIRE(semaphore, AC__SEMAPHORE);
  return ac_after(ac_then(ac_acquire(semaphore), unless_cancelled, NULL), task);
}
