/**
 * @file
 * Seeing what a loop does: counters for a metrics page, a timeline, and events for your own
 * tracing.
 */
#ifndef ASYNCCANCEL_OBSERVE_H
#define ASYNCCANCEL_OBSERVE_H

#include <stdio.h>

#include "task.h"

AC_BEGIN_DECLS

/** A loop's counters. Every wrapper counts as a task, those that the library makes too. For I/O
 * objects, see ac_io_count(). */
typedef struct {
  uint64_t live_tasks;      /**< Those that have been made, and have not ended. */
  uint64_t ended[4];        /**< How many have ended with each ac_status_t. */
  uint64_t deadlines_fired; /**< Of ac_wait_for() and its kin. */
  uint64_t pool_bytes;      /**< What the loop's pool holds, in use or spare. */
  uint64_t late_us;         /**< How late the timers that fired last were. */
  uint64_t most_late_us;    /**< The most that this has been. */
  uint64_t reserved[7];     /**< Zero. */
} ac_counters_t;

/** Reads the counters, in constant time. */
AC_API ac_counters_t ac_counters(const ac_loop_t *loop);

/** What an observer is told of. */
typedef enum {
  AC_SPAN_NAMED, /**< A task of ac_named(). */
  AC_SPAN_WAIT, /**< A wait: a sleep, a read, any promise. One that ends at once has only an end. */
  AC_SPAN_CLEANUP, /**< The task of ac_finally() or ac_on_cancel(), or a coroutine's AC_FINALLY().
                    */
  AC_SPAN_CANCEL   /**< A request, at the task that it was made of. It has only a beginning. */
} ac_span_kind_t;

/** The beginning or the end of a span. All of it is borrowed for the call. */
typedef struct {
  ac_span_kind_t kind;   /**< What it is. With `task`, it pairs an end with its beginning. */
  bool has_ended;        /**< Whether this is its end. */
  const ac_task_t *task; /**< For ac_context() and ac_task_name(). */
  const void *branch; /**< The same for spans that nest, and not for those that run side by side. */
  const char *name;   /**< The task's name, or what it waits for; for a cancel, its reason. */
  const char *path;   /**< The task, with the names around it, as in a report. */
  int64_t time_us;    /**< On the loop's clock. */
  ac_reason_t reason; /**< Of the task's request, if it has one. */
  ac_result_t outcome; /**< At the end: the status and the error, with no owned value. */
} ac_span_t;

/**
 * Sets a loop's one observer, or with NULL removes it. With none, observing costs nothing.
 *
 * @param loop      The loop to observe.
 * @param observer  It may call ac_context(), ac_task_name() and ac_result_text(), and nothing else
 *                  of the library. It may be told of the end of a span that began before.
 * @param data      Passed to `observer`.
 * @return 0, or UV_EBUSY if the loop has one, or a timeline.
 */
AC_API int ac_observe(ac_loop_t *loop, void (*observer)(const ac_span_t *span, void *data),
                      void *data);

/**
 * Writes the loop's spans to `file`, as the Trace Event JSON of Perfetto, chrome://tracing
 * and Chromium's Performance panel. It stops when it is called with NULL, or when the loop closes,
 * and `file` is borrowed until then. It writes on the loop's thread, so use a local file.
 *
 * @return 0, UV_EBUSY or UV_ENOMEM. On stopping: 0, or UV_EIO if anything was left out, which is
 *         reported if it was the close that stopped it.
 */
AC_API int ac_record_timeline(ac_loop_t *loop, FILE *file);

AC_END_DECLS

#endif
