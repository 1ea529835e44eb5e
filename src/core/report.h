/* Telling the program what no result can carry. */
#ifndef AC_CORE_REPORT_H
#define AC_CORE_REPORT_H

#include "base/fatal.h"
#include "name.h"

/* `subject` stands for the name of a task. */
AC__COLD void ac__report_misuse(ac_loop_t *loop, const char *subject, const char *message);

/* Reports a failure that nobody was given. */
void ac__report_lost(ac_loop_t *loop, const char *name, const ac_result_t *failure);

/* Says how many reports the default hook has held back. */
void ac__flush_reports(ac_loop_t *loop);

AC__COLD void ac__compare_threads(ac_loop_t *loop, const char *call);

static inline void ac__check_thread(ac_loop_t *loop, const char *call) {
  if (AC__UNLIKELY(loop->options.debug)) ac__compare_threads(loop, call);
}

static inline void ac__require_loop(const ac_loop_t *loop) {
  if (AC__UNLIKELY(!loop)) ac__fatal("NULL was passed as ", "a loop");
}

static inline ac_loop_t *ac__require_task(const ac_task_t *task) {
  if (AC__UNLIKELY(!task)) ac__fatal("NULL was passed as ", "a task");
  return ac__loop_of(task);
}

#endif
