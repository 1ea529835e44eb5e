/* The cancel sweep. Each run has a loop of its own, whose allocator counts, so a leak is whatever
 * is still out once that loop has closed. */
#include <asynccancel/debug.h>
#include <stdlib.h>
#include <string.h>

#include "core/report.h"

enum { DEFAULT_MAX_WAITS = 1000, DEFAULT_PATIENCE_MS = 5000, WAITS_AFTER_CANCEL = 10000 };
enum { NAME_IN_MESSAGE = 95 };

/* On the heap, since a run that fails may have to be left behind. */
typedef struct {
  uv_loop_t uv;
  uv_timer_t patience;
  ac_loop_t *loop;
  ac_task_t *task;
  unsigned cancel_at, waits; /* the first wait is 1 */
  size_t blocks_out;
  bool cancelled, absorbed, out_of_patience, ended, closed;
  char outcome[AC_TEXT_SIZE];
  char wait[AC__NAME_SIZE], absorber[AC__NAME_SIZE], last_wait[AC__NAME_SIZE];
} run_t;

static void *allocate(size_t size, void *run) {
  void *memory = malloc(size);
  if (memory) ((run_t *)run)->blocks_out++;
  return memory;
}

static void deallocate(void *memory, void *run) {
  ((run_t *)run)->blocks_out--;
  free(memory);
}

static void on_report(const ac_report_t *report, void *data) {
  run_t *run = data;
  if (report->kind != AC_REPORT_ABSORBED || !run->cancelled) return;
  run->absorbed = true;
  snprintf(run->absorber, sizeof run->absorber, "%s", report->task);
}

/* A message has room for two names, so a long path loses its beginning. */
static const char *end_of(const char *name) {
  size_t length = strlen(name);
  return length > NAME_IN_MESSAGE ? name + length - NAME_IN_MESSAGE : name;
}

static void on_wait(ac_task_t *leaf, void *data) {
  run_t *run = data;
  ac__full_name(leaf, run->last_wait);
  if (++run->waits != run->cancel_at || run->cancelled || !run->task) return;
  ac__full_name(leaf, run->wait);
  run->cancelled = ac_cancel(run->task);
}

static void on_done(ac_result_t *result, void *data) {
  run_t *run = data;
  ac_result_text(result, run->outcome, sizeof run->outcome);
  run->ended = true;
}

static void on_closed(void *run) {
  ((run_t *)run)->closed = true;
}

static void on_patience(uv_timer_t *timer) {
  ((run_t *)timer->data)->out_of_patience = true;
  uv_stop(timer->loop);
}

static bool run_until(run_t *run, const bool *goal, unsigned patience_ms) {
  unsigned limit = (run->waits > run->cancel_at ? run->waits : run->cancel_at) + WAITS_AFTER_CANCEL;
  run->out_of_patience = false;
  uv_update_time(&run->uv);
  uv_timer_start(&run->patience, on_patience, patience_ms, 0);
  while (!*goal && uv_loop_alive(&run->uv) && !run->out_of_patience && run->waits < limit) {
    uv_run(&run->uv, UV_RUN_ONCE);
  }
  return *goal;
}

static run_t *open_run(const ac_sweep_options_t *options) {
  run_t *run = calloc(1, sizeof *run);
  if (!run) return NULL;
  ac_loop_options_t settings = {.virtual_time = !options->real_time,
                                .debug = true,
                                .report = on_report,
                                .allocate = allocate,
                                .deallocate = deallocate,
                                .data = run};
  if (uv_loop_init(&run->uv) == 0) {
    if (ac_loop_new(&run->uv, &settings, &run->loop) == 0) {
      uv_timer_init(&run->uv, &run->patience);
      uv_unref((uv_handle_t *)&run->patience);
      run->patience.data = run->loop->on_wait_data = run;
      run->loop->on_wait = on_wait;
      return run;
    }
    uv_loop_close(&run->uv);
  }
  free(run);
  return NULL;
}

