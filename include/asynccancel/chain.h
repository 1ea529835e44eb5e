/**
 * @file
 * Steps that follow a task, and cleanups that run no matter how it ends.
 *
 * Every function here consumes the tasks that it is given. On cancel: the task that is being
 * awaited is cancelled, and so is any task that a step returns afterwards, unless the function says
 * otherwise.
 */
#ifndef ASYNCCANCEL_CHAIN_H
#define ASYNCCANCEL_CHAIN_H

#include "result.h"

AC_BEGIN_DECLS

/**
 * A *step*. It returns the next task, which is consumed, or NULL to pass `*result` on.
 *
 * `*result` is lent, and its value lives until the task that the step returns has ended. To keep
 * the value longer, call ac_take() or ac_move(). To drop it sooner, call ac_result_clear(). To pass
 * it on, return `ac_ready(loop, *result)`. A step that returns NULL may first store a new result in
 * `*result`.
 */
typedef ac_task_t *(*ac_step_cb)(ac_loop_t *loop, ac_result_t *result, void *data);

/** Runs `step` if `task` ends with AC_OK. */
AC_API AC_MUST_USE ac_task_t *ac_then(ac_task_t *task, ac_step_cb step, void *data);

/**
 * Like ac_then(), but for a task that has already been made: runs `task` after `first` has
 * succeeded. Otherwise `task` runs only its cleanups. The value of `first` lives until `task` has
 * ended. On cancel: both are cancelled.
 */
AC_API AC_MUST_USE ac_task_t *ac_after(ac_task_t *first, ac_task_t *task);

/** Makes a task that begins by running `step`, with the result ac_ok(0). */
AC_API AC_MUST_USE ac_task_t *ac_call(ac_loop_t *loop, ac_step_cb step, void *data);

/**
 * A `while` loop, in constant memory. It runs the task that `step` returns, and then calls `step`
 * again with that task's result. The first call gets ac_ok(0). The loop ends when `step` returns
 * NULL, or when a task does not succeed.
 *
 * On cancel: if the current task still succeeds, `step` gets its value. The task that `step` then
 * returns runs only its cleanups.
 */
AC_API AC_MUST_USE ac_task_t *ac_repeat(ac_loop_t *loop, ac_step_cb step, void *data);

/** Runs `step` if `task` ends with AC_ERROR or AC_TIMEOUT. It never runs for a cancellation. */
AC_API AC_MUST_USE ac_task_t *ac_catch(ac_task_t *task, ac_step_cb step, void *data);

/**
 * Runs `step` if `task` ends with AC_CANCELLED. If the step returns a task, the cancellation is
 * *absorbed*, and the work goes on. That is nearly always a bug. To clean up after a cancellation,
 * use ac_on_cancel().
 *
 * In the step, `ac_cancel_requested(ac_current(loop))` tells whether this task was cancelled
 * itself, or only awaited a task that was. The step does not run after ac_abort().
 */
AC_API AC_MUST_USE ac_task_t *ac_catch_cancel(ac_task_t *task, ac_step_cb step, void *data);

/**
 * Runs `step` as a cleanup, no matter how `task` ends. It awaits the task that the step returns,
 * and then passes on the result of `task`.
 *
 * If the cleanup ends worse than `task` did, the cleanup's result is passed on instead. A failure
 * is worse than AC_CANCELLED, which is worse than AC_OK. An error that is not passed on is
 * reported.
 *
 * On cancel: the cleanup is not interrupted. So if it waits for a peer, give it a deadline with
 * ac_wait_for().
 */
AC_API AC_MUST_USE ac_task_t *ac_finally(ac_task_t *task, ac_step_cb step, void *data);

/** Like ac_finally(), but `step` runs only if `task` ends with AC_CANCELLED. */
AC_API AC_MUST_USE ac_task_t *ac_on_cancel(ac_task_t *task, ac_step_cb step, void *data);

/** Calls `cleanup` no matter how `task` ends. For example, `ac_defer(task, free, state)`. */
AC_API AC_MUST_USE ac_task_t *ac_defer(ac_task_t *task, ac_cleanup_cb cleanup, void *data);

/**
 * Protects `task` from cancellation. A request stays pending until `task` has ended, and then
 * cancels the next wait.
 */
AC_API AC_MUST_USE ac_task_t *ac_shield(ac_task_t *task);

/** How long ac_retry() pauses between attempts. Zero selects a field's default. */
typedef struct {
  unsigned attempts;    /**< The most attempts to make, the first included. Default 3. */
  int64_t delay_ms;     /**< The first pause. Each later one is twice as long. Default 100. */
  int64_t max_delay_ms; /**< The longest pause. Default 10,000, or `delay_ms` if that is more. */
  void *reserved[4];    /**< Leave this zero. */
} ac_retry_options_t;

/**
 * Runs the task that `attempt` returns, and tries again while it fails. The result is that of the
 * last attempt.
 *
 * `attempt` gets ac_ok(0) the first time. After that it gets each failure as soon as it happens,
 * and returns either the next task, which starts after the pause, or NULL to give up.
 *
 * Each pause is shortened at random by up to half, so that many clients do not retry at the same
 * moment. If a pause would not end within ac_time_left_ms(), the retry ends at once with the last
 * failure. A negative delay fails with UV_EINVAL.
 *
 * On cancel: the attempt or the pause is cancelled, and no further attempt starts.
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
