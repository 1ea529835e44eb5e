/**
 * @file
 * Cancel tokens: one cancel for any number of tasks and plain callbacks, in a tree.
 *
 * A cancelled token stays cancelled, and so do its descendants, later ones too. Tokens are
 * borrowed by every function but ac_token_unref().
 */
#ifndef ASYNCCANCEL_TOKEN_H
#define ASYNCCANCEL_TOKEN_H

#include "task.h"

AC_BEGIN_DECLS

/** A cancel token. */
typedef struct ac_token ac_token_t;

/** A way to cancel a token from another thread or a signal handler. */
typedef struct ac_remote ac_remote_t;

/** Makes a token, under `parent` unless that is NULL. With no memory, it is born cancelled. */
AC_API AC_MUST_USE ac_token_t *ac_token_new(ac_loop_t *loop, ac_token_t *parent);

/** Returns a second handle to `token`. */
AC_API ac_token_t *ac_token_ref(ac_token_t *token);

/** Releases a handle. It runs nothing, and the children still hear their ancestors. NULL
 * is fine. */
AC_API void ac_token_unref(ac_token_t *token);

/** Cancels the token and its descendants, and makes its request of every bound task at once. */
AC_API void ac_token_cancel(ac_token_t *token);

/** ac_token_cancel(), with a reason that descendants and bound tasks get too. */
AC_API void ac_token_cancel_because(ac_token_t *token, ac_reason_t reason);

/**
 * Cancels the token in `ms`, with AC_REASON_DEADLINE. Its tasks end AC_CANCELLED, as with any other
 * reason. It replaces an earlier deadline, and AC_FOREVER removes it. Releasing the token drops the
 * deadline. With no memory, it cancels now.
 */
AC_API void ac_token_cancel_after_ms(ac_token_t *token, int64_t ms);

/** Whether the token is cancelled. From any thread. */
AC_API bool ac_token_is_cancelled(const ac_token_t *token);

/** Why it was cancelled first, or AC_REASON_NONE. From any thread. */
AC_API ac_reason_t ac_token_reason(const ac_token_t *token);

/**
 * Adds a cleanup, in constant time. When the token is cancelled, its cleanups run once, from the
 * loop, newest first and children's before the parent's; one that is added afterwards runs too.
 * They do not wait for bound tasks: free what a task uses with ac_defer().
 *
 * @param token    Kept alive by the hook. Closing the loop does not cancel it.
 * @param hook     The library's until `cleanup` begins or ac_hook_remove() is called.
 * @param cleanup  Stops something.
 * @param data     Passed to `cleanup`.
 */
AC_API void ac_token_on_cancel(ac_token_t *token, ac_hook_t *hook, ac_cleanup_cb cleanup,
                               void *data);

/**
 * Binds `task`, which is consumed, to a token. If the token is cancelled already, the task never
 * begins. It takes its own reference to the token.
 */
AC_API AC_MUST_USE ac_task_t *ac_with_token(ac_task_t *task, ac_token_t *token);

/** Ends AC_OK, with the reason as `num`, once the token is cancelled. On cancel: stops waiting. */
AC_API AC_MUST_USE ac_task_t *ac_token_wait(ac_token_t *token);

/**
 * Makes a remote for a token. It keeps the loop alive until the token is cancelled, the remote is
 * released or the loop closes.
 *
 * @param token   The remote takes its own reference.
 * @param reason  What the token will be cancelled with.
 * @param remote  Set to the remote, for ac_remote_release(), or to NULL on failure.
 * @return 0, UV_EINVAL, UV_ENOMEM, or an error of uv_async_init().
 */
AC_API int ac_remote_new(ac_token_t *token, ac_reason_t reason, ac_remote_t **remote);

/**
 * Has the loop cancel the token. From any thread or signal handler, any number of times, also
 * while the loop closes and after it has.
 */
AC_API void ac_remote_cancel(ac_remote_t *remote);

/** Frees a remote, from any thread, once nothing else will use it. NULL is fine. */
AC_API void ac_remote_release(ac_remote_t *remote);

AC_END_DECLS

#endif
