/**
 * @file
 * Turning any callback interface into a task.
 */
#ifndef ASYNCCANCEL_PROMISE_H
#define ASYNCCANCEL_PROMISE_H

#include "result.h"

AC_BEGIN_DECLS

/** A kind of operation. It must outlive its promises, so it is usually a static constant. */
typedef struct {
  /** For dumps and reports. */
  const char *name;
  /** Begins the work. Not called if a cancel comes first. It may settle. */
  void (*start)(ac_task_t *promise, void *data);
  /**
   * Stops the work, which must still settle, here or later. Called at most once, and never after
   * the settle. NULL: the work cannot be interrupted.
   */
  void (*cancel)(ac_task_t *promise, void *data);
  /** Runs last, also if the work never began. May be NULL. */
  ac_cleanup_cb release;
} ac_promise_type_t;

/**
 * A task that ends when ac_settle() is called. It fails with UV_EINVAL if `type` has no `start`.
 *
 * On cancel: `type->cancel` is called, and the task ends when it is settled.
 */
AC_API AC_MUST_USE ac_task_t *ac_promise(ac_loop_t *loop, const ac_promise_type_t *type,
                                         void *data);

/**
 * Makes a promise whose data lives inside it, which saves an allocation. The data is aligned as
 * by malloc, not cleared, and freed after `type->release`. So a result cannot point into it, which
 * debug mode checks. Fill it, then return ac_promise_of().
 *
 * @return The data, or NULL if there is no memory, in which case there is no promise either.
 */
AC_API AC_MUST_USE void *ac_promise_alloc(ac_loop_t *loop, const ac_promise_type_t *type,
                                          size_t size);

/** The promise that holds `data`, from ac_promise_alloc(). It makes no new handle. */
AC_API ac_task_t *ac_promise_of(void *data);

/** @cond */
AC_API void ac_settle_fields(ac_task_t *promise, ac_status_t status, int error, int64_t value,
                             ac_cleanup_cb drop, uint64_t loan);
/** @endcond */

/**
 * Gives a begun promise its result, once. Until then the promise stays valid, held or not.
 *
 * While a request is pending, the errors UV_ECANCELED and UV_EAI_CANCELED mean AC_CANCELLED. Any
 * other result is delivered.
 *
 * @param promise  Borrowed.
 * @param result   Consumed.
 */
AC_INLINE void ac_settle(ac_task_t *promise, ac_result_t result) {
  ac_settle_fields(promise, result.status, result.error, result.num, result.drop, result.loan);
}

/**
 * Tells a begun promise that there is something for it, which a race must not lose. Leave that at
 * its source: `take` is called in the promise's own turn, to take it and settle. If the promise has
 * lost a race by then, `type->cancel` is called instead. Any other cancel comes after `take`.
 *
 * If `take` finds nothing, it just returns, and the promise goes on waiting. An offer from `start`
 * is usually taken as soon as that returns.
 *
 * @param promise  Borrowed. If it has been settled or abandoned, nothing happens.
 * @param take     Called once for any number of offers that are made before it.
 */
AC_API void ac_offer(ac_task_t *promise, void (*take)(ac_task_t *promise, void *data));

/**
 * Gives a promise a short path, for the common case in which it need not wait.
 *
 * When a coroutine awaits the promise, with or without a deadline, the library may call `try_now`
 * first. If that returns a number of 0 or more, the promise succeeds with it, and only `release` is
 * still called. If it returns a negative number, it must have taken nothing, and `start` is called
 * as usual. It is never called for a promise that has been cancelled or has lost a race. The
 * library can also skip it, so `start` has to handle every case.
 *
 * @param promise  Borrowed. Call this straight after making it: later the call has no effect.
 * @param try_now  Gets the promise's data. It should do no more than look in a buffer and copy.
 */
AC_API void ac_on_await(ac_task_t *promise, int64_t (*try_now)(void *data));

/**
 * Calls the `cancel` of a begun promise now, if it has been cancelled and has yet to be told. A
 * cancel reaches a promise in a later turn, so a source calls this before it gives an item to a
 * waiter.
 *
 * @return Whether it called `cancel`.
 */
AC_API bool ac_deliver_cancel(ac_task_t *promise);

/**
 * Ends a begun promise AC_CANCELLED now, for work that cannot be stopped and touches none of the
 * awaiter's memory. The promise and its data live until ac_settle(), whose value is dropped.
 */
AC_API void ac_abandon(ac_task_t *promise);

/**
 * Makes ac_loop_close() wait for something that outlives tasks, such as a uv handle.
 *
 * @param loop      The loop that is to wait.
 * @param hook      The library's until ac_resource_closed().
 * @param close     Called once if the resource is still open when the closing loop's last task has
 *                  ended, newest first. It must lead to ac_resource_closed(), now or later.
 * @param data      Passed to `close`.
 */
AC_API void ac_resource_opened(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb close, void *data);

/** Says that a resource has closed, whoever closed it. Harmless if it is zeroed or closed. */
AC_API void ac_resource_closed(ac_hook_t *hook);

/**
 * Calls `callback` once, after the tasks that are ready have had their turn and before the loop
 * next waits, so that work can be done for many of them at once. Until then it keeps the loop
 * alive. A hook that is added from such a callback waits for the next turn.
 *
 * @param loop      Its loop.
 * @param hook      The library's until `callback` begins or ac_hook_remove() is called.
 * @param callback  Called from the loop, in the order added.
 * @param data      Passed to `callback`.
 */
AC_API void ac_before_poll(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb callback, void *data);

AC_END_DECLS

#endif
