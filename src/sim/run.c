/* One run. It gives each loop its batches itself, so that no poll comes between them. Only when no
 * task is ready does it look at the real uv loop, then at events, and then move the clock. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "core/clock.h"
#include "core/driver.h"
#include "core/report.h"
#include "tcp.h"

enum {
  SPIN_LINKS = 2000000,        /* with neither time nor a byte moving */
  BUSY_LINKS = 100000000,      /* with no time moving */
  ROUNDS_BETWEEN_POLLS = 4096, /* so that a busy task cannot keep a file from another */
  REAL_PATIENCE_MS = 10000,
  AFTER_FAULT_MS = 600000 /* for the script to get over a fault, beyond what it takes without one */
};

typedef enum { OVER, DEADLOCK, AT_LIMIT, SPIN, REAL_WORK_HANGS } stop_t;

static ac__process_t *process_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac__process_t, link);
}

static bool target_waits_on_stall(const ac__run_t *run) {
  return AC__UNLIKELY(run->stalled) && run->options.host && ac__is_waited_on(run->stalled);
}

/* While the target waits on a stalled peer, the script stands still. Otherwise a deadline of its
 * own could end the run, and hide one that the target lacks. */
static bool is_frozen(const ac__process_t *process) {
  const ac__run_t *run = process->run;
  return process == run->script && !process->is_target && !*run->failure &&
         target_waits_on_stall(run);
}

/* Returns how much work was done. */
static uint64_t run_batches(ac__run_t *run) {
  uint64_t links = 0;
  for (ac__ring_t *at = run->processes.next, *next = NULL; at != &run->processes; at = next) {
    ac__process_t *process = process_at(at);
    if (process->state != AC__PROCESS_GONE && ac__has_work(process->loop) && !is_frozen(process)) {
      uint64_t before = process->loop->ended;
      ac__run_iteration(process->loop);
      links += 1 + process->loop->ended - before;
    }
    if (*process->check.fault) ac__fail_run(run, process, process->check.fault);
    next = at->next;
    if (process->state != AC__PROCESS_GONE) continue;
    ac__ring_remove(at);
    ac__ring_append(&run->gone, at);
  }
  return links;
}

/* ---- The real world: files, threads and closing handles ---- */

/* libuv has no call that tells, and a poll to find out would cost more than a whole round trip. */
static bool has_closing_handles(const ac__run_t *run) {
#ifdef _WIN32
  return run->uv->endgame_handles;
#else
  return run->uv->closing_handles;
#endif
}

static bool waits_for_threads(const ac__run_t *run) {
  bool waits = false;
  for (const ac__ring_t *at = run->processes.next; at != &run->processes; at = at->next) {
    const ac__process_t *process = process_at(at);
    if (process->state == AC__PROCESS_GONE) return false;
    if (ac__has_work(process->loop) && !is_frozen(process)) return false;
    waits |= process->loop->clock.holds != 0;
  }
  return waits;
}

static void note_time(uv_timer_t *timer) {
  (void)timer;
}

/* All requests end before any task goes on, so that their order decides less. False if they hang.
 */
static bool finish_real_work(ac__run_t *run) {
  if (has_closing_handles(run)) uv_run(run->uv, UV_RUN_NOWAIT);
  if (!run->uv->active_reqs.count && !waits_for_threads(run)) return true;
  uv_update_time(run->uv);
  uv_timer_start(run->patience, note_time, REAL_PATIENCE_MS, 0);
  while ((run->uv->active_reqs.count || waits_for_threads(run)) &&
         uv_is_active((uv_handle_t *)run->patience)) {
    uv_run(run->uv, UV_RUN_ONCE);
  }
  bool is_in_time = uv_is_active((uv_handle_t *)run->patience);
  uv_timer_stop(run->patience);
  return is_in_time;
}

/* ---- The clock ---- */

static bool happen_now(ac__run_t *run) {
  ac__event_t *first = (ac__event_t *)run->events.next;
  if (ac__ring_empty(&run->events) || first->due_ms > run->now_ms) return false;
  ac__cancel_event(first);
  first->happen(first->data);
  return true;
}

