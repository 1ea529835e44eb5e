/**
 * @file
 * Stopping a server in stages: drain, cancel, abort.
 */
#ifndef ASYNCCANCEL_SHUTDOWN_H
#define ASYNCCANCEL_SHUTDOWN_H

#include "token.h"

AC_BEGIN_DECLS

/** How long each stage of a shutdown lasts. AC_FOREVER is allowed. */
typedef struct {
  int64_t drain_ms;   /**< From the draining token to the cancel. Zero: at once. */
  int64_t cleanup_ms; /**< From the cancel to the abort. Zero stands for 5,000. */
  /** SIGINT or SIGTERM begins the shutdown, and each further one skips ahead. Two that come within
   * 50 ms count as one. */
  bool on_signals;
  void *reserved[4]; /**< Leave zero. */
} ac_shutdown_options_t;

/**
 * Runs `task`, and stops it in stages once `draining` is cancelled.
 *
 * 1. Drain. Bind intake and idle waits to the token, and they stop at once. Other work goes on.
 * 2. Cancel. `task` is cancelled, with the token's reason, and its cleanups run.
 * 3. Abort. The tasks that are left are named in an AC_REPORT_STUCK, and `task` is aborted.
 *
 * It ends as `task` does, in whatever stage. Closes that linger then get what is left of
 * `cleanup_ms`. A program with its own signal handlers begins the
 * shutdown by cancelling the token. On cancel: the request goes to `task`, as in stage 2.
 *
 * @param task      Consumed.
 * @param draining  Borrowed. May be NULL with `on_signals`, if nothing needs to drain.
 * @param options   Copied. NULL is all zero. Signals are caught from this call on.
 */
AC_API AC_MUST_USE ac_task_t *ac_with_shutdown(ac_task_t *task, ac_token_t *draining,
                                               const ac_shutdown_options_t *options);

AC_END_DECLS

#endif
