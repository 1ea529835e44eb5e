/**
 * @file
 * Cancel tokens, which cancel any number of tasks and plain callbacks with one call.
 *
 * Tokens form a tree. A cancelled token stays cancelled, and so do its descendants, including those
 * that are made later. Every function here borrows its token, except ac_token_unref().
 */
#ifndef ASYNCCANCEL_TOKEN_H
#define ASYNCCANCEL_TOKEN_H

#include "task.h"

AC_BEGIN_DECLS

/** A cancel token. */
typedef struct ac_token ac_token_t;

/** Holds one registered callback. The caller provides the memory, so registering cannot fail. */
typedef struct ac_hook {
  /** @cond */
  struct ac_link link;
  void *owner;
  ac_cleanup_cb cleanup;
  void *data;
  bool (*remove)(struct ac_hook *hook);
  /** @endcond */
} ac_hook_t;

/**
 * Makes a token. If `parent` is not NULL, cancelling the parent cancels the new token too. It never
 * returns NULL: if memory has run out, the token is already cancelled.
 */
AC_API AC_MUST_USE ac_token_t *ac_token_new(ac_loop_t *loop, ac_token_t *parent);

/** Returns another reference to `token`. */
AC_API ac_token_t *ac_token_ref(ac_token_t *token);

/**
 * Releases a reference, and ignores NULL. This runs no cleanups. The token's children are still
 * cancelled when one of its ancestors is.
 */
AC_API void ac_token_unref(ac_token_t *token);

/**
 * Cancels the token and its descendants. Every task that is bound to one of them is cancelled
 * before this returns.
 */
AC_API void ac_token_cancel(ac_token_t *token);

/** Like ac_token_cancel(), with a reason that the descendants and the bound tasks get too. */
AC_API void ac_token_cancel_because(ac_token_t *token, ac_reason_t reason);

/**
 * Cancels the token after `ms`, with AC_REASON_DEADLINE. Its tasks end with AC_CANCELLED, and not
 * with AC_TIMEOUT.
 *
 * A new deadline replaces the old one, and AC_FOREVER removes it. Releasing the token also removes
 * it. If memory has run out, the token is cancelled at once.
 */
AC_API void ac_token_cancel_after_ms(ac_token_t *token, int64_t ms);

/** Returns whether the token has been cancelled. Safe on any thread. */
AC_API bool ac_token_is_cancelled(const ac_token_t *token);

/** Returns the reason for its first cancellation, or AC_REASON_NONE. Safe on any thread. */
AC_API ac_reason_t ac_token_reason(const ac_token_t *token);

/**
 * Adds a cleanup that runs when the token is cancelled. Adding takes constant time.
 *
 * Each cleanup runs once, from the loop. The newest runs first, and the cleanups of a child token
 * run before those of its parent. A cleanup that is added to a cancelled token runs too. Cleanups
 * do not wait for bound tasks to end, so use ac_defer() to free memory that a task uses.
 *
 * @param token    The hook keeps it alive. Closing the loop does not cancel it.
 * @param hook     Do not free, change or reuse it until `cleanup` is called, or until
 *                 ac_hook_remove().
 * @param cleanup  Stops something.
 * @param data     Passed to `cleanup`.
 */
AC_API void ac_token_on_cancel(ac_token_t *token, ac_hook_t *hook, ac_cleanup_cb cleanup,
                               void *data);

/**
 * Removes a hook, so that its callback does not run.
 *
 * Do not pass the hook of ac_resource_opened(): the call returns false, and reports the misuse.
 *
 * @return True if the callback will now not run. False if the hook is all zero, has run, or has
 *         been removed.
 */
AC_API bool ac_hook_remove(ac_hook_t *hook);

/**
 * Binds `task`, which is consumed, to a token: cancelling the token cancels the task. If the token
 * is already cancelled, the task runs only its cleanups. The task takes its own reference to the
 * token.
 */
AC_API AC_MUST_USE ac_task_t *ac_with_token(ac_task_t *task, ac_token_t *token);

/**
 * Waits until the token is cancelled, and then succeeds with the reason as `num`. On cancel: only
 * the waiting stops.
 */
AC_API AC_MUST_USE ac_task_t *ac_token_wait(ac_token_t *token);

AC_END_DECLS

#endif
