/**
 * @file
 * Making, running, cancelling and inspecting tasks.
 *
 * A task does nothing until it is spawned, or awaited by a running task. Started, it runs to its
 * end whether or not anyone holds it. Cancelled or released before its first step, it runs only
 * its cleanups and ends AC_CANCELLED. It ends only after its children and its cleanups have.
 *
 * A function that wraps a task consumes it and is its awaiter from then on. A second awaiter
 * leaves the task untouched, and fails with UV_EBUSY once the task has ended.
 */
#ifndef ASYNCCANCEL_TASK_H
#define ASYNCCANCEL_TASK_H

#include "result.h"

AC_BEGIN_DECLS

/** Why a task or a token was cancelled. */
typedef enum {
  AC_REASON_NONE,     /**< It was not. */
  AC_REASON_BY_HAND,  /**< ac_cancel(), or it was released unstarted. */
  AC_REASON_DEADLINE, /**< A deadline passed. */
  AC_REASON_TOKEN,    /**< ac_token_cancel(). */
  AC_REASON_SIBLING,  /**< Another child of its gather, race or group settled the outcome. */
  AC_REASON_SIGNAL,   /**< The program got a signal. */
  AC_REASON_CLOSING,  /**< Its group or loop is closing. */
  AC_REASON_ABORT,    /**< ac_abort(). */
  AC_REASON_OWN = 64, /**< The first of the program's own reasons. */
  AC_REASON_MAX = 255 /**< The last. */
} ac_reason_t;

/** Hears how a task ended. `*result` is lent until it returns. */
typedef void (*ac_done_cb)(ac_result_t *result, void *data);

/** @cond */
/* A result's fields go in registers. The whole of it would go through memory, and stall there. */
AC_API ac_task_t *ac_ready_fields(ac_loop_t *loop, ac_status_t status, int error, int64_t value,
                                  ac_cleanup_cb drop, uint64_t loan);
/** @endcond */

/** A task that ends at once with `result`, which is consumed. It is not a wait. */
AC_INLINE AC_MUST_USE ac_task_t *ac_ready(ac_loop_t *loop, ac_result_t result) {
  return ac_ready_fields(loop, result.status, result.error, result.num, result.drop, result.loan);
}

/** Waits until the loop has polled for I/O. On cancel: ends AC_CANCELLED, after that poll. */
AC_API AC_MUST_USE ac_task_t *ac_yield(ac_loop_t *loop);

/**
 * Gives a task a name, for the dumps and reports about it and about the tasks inside it.
 *
 * @param task  Consumed.
 * @param name  Copied.
 */
AC_API AC_MUST_USE ac_task_t *ac_named(ac_task_t *task, const char *name);

/** Starts `task` from the loop, after those spawned before. Returns it; the caller still
 * holds it. */
AC_API ac_task_t *ac_spawn(ac_task_t *task);

/**
 * Starts a task and hands its result back to callback code.
 *
 * @param task  Consumed. To cancel it later, keep an ac_ref().
 * @param done  Called once, however the task ends. If NULL, an error that no step has seen is
 * reported.
 * @param data  Passed to `done`.
 */
AC_API void ac_detach(ac_task_t *task, ac_done_cb done, void *data);

/**
 * Runs the uv loop until `task` has ended, for programs with no uv_run() of their own.
 *
 * If the loop has nothing left to wait for, it reports a deadlock, aborts the task and fails with
 * UV_EBUSY. Called from a step, it releases the task and fails with UV_EINVAL. uv_stop() does not
 * end it.
 *
 * @param task  Consumed.
 * @return Its result, which the caller owns.
 */
AC_API ac_result_t ac_run(ac_task_t *task);

/**
 * Asks a task to stop. The request goes down at once to whatever the task waits on, and a wait
 * that has not begun ends AC_CANCELLED without beginning. If the work finishes anyway, its result
 * is delivered and the request meets the task's next wait. Cleanups are not interrupted.
 *
 * @param task  Borrowed.
 * @return False if `task` is NULL or has ended.
 */