static int64_t next_instant(const ac__run_t *run) {
  int64_t next =
      ac__ring_empty(&run->events) ? AC_FOREVER : ((ac__event_t *)run->events.next)->due_ms;
  for (const ac__ring_t *at = run->processes.next; at != &run->processes; at = at->next) {
    int64_t due =
        is_frozen(process_at(at)) ? AC_FOREVER : ac__next_deadline_ms(process_at(at)->loop);
    if (due < next) next = due;
  }
  return next;
}

static void move_clock(ac__run_t *run, int64_t to_ms) {
  for (const ac__ring_t *at = run->processes.next; at != &run->processes; at = at->next) {
    ac_advance_ms(process_at(at)->loop, to_ms - run->now_ms);
  }
  run->now_ms = to_ms;
}

/* With a fault, a script that would try for ever is not run to the limit. */
static int64_t limit_of(const ac__run_t *run, int64_t limit_ms, int64_t plain_ms) {
  if (!run->has_fault || !run->script->task || run->script->check.was_cancelled ||
      target_waits_on_stall(run)) {
    return limit_ms;
  }
  int64_t enough_ms = run->fault_ms + plain_ms + AFTER_FAULT_MS;
  return enough_ms < limit_ms ? enough_ms : limit_ms;
}

static stop_t run_until(ac__run_t *run, int64_t limit_ms, int64_t plain_ms) {
  uint64_t links_now = 0;
  uint64_t links_at_move = 0;
  uint64_t bytes_moved = run->bytes_moved;
  bool was_idle = false;
  for (unsigned round = 1; !ac__ring_empty(&run->processes); round++) {
    uint64_t links = run_batches(run);
    links_now += links;
    if (bytes_moved != run->bytes_moved) links_at_move = links_now;
    bytes_moved = run->bytes_moved;
    if (links_now - links_at_move > SPIN_LINKS || links_now > BUSY_LINKS) return SPIN;
    if ((!links || round % ROUNDS_BETWEEN_POLLS == 0) && !finish_real_work(run)) {
      return REAL_WORK_HANGS;
    }
    bool is_idle = !links && !happen_now(run);
    if (is_idle && was_idle && !has_closing_handles(run) && !ac__ring_empty(&run->processes)) {
      int64_t next_ms = next_instant(run);
      if (next_ms == AC_FOREVER) return DEADLOCK;
      if (next_ms > limit_of(run, limit_ms, plain_ms)) return AT_LIMIT;
      if (next_ms > run->now_ms) links_now = links_at_move = 0;
      move_clock(run, next_ms > run->now_ms ? next_ms : run->now_ms);
      is_idle = false;
    }
    was_idle = is_idle;
  }
  return OVER;
}

/* ---- Judging ---- */

static void keep_last_line(const char *line, void *kept) {
  while (*line == ' ') line++;
  snprintf(kept, AC__NAME_IN_MESSAGE + 1, "%s", ac__end_of_name(line));
  char *remarks = strstr(kept, " [");
  if (remarks) *remarks = '\0';
}

/* Fails the run with what `process` waits for, and dumps every host's tasks. */
static void fail_with_dump(ac__run_t *run, const ac__process_t *process, const char *what) {
  char wait[AC__NAME_IN_MESSAGE + 1] = "no task";
  char text[AC__FAULT_SIZE];
  if (*run->failure) return;
  ac_dump_lines(process->loop, process->task, keep_last_line, wait);
  snprintf(text, sizeof text, "%s, in %s", what, wait);
  ac__fail_run(run, process, text);
  for (const ac__ring_t *at = run->processes.next; at != &run->processes; at = at->next) {
    fprintf(stderr, "asynccancel: the tasks of %s, at %" PRId64 " ms:\n",
            process_at(at)->host->name, run->now_ms);
    ac_dump(process_at(at)->loop, stderr);
  }
}

/* The newest process that is busy, if any is, or else that has been asked to end; or the first. */
static const ac__process_t *suspect(const ac__run_t *run, bool is_busy) {
  const ac__ring_t *at = run->processes.prev;
  while (at != run->processes.next &&
         !(is_busy ? ac__has_work(process_at(at)->loop)
                   : process_at(at)->check.was_cancelled || !process_at(at)->task)) {
    at = at->prev;
  }
  return process_at(at);
}

