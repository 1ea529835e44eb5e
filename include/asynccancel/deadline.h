/**
 * @file
 * Sleeping, and giving a task a deadline.
 *
 * Time counts from the start of the sleep or the wait, in steps of a quarter millisecond. A
 * deadline is never early, and is late by at most 2 ms plus the time that callbacks kept the loop
 * busy. It fires only after the loop has polled since it passed, so data that had arrived wins;
 * zero or less means one such try. Deadlines fire in order, equal ones in the order they were set.
 * Infinity and huge values never fire, and do not keep the loop alive. NaN is UV_EINVAL.
 */
#ifndef ASYNCCANCEL_DEADLINE_H
#define ASYNCCANCEL_DEADLINE_H

#include "base.h"

AC_BEGIN_DECLS

/** A time in milliseconds that never comes. */
#define AC_FOREVER INT64_MAX

/** Waits for `seconds`. On cancel: ends AC_CANCELLED at once. */
AC_API AC_MUST_USE ac_task_t *ac_sleep(ac_loop_t *loop, double seconds);

/** ac_sleep() in milliseconds. */
AC_API AC_MUST_USE ac_task_t *ac_sleep_ms(ac_loop_t *loop, int64_t ms);

/** ac_sleep() until an instant of ac_now_ms(). */
AC_API AC_MUST_USE ac_task_t *ac_sleep_until(ac_loop_t *loop, int64_t time_ms);

/** Instants that are a period apart, and do not drift. It holds nothing that must be freed. */
typedef struct {
  int64_t period_ms; /**< At least 1. */
  int64_t next_ms;   /**< The next instant of ac_now_ms(). Zero: a period after the first wait. */
} ac_ticker_t;

/**
 * Waits for the next tick of `ticker`, which is borrowed until the task has ended. Ticks that have
 * passed come as one, at once, and `num` is how many it stands for. On cancel: no tick is lost.
 */
AC_API AC_MUST_USE ac_task_t *ac_tick(ac_loop_t *loop, ac_ticker_t *ticker);

/**
 * Gives `task`, which is consumed, a deadline.
 *
 * At the deadline `task` is cancelled and awaited. If it then ends AC_CANCELLED, the outcome
 * becomes AC_TIMEOUT and keeps its value. Any other outcome passes through, so a result that came
 * anyway is not lost.
 *
 * On cancel: the request goes to `task`, and AC_CANCELLED stays AC_CANCELLED. So of nested
 * deadlines that have both passed, the outer one reports.
 */
AC_API AC_MUST_USE ac_task_t *ac_wait_for(ac_task_t *task, double seconds);

/** ac_wait_for() in milliseconds. */
AC_API AC_MUST_USE ac_task_t *ac_wait_for_ms(ac_task_t *task, int64_t ms);

/** ac_wait_for() with its deadline at an instant of ac_now_ms(). */
AC_API AC_MUST_USE ac_task_t *ac_wait_until(ac_task_t *task, int64_t time_ms);

/**
 * An ac_wait_for_ms() that starts counting again whenever a stream inside it reads or writes some
 * bytes, or ac_progress() is called. A peer that is still taking what was written earlier is not
 * idle either.
 */
AC_API AC_MUST_USE ac_task_t *ac_wait_for_idle_ms(ac_task_t *task, int64_t ms);

/**
 * Pushes back every idle deadline around a task that has not yet fired.
 *
 * @param task  Borrowed: ac_current(), or a promise. NULL is fine.
 */
AC_API void ac_progress(ac_task_t *task);

/**
 * For a promise whose progress gives no callback. An idle deadline around it asks, before it fires.
 *
 * @param promise   Borrowed. It has begun, and has not been settled.
 * @param quiet_ms  Given the promise's data. Returns how long ago the last progress was, or
 *                  AC_FOREVER. It may call ac_now_ms(), and nothing else of the library.
 */
AC_API void ac_on_idle(ac_task_t *promise, int64_t (*quiet_ms)(void *data));

/**
 * The time until the nearest deadline that would cancel `task`, those of tokens included, to pass
 * on to another service. Idle deadlines do not count, nor do those outside a shield or a cleanup.
 *
 * @param task  Borrowed: ac_current(), or a promise in its `start`.
 * @return Whole milliseconds; 0 if it has passed; AC_FOREVER if there is none.
 */
AC_API int64_t ac_time_left_ms(const ac_task_t *task);

AC_END_DECLS

#endif