AC_API bool ac_cancel(ac_task_t *task);

/** ac_cancel(), with a reason for ac_cancel_reason() to give. */
AC_API bool ac_cancel_because(ac_task_t *task, ac_reason_t reason);

/**
 * The hard stop, for after a grace period: a cancel that goes through shields and cleanups and
 * cannot be absorbed. Every cleanup step still runs, but its waits end at once, except for
 * promises that cannot be interrupted, such as a close. An ac_repeat() begins no further round.
 *
 * @param task  Borrowed.
 * @return False if `task` is NULL or has ended.
 */
AC_API bool ac_abort(ac_task_t *task);

/** Whether the step, cleanup or drop that is running belongs to a task that has been aborted. */
AC_API bool ac_is_aborting(const ac_loop_t *loop);

/** Whether a request is pending on `task`, which is borrowed. False if it is NULL or has ended. */
AC_API bool ac_cancel_requested(const ac_task_t *task);

/** The reason of the first request that `task` did not absorb. It stays after the end. */
AC_API ac_reason_t ac_cancel_reason(const ac_task_t *task);

/** Whether `task`, which is borrowed, has ended. */
AC_API bool ac_ended(const ac_task_t *task);

/**
 * How `task`, which is borrowed, ended. An error that is seen here, in a gather's slot too, is not
 * reported.
 *
 * An owned value is lent: it lasts until the task is released, awaited or watched, unless you move
 * it first. If the task has an awaiter, the value is the awaiter's, and `ptr` is NULL here.
 *
 * @return Its outcome; the error UV_EAGAIN if it has not ended; or UV_ENOMEM if there is no memory
 *         for the loan, and the task then keeps its value.
 */
AC_API ac_result_t ac_outcome(ac_task_t *task);

/**
 * Waits for a task without owning or starting it, and ends with its ac_outcome(). Any number may
 * watch one task. On cancel: only the watching stops.
 *
 * An owned value is *shared*: it lives until the task and every watcher's result have let go of
 * it, and so do the slots of a gather. If the task has an awaiter, the value is the awaiter's, and
 * `ptr` is NULL here.
 *
 * @param task  Borrowed.
 */
AC_API AC_MUST_USE ac_task_t *ac_watch(ac_task_t *task);

/** The task whose step is running, borrowed; NULL outside a step. */
AC_API ac_task_t *ac_current(ac_loop_t *loop);

/**
 * How many lent values with this pointer and drop cannot be dropped before `task`, which is
 * borrowed, has ended, because what holds them awaits it. A lock uses it to refuse its own holder.
 */
AC_API size_t ac_times_held(const ac_task_t *task, const void *ptr, ac_cleanup_cb drop);

/**
 * Drops a value with this pointer and drop, if a coroutine that awaits `task` has jumped back over
 * it and keeps it only as `co->result`. A lock uses it, so that a loop can take it again.
 */
AC_API void ac_drop_jumped_over(const ac_task_t *task, void *ptr, ac_cleanup_cb drop);

/**
 * For a value's drop, in debug mode: if a coroutine drops the value because it has jumped back, the
 * line of the await that gave it. Otherwise 0. A stream uses it to explain a later use.
 */
AC_API int ac_dropping_line(const ac_loop_t *loop);

/** The loop of `task`. Both are borrowed. */
AC_API ac_loop_t *ac_task_loop(const ac_task_t *task);

/** Returns a second handle to `task`, to cancel or inspect it with. */
AC_API ac_task_t *ac_ref(ac_task_t *task);

/**
 * Releases a handle. NULL is fine. When the last one goes, a running task runs on, an unstarted
 * one is cancelled, and an ended one drops its value.
 */
AC_API void ac_unref(ac_task_t *task);

AC_END_DECLS

#endif
