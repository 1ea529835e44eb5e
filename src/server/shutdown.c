/* Stopping in stages. The task races a supervisor that takes it through the stages and never wins,
 * unless it cannot be set up. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>
#include <signal.h>
#include <string.h>

enum { DEFAULT_CLEANUP_MS = 5000, SIGNALS = 2, DUMP_SIZE = 4096 };
enum { ONE_SIGNAL_MS = 50 }; /* a Ctrl-C can come from the terminal, and again from a wrapper */

typedef struct {
  ac_loop_t *loop;
  ac_task_t *task;
  ac_token_t *draining;
  ac_signal_t *catchers[SIGNALS];
  int64_t drain_ms, cleanup_ms;
  int64_t cancelled_ms; /* when the second stage began, plus 1 */
  int64_t deaf_until_ms;
  bool aborted;
  int error; /* in setting up */
} supervisor_t;

static ac_task_t *wait_for_new_signal(ac_loop_t *loop, ac_result_t *last, void *data) {
  supervisor_t *self = data;
  if (last->num && ac_now_ms(loop) >= self->deaf_until_ms) {
    self->deaf_until_ms = ac_now_ms(loop) + ONE_SIGNAL_MS;
    return NULL;
  }
  return AC_RACE(loop, ac_signal_wait(self->catchers[0]), ac_signal_wait(self->catchers[1]));
}

/* Ends with the number of a signal, or with 0 or a reason once `stage` has ended. */
static ac_task_t *or_signal(supervisor_t *self, ac_task_t *stage) {
  if (!self->catchers[SIGNALS - 1]) return stage;
  return AC_RACE(self->loop, stage, ac_repeat(self->loop, wait_for_new_signal, self));
}

static void append_line(const char *line, void *data) {
  static const char cut[] = "\n  ...";
  char *text = data;
  size_t used = strlen(text);
  if (used + strlen(line) + sizeof "\n  " + sizeof cut < DUMP_SIZE) {
    snprintf(text + used, DUMP_SIZE - used, "\n  %s", line);
  } else if (strcmp(text + used - strlen(cut), cut) != 0) {
    snprintf(text + used, DUMP_SIZE - used, "%s", cut);
  }
}

static void abort_stuck(ac_loop_t *loop, ac_task_t *task) {
  if (ac_ended(task)) return;
  char text[DUMP_SIZE] =
      "these tasks are stuck after the shutdown cancelled them, and will be aborted:";
  ac_dump_lines(loop, task, append_line, text);
  ac_report(task, AC_REPORT_STUCK, text);
  ac_abort(task);
}

/* Its body is the drain. Its cleanup is the other stages, which so follow any cancel too. */
static ac_task_t *supervise(ac_co_t *co, void *state) {
  supervisor_t *self = *(supervisor_t **)state;
  AC_BEGIN(co);
  if (self->error) AC_RETURN(co, ac_error(self->error));
  AC_AWAIT(co, or_signal(self, ac_token_wait(self->draining)));
  ac_token_cancel_because(self->draining, AC_REASON_SIGNAL);
  AC_AWAIT(co, or_signal(self, ac_sleep_ms(co->loop, self->drain_ms)));
  AC_RETURN(co, ac_cancelled());
  AC_FINALLY(co);
  if (ac_token_is_cancelled(self->draining) || !ac_ended(self->task)) {
    self->cancelled_ms = ac_now_ms(co->loop) + 1;
  }
  if (!ac_cancel_requested(ac_current(co->loop))) {
    ac_cancel_because(self->task, ac_token_reason(self->draining));
  }
  if (ac_ended(self->task)) AC_RETURN(co, ac_ok(0));
  AC_TRY(co, or_signal(self, ac_wait_for_ms(ac_watch(self->task), self->cleanup_ms)));
  if (co->result.status == AC_OK || co->result.status == AC_TIMEOUT) {
    self->aborted = !ac_ended(self->task);
    abort_stuck(co->loop, self->task);
  }
  AC_END(co);
}

/* What the task has closed may linger for the rest of the time for cleanups. */
static void limit_lingering(void *data) {
  supervisor_t *self = data;
  int64_t spent = ac_now_ms(self->loop) - (self->cancelled_ms - 1);
  if (self->cancelled_ms) {
    ac_hurry_lingering(self->loop, self->aborted ? 0 : self->cleanup_ms - spent);
  }
  ac_free(self);
}

/* Once the catchers have gone, a signal ends the program, even if some work cannot be stopped. */
static void dismiss(void *data) {
  supervisor_t *self = data;
  ac_unref(self->task);
  ac_token_unref(self->draining);
  for (int i = 0; i < SIGNALS; i++) ac_io_unref(self->catchers[i]);
}

ac_task_t *ac_with_shutdown(ac_task_t *task, ac_token_t *draining,
                            const ac_shutdown_options_t *options) {
  ac_loop_t *loop = ac_task_loop(task);
  ac_shutdown_options_t chosen = options ? *options : (ac_shutdown_options_t){0};
  if (!draining && !chosen.on_signals) {
    return AC_RACE(loop, ac_ready(loop, ac_error(UV_EINVAL)), task);
  }
  supervisor_t *self = ac_alloc(loop, sizeof *self);
  if (!self) return AC_RACE(loop, ac_ready(loop, ac_error(UV_ENOMEM)), task);
  *self = (supervisor_t){.loop = loop,
                         .task = ac_ref(task),
                         .draining = draining ? ac_token_ref(draining) : ac_token_new(loop, NULL),
                         .drain_ms = chosen.drain_ms,
                         .cleanup_ms = chosen.cleanup_ms ? chosen.cleanup_ms : DEFAULT_CLEANUP_MS};
  if (!draining && ac_token_is_cancelled(self->draining)) self->error = UV_ENOMEM;
  for (int i = 0; chosen.on_signals && !self->error && i < SIGNALS; i++) {
    self->error = ac_signal_open(loop, i == 0 ? SIGINT : SIGTERM, &self->catchers[i]);
  }
  ac_task_t *supervisor = ac_coroutine(loop, supervise, &self, sizeof(supervisor_t *));
  ac_task_t *race = AC_RACE(loop, ac_named(ac_defer(supervisor, dismiss, self), "shutdown"), task);
  return ac_defer(race, limit_lingering, self);
}
