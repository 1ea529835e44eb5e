/* The task behind the macros of asynccancel/coroutine.h. Its function is a step, called for each
 * await. The values that it keeps are its loans, each marked with the line of its await. Since a
 * jump back drops those below, their lines rise from the oldest to the newest. */
#include "coroutine.h"

#include <stdio.h>
#include <string.h>

#include "landmark.h"
#include "short_path.h"

enum { SPIN = 1000 };

typedef ac__coroutine_t coroutine_t;

static const ac__kind_t kind;

/* ---- Kept values ---- */

static void drop_jumped_loan(ac_loop_t *loop, ac__loans_t *loans) {
  if (AC__LIKELY(!loop->options.debug)) {
    ac__end_loan(loop, loans);
    return;
  }
  loop->ledger.dropping_line = ac__loan_at(loop, *loans)->line;
  ac__end_loan(loop, loans);
  loop->ledger.dropping_line = 0;
}

static void drop_from_line(ac_loop_t *loop, ac__loans_t *loans, int line) {
  while (*loans && ac__loan_at(loop, *loans)->line >= line) drop_jumped_loan(loop, loans);
}

/* An await has begun: drops what it has jumped back over, but for the value in `co.result`. */
static void drop_jumped_over(ac_loop_t *loop, coroutine_t *self) {
  ac__loans_t *loans = &self->task.loans;
  if (!(self->task.flags & AC__SHOWS_LOAN)) {
    drop_from_line(loop, loans, self->co.line);
    return;
  }
  ac__loan_at(loop, *loans)->is_jumped_over = ac__loan_at(loop, *loans)->line >= self->co.line;
  /* A drop may move the ledger, so this holds no pointer into it. */
  for (ac__loans_t older = 0; (older = ac__loan_at(loop, *loans)->next) &&
                              ac__loan_at(loop, older)->line >= self->co.line;) {
    ac__loan_at(loop, *loans)->next = ac__loan_at(loop, older)->next;
    drop_jumped_loan(loop, &older);
  }
}

/* ---- Running the function ---- */

static AC__COLD void refuse_to_resume(coroutine_t *self, ac_result_t *result) {
  char message[96];
  snprintf(message, sizeof message, "the await on line %d is inside a switch: use if instead",
           self->co.line);
  ac_report(&self->task, AC_REPORT_MISUSE, message);
  *result = ac_error(UV_EINVAL);
}

/* Runs the function up to its next await. NULL if its body or cleanup has ended as `*result`. */
static AC__INLINE ac_task_t *advance(ac_loop_t *loop, coroutine_t *self, ac_result_t *result) {
  ac_task_t *task = &self->task;
  if (result->drop) {
    if (!ac__show(loop, &task->loans, result) && self->co.asks == AC_CO_AWAIT) {
      ac__seal(task, result);
      return NULL;
    }
    if (result->drop) {
      ac__loan_at(loop, task->loans)->line = self->co.line;
      ac__set_flags(task, AC__SHOWS_LOAN);
    }
  }
  /* The fields have just been stored one by one, and a wider load would defeat the processor's
   * store forwarding. So they are copied one by one too. */
  self->co.result =
      (ac_result_t){result->status, result->error, {result->num}, result->drop, result->loan};
  self->co.asks = AC_CO_END;
  loop->current = task;
  ac_task_t *next = self->function(&self->co, self->state);
  loop->current = NULL;
  if (AC__LIKELY(next || (self->co.asks != AC_CO_END && self->co.asks != AC_CO_LOST))) {
    next = ac__follow(loop, task, next);
    if (task->loans && self->co.asks != AC_CO_RETURN) drop_jumped_over(loop, self);
    return next;
  }
  *result = ac_ok(0);
  if (self->co.asks == AC_CO_LOST) refuse_to_resume(self, result);
  ac__clear_flags(task, AC__SHOWS_LOAN);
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
  (self->task.variables ? ac__drop_values : ac__drop_lent)(loop, &self->task);
  ac__end_cleanup(&self->task, &self->cleanup, result);
  if (AC__UNLIKELY(loop->options.debug)) ac__check_result_outlives(&self->task, result);
  ac__run_hooks(&self->at_end);
  return &self->task;
}

/* A task that could not be allocated is `unmade`. It has ended already, so no cancel reaches it. */
static bool may_go_on(const coroutine_t *self, ac_status_t status, bool unmade) {
  if (self->co.asks != AC_CO_TRY) return self->co.asks == AC_CO_AWAIT && status == AC_OK;
  if ((self->task.flags & (AC__CANCEL | AC__CLEANING)) != AC__CANCEL) return true;
  return status != AC_CANCELLED && !unmade;
}