static void run_task(run_t *run, unsigned patience_ms, char *fault, size_t size) {
  ac_detach(ac_ref(run->task), on_done, run);
  if (run->cancel_at == 0) run->cancelled = ac_cancel(run->task);
  bool ended = run_until(run, &run->ended, patience_ms);
  if (!ended && !run->cancelled) { /* an accept loop, say, is meant to wait until it is cancelled */

    run->cancelled = ac_cancel(run->task);
    ended = run_until(run, &run->ended, patience_ms);
  }
  if (run->absorbed) {
    snprintf(fault, size, "swallowed the cancel in %.*s", NAME_IN_MESSAGE, end_of(run->absorber));
  } else if (!ended) {
    snprintf(fault, size, "hung in %.*s", NAME_IN_MESSAGE,
             run->waits ? end_of(run->last_wait) : "no wait");
  }
  if (!ended) {
    ac_abort(run->task);
    run_until(run, &run->ended, patience_ms);
  }
  ac_unref(run->task);
  run->task = NULL;
}

/* Returns what leaked, or NULL. */
static const char *close_run(run_t *run, unsigned patience_ms) {
  ac_loop_close(run->loop, on_closed, run);
  if (!run_until(run, &run->closed, patience_ms)) {
    return "left work that closing the loop could not end";
  }
  uv_close((uv_handle_t *)&run->patience, NULL);
  uv_run(&run->uv, UV_RUN_NOWAIT);
  if (uv_loop_close(&run->uv) != 0) return "leaked a libuv handle or request";
  if (run->blocks_out) return "leaked a task, a token, an I/O object or memory from ac_alloc";
  free(run);
  return NULL;
}

static void say_when(const run_t *run, char *when, size_t size) {
  if (!run->cancel_at) {
    snprintf(when, size, "cancelled before its first step");
  } else if (*run->wait) {
    snprintf(when, size, "cancelled at wait %u (%.*s)", run->cancel_at, NAME_IN_MESSAGE,
             end_of(run->wait));
  } else {
    snprintf(when, size, run->cancelled ? "cancelled after its last wait" : "not cancelled");
  }
}

/* Consumes `run`. Returns false, with a message, if it was not clean. */
static bool check_run(run_t *run, const ac_sweep_options_t *options, void *data,
                      ac_sweep_result_t *found) {
  char fault[NAME_IN_MESSAGE + 32] = "";
  char when[NAME_IN_MESSAGE + 48];
  run_task(run, options->patience_ms, fault, sizeof fault);
  say_when(run, when, sizeof when);
  if (*run->wait) found->waits = run->cancel_at;
  snprintf(found->message, sizeof found->message,
           "clean at each of %u waits; its last run ended: %s", found->waits, run->outcome);
  const char *leak = close_run(run, options->patience_ms);
  if (!leak && options->leaked && options->leaked(data)) leak = "leaked the program's own state";
  if (!*fault && !leak) return true;
  snprintf(found->message, sizeof found->message, "%s, it %s", when, *fault ? fault : leak);
  return false;
}

ac_sweep_result_t ac_sweep(ac_task_t *(*make)(ac_loop_t *loop, void *data), void *data,
                           const ac_sweep_options_t *options) {
  ac_sweep_options_t chosen = options ? *options : (ac_sweep_options_t){0};
  if (!chosen.max_waits) chosen.max_waits = DEFAULT_MAX_WAITS;
  if (!chosen.patience_ms) chosen.patience_ms = DEFAULT_PATIENCE_MS;
  ac_sweep_result_t found = {0};

  for (unsigned wait = 0; wait <= found.waits + 1 && wait <= chosen.max_waits; wait++) {
    run_t *run = make ? open_run(&chosen) : NULL;
    if (!run) return (ac_sweep_result_t){.message = "no task to sweep, or no loop to run it on"};
    run->cancel_at = wait;
    run->task = make(run->loop, data);
    if (!check_run(run, &chosen, data, &found)) return found;
  }
  found.passed = true;

  return found;
}
