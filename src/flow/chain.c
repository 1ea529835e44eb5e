/* One step after a task: ac_then, ac_catch, ac_catch_cancel and ac_call. */
#include "core/task.h"

/* A node's phase is the statuses that its step takes. Once that has returned a task, the node holds
 * the step's value in `cleanup`, and only forwards that task's result. */
enum {
  FORWARDING = 0,
  ON_OK = AC__PHASE << AC_OK,
  ON_FAILURE = AC__PHASE << AC_ERROR | AC__PHASE << AC_TIMEOUT,
  ON_CANCEL = AC__PHASE << AC_CANCELLED
};

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result);

/* A step that returns another of itself would pile up forwarders. One under another is cut out. */
static bool is_redundant(const ac_task_t *task) {
  return !task->cleanup && task->refs == 1 && task->flags & AC__AWAITED &&
         !(task->flags & (AC__WATCHED | AC__REFUSED)) && task->awaiter->kind->resume == resume &&
         ac__phase(task->awaiter) == FORWARDING && ac__state(task->child) == AC__NEW;
}

static AC__INLINE ac_task_t *go_on_with(ac_loop_t *loop, ac_task_t *task, ac_task_t *next,
                                        ac_result_t *result) {
  if (!next) return task;
  /* The commonest way for a step to end needs no trip through the trampoline. */
  if (next->kind == &ac__ready_kind && !next->flags && next->refs == 1 && !result->drop &&
      next->result.status != AC_ERROR && ac__loop_of(next) == loop) {
    ac__copy_result(result, &next->result);
    ac__dissolve(loop, next);
    return task;
  }
  ac__clear_flags(task, AC__PHASES);
  task->cleanup = result->drop;
  task->cleanup_data = result->ptr;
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
  ac__clear_flags(task, AC__RECENT);
  ac_task_t *next = ac__run_step(loop, task, task->step, task->data, result);
  /* A request that was made during the step is not one that the step chose to absorb. */
  if (next && (task->flags & (AC__CANCEL | AC__RECENT)) == AC__CANCEL) {
    ac__absorb(task);
    if (loop->options.debug) ac_report(task, AC_REPORT_ABSORBED, "it swallowed a cancel");
  }
  return go_on_with(loop, task, next, result);
}

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  if (ac__phase(task) == FORWARDING) {
    if (task->cleanup) task->cleanup(task->cleanup_data);
    return task;
  }
  bool takes_it = task->flags & (unsigned)AC__PHASE << result->status;
  if (!takes_it || AC__UNLIKELY(task->flags & AC__SKIP)) return task;
  if (AC__UNLIKELY(ac__phase(task) == ON_CANCEL)) return catch_cancel(loop, task, result);
  return go_on_with(loop, task, ac__run_step(loop, task, task->step, task->data, result), result);
}

static const char *describe(const ac_task_t *task) {
  if (ac__phase(task) == ON_FAILURE) return "catch";
  return ac__phase(task) == ON_CANCEL ? "catch_cancel" : "then";
}

static AC__INLINE ac_task_t *chain(ac_task_t *task, unsigned statuses, ac_step_cb step,
                                   void *data) {
  static const ac__kind_t kind = {.resume = resume, .describe = describe};
  if (AC__UNLIKELY(!step)) return ac__refuse(task, AC__INVALID);
  ac_task_t *link = ac__wrap(task, &kind, sizeof *link);
  if (AC__UNLIKELY(!link)) return ac__refuse(task, AC__NO_MEMORY);
  ac__set_flags(link, statuses);
  link->step = step;
  link->data = data;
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

static ac_task_t *start_call(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  /* Calls that return calls never end a task, so they count against the slice here. */
  if (AC__UNLIKELY(!ac__spend_slice(loop))) {
    ac__enqueue(loop, task);
    return NULL;
  }
  *result = ac_ok(0);
  return resume(loop, task, NULL, result);
}

ac_task_t *ac_call(ac_loop_t *loop, ac_step_cb step, void *data) {
  static const ac__kind_t kind = {
      .name = "call", .start = start_call, .wake = start_call, .resume = resume};
  if (!step) return ac_ready(loop, ac_error(UV_EINVAL));
  ac_task_t *task = ac__new_task(loop, &kind, sizeof *task, ON_OK);
  if (AC__UNLIKELY(!task)) return ac__no_memory(loop);
  task->step = step;
  task->data = data;
  task->child = NULL;
  return task;
}
