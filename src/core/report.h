/* Telling the program what no result can carry, and the names of tasks. */
#ifndef AC_CORE_REPORT_H
#define AC_CORE_REPORT_H

#include "base/fatal.h"
#include "loop.h"

enum { AC__NAME_SIZE = 160 };

/* What ac_named() makes. */
typedef struct {
  ac_task_t task;
  char name[];
} ac__named_t;

extern const ac__kind_t ac__named_kind;

/* The task's own name, or its kind's. */
const char *ac__describe(const ac_task_t *task);

/* Such as "cancelled: deadline". */
const char *ac__reason_text(ac_reason_t reason);

/* ac__describe(), after the names of the named tasks around it. The outermost may have no room. */
void ac__full_name(const ac_task_t *task, char name[AC__NAME_SIZE]);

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
