/* The cancel sweep. Each run has a loop of its own, whose allocator counts, so a leak is whatever
 * is still out once that loop has closed. */
#include <asynccancel/deadline.h>
#include <asynccancel/debug.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/report.h"

enum { DEFAULT_MAX_WAITS = 1000, DEFAULT_PATIENCE_MS = 5000, WAITS_AFTER_CANCEL = 10000 };

/* On the heap, since a run that fails may have to be left behind. */
typedef struct {
  ac__check_t check;
  uv_loop_t uv;
  uv_timer_t patience;
  ac_loop_t *loop;
  ac_task_t *task;
  unsigned cancel_at, waits; /* the first wait is 1 */
  size_t orphans;
  uint64_t failed_cleanups; /* before the cancel */
  bool out_of_patience, ended, closed;
  char outcome[AC_TEXT_SIZE];
  char wait[AC__NAME_SIZE], last_wait[AC__NAME_SIZE];
} run_t;

static void cancel_task(run_t *run) {
  run->failed_cleanups = run->loop->failed_cleanups;
  run->check.was_cancelled = ac_cancel(run->task);
}

static void on_wait(ac_task_t *leaf, void *data) {
  run_t *run = data;
  ac__full_name(leaf, run->last_wait);
  if (++run->waits != run->cancel_at || run->check.was_cancelled || !run->task) return;
  ac__full_name(leaf, run->wait);
  cancel_task(run);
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
  ac_loop_options_t settings = ac__checked_options(&run->check);
  settings.virtual_time = !options->real_time;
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

/* Those that are only about to end, such as a peer that has yet to read the end, do not count. */
static size_t count_orphans(run_t *run, size_t allowed) {
  if (ac__count_roots(run->loop) <= allowed) return 0;
  run->loop->on_wait = NULL;
  ac_run(ac_sleep_ms(run->loop, AC__ORPHANS_GRACE_MS));
  run->loop->on_wait = on_wait;
  size_t count = ac__count_roots(run->loop);
  return count > allowed ? count - allowed : 0;
}

static void run_task(run_t *run, unsigned patience_ms) {
  size_t beside = ac__count_roots(run->loop);
  beside -= beside && !run->task->awaiter && ac__state(run->task) > AC__NEW;
  ac_detach(ac_ref(run->task), on_done, run);
  if (run->cancel_at == 0) cancel_task(run);
  bool ended = run_until(run, &run->ended, patience_ms);
  if (!ended &&
      !run->check.was_cancelled) { /* an accept loop, say, is meant to wait until it is cancelled */
    cancel_task(run);
    ended = run_until(run, &run->ended, patience_ms);
  }
  if (ended) run->orphans = count_orphans(run, beside);
  if (!*run->check.fault && !ended) {
    snprintf(run->check.fault, AC__FAULT_SIZE, "hung in %s",
             run->waits ? ac__end_of_name(run->last_wait) : "no wait");
  } else if (!*run->check.fault && run->check.was_cancelled &&
             run->loop->failed_cleanups > run->failed_cleanups) {
    snprintf(run->check.fault, AC__FAULT_SIZE, "failed in a cleanup, and ended: %.100s",
             run->outcome);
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
  if (run->check.blocks_out) return "leaked a task, a token, an I/O object or memory from ac_alloc";
  return NULL;
}

static void say_when(const run_t *run, char *when, size_t size) {
  if (!run->cancel_at) {
    snprintf(when, size, "cancelled before its first step");
  } else if (*run->wait) {
    snprintf(when, size, "cancelled at wait %u (%.*s)", run->cancel_at, AC__NAME_IN_MESSAGE,
             ac__end_of_name(run->wait));
  } else {
    snprintf(when, size,
             run->check.was_cancelled ? "cancelled after its last wait" : "not cancelled");
  }
}

/* The tasks that runs have left running. Only more than an uncancelled run leaves are a fault. */
typedef struct {
  size_t most, allowed;
  char when[AC__NAME_IN_MESSAGE + 48];
} orphans_t;

/* Consumes `run`. Returns false, with a message, if it was not clean. */
static bool check_run(run_t *run, const ac_sweep_options_t *options, void *data, orphans_t *orphans,
                      ac_sweep_result_t *found) {
  char when[sizeof orphans->when];
  run_task(run, options->patience_ms);
  say_when(run, when, sizeof when);
  if (!run->check.was_cancelled) orphans->allowed = run->orphans;
  if (run->orphans > orphans->most) {
    orphans->most = run->orphans;
    memcpy(orphans->when, when, sizeof when);
  }
  if (*run->wait) found->waits = run->cancel_at;
  snprintf(found->message, sizeof found->message,
           "clean at each of %u waits; its last run ended: %s", found->waits, run->outcome);
  const char *leak = close_run(run, options->patience_ms);
  const char *fault = *run->check.fault ? run->check.fault : leak;
  if (!fault && options->leaked && options->leaked(data)) fault = "leaked the program's own state";
  if (fault) snprintf(found->message, sizeof found->message, "%s, it %s", when, fault);
  if (!leak) free(run);
  return !fault;
}

ac_sweep_result_t ac_sweep(ac_task_t *(*make)(ac_loop_t *loop, void *data), void *data,
                           const ac_sweep_options_t *options) {
  ac_sweep_options_t chosen = options ? *options : (ac_sweep_options_t){0};
  if (!chosen.max_waits) chosen.max_waits = DEFAULT_MAX_WAITS;
  if (!chosen.patience_ms) chosen.patience_ms = DEFAULT_PATIENCE_MS;
  ac_sweep_result_t found = {0};
  orphans_t orphans = {0};
  for (unsigned wait = 0; wait <= found.waits + 1 && wait <= chosen.max_waits; wait++) {
    run_t *run = make ? open_run(&chosen) : NULL;
    if (!run) {
      return (ac_sweep_result_t){.message =
                                     "there is no task to sweep, or no loop could be made for it"};
    }
    run->cancel_at = wait;
    run->task = make(run->loop, data);
    if (!check_run(run, &chosen, data, &orphans, &found)) return found;
  }
  found.passed = orphans.most <= orphans.allowed;
  if (!found.passed) {
    snprintf(found.message, sizeof found.message, "%s, it left a spawned task running",
             orphans.when);
  }
  return found;
}
