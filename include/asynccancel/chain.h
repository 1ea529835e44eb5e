/**
 * @file
 * Steps that follow a task, and cleanups that outlast it.
 *
 * Each function here that takes a task consumes it. On cancel, the request goes to the task that
 * is being awaited, and stays pending for whatever a step returns, unless it says otherwise.
 */
#ifndef ASYNCCANCEL_CHAIN_H
#define ASYNCCANCEL_CHAIN_H

#include "result.h"

AC_BEGIN_DECLS

/**
 * Returns the task to go on with, which is consumed, or NULL to pass `*result` on.
 *
 * `*result` is lent, and its value lives until the returned task has ended. ac_take() or ac_move()
 * keeps it, ac_result_clear() drops it sooner, and `ac_ready(loop, *result)` hands it on. A step
 * that returns NULL may give a `*result` that has no value one of its own.
 */
typedef ac_task_t *(*ac_step_cb)(ac_loop_t *loop, ac_result_t *result, void *data);

/** Runs `step` when it starts, with ac_ok(0). */
AC_API AC_MUST_USE ac_task_t *ac_call(ac_loop_t *loop, ac_step_cb step, void *data);

/**
 * The `while` loop: gives `step` the last round's result (at first ac_ok(0)) and runs the task
 * that it returns, in constant memory, until it returns NULL or a round ends other than AC_OK.
 *
 * On cancel: a value that still comes is given to `step`, whose task runs only its cleanups.
 */
AC_API AC_MUST_USE ac_task_t *ac_repeat(ac_loop_t *loop, ac_step_cb step, void *data);

/** Runs `step` if `task` ends AC_OK. */
AC_API AC_MUST_USE ac_task_t *ac_then(ac_task_t *task, ac_step_cb step, void *data);

/**
 * ac_then() for a task that has been made already. The value of `first` lives until `task` has
 * ended. If `first` does not succeed, `task` runs only its cleanups. Both are consumed, and
 * a request goes to both.
 */
AC_API AC_MUST_USE ac_task_t *ac_after(ac_task_t *first, ac_task_t *task);

/** Runs `step` if `task` ends AC_ERROR or AC_TIMEOUT. It never sees a cancel. */
AC_API AC_MUST_USE ac_task_t *ac_catch(ac_task_t *task, ac_step_cb step, void *data);

/**
 * Runs `step` if `task` ends AC_CANCELLED. By returning a task, the step absorbs the requests that
 * had reached it, which is nearly always a bug; to clean up, use ac_on_cancel().
 *
 * `ac_cancel_requested(ac_current(loop))` tells whether it was cancelled itself, or only awaited
 * a cancelled task. The step does not run under ac_abort().
 */
AC_API AC_MUST_USE ac_task_t *ac_catch_cancel(ac_task_t *task, ac_step_cb step, void *data);

/**
 * Runs `step` however `task` ends, awaits the task that it returns, and passes the outcome on.
 *
 * If the cleanup ends worse than `task` did, its outcome wins: a failure outranks AC_CANCELLED,
 * which outranks AC_OK. An error that loses is reported.
 *
 * On cancel: the cleanup is not interrupted, so one that waits on a peer needs ac_wait_for().
 */
AC_API AC_MUST_USE ac_task_t *ac_finally(ac_task_t *task, ac_step_cb step, void *data);

/** ac_finally(), but only if `task` ends AC_CANCELLED. */
AC_API AC_MUST_USE ac_task_t *ac_on_cancel(ac_task_t *task, ac_step_cb step, void *data);

/** Calls `cleanup` however `task` ends, as in `ac_defer(task, free, state)`. */
AC_API AC_MUST_USE ac_task_t *ac_defer(ac_task_t *task, ac_cleanup_cb cleanup, void *data);

/** Keeps cancels from `task`: a request waits until it has ended, and meets the next wait. */
AC_API AC_MUST_USE ac_task_t *ac_shield(ac_task_t *task);

/** How ac_retry() backs off. A zero stands for the default. */
typedef struct {
  unsigned attempts;    /**< How many at most, the first included. Default 3. */
  int64_t delay_ms;     /**< The first pause. Each later one is twice as long. Default 100. */
  int64_t max_delay_ms; /**< The longest pause. Default 10,000, or `delay_ms` if that is more. */
  void *reserved[4];    /**< Leave zero. */
} ac_retry_options_t;

/**
 * Runs the task that `attempt` returns until it does not fail, and ends as the last one did.
 *
 * `attempt` gets ac_ok(0) at first, and then each failure as soon as it happens. It returns NULL
 * to give up, or the next task, which starts after the pause. Each pause is cut short at random
 * by up to half, so that clients do not return in step. If it would not end within
 * ac_time_left_ms(), the retry ends at once with the last failure. A negative delay is UV_EINVAL.
 *
 * On cancel: the attempt or the pause is cancelled, and no further attempt begins.
 *
 * @param loop     The loop to run on.
 * @param attempt  Makes each attempt.
 * @param data     Passed to `attempt`.
 * @param options  Copied. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_retry(ac_loop_t *loop, ac_step_cb attempt, void *data,
                                       const ac_retry_options_t *options);

AC_END_DECLS

#endif