static void judge(ac__run_t *run, stop_t stop) {
  if (stop == OVER) return;
  const ac__process_t *process = suspect(run, stop == SPIN);
  if (stop == SPIN || stop == REAL_WORK_HANGS) {
    fail_with_dump(run, process, stop == SPIN ? "spins" : "waits for a file or a thread for 10 s");
  } else if (target_waits_on_stall(run)) {
    fail_with_dump(run, run->stalled->process, "waits for ever on the stalled peer");
  } else if (process->check.was_cancelled || !process->task) {
    fail_with_dump(run, process, process->task ? "ignored its cancel" : "could not close its loop");
  } else if (!run->has_fault) {
    fail_with_dump(run, process,
                   stop == DEADLOCK ? "is deadlocked" : "was still running at the limit");
  } else if (stop == DEADLOCK && run->key.fault != AC__BY_STALL && !run->has_stopped_target) {
    fail_with_dump(run, process, "is deadlocked");
  }
}

static void check_memory(ac__run_t *run, const ac__process_t *process) {
  char what[AC__FAULT_SIZE];
  if (!process->check.blocks_out) return;
  size_t count = 0;
  const ac__ring_t *slabs = &process->loop->pool.slabs;
  for (const ac__ring_t *at = slabs->next; at != slabs; at = at->next) count++;
  const ac__slab_t *first = (const ac__slab_t *)slabs->next;
  snprintf(what, sizeof what,
           "leaked %zu block(s): tasks, tokens, I/O objects or memory from ac_alloc. The first has "
           "%u bytes",
           count, (unsigned)(first->carved - first->first - AC__GRAIN));
  ac__fail_run(run, process, what);
}

/* Returns whether all has been freed. */
static bool check_end(ac__run_t *run, void *data) {
  char text[AC_TEXT_SIZE];
  char what[AC__FAULT_SIZE];
  bool is_freed = true;
  if (!run->has_fault && run->script->outcome.status != AC_OK) {
    snprintf(what, sizeof what, "the script ended: %s",
             ac_result_text(&run->script->outcome, text, sizeof text));
    ac__fail_run(run, NULL, what);
  }
  for (const ac__ring_t *at = run->gone.next; at != &run->gone; at = at->next) {
    check_memory(run, process_at(at));
    is_freed &= !process_at(at)->check.blocks_out;
  }
  if (run->options.leaked && run->options.leaked(data)) {
    ac__fail_run(run, NULL, "the program's own state leaked");
  }
  return is_freed;
}

bool ac__perform_run(ac__run_t *run, ac_main_cb script, void *data, int64_t plain_ms) {
  ac__ring_t *rings[] = {&run->hosts,  &run->links,     &run->endpoints, &run->connections,
                         &run->events, &run->processes, &run->gone};
  for (size_t i = 0; i < sizeof rings / sizeof rings[0]; i++) ac__ring_init(rings[i]);
  int64_t limit_ms = run->options.limit_ms;
  run->random = run->key.seed * UINT64_C(0x9e3779b97f4a7c15);
  ac__host_t *localhost = ac__host_named(run, "localhost");
  localhost->exists = true;
  ac__start_process(run, localhost, script, data, NULL);
  stop_t stop = run_until(run, limit_ms, plain_ms);
  judge(run, stop);
  if (stop != OVER && !*run->failure) { /* a fault may keep the script from ending by itself */
    run->script->check.was_cancelled = true;
    ac_cancel(run->script->task);
    judge(run, stop = run_until(run, run->now_ms + limit_ms, plain_ms));
  }
  for (ac__ring_t *at = run->processes.next; at != &run->processes; at = at->next) {
    ac__signal_process(process_at(at), SIGKILL);
  }
  if (stop != OVER && run_until(run, run->now_ms + limit_ms, plain_ms) != OVER) return false;
  if (!check_end(run, data)) return false;
  const ac__host_t *target = ac__host_named(run, run->options.host);
  if (run->options.host && !(target && target->exists)) {
    ac__fail_run(run, NULL, "no process ran on the host that the options name");
  }
  ac__free_connections(run);
  ac__free_world(run);
  return true;
}
