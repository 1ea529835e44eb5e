/* One step after a task: ac_then, ac_catch, ac_catch_cancel and ac_call. */
#include "core/task.h"

/* A node's phase is the statuses that its step takes. Once that has returned a task, the node only
 * keeps the step's value, and forwards that task's result. */
enum {
  FORWARDING = 0,
  ON_OK = AC__PHASE << AC_OK,
  ON_FAILURE = AC__PHASE << AC_ERROR | AC__PHASE << AC_TIMEOUT,
  ON_CANCEL = AC__PHASE << AC_CANCELLED
};

enum { PILE = 1000 };

static const ac__kind_t link_kind, call_kind;

static unsigned statuses_of(const ac_task_t *task) {
  return task->flags & (ON_OK | ON_FAILURE | ON_CANCEL);
}

static bool is_step(const ac_task_t *task) {
  return task->kind == &link_kind || task->kind == &call_kind;
}

static bool has_forwarder_above(const ac_task_t *task) {
  return task->flags & AC__AWAITED && is_step(task->awaiter) &&
         statuses_of(task->awaiter) == FORWARDING;
}

/* A step that returns another of itself would pile up forwarders. One under another is cut out. */
static bool is_redundant(const ac_task_t *task) {
  return !task->loans && task->refs == 1 && !task->watchers && !(task->flags & AC__REFUSED) &&
         has_forwarder_above(task) && ac__state(task->child) == AC__NEW;
}

/* A forwarder that keeps a value cannot be removed, so debug mode reports a long run of them. */
static AC__COLD void check_pile(ac_task_t *task) {
  task->tally = (has_forwarder_above(task) ? task->awaiter->tally : 0) + (task->loans != 0);
  if (!task->loans || task->tally != PILE) return;
  ac_report(task, AC_REPORT_MISUSE,
            "a step that chains to itself is keeping 1,000 values alive: use ac_repeat, or call "
            "ac_result_clear");
}

static AC__INLINE ac_task_t *go_on_with(ac_loop_t *loop, ac_task_t *task, ac_task_t *next) {
  if (!next) return task;
  ac__clear_flags(task, AC__PHASES);
  if (AC__UNLIKELY(loop->options.debug)) check_pile(task);
  next = ac__follow(loop, task, next);
  if (is_redundant(task)) {
    next->awaiter = task->awaiter;
    task->awaiter->child = next;
    ac__dissolve(loop, task);
  }
  return next;
}

static AC__COLD ac_task_t *catch_cancel(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (task->flags & AC__ABORT) return task;
  ac__uncover(task);
  ac_task_t *next = ac__run_step(loop, task, result, true);
  /* A new cancel that came during the step is not absorbed. */
  if (next && (task->flags & (AC__CANCEL | AC__COVERED)) == AC__CANCEL) {
    ac__absorb(task);
    if (loop->options.debug) {
      ac_report(task, AC_REPORT_ABSORBED, "it swallowed a cancel, so the task goes on");
    }
  }
  return go_on_with(loop, task, next);
}

static bool passes_on(const ac_task_t *task, ac_status_t status) {
  return !(task->flags & (unsigned)AC__PHASE << status);
}

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  ac__drop_lent(loop, task);
  if (passes_on(task, result->status) || AC__UNLIKELY(task->flags & AC__SKIP)) return task;
  if (AC__UNLIKELY(statuses_of(task) == ON_CANCEL)) return catch_cancel(loop, task, result);
  return go_on_with(loop, task, ac__run_step(loop, task, result, statuses_of(task) == ON_OK));
}

static const char *describe(const ac_task_t *task) {
  if (statuses_of(task) == ON_FAILURE) return "catch";
  return statuses_of(task) == ON_CANCEL ? "catch_cancel" : "then";
}

static const ac__kind_t link_kind = {.resume = resume,
                                     .lends = true,
                                     .has_spare_word = true,
                                     .passes_on = passes_on,
                                     .describe = describe};

static AC__INLINE ac_task_t *chain(ac_task_t *task, unsigned statuses, ac_step_cb step,
                                   void *data) {
  if (AC__UNLIKELY(!step)) return ac__refuse(task, AC__INVALID);
  ac_task_t *link = ac__new_stepper(ac__require_task(task), &link_kind, sizeof *link, step, data);
  if (AC__UNLIKELY(!link)) return ac__refuse(task, AC__NO_MEMORY);
  ac__set_flags(link, statuses);
  link->child = ac__adopt(link, task);
  return link;
}

ac_task_t *ac_then(ac_task_t *task, ac_step_cb step, void *data) {
  return chain(task, ON_OK, step, data);
}

ac_task_t *ac_catch(ac_task_t *task, ac_step_cb step, void *data) {
  return chain(task, ON_FAILURE, step, data);
}

ac_task_t *ac_catch_cancel(ac_task_t *task, ac_step_cb step, void *data) {
  return chain(task, ON_CANCEL, step, data);
}

static ac_task_t *wake_call(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  *result = ac_ok(0);
  return resume(loop, task, NULL, result);
}

static ac_task_t *start_call(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  /* Calls that return calls never end a task, so they count against the turn here. */
  if (AC__LIKELY(ac__spend_link(loop))) return wake_call(loop, task, result);
  ac__put_off(loop, task);
  return NULL;
}

static const ac__kind_t call_kind = {.name = "call",
                                     .start = start_call,
                                     .wake = wake_call,
                                     .resume = resume,
                                     .lends = true,
                                     .has_spare_word = true,
                                     .passes_on = passes_on};

ac_task_t *ac_call(ac_loop_t *loop, ac_step_cb step, void *data) {
  if (!step) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *task = ac__new_stepper(loop, &call_kind, sizeof *task, step, data);
  if (AC__UNLIKELY(!task)) return ac__no_memory(loop);
  ac__set_flags(task, ON_OK);
  return task;
}
