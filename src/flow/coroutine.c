/* The task behind the macros of coroutine.h. Its function is a step, called for each await. */
#include <asynccancel/coroutine.h>
#include <stdio.h>
#include <string.h>

#include "cleanup.h"
#include "core/task.h"

typedef struct {
  ac_task_t task;
  ac_coroutine_cb function;
  ac_co_t co;
  ac__cleanup_t cleanup;
  max_align_t state[];
} coroutine_t;

static AC__COLD void refuse_to_resume(coroutine_t *self, ac_result_t *result) {
  char message[96];
  snprintf(message, sizeof message, "the await on line %d is inside a switch: use if instead",
           self->co.line);
  ac_report(&self->task, AC_REPORT_MISUSE, message);
  *result = ac_error(UV_EINVAL);
}

/* Runs the function up to its next await. NULL if its body or cleanup has ended as `*result`. */
static AC__INLINE ac_task_t *advance(ac_loop_t *loop, coroutine_t *self, ac_result_t *result) {
  ac__unseal(result);
  ac__copy_result(&self->co.result, result);
  self->co.asks = AC_CO_END;
  loop->current = &self->task;
  ac_task_t *next = self->function(&self->co, self->state);
  loop->current = NULL;
  if (AC__LIKELY(next || (self->co.asks != AC_CO_END && self->co.asks != AC_CO_LOST))) {
    return ac__follow(loop, &self->task, next);
  }
  *result = ac_ok(0);
  if (self->co.asks == AC_CO_LOST) refuse_to_resume(self, result);
  ac_result_clear(&self->co.result);
  return NULL;
}

static ac_task_t *end_part(ac_loop_t *loop, coroutine_t *self, ac_result_t *result) {
  if (!(self->task.flags & AC__CLEANING)) {
    ac__begin_cleanup(&self->task, &self->cleanup, result);
    self->co.status = result->status;
    self->co.error = result->error;
    self->co.line = AC_CO_FINALLY;
    *result = ac_ok(0);
    ac_task_t *next = advance(loop, self, result);
    if (next) return next;
  }
  ac__end_cleanup(&self->task, &self->cleanup, result);
  return &self->task;
}

/* A wait that was `unmade`, for lack of memory, had ended before it could take a request. */
static bool may_go_on(const coroutine_t *self, ac_status_t status, bool unmade) {
  if (self->co.asks != AC_CO_TRY) return self->co.asks == AC_CO_AWAIT && status == AC_OK;
  if (self->task.flags & AC__CLEANING) return true;
  return status != AC_CANCELLED && !(unmade && self->task.flags & AC__CANCEL);
}

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  coroutine_t *self = (coroutine_t *)task;
  ac_result_clear(&self->co.result);
  bool unmade = child == loop->no_memory;
  bool goes_on = may_go_on(self, result->status, unmade);
  ac_task_t *next = goes_on ? advance(loop, self, result) : NULL;
  if (!next) return end_part(loop, self, result);
  /* A loop of unmade waits ends no task, and has to let others run all the same. */
  if (AC__LIKELY(!unmade) || next != loop->no_memory || ac__spend_slice(loop)) return next;
  ac__enqueue(loop, task);
  return NULL;
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  *result = task->flags & AC__SKIP ? ac_cancelled() : ac_ok(0);
  return resume(loop, task, NULL, result);
}

ac_task_t *ac_coroutine(ac_loop_t *loop, ac_coroutine_cb function, const void *state, size_t size) {
  static const ac__kind_t kind = {
      .name = "coroutine", .start = start, .wake = ac__await_child, .resume = resume};
  if (!function || size > PTRDIFF_MAX) return ac_ready(loop, ac_error(UV_EINVAL));
  /* A state that was handed over may hold what its cleanup must free. */
  size_t whole = sizeof(coroutine_t) + size;
  coroutine_t *self = (coroutine_t *)(state ? ac__new_vital_task(loop, &kind, whole, 0)
                                            : ac__new_task(loop, &kind, whole, 0));
  if (!self) return ac__no_memory(loop);

  self->task.child = NULL;
  self->function = function;
  self->co = (ac_co_t){.loop = loop, .line = AC_CO_START, .asks = AC_CO_AWAIT};
  if (state) {
    memcpy(self->state, state, size);
  } else {
    memset(self->state, 0, size);
  }
  return ac__finish_vital(&self->task);
}
