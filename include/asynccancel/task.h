/**
 * @file
 * Making, running, cancelling and inspecting tasks.
 *
 * A task does nothing until it is spawned, or until a running task awaits it. Once it has started,
 * it runs to its end even if nobody holds a reference to it. If it is cancelled or released before
 * it starts, it runs only its cleanups and ends with AC_CANCELLED. A task ends only after its
 * children and its cleanups have ended.
 *
 * A function that wraps a task consumes it, and the wrapper becomes its only *awaiter*. A second
 * awaiter does not affect the task. It waits for the task to end, and then fails with UV_EBUSY.
 */
#ifndef ASYNCCANCEL_TASK_H
#define ASYNCCANCEL_TASK_H

#include "result.h"

AC_BEGIN_DECLS

/** Why a task or a token was cancelled. */
typedef enum {
  AC_REASON_NONE,     /**< It was not cancelled. */
  AC_REASON_BY_HAND,  /**< ac_cancel() was called, or it was released before it started. */
  AC_REASON_DEADLINE, /**< A deadline passed. */
  AC_REASON_TOKEN,    /**< ac_token_cancel() was called. */
  AC_REASON_SIBLING,  /**< Another child of its gather, race or group decided the result. */
  AC_REASON_SIGNAL,   /**< The program got a signal. */
  AC_REASON_CLOSING,  /**< Its group or its loop is closing. */
  AC_REASON_ABORT,    /**< ac_abort() was called. */
  AC_REASON_OWN = 64, /**< The first number that the program can use for its own reasons. */
  AC_REASON_MAX = 255 /**< The last such number. */
} ac_reason_t;

/** Receives the result of a task. `*result` is lent until the callback returns. */
typedef void (*ac_done_cb)(ac_result_t *result, void *data);

/** @cond */
/* A result's fields go in registers. The whole of it would go through memory, and stall there. */
AC_API ac_task_t *ac_ready_fields(ac_loop_t *loop, ac_status_t status, int error, int64_t value,
                                  ac_cleanup_cb drop, uint64_t loan);
/** @endcond */

/** Makes a task that ends with `result`, which is consumed. It does not count as a wait. */
AC_INLINE AC_MUST_USE ac_task_t *ac_ready(ac_loop_t *loop, ac_result_t result) {
  return ac_ready_fields(loop, result.status, result.error, result.num, result.drop, result.loan);
}

/** Waits until the loop has polled for I/O. On cancel: ends with AC_CANCELLED after that poll. */
AC_API AC_MUST_USE ac_task_t *ac_yield(ac_loop_t *loop);

/**
 * Gives a task a name. Dumps and reports show it for this task and for the tasks inside it.
 *
 * @param task  Consumed.
 * @param name  Copied.
 */
AC_API AC_MUST_USE ac_task_t *ac_named(ac_task_t *task, const char *name);

/**
 * Runs the uv loop until `task` has ended. It is for programs that do not call uv_run() themselves.
 *
 * If the loop has nothing left to wait for, it reports a deadlock, aborts the task, and fails with
 * UV_EBUSY. If it is called from a step, it releases the task and fails with UV_EINVAL. uv_stop()
 * does not make it return.
 *
 * @param task  Consumed.
 * @return The task's result, which the caller owns.
 */
AC_API ac_result_t ac_run(ac_task_t *task);

/**
 * Starts a task, and passes its result to a callback.
 *
 * @param task  Consumed. To cancel it later, take a reference with ac_ref() first.
 * @param done  Called once, no matter how the task ends. If it is NULL, an error that no step has
 *              seen is reported.
 * @param data  Passed to `done`.
 */
AC_API void ac_detach(ac_task_t *task, ac_done_cb done, void *data);

/**
 * Schedules `task` to start from the loop, after the tasks that were spawned before it. Returns
 * `task`. The caller keeps its reference, and can cancel or await the task later.
 */
AC_API ac_task_t *ac_spawn(ac_task_t *task);

/**
 * Asks a task to stop. Whatever the task is waiting for is cancelled at once. Cleanups are not
 * interrupted.
 *
 * The operation may finish anyway. Its result is then delivered, and the next operation that the
 * task waits for is cancelled instead. If the task ends without waiting again, the cancellation has
 * no effect.
 *
 * @param task  Borrowed.
 * @return False if `task` is NULL or has ended.
 */
AC_API bool ac_cancel(ac_task_t *task);

/** Like ac_cancel(), and sets the reason that ac_cancel_reason() returns. */
AC_API bool ac_cancel_because(ac_task_t *task, ac_reason_t reason);

/**
 * Stops a task without waiting for its cleanups to finish their work. Use it after a grace period.
 *
 * Unlike a cancel, an abort goes through shields and cleanups, and ac_catch_cancel() cannot absorb
 * it. Every cleanup step still runs, but what it waits for ends at once. Operations that cannot be
 * interrupted, such as a close, still finish. An ac_repeat() starts no further round.
 *
 * @param task  Borrowed.
 * @return False if `task` is NULL or has ended.
 */
AC_API bool ac_abort(ac_task_t *task);

/** Returns whether `task` has a pending cancellation request. False if it is NULL or has ended. */
AC_API bool ac_cancel_requested(const ac_task_t *task);

/** Returns the reason for the first cancellation that `task` did not absorb, even after its end. */
AC_API ac_reason_t ac_cancel_reason(const ac_task_t *task);

/** Returns whether `task`, which is borrowed, has ended. */
AC_API bool ac_ended(const ac_task_t *task);

/**
 * Returns the result of `task`, which is borrowed. An error that you see here counts as handled,
 * and is not reported. That includes errors inside the value of a gather.
 *
 * An owned value is lent. Unless you move it, it lasts until the task is released, awaited or
 * watched. If the task has an awaiter, the value belongs to the awaiter, and `ptr` is NULL here.
 *
 * @return The result. It is the error UV_EAGAIN if the task has not ended. It is UV_ENOMEM if there
 *         is no memory to lend the value, and the task then keeps it.
 */
AC_API ac_result_t ac_outcome(ac_task_t *task);

/**
 * Waits for a task without owning or starting it, and ends with the same result. Any number of
 * watchers can wait for one task. On cancel: the watcher stops, and the task goes on.
 *
 * An owned value is *shared*. It lives until the task and all the watchers' results have released
 * it, and so do the values inside a gather. If the task has an awaiter, the value belongs to the
 * awaiter, and `ptr` is NULL here.
 *
 * @param task  Borrowed.
 */
AC_API AC_MUST_USE ac_task_t *ac_watch(ac_task_t *task);

/** Returns the task whose step is running, which is borrowed. Outside a step it returns NULL. */
AC_API ac_task_t *ac_current(ac_loop_t *loop);

/** Returns the loop of `task`. Both are borrowed. */
AC_API ac_loop_t *ac_task_loop(const ac_task_t *task);

/** Returns another reference to `task`, so that you can cancel or inspect it later. */
AC_API ac_task_t *ac_ref(ac_task_t *task);

/**
 * Releases a reference, and ignores NULL. What happens at the last one depends on the task. A
 * running task goes on, a task that has not started is cancelled, and one that has ended drops its
 * value.
 */
AC_API void ac_unref(ac_task_t *task);

AC_END_DECLS

#endif
