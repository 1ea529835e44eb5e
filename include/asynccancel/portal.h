/**
 * @file
 * Working with other threads: running a task on another thread's loop, and cancelling from another
 * thread.
 */
#ifndef ASYNCCANCEL_PORTAL_H
#define ASYNCCANCEL_PORTAL_H

#include "chain.h"
#include "token.h"

AC_BEGIN_DECLS

/** Lets the loops of other threads run tasks on one loop. Any number of them can share a portal. */
typedef struct ac_portal ac_portal_t;

/**
 * Makes a portal to `loop`. Call it on that loop's thread, or before the thread starts. The portal
 * keeps the loop alive until it has been released and its tasks have ended, or until the loop
 * closes.
 *
 * @return 0, UV_EINVAL or UV_ENOMEM.
 */
AC_API int ac_portal_new(ac_loop_t *loop, ac_portal_t **portal);

/** Releases a portal, and ignores NULL. Safe on any thread, even after its loop has closed. */
AC_API void ac_portal_release(ac_portal_t *portal);

/**
 * Makes a task on `loop` that runs `step` on the portal's loop, and awaits the task that the step
 * returns there. ac_time_left_ms() works on the other loop, but ac_context() does not. Virtual time
 * stands still while the task waits. If the other loop closes first, it fails with UV_ESHUTDOWN.
 *
 * An owned value is dropped on the thread of `loop`, so it must be safe to free there, as memory
 * from malloc is. A value that belongs to the other loop, such as a stream or memory from
 * ac_alloc(), is dropped on that loop. The misuse is reported, and the task fails with UV_EINVAL.
 *
 * On cancel: if the other loop has not received the call yet, it is withdrawn at once. Otherwise
 * the cancel or the abort is passed on, and the task ends after the cleanups on the other loop. If
 * the cancellation is absorbed there, the result is delivered, and the request stays pending here.
 *
 * @param loop    The caller's loop.
 * @param portal  Borrowed. The task takes its own reference.
 * @param step    Called on the other thread, with the other loop.
 * @param data    Passed to `step`. Borrowed until the task has ended.
 */
AC_API AC_MUST_USE ac_task_t *ac_run_on(ac_loop_t *loop, ac_portal_t *portal, ac_step_cb step,
                                        void *data);

/** Cancels a token from another thread, or from a signal handler. */
typedef struct ac_remote ac_remote_t;

/**
 * Makes a remote for a token. It keeps the loop alive until the token is cancelled, the remote is
 * released, or the loop closes.
 *
 * @param token   The remote takes its own reference.
 * @param reason  The reason with which the token will be cancelled.
 * @param remote  Set to the remote, or to NULL on failure. Free it with ac_remote_release().
 * @return 0, UV_EINVAL, UV_ENOMEM, or an error from uv_async_init().
 */
AC_API int ac_remote_new(ac_token_t *token, ac_reason_t reason, ac_remote_t **remote);

/**
 * Asks the loop to cancel the token. It is safe on any thread and in a signal handler. You can call
 * it any number of times, even while the loop is closing or after it has closed.
 */
AC_API void ac_remote_cancel(ac_remote_t *remote);

/** Frees a remote that nothing will use again, and ignores NULL. Safe on any thread. */
AC_API void ac_remote_release(ac_remote_t *remote);

AC_END_DECLS

#endif
