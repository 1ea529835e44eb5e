/* The allocator that counts, and the reports that fail a run. */
#include "check.h"

#include <stdlib.h>
#include <string.h>

#include "core/report.h"
#include "core/roots.h"

static void *allocate(size_t size, void *data) {
  ac__check_t *check = data;
  void *memory = check->refuses && check->refuses(check) ? NULL : malloc(size);
  check->blocks_out += memory != NULL;
  return memory;
}

static void deallocate(void *memory, void *check) {
  ((ac__check_t *)check)->blocks_out--;
  free(memory);
}

const char *ac__end_of_name(const char *name) {
  size_t length = strlen(name);
  return length > AC__NAME_IN_MESSAGE ? name + length - AC__NAME_IN_MESSAGE : name;
}

/* An error that nobody handled, or a slow callback, may be just what the test has arranged. */
static void on_report(const ac_report_t *report, void *data) {
  ac__check_t *check = data;
  const char *name = ac__end_of_name(report->task);
  if (*check->fault) return;
  if (report->kind == AC_REPORT_ABSORBED && check->was_cancelled) {
    snprintf(check->fault, AC__FAULT_SIZE, "swallowed the cancel in %s", name);
  } else if (report->kind == AC_REPORT_MISUSE || report->kind == AC_REPORT_DEADLOCK ||
             report->kind == AC_REPORT_STUCK) {
    snprintf(check->fault, AC__FAULT_SIZE, "was reported: %s: %s", name, report->message);
  }
}

ac_loop_options_t ac__checked_options(ac__check_t *check) {
  return (ac_loop_options_t){.debug = true,
                             .report = on_report,
                             .allocate = allocate,
                             .deallocate = deallocate,
                             .data = check};
}

static void count_started(ac_task_t *root, void *count) {
  *(size_t *)count += ac__state(root) != AC__NEW;
}

size_t ac__count_roots(ac_loop_t *loop) {
  size_t count = 0;
  ac__visit_roots(loop, count_started, &count);
  return count;
}