/* A cancelled token makes every later task that is bound to it end at once. */
static AC__COLD void check_spin(coroutine_t *self, const ac_task_t *child,
                                const ac_result_t *result) {
  bool spun = self->co.asks == AC_CO_TRY && result->status == AC_CANCELLED && child &&
              child->flags & AC__SKIP;
  if (!spun && self->co.asks == AC_CO_TRY) self->spins = 0;
  if (!spun || ++self->spins != SPIN) return;
  char message[128];
  snprintf(
      message, sizeof message,
      "the AC_TRY on line %d was cancelled 1,000 times before it began: check co->result.status",
      self->co.line);
  ac_report(&self->task, AC_REPORT_MISUSE, message);
}

/* For an await that has not succeeded, and for debug mode. */
static AC__NOINLINE ac_task_t *resume_with_care(ac_loop_t *loop, coroutine_t *self,
                                                const ac_task_t *child, ac_result_t *result) {
  if (loop->options.debug) check_spin(self, child, result);
  bool unmade = child == loop->no_memory;
  ac_task_t *next = may_go_on(self, result->status, unmade) ? advance(loop, self, result) : NULL;
  if (!next) return end_part(loop, self, result);
  /* A loop of unmade waits ends no task, and has to let others run all the same. */
  if (!unmade || next != loop->no_memory || ac__spend_link(loop)) return next;
  ac__clear_flags(&self->task, AC__HAS_SHORTCUT);
  ac__put_off(loop, &self->task);
  return NULL;
}

/* An await has ended, so `co.result` no longer keeps a value that was jumped over. */
static AC__INLINE void forget_last_result(ac_loop_t *loop, coroutine_t *self) {
  if (!(self->task.flags & AC__SHOWS_LOAN)) return;
  ac__clear_flags(&self->task, AC__SHOWS_LOAN);
  if (self->co.asks != AC_CO_RETURN) drop_from_line(loop, &self->task.loans, self->co.line);
}

static AC__INLINE ac_task_t *go_on(ac_loop_t *loop, coroutine_t *self, const ac_task_t *child,
                                   ac_result_t *result) {
  if (AC__UNLIKELY(result->status != AC_OK || loop->options.debug)) {
    return resume_with_care(loop, self, child, result);
  }
  ac_task_t *next = self->co.asks != AC_CO_RETURN ? advance(loop, self, result) : NULL;
  return next ? next : end_part(loop, self, result);
}

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  coroutine_t *self = (coroutine_t *)task;
  forget_last_result(loop, self);
  ac_task_t *next = go_on(loop, self, child, result);
  for (int64_t number = 0; next && (number = ac__try_short_path(loop, next)) >= 0;) {
    loop->running_flags = task->flags;
    forget_last_result(loop, self);
    *result = ac_ok(number);
    next = go_on(loop, self, NULL, result);
  }
  return next;
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  *result = task->flags & AC__SKIP ? ac_cancelled() : ac_ok(0);
  return resume(loop, task, NULL, result);
}

static const ac__kind_t kind = {.name = "coroutine",
                                .start = start,
                                .wake = ac__await_child,
                                .resume = resume,
                                .lends = true,
                                .has_variables = true,
                                .has_spare_word = true};

static AC__INLINE ac_task_t *init(coroutine_t *self, ac_coroutine_cb function, void *state,
                                  size_t size) {
  self->task.child = NULL;
  self->task.loans = self->task.variables = self->spins = 0;
  self->function = function;
  self->co = (ac_co_t){.loop = ac__loop_of(&self->task), .line = AC_CO_START, .asks = AC_CO_AWAIT};
  self->at_end = NULL;
  self->state = state;
  self->size = (uint32_t)size;
  return ac__finish_vital(&self->task);
}

/* A state that was handed over may hold what its cleanup must free, so such a task is vital. */
ac_task_t *ac_coroutine(ac_loop_t *loop, ac_coroutine_cb function, const void *state, size_t size) {
  if (!function || size > INT32_MAX) return ac_ready(loop, ac_error(UV_EINVAL));
  size_t whole = sizeof(coroutine_t) + size;
  coroutine_t *self = (coroutine_t *)(state ? ac__new_vital_task(loop, &kind, whole, 0)
                                            : ac__new_task(loop, &kind, whole, 0));
  if (!self) return ac__no_memory(loop);
  return init(self, function,
              state ? memcpy(self->own_state, state, size) : memset(self->own_state, 0, size),
              size);
}

ac_task_t *ac_coroutine_on(ac_loop_t *loop, ac_coroutine_cb function, void *state, size_t size) {
  if (!function || !state || size > INT32_MAX) return ac_ready(loop, ac_error(UV_EINVAL));
  return init((coroutine_t *)ac__new_vital_task(loop, &kind, sizeof(coroutine_t), 0), function,
              state, size);
}

void ac__at_end_of_coroutine(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb cleanup, void *data) {
  if (!loop->current || loop->current->kind != &kind) return;
  *hook = (ac_hook_t){.cleanup = cleanup, .data = data};
  ac__chain_push(&((coroutine_t *)loop->current)->at_end, &hook->link);
}
