/**
 * @file
 * Reports, which tell the program of problems that no result can carry. To receive them, set
 * `report` in ac_loop_options_t.
 */
#ifndef ASYNCCANCEL_REPORT_H
#define ASYNCCANCEL_REPORT_H

#include "base.h"

AC_BEGIN_DECLS

/** What a report is about. */
typedef enum {
  AC_REPORT_ERROR,         /**< A failure that nobody handled. */
  AC_REPORT_DEADLOCK,      /**< A task is waiting for something that cannot happen. */
  AC_REPORT_STUCK,         /**< Tasks did not stop at a shutdown. The message is their dump. */
  AC_REPORT_MISUSE,        /**< A call broke the rules. */
  AC_REPORT_ABSORBED,      /**< In debug mode: a step of ac_catch_cancel() absorbed a cancel. */
  AC_REPORT_NEVER_STARTED, /**< In debug mode: a task was released without being started. */
  AC_REPORT_SLOW           /**< In debug mode: a callback took 100 ms, or a cleanup took 1 s. */
} ac_report_kind_t;

/** One report. */
typedef struct {
  ac_report_kind_t kind; /**< What it is about. */
  int error;             /**< The error code of the failure, or 0. */
  const char *task;      /**< The name of the task, such as "uplink: read". */
  const char *message;   /**< One line of text, or several for AC_REPORT_STUCK. */
} ac_report_t;

/** Sends a report about `task`, which is borrowed, to the report callback of its loop. */
AC_API void ac_report(const ac_task_t *task, ac_report_kind_t kind, const char *message);

/** Sends a report that is not about a task. The report is borrowed. */
AC_API void ac_loop_report(ac_loop_t *loop, const ac_report_t *report);

AC_END_DECLS

#endif
