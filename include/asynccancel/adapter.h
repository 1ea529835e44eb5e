/**
 * @file
 * Tools for the authors of queues, locks and other adapters that need more than a plain promise.
 * The library's own streams, channels and semaphores are built with them. Most programs need none
 * of them.
 */
#ifndef ASYNCCANCEL_ADAPTER_H
#define ASYNCCANCEL_ADAPTER_H

#include "promise.h"
#include "token.h"

AC_BEGIN_DECLS

/**
 * Tells a promise that has started that an item is ready for it. Use it for items that a race must
 * not lose, and leave the item at its source.
 *
 * When the promise next runs, the library calls `take`, which takes the item and settles the
 * promise. If the promise has lost a race by then, the library calls `type->cancel` instead. For
 * any other cancellation, `take` is called first.
 *
 * If `take` finds nothing, it just returns, and the promise goes on waiting. If you call this from
 * `start`, `take` is usually called as soon as `start` returns.
 *
 * @param promise  Borrowed. If it has been settled or abandoned, the call does nothing.
 * @param take     Called once, however many offers have been made since it was last called.
 */
AC_API void ac_offer(ac_task_t *promise, void (*take)(ac_task_t *promise, void *data));

/**
 * Gives a promise a short path, for the common case in which it does not have to wait.
 *
 * When a coroutine awaits the promise, with or without a deadline, the library may first call
 * `try_now`. If that returns 0 or more, the promise succeeds with that number, and only `release`
 * is still called. If it returns a negative number, it must have taken nothing, and `start` is
 * called as usual.
 *
 * `try_now` is never called for a promise that has been cancelled or has lost a race. The library
 * can also skip it for other reasons, so `start` has to handle every case.
 *
 * @param promise  Borrowed. Call this straight after you have made it. A later call may have no
 *                 effect.
 * @param try_now  Gets the promise's data. The promise has not started, so this can pass it only to
 *                 ac_progress().
 */
AC_API void ac_on_await(ac_task_t *promise, int64_t (*try_now)(void *data));

/**
 * Calls the `cancel` callback of a promise now, if the promise has been cancelled and that callback
 * has not been called yet. The library would otherwise call it a little later. So a queue calls
 * this before it gives an item to a waiter.
 *
 * @return Whether it called `cancel`.
 */
AC_API bool ac_deliver_cancel(ac_task_t *promise);

/**
 * Lets an idle deadline ask a promise when it last made progress. Use it if no callback tells you
 * of progress. The deadline asks just before it would fire.
 *
 * @param promise   Borrowed. It has started, and has not been settled.
 * @param quiet_ms  Gets the promise's data. It returns how long ago the last progress was, or
 *                  AC_FOREVER. Of the library's functions, it may call only ac_now_ms().
 */
AC_API void ac_on_idle(ac_task_t *promise, int64_t (*quiet_ms)(void *data));

/**
 * Makes ac_loop_close() wait for a resource that outlives tasks, such as a libuv handle.
 *
 * @param loop   The loop that is to wait.
 * @param hook   Do not free, change or reuse it until ac_resource_closed().
 * @param close  Called once, if the resource is still open when the last task of a closing loop has
 *               ended. The newest resource is closed first. It must lead to a call of
 *               ac_resource_closed(), now or later.
 * @param data   Passed to `close`.
 */
AC_API void ac_resource_opened(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb close, void *data);

/** Says that a resource has closed. It does nothing if the hook is all zero, or already closed. */
AC_API void ac_resource_closed(ac_hook_t *hook);

/**
 * Calls `callback` once, after the tasks that are ready have run and before the loop next polls.
 * Use it to do work for many tasks at once, such as sending a batch. The hook keeps the loop alive
 * until then. A hook that is added from such a callback is called in a later round of these calls.
 *
 * @param loop      The loop.
 * @param hook      Do not free, change or reuse it until `callback` is called, or until
 *                  ac_hook_remove().
 * @param callback  Called from the loop. Callbacks are called in the order in which they were
 *                  added.
 * @param data      Passed to `callback`.
 */
AC_API void ac_before_poll(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb callback, void *data);

/**
 * Returns memory that an adapter keeps once for each loop. The first call with `key` allocates and
 * clears `size` bytes. They are freed when the loop has closed.
 *
 * @return The memory, or NULL if there is none or the loop has closed.
 */
AC_API void *ac_loop_local(ac_loop_t *loop, const void *key, size_t size);

/**
 * Adds descriptions of an adapter's own error codes to ac_result_text(), and so to reports. It
 * applies to the whole process. Safe on any thread.
 *
 * @param describe  Returns the text for a code, or NULL if the code is not its own. The text must
 *                  last until the next call on that thread. It can be called on any thread. Adding
 *                  the same function again does nothing.
 * @return 0, UV_EINVAL, or UV_ENOSPC if 8 functions have been added already.
 */
AC_API int ac_describe_errors(const char *(*describe)(int error));

/** Returns whether the running step, cleanup or drop function belongs to an aborted task. */
AC_API bool ac_is_aborting(const ac_loop_t *loop);

/**
 * Counts the lent values with this pointer and drop function that are held by the tasks that await
 * `task`, which is borrowed. Those values cannot be dropped before `task` has ended. A lock uses
 * this to find that its own holder is waiting for it.
 */
AC_API size_t ac_times_held(const ac_task_t *task, const void *ptr, ac_cleanup_cb drop);

/**
 * Drops a value with this pointer and drop function, if a coroutine that awaits `task` has looped
 * back past the await that gave it, and now keeps it only as `co->result`. A lock uses this so that
 * a loop can acquire it again.
 */
AC_API void ac_drop_jumped_over(const ac_task_t *task, void *ptr, ac_cleanup_cb drop);

/**
 * Tells a drop function why it is running, in debug mode. If a coroutine is dropping the value
 * because it has looped back, this returns the line of the await that gave the value. Otherwise it
 * returns 0. A stream uses it to explain a later use of the closed stream.
 */
AC_API int ac_dropping_line(const ac_loop_t *loop);

AC_END_DECLS

#endif
