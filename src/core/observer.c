/* A loop's observer, and describing a span to it. */
#include "observer.h"

#include "clock.h"
#include "error.h"
#include "report.h"

enum { BRANCH_SEARCH_DEPTH = 256 }; /* so that a long chain is not quadratic */

static const ac_task_t *branch_of(const ac_task_t *task) {
  for (int depth = 0; depth < BRANCH_SEARCH_DEPTH; depth++, task = task->awaiter) {
    if (!(task->flags & AC__AWAITED) || task->awaiter->kind->is_fan) break;
  }
  return task;
}

static const char *name_of(const ac_task_t *task, ac_span_kind_t kind, ac_reason_t reason) {
  if (kind == AC_SPAN_CANCEL) return ac__reason_text(reason);
  return kind == AC_SPAN_CLEANUP ? "cleanup" : ac__describe(task);
}

void ac__tell_observer(const ac_task_t *task, ac_span_kind_t kind, ac_reason_t reason,
                       const ac_result_t *outcome) {
  const ac_loop_t *loop = ac__loop_of(task);
  char path[AC__NAME_SIZE];
  ac__full_name(task, path);
  ac_span_t span = {.kind = kind,
                    .has_ended = outcome != NULL,
                    .task = task,
                    .branch = branch_of(task),
                    .name = name_of(task, kind, reason),
                    .path = path,
                    .time_us = ac__now_us(loop),
                    .reason = reason,
                    .outcome = outcome ? ac__without_value(outcome) : ac_ok(0)};
  loop->observer(&span, loop->observer_data);
}

int ac_observe(ac_loop_t *loop, void (*observer)(const ac_span_t *span, void *data), void *data) {
  ac__require_loop(loop);
  if (observer && loop->observer) return UV_EBUSY;
  loop->observer = observer;
  loop->observer_data = data;
  loop->quiet_status = observer ? AC__PENDING : AC_OK;
  return 0;
}
