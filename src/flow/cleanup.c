/* What a cancel does not interrupt: ac_finally, ac_on_cancel, ac_defer and ac_shield. */
#include "cleanup.h"

#include "core/observer.h"

enum { SLOW_CLEANUP_MS = 1000 };

void ac__keep_worse(const ac_result_t *earlier, ac_result_t *result) {
  if (ac__severity(result->status) > ac__severity(earlier->status)) {
    ac__discard(earlier);
  } else {
    ac__discard(result);
    *result = *earlier;
  }
}

void ac__begin_cleanup(ac_task_t *task, ac__cleanup_t *cleanup, const ac_result_t *outcome) {
  ac__set_flags(task, AC__SHIELDED | AC__CLEANING);
  cleanup->outcome = *outcome;
  const ac_loop_t *loop = ac__loop_of(task);
  cleanup->began_ms = loop->clock.batch_ms;
  ac__observe(loop, task, AC_SPAN_CLEANUP, NULL);
}

void ac__end_cleanup(const ac_task_t *task, const ac__cleanup_t *cleanup, ac_result_t *result) {
  ac_loop_t *loop = ac__loop_of(task);
  ac__observe(loop, task, AC_SPAN_CLEANUP, result);
  if (AC__UNLIKELY(result->status == AC_ERROR)) loop->failed_cleanups++;
  if (loop->options.debug && loop->clock.batch_ms - cleanup->began_ms >= SLOW_CLEANUP_MS) {
    ac_report(task, AC_REPORT_SLOW, "its cleanup took a second or more");
  }
  ac__keep_worse(&cleanup->outcome, result);
}

typedef struct {
  ac_task_t task;
  ac__cleanup_t cleanup;
  void *given; /* the value that the step was given, which it may move */
} finally_t;

enum { ALWAYS = 0, ON_CANCEL = AC__PHASE };

/* Whether the cleanup only ends with the outcome that its step was given, which is no new one. */
static bool hands_on(const ac_task_t *child, const ac_result_t *given, const ac_result_t *result) {
  if (ac__is_sealed(result) && child->kind != &ac__ready_kind) return false;
  ac_result_t plain = ac__is_sealed(result) ? ac__without_value(result) : *result;
  return plain.status == given->status && plain.error == given->error &&
         (ac__is_sealed(result) || result->ptr == given->ptr);
}

static void end_finally(ac_loop_t *loop, finally_t *self, const ac_task_t *child,
                        ac_result_t *result) {
  ac_result_t *outcome = &self->cleanup.outcome;
  ac_result_t given = *outcome;
  given.ptr = self->given;
  ac__take_back(loop, &self->task.loans, outcome);
  if (!outcome->drop && result->drop && hands_on(child, &given, result)) {
    ac__unseal(result);
    *outcome = *result;
    *result = ac_ok(0);
  }
  ac__end_cleanup(&self->task, &self->cleanup, result);
}

static bool finally_passes_on(const ac_task_t *task, ac_status_t status) {
  return (task->flags & (ON_CANCEL | AC__CLEANING)) == ON_CANCEL && status != AC_CANCELLED;
}

static ac_task_t *resume_finally(ac_loop_t *loop, ac_task_t *task, ac_task_t *child,
                                 ac_result_t *result) {
  finally_t *self = (finally_t *)task;
  if (task->flags & AC__CLEANING) {
    end_finally(loop, self, child, result);
    return task;
  }
  if (finally_passes_on(task, result->status)) return task;
  ac__set_flags(task, AC__SHIELDED); /* already, for ac_time_left_ms in the step */
  self->given = result->ptr;
  ac_task_t *next = ac__run_step(loop, task, result, false);
  if (!next) return task;
  ac__begin_cleanup(task, &self->cleanup, result);
  return ac__follow(loop, task, next);
}

static const char *describe_finally(const ac_task_t *task) {
  return task->flags & ON_CANCEL ? "on_cancel" : "finally";
}

static ac_task_t *finally(ac_task_t *task, unsigned when, ac_step_cb step, void *data) {
  static const ac__kind_t kind = {.resume = resume_finally,
                                  .lends = true,
                                  .passes_on = finally_passes_on,
                                  .describe = describe_finally};
  if (!step) return ac__refuse(task, AC__INVALID);
  ac_task_t *wrapper = ac__wrap_vital(task, &kind, sizeof(finally_t));
  ac__set_flags(wrapper, when);
  wrapper->step = step;
  wrapper->data = data;
  wrapper->loans = 0;
  return ac__finish_vital(wrapper);
}

ac_task_t *ac_finally(ac_task_t *task, ac_step_cb step, void *data) {
  return finally(task, ALWAYS, step, data);
}

ac_task_t *ac_on_cancel(ac_task_t *task, ac_step_cb step, void *data) {
  return finally(task, ON_CANCEL, step, data);
}

static ac_task_t *resume_defer(ac_loop_t *loop, ac_task_t *task, ac_task_t *child,
                               ac_result_t *result) {
  (void)loop, (void)child, (void)result;
  task->cleanup(task->cleanup_data);
  return task;
}

static AC__NOINLINE ac_task_t *wrap_in_defer(ac_task_t *task, ac_cleanup_cb cleanup, void *data) {
  static const ac__kind_t kind = {
      .name = "defer", .resume = resume_defer, .passes_on = ac__always_passes_on};
  if (!cleanup) return ac__refuse(task, AC__INVALID);
  ac_task_t *wrapper = ac__wrap_vital(task, &kind, sizeof *wrapper);
  wrapper->cleanup = cleanup;
  wrapper->cleanup_data = data;
  return ac__finish_vital(wrapper);
}

ac_task_t *ac_defer(ac_task_t *task, ac_cleanup_cb cleanup, void *data) {
  /* Nobody can tell an untouched leaf that has one handle from a wrapper around it. */
  if (!task || task->flags != AC__CAN_DEFER || task->refs != 1 || !cleanup) {
    return wrap_in_defer(task, cleanup, data);
  }
  task->flags = AC__DEFERS;
  ((ac__leaf_t *)task)->cleanup = cleanup;
  ((ac__leaf_t *)task)->data = data;
  return task;
}

ac_task_t *ac_shield(ac_task_t *task) {
  static const ac__kind_t kind = {
      .name = "shield", .resume = ac__pass_on, .passes_on = ac__always_passes_on};
  ac_task_t *shield = ac__wrap(task, &kind, sizeof *shield);
  if (!shield) return ac__refuse(task, AC__NO_MEMORY);
  ac__set_flags(shield, AC__SHIELDED);
  return shield;
}
