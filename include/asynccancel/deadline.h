/**
 * @file
 * Giving a task a deadline, and sleeping.
 *
 * Time counts from the moment when the task starts, with a resolution of a quarter of a
 * millisecond. A deadline never fires early. It is late by at most 2 ms, plus the time for which
 * callbacks kept the loop busy. Deadlines fire in order, and equal ones in the order in which they
 * were set.
 *
 * After a deadline has passed, the loop polls for I/O once more before it fires, so data that
 * arrived in time is not missed. A duration of zero or less allows exactly one such poll.
 *
 * Infinity and very large durations never fire, and do not keep the loop alive. NaN fails with
 * UV_EINVAL.
 */
#ifndef ASYNCCANCEL_DEADLINE_H
#define ASYNCCANCEL_DEADLINE_H

#include "base.h"

AC_BEGIN_DECLS

/** A time in milliseconds that never comes. */
#define AC_FOREVER INT64_MAX

/**
 * Gives `task`, which is consumed, a deadline.
 *
 * At the deadline, it cancels `task` and waits for it to stop. If `task` then ends with
 * AC_CANCELLED, the status becomes AC_TIMEOUT, and any value is kept. Every other result is passed
 * on unchanged, so the result of work that finished anyway is not lost.
 *
 * On cancel: `task` is cancelled, and AC_CANCELLED does not become AC_TIMEOUT. So if two nested
 * deadlines have both passed, only the outer one gives AC_TIMEOUT.
 */
AC_API AC_MUST_USE ac_task_t *ac_wait_for(ac_task_t *task, double seconds);

/** Like ac_wait_for(), in milliseconds. */
AC_API AC_MUST_USE ac_task_t *ac_wait_for_ms(ac_task_t *task, int64_t ms);

/** Like ac_wait_for(), with the deadline given as a time of ac_now_ms(). */
AC_API AC_MUST_USE ac_task_t *ac_wait_until(ac_task_t *task, int64_t time_ms);

/**
 * Like ac_wait_for_ms(), but the time starts again whenever `task` makes progress. A stream inside
 * it makes progress when it reads or writes some bytes, and while its peer is still receiving
 * earlier ones. For other kinds of progress, call ac_progress().
 */
AC_API AC_MUST_USE ac_task_t *ac_wait_for_idle_ms(ac_task_t *task, int64_t ms);

/**
 * Restarts every idle deadline around a task, except those that have fired.
 *
 * @param task  Borrowed. Pass ac_current(), or a promise. NULL is ignored.
 */
AC_API void ac_progress(ac_task_t *task);

/**
 * Returns the time until the nearest deadline that would cancel `task`, so that you can pass it on
 * to another service. The deadlines of tokens count. Idle deadlines do not, and neither do
 * deadlines outside a shield or a cleanup.
 *
 * @param task  Borrowed. Pass ac_current(), or a promise from its `start`.
 * @return Milliseconds, rounded down. It is 0 if the deadline has passed, and AC_FOREVER if there
 *         is none.
 */
AC_API int64_t ac_time_left_ms(const ac_task_t *task);

/**
 * Reads the loop's clock. That is the system's monotonic clock, unless the loop has a test clock.
 */
AC_API int64_t ac_now_ms(const ac_loop_t *loop);

/** Waits for `seconds`. On cancel: ends with AC_CANCELLED at once. */
AC_API AC_MUST_USE ac_task_t *ac_sleep(ac_loop_t *loop, double seconds);

/** Like ac_sleep(), in milliseconds. */
AC_API AC_MUST_USE ac_task_t *ac_sleep_ms(ac_loop_t *loop, int64_t ms);

/** Like ac_sleep(), until a time of ac_now_ms(). */
AC_API AC_MUST_USE ac_task_t *ac_sleep_until(ac_loop_t *loop, int64_t time_ms);

/** A series of ticks at a fixed period, which do not drift. It holds nothing to free. */
typedef struct {
  int64_t period_ms; /**< At least 1. */
  int64_t next_ms;   /**< The time of the next tick. Zero means one period after the first wait. */
} ac_ticker_t;

/**
 * Waits for the next tick of `ticker`, which is borrowed until the task has ended. If ticks have
 * already passed, it ends at once. `num` is the number of ticks. On cancel: no tick is lost.
 */
AC_API AC_MUST_USE ac_task_t *ac_tick(ac_loop_t *loop, ac_ticker_t *ticker);

AC_END_DECLS

#endif
