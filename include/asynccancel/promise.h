/**
 * @file
 * Turning any callback interface into a task. See docs/adapters.md.
 */
#ifndef ASYNCCANCEL_PROMISE_H
#define ASYNCCANCEL_PROMISE_H

#include "result.h"

AC_BEGIN_DECLS

/** A kind of promise. It must outlive its promises, so it is usually a static constant. */
typedef struct {
  /** The name that dumps and reports show. */
  const char *name;
  /** Starts the work, and may settle the promise. It is not called if a cancel comes first. */
  void (*start)(ac_task_t *promise, void *data);
  /**
   * Stops the work. The promise must still be settled, here or later. This is called at most once,
   * and never after the promise is settled. If it is NULL, the work cannot be interrupted.
   */
  void (*cancel)(ac_task_t *promise, void *data);
  /** Called last, even if the work never started. May be NULL. */
  ac_cleanup_cb release;
} ac_promise_type_t;

/**
 * Makes a *promise*: a task that ends when ac_settle() is called. It fails with UV_EINVAL if `type`
 * has no `start`.
 *
 * On cancel: `type->cancel` is called, and the task ends when it is settled.
 */
AC_API AC_MUST_USE ac_task_t *ac_promise(ac_loop_t *loop, const ac_promise_type_t *type,
                                         void *data);

/**
 * Makes a promise that has its data inside it, which saves an allocation. Fill in the data, and
 * then return ac_promise_of().
 *
 * The data is aligned as by malloc, and is not cleared. It is freed after `type->release`, so the
 * result cannot point into it. Debug mode checks that.
 *
 * @return The data, or NULL if there is no memory. In that case no promise has been made.
 */
AC_API AC_MUST_USE void *ac_promise_alloc(ac_loop_t *loop, const ac_promise_type_t *type,
                                          size_t size);

/** Returns the promise that holds `data`, from ac_promise_alloc(). It adds no reference. */
AC_API ac_task_t *ac_promise_of(void *data);

/** @cond */
AC_API void ac_settle_fields(ac_task_t *promise, ac_status_t status, int error, int64_t value,
                             ac_cleanup_cb drop, uint64_t loan);
/** @endcond */

/**
 * Gives a promise its result. Call it once, after `start` has been called. The promise stays valid
 * until then, even if nobody holds a reference to it.
 *
 * If the promise has been cancelled, the errors UV_ECANCELED and UV_EAI_CANCELED become
 * AC_CANCELLED. Any other result is delivered as it is.
 *
 * @param promise  Borrowed.
 * @param result   Consumed.
 */
AC_INLINE void ac_settle(ac_task_t *promise, ac_result_t result) {
  ac_settle_fields(promise, result.status, result.error, result.num, result.drop, result.loan);
}

/**
 * Makes a promise that has started end with AC_CANCELLED now. Use it for work that cannot be
 * stopped, and that touches none of the awaiter's memory. The promise and its data stay valid until
 * you call ac_settle(), whose value is then dropped.
 */
AC_API void ac_abandon(ac_task_t *promise);

/** Lets another thread settle one promise. */
typedef struct ac_settler ac_settler_t;

/**
 * Makes a settler. Call it in the `start` of a promise whose work calls back on another thread.
 *
 * Until the settler has been used, the loop stays alive and open, even if the promise is abandoned,
 * and virtual time stands still.
 *
 * @param promise  Borrowed.
 * @return The settler, or NULL if there is no memory. In that case the promise has failed with
 *         UV_ENOMEM.
 */
AC_API AC_MUST_USE ac_settler_t *ac_settler_new(ac_task_t *promise);

/** Like ac_settle(), but safe on any thread. It consumes both arguments. */
AC_API void ac_settle_from_thread(ac_settler_t *settler, ac_result_t result);

AC_END_DECLS

#endif
