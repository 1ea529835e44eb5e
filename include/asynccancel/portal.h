/**
 * @file
 * Getting results from other loops and other threads. To cancel from another thread, see
 * ac_remote_new().
 */
#ifndef ASYNCCANCEL_PORTAL_H
#define ASYNCCANCEL_PORTAL_H

#include "chain.h"

AC_BEGIN_DECLS

/** A loop's door for the loops of other threads. Any number of them may use one portal. */
typedef struct ac_portal ac_portal_t;

/**
 * Makes a portal to `loop`, on that loop's thread or before the thread starts. It keeps the loop
 * alive until it is released and its tasks have ended, or until the loop closes.
 *
 * @return 0, UV_EINVAL or UV_ENOMEM.
 */
AC_API int ac_portal_new(ac_loop_t *loop, ac_portal_t **portal);

/** From any thread, also after its loop has closed. NULL is fine. */
AC_API void ac_portal_release(ac_portal_t *portal);

/**
 * A task of `loop` that runs `step`, and the task that it returns, on the portal's loop. The time
 * that is left crosses over, and context does not. Virtual time stands still meanwhile. If that
 * loop closes first, it fails with UV_ESHUTDOWN.
 *
 * An owned value is dropped on this loop's thread, so it has to be safe there, as memory from
 * malloc is. One that belongs to the other loop, such as a stream or memory from ac_alloc(), is
 * dropped there instead: that is reported, and the task fails with UV_EINVAL.
 *
 * On cancel: a call that the other loop has not taken up yet is withdrawn at once. Otherwise the
 * request or the abort crosses over, and it ends after the cleanups there. If the
 * request is absorbed there, the result is delivered, and it stays pending here.
 *
 * @param loop    The caller's loop.
 * @param portal  Borrowed. The task takes its own reference.
 * @param step    Called on the other thread, with the other loop.
 * @param data    Passed to `step`. Borrowed until the task has ended.
 */
AC_API AC_MUST_USE ac_task_t *ac_run_on(ac_loop_t *loop, ac_portal_t *portal, ac_step_cb step,
                                        void *data);

/** The right to settle one promise, from any thread. */
typedef struct ac_settler ac_settler_t;

/**
 * For the `start` of a promise whose library calls back on a thread of its own. The loop stays
 * alive and open until the settler is used, even if the promise is abandoned. Virtual time stands
 * still.
 *
 * @param promise  Borrowed.
 * @return The settler; or NULL if there is no memory, and the promise has then failed with
 *         UV_ENOMEM.
 */
AC_API AC_MUST_USE ac_settler_t *ac_settler_new(ac_task_t *promise);

/** ac_settle(), from any thread. It consumes both arguments. */
AC_API void ac_settle_from_thread(ac_settler_t *settler, ac_result_t result);

AC_END_DECLS

#endif
