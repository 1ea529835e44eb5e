/**
 * @file
 * Stopping a server in three stages: drain, cancel and abort.
 */
#ifndef ASYNCCANCEL_SHUTDOWN_H
#define ASYNCCANCEL_SHUTDOWN_H

#include "token.h"

AC_BEGIN_DECLS

/** How long each stage of a shutdown lasts. A time can be AC_FOREVER. */
typedef struct {
  int64_t drain_ms;   /**< The time from the start of the drain to the cancel. It can be zero. */
  int64_t cleanup_ms; /**< The time from the cancel to the abort. Zero means 5,000. */
  /**
   * If this is set, SIGINT or SIGTERM starts the shutdown, and each further signal skips to the
   * next stage. Two signals within 50 ms count as one.
   */
  bool on_signals;
  void *reserved[4]; /**< Leave this zero. */
} ac_shutdown_options_t;

/**
 * Runs `task`, and stops it in stages once `draining` is cancelled.
 *
 * 1. Drain. Whatever is bound to the token stops at once, such as accepting and idle connections.
 *    Other work goes on.
 * 2. Cancel. `task` is cancelled with the token's reason, and its cleanups run.
 * 3. Abort. An AC_REPORT_STUCK report lists the tasks that are left, and `task` is aborted.
 *
 * It ends when `task` does, in any stage, and with the same result. Closes that are still lingering
 * then get the rest of `cleanup_ms`. A program that has its own signal handlers starts the shutdown
 * by cancelling the token.
 *
 * On cancel: `task` is cancelled, as in stage 2.
 *
 * @param task      Consumed.
 * @param draining  Borrowed. With `on_signals` it may be NULL, if nothing needs to drain.
 * @param options   Copied. NULL means all zero. Signals are caught from the time of this call.
 */
AC_API AC_MUST_USE ac_task_t *ac_with_shutdown(ac_task_t *task, ac_token_t *draining,
                                               const ac_shutdown_options_t *options);

AC_END_DECLS

#endif
