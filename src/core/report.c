#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  REPORTS_PER_SECOND = 10,
  NAME_SEARCH_DEPTH = 256 /* so that an error at each level of a deep tree is not quadratic */
};

const char *ac__name_of_named(const ac_task_t *task) {
  return ((const ac__named_t *)task)->name;
}

const char *ac__describe(const ac_task_t *task) {
  return task->kind->describe ? task->kind->describe(task) : task->kind->name;
}

/* Every error is named, so this is too hot for snprintf. */
static size_t append(char name[AC__NAME_SIZE], size_t length, const char *text, size_t limit) {
  while (*text && length < limit) name[length++] = *text++;
  name[length] = '\0';
  return length;
}

void ac__full_name(const ac_task_t *task, char name[AC__NAME_SIZE]) {
  size_t length = 0;
  const ac_task_t *around = ac__loop_of(task)->names ? task : NULL;
  for (int depth = 0; around && depth < NAME_SEARCH_DEPTH; depth++, around = around->awaiter) {
    if (around->kind->describe != ac__name_of_named) continue;
    if (around != task) {
      length = append(name, 0, ac__name_of_named(around), AC__NAME_SIZE * 2 / 3);
      length = append(name, length, ": ", AC__NAME_SIZE - 1);
    }
    break;
  }
  append(name, length, ac__describe(task), AC__NAME_SIZE - 1);
}

void ac__flush_reports(ac_loop_t *loop) {
  if (!loop->reports_suppressed) return;
  fprintf(stderr, "asynccancel: %u more reports were not shown\n", loop->reports_suppressed);
  loop->reports_suppressed = 0;
}

static void report_to_stderr(ac_loop_t *loop, const ac_report_t *report) {
  uint64_t second = uv_hrtime() / 1000000000;
  if (second != loop->report_second) {
    ac__flush_reports(loop);
    loop->report_second = second;
    loop->reports_this_second = 0;
  }
  /* These come once and say why the program stopped, so a flood of errors must not hide them. */
  bool vital = report->kind == AC_REPORT_STUCK || report->kind == AC_REPORT_DEADLOCK;
  if (vital || loop->reports_this_second++ < REPORTS_PER_SECOND) {
    fprintf(stderr, "asynccancel: %s: %s\n", report->task, report->message);
  } else {
    loop->reports_suppressed++;
  }
}

void ac__report(ac_loop_t *loop, const ac_report_t *report) {
  if (loop->options.report) {
    loop->options.report(report, loop->options.data);
  } else {
    report_to_stderr(loop, report);
  }
}

void ac__report_lost(ac_loop_t *loop, const char *name, const ac_result_t *failure) {
  char text[AC_TEXT_SIZE];
  char message[2 * AC_TEXT_SIZE];
  snprintf(message, sizeof message, "nobody handled: %s",
           ac_result_text(failure, text, sizeof text));
  ac__report(loop, &(ac_report_t){AC_REPORT_ERROR, failure->error, name, message});
}

void ac_report(const ac_task_t *task, ac_report_kind_t kind, const char *message) {
  ac_loop_t *loop = ac__require_task(task);
  char name[AC__NAME_SIZE];
  ac__full_name(task, name);
  ac__report(loop, &(ac_report_t){kind, 0, name, message ? message : ""});
}

void ac__fatal(const char *message) {
  fprintf(stderr, "asynccancel: fatal: %s\n", message);
  abort();
}

void ac__compare_threads(ac_loop_t *loop, const char *call) {
  uv_thread_t self = uv_thread_self();
  if (!loop->has_thread || uv_thread_equal(&self, &loop->thread)) return;
  ac__report(loop, &(ac_report_t){AC_REPORT_MISUSE, 0, call,
                                  "called from a thread that is not the loop's"});
}
