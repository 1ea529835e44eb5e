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

/**
 * The counters of a loop. Every wrapper counts as a task, including those that the library makes.
 * To count I/O objects, see ac_io_count().
 */
typedef struct {
  uint64_t live_tasks;      /**< The tasks that have been made, and have not ended. */
  uint64_t ended[4];        /**< How many tasks have ended with each ac_status_t. */
  uint64_t deadlines_fired; /**< How many deadlines of ac_wait_for() and its variants have fired. */
  uint64_t pool_bytes;      /**< The size of the loop's memory pool, both used and spare. */
  uint64_t late_us;         /**< How late the timers that fired last were. */
  uint64_t most_late_us;    /**< The highest value that `late_us` has had. */
  uint64_t reserved[7];     /**< Always zero. */
} ac_counters_t;

/** Reads the counters, in constant time. */
AC_API ac_counters_t ac_counters(const ac_loop_t *loop);

/** The kinds of *span*. A span is something with a start and an end that an observer is told of. */
typedef enum {
  /** A task of ac_named(). */
  AC_SPAN_NAMED,
  /** A wait, such as a sleep, a read or any promise. If it ends at once, only its end is told. */
  AC_SPAN_WAIT,
  /** The cleanup of ac_finally(), ac_on_cancel() or AC_FINALLY(). */
  AC_SPAN_CLEANUP,
  /** A cancellation request, at the task that was cancelled. Only its start is told. */
  AC_SPAN_CANCEL
} ac_span_kind_t;

/** The start or the end of a span. Everything in it is borrowed for the call. */
typedef struct {
  ac_span_kind_t kind;   /**< The kind. An end has the same `kind` and `task` as its start. */
  bool has_ended;        /**< Whether this is the end. */
  const ac_task_t *task; /**< The task, for ac_context() and ac_task_name(). */
  const void *branch;    /**< Equal for spans that nest, and different for concurrent ones. */
  const char *name;      /**< The task's name, what it waits for, or the reason for a cancel. */
  const char *path;      /**< The task's name with the names around it, as in a report. */
  int64_t time_us;       /**< The time on the loop's clock. */
  ac_reason_t reason;    /**< The reason, if the task has been cancelled. */
  ac_result_t outcome;   /**< At the end, the status and the error. It owns no value. */
} ac_span_t;

/**
 * Sets the loop's observer, or removes it if `observer` is NULL. A loop can have one. Observing
 * costs nothing while there is none.
 *
 * @param loop      The loop to observe.
 * @param observer  Of the library's functions, it may call only ac_context(), ac_task_name() and
 *                  ac_result_text(). It can be told of the end of a span that started before it was
 *                  set.
 * @param data      Passed to `observer`.
 * @return 0, or UV_EBUSY if the loop already has an observer or a timeline.
 */
AC_API int ac_observe(ac_loop_t *loop, void (*observer)(const ac_span_t *span, void *data),
                      void *data);

/**
 * Writes the loop's spans to `file` as Trace Event JSON, the format of Perfetto, chrome://tracing
 * and Chromium's Performance panel. It writes on the loop's thread, so use a local file.
 *
 * The recording stops when you call this with NULL, or when the loop closes. `file` is borrowed
 * until then.
 *
 * @return 0, UV_EBUSY or UV_ENOMEM. The call that stops it returns 0, or UV_EIO if anything could
 *         not be written. If the closing loop stops it, that error is reported.
 */
AC_API int ac_record_timeline(ac_loop_t *loop, FILE *file);

AC_END_DECLS

#endif
