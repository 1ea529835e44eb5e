/**
 * @file
 * Running several tasks at once: for all of them, the first to end, or the first to succeed.
 *
 * The tasks are consumed, and start in argument order; the array is only read. Each of these ends
 * only after all its children have. Values that are not passed on are dropped, and such errors are
 * reported. On cancel: every child that is still running is cancelled.
 *
 * **A race takes nothing from its losers.** That goes for ac_race(), ac_any() and
 * AC_FIRST_COMPLETED. A read, receive, accept or wait for a signal that has not ended when the race
 * is decided leaves its item at the source, although it was ready too. A step that has run owns its
 * item, so race the bare waits, and handle the winner afterwards.
 */
#ifndef ASYNCCANCEL_GATHER_H
#define ASYNCCANCEL_GATHER_H

#include "result.h"

AC_BEGIN_DECLS

/** A flag of ac_gather(): every child runs to its end, and each outcome is in its slot. */
#define AC_RETURN_EXCEPTIONS 1U

/** A flag of ac_gather(): the first child to end cancels the rest, and each outcome is in its slot.
 * So it tells who won. */
#define AC_FIRST_COMPLETED 2U

/**
 * Waits for all the tasks. The value is an owned ac_outcomes_t: see ac_outcomes_free().
 *
 * With `flags` 0, the first child to end other than AC_OK cancels the rest. The outcome is then
 * the earliest failure, or else AC_CANCELLED.
 *
 * With AC_RETURN_EXCEPTIONS it ends AC_OK, unless it is cancelled itself and a child ends
 * AC_CANCELLED. To keep the replies that came in time, put the deadline on each child.
 *
 * With AC_FIRST_COMPLETED it ends AC_OK, unless it is cancelled itself and every child ends
 * AC_CANCELLED. No tasks: UV_EINVAL.
 */
AC_API AC_MUST_USE ac_task_t *ac_gather(ac_loop_t *loop, ac_task_t *const *tasks, size_t count,
                                        unsigned flags);

/**
 * The first task to end cancels the rest. The outcome is the earliest that is not AC_CANCELLED,
 * if there is one. No tasks: UV_EINVAL.
 */
AC_API AC_MUST_USE ac_task_t *ac_race(ac_loop_t *loop, ac_task_t *const *tasks, size_t count);

/**
 * The first task to succeed cancels the rest, and gives the outcome. The failures before it are not
 * reported. If none succeeds, the outcome is AC_CANCELLED if one was, and else the earliest
 * failure. No tasks: UV_EINVAL.
 *
 * With `stagger_ms` above zero, each task starts that long after the one before, or as soon as
 * one has failed: a hedged request. With AC_FOREVER they are tried one at a time. A task that was
 * spawned already is still looked at only in its turn.
 */
AC_API AC_MUST_USE ac_task_t *ac_any(ac_loop_t *loop, ac_task_t *const *tasks, size_t count,
                                     int64_t stagger_ms);

/**
 * Runs `task` until `event` happens, and tells which it was. Both are consumed.
 *
 * If `task` ends first, the new task ends the same way. If `event` succeeds first, `task` is
 * cancelled, and the new task fails with `error` once that has ended. A result that `task` still
 * produces is passed on instead, and so is a failure of `event`. For example,
 * `ac_until(work, ac_hung_up(client), UV_ECONNABORTED)`.
 *
 * @param task   The work.
 * @param event  What stops it. Its value is dropped.
 * @param error  A libuv code or one of the program's own: neither 0 nor UV_ECANCELED.
 */
AC_API AC_MUST_USE ac_task_t *ac_until(ac_task_t *task, ac_task_t *event, int error);

AC_END_DECLS

/** @cond */
#ifdef __cplusplus
extern "C++" {
template <typename Combine, size_t Count, typename... Rest>
inline ac_task_t *ac_listed(Combine combine, ac_loop_t *loop, ac_task_t *const (&tasks)[Count],
                            Rest... rest) {
  return combine(loop, tasks, Count, rest...);
}
}
#define AC_LISTED(combine, loop, ...) ac_listed(combine, loop, __VA_ARGS__)
#define AC_LIST(...) \
  { __VA_ARGS__ }
#else
#define AC_LISTED(combine, loop, ...) combine(loop, __VA_ARGS__)
#define AC_LIST(...) \
  (ac_task_t *[]){__VA_ARGS__}, sizeof((ac_task_t *[]){__VA_ARGS__}) / sizeof(ac_task_t *)
#endif
/** @endcond */

/** ac_gather(), with the tasks listed in place. */
#define AC_GATHER(loop, flags, ...) \
  AC_LISTED(ac_gather, loop, AC_LIST(__VA_ARGS__), (unsigned)(flags))

/** ac_race(), with the tasks listed in place. */
#define AC_RACE(loop, ...) AC_LISTED(ac_race, loop, AC_LIST(__VA_ARGS__))

/** ac_any(), with the tasks listed in place. */
#define AC_ANY(loop, stagger_ms, ...) AC_LISTED(ac_any, loop, AC_LIST(__VA_ARGS__), stagger_ms)

#endif
