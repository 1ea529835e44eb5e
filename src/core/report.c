/* Sending reports to the loop's hook or to stderr. */
#include "report.h"

#include <stdio.h>
#include <string.h>

enum { REPORTS_PER_SECOND = 10 };

void ac__flush_reports(ac_loop_t *loop) {
  if (!loop->reports.suppressed) return;
  fprintf(stderr, "asynccancel: %u more reports were not shown\n", loop->reports.suppressed);
  loop->reports.suppressed = 0;
}

static void report_to_stderr(ac_loop_t *loop, const ac_report_t *report) {
  uint64_t second = uv_hrtime() / 1000000000;
  if (second != loop->reports.second) {
    ac__flush_reports(loop);
    loop->reports.second = second;
    loop->reports.this_second = 0;
  }
  /* These come once and say why the program stopped, so a flood of errors must not hide them. */
  bool vital = report->kind == AC_REPORT_STUCK || report->kind == AC_REPORT_DEADLOCK;
  if (vital || loop->reports.this_second++ < REPORTS_PER_SECOND) {
    fprintf(stderr, "asynccancel: %s: %s\n", report->task, report->message);
  } else {
    loop->reports.suppressed++;
  }
}

void ac_loop_report(ac_loop_t *loop, const ac_report_t *report) {
  ac__require_loop(loop);
  if (!report || !report->task || !report->message) ac__fatal("NULL was passed to ", __func__);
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
  ac_loop_report(loop, &(ac_report_t){AC_REPORT_ERROR, failure->error, name, message});
}

void ac_report(const ac_task_t *task, ac_report_kind_t kind, const char *message) {
  ac_loop_t *loop = ac__require_task(task);
  char name[AC__NAME_SIZE];
  ac__full_name(task, name);
  ac_loop_report(loop, &(ac_report_t){kind, 0, name, message ? message : ""});
}

void ac__report_misuse(ac_loop_t *loop, const char *subject, const char *message) {
  ac_loop_report(loop, &(ac_report_t){AC_REPORT_MISUSE, 0, subject, message});
}

void ac__compare_threads(ac_loop_t *loop, const char *call) {
  uv_thread_t self = uv_thread_self();
  if (!loop->reports.has_thread || uv_thread_equal(&self, &loop->reports.thread)) return;
  ac__report_misuse(loop, call, "it was called from a thread that is not the loop's");
}
