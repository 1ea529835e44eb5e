/**
 * @file
 * Running several tasks at once, and waiting for all of them, for the first to end, or for the
 * first to succeed.
 *
 * The tasks are consumed, and start in the order of the arguments. The array is only read. Each
 * function's task ends only after all its children have ended. Values that are not passed on are
 * dropped, and errors that are not passed on are reported. On cancel: every child that is still
 * running is cancelled.
 *
 * **The losers of a race consume nothing.** This holds for ac_race(), ac_any() and
 * AC_FIRST_COMPLETED. A read, a receive, an accept or a wait for a signal that loses leaves its
 * item at the source, even if the item had already arrived. But once a step has been given an item,
 * the step owns it. So race the bare operations, and handle the winner afterwards.
 */
#ifndef ASYNCCANCEL_GATHER_H
#define ASYNCCANCEL_GATHER_H

#include "result.h"

AC_BEGIN_DECLS

/** A flag for ac_gather(): every child runs to its end, and you get each child's result. */
#define AC_RETURN_EXCEPTIONS 1U

/**
 * A flag for ac_gather(): the first child to end cancels the others. You get each child's result,
 * so you can tell which one won.
 */
#define AC_FIRST_COMPLETED 2U

/**
 * Waits for all the tasks. The value is an owned ac_outcomes_t. After ac_take(), free it with
 * ac_outcomes_free().
 *
 * With `flags` 0, the first child that does not succeed cancels the others. The result is then the
 * earliest failure, or AC_CANCELLED if no child failed.
 *
 * With AC_RETURN_EXCEPTIONS the gather succeeds, unless it is cancelled itself and a child ends
 * with AC_CANCELLED. So to keep the replies that came in time, put a deadline on each child and not
 * on the gather.
 *
 * With AC_FIRST_COMPLETED it succeeds, unless it is cancelled itself and every child ends with
 * AC_CANCELLED. With that flag and no tasks, it fails with UV_EINVAL.
 */
AC_API AC_MUST_USE ac_task_t *ac_gather(ac_loop_t *loop, ac_task_t *const *tasks, size_t count,
                                        unsigned flags);

/**
 * Waits for the first task to end, and cancels the others. The result is the earliest one that is
 * not AC_CANCELLED, if there is one. With no tasks, it fails with UV_EINVAL.
 */
AC_API AC_MUST_USE ac_task_t *ac_race(ac_loop_t *loop, ac_task_t *const *tasks, size_t count);

/**
 * Waits for the first task to succeed, cancels the others, and passes on its result. Earlier
 * failures are not reported. If no task succeeds, the result is AC_CANCELLED if any task was
 * cancelled, and otherwise the earliest failure. With no tasks, it fails with UV_EINVAL.
 *
 * If `stagger_ms` is above zero, each task starts that long after the one before it, or as soon as
 * one has failed. That makes a hedged request. With AC_FOREVER, the tasks are tried one at a time.
 * If a task has already been spawned, its result still counts only from the time when it would have
 * started.
 */
AC_API AC_MUST_USE ac_task_t *ac_any(ac_loop_t *loop, ac_task_t *const *tasks, size_t count,
                                     int64_t stagger_ms);

/**
 * Runs `task` until `event` happens, and tells you which came first. Both are consumed. For
 * example, `ac_until(work, ac_hung_up(stream), UV_ECONNABORTED)`.
 *
 * If `task` ends first, its result is passed on. If `event` succeeds first, `task` is cancelled,
 * and once it has stopped the result is `error`. If `task` finishes anyway, or `event` fails, that
 * result is passed on instead.
 *
 * @param task   The work.
 * @param event  What stops the work. Its value is dropped.
 * @param error  A libuv code or one of the program's own, but not 0 or UV_ECANCELED.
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

/** Like ac_gather(), with the tasks as arguments. */
#define AC_GATHER(loop, flags, ...) \
  AC_LISTED(ac_gather, loop, AC_LIST(__VA_ARGS__), (unsigned)(flags))

/** Like ac_race(), with the tasks as arguments. */
#define AC_RACE(loop, ...) AC_LISTED(ac_race, loop, AC_LIST(__VA_ARGS__))

/** Like ac_any(), with the tasks as arguments. */
#define AC_ANY(loop, stagger_ms, ...) AC_LISTED(ac_any, loop, AC_LIST(__VA_ARGS__), stagger_ms)

#endif
