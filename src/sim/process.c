/* The life of a simulated process, and what a script can do to hosts and links. */
#include <inttypes.h>
#include <signal.h>

#include "core/clock.h"
#include "core/driver.h"
#include "core/name.h"
#include "core/roots.h"
#include "debug/timeline.h"
#include "io/delivery.h"
#include "tcp.h"

static void set_state(ac__process_t *process, ac__process_state_t to) {
  assert(to == process->state + 1);
  process->state = to;
}

/* ---- Ending ---- */

static void on_closed(void *data) {
  ac__process_t *process = data;
  set_state(process, AC__PROCESS_GONE);
  if (!process->parent) return;
  ac_settle(process->parent, process->killed_by ? ac_ok(-process->killed_by) : process->outcome);
}

static void close_loop(void *data) {
  ac__process_t *process = data;
  bool is_checked = process->is_target && !process->killed_by;
  if (is_checked && (process->parent || process->run->options.host)) {
    process->run->orphans += ac__count_roots(process->loop);
  }
  set_state(process, AC__PROCESS_CLOSING);
  ac_loop_close(process->loop, on_closed, process);
}

/* This runs inside the root of the process's task, which is not an orphan. */
static void on_done(ac_result_t *result, void *data) {
  ac__process_t *process = data;
  process->outcome =
      (ac_result_t){result->status, result->error, {result->drop ? 0 : result->num}, NULL, 0};
  ac_unref(process->task);
  process->task = NULL;
  set_state(process, AC__PROCESS_ENDED);
  bool has_orphans = process->is_target && ac__count_roots(process->loop) > 1;
  process->grace = (ac__event_t){.happen = close_loop, .data = process};
  ac__schedule_event(process->run, &process->grace, has_orphans ? AC__ORPHANS_GRACE_MS : 0);
}

static void abort_root(ac_task_t *root, void *data) {
  (void)data;
  ac_abort(root);
}

static bool pass_to_catchers(const ac__process_t *process, int signal) {
  const ac__ring_t *all = &process->run->endpoints;
  bool is_caught = false;
  for (const ac__ring_t *at = all->next; at != all; at = at->next) {
    const ac__endpoint_t *endpoint = (const ac__endpoint_t *)at;
    if (endpoint->process != process || endpoint->kind != AC__CATCHER) continue;
    if (endpoint->number == signal) ac__deliver_signal((ac_signal_t *)endpoint->io);
    is_caught |= endpoint->number == signal;
  }
  return is_caught;
}

void ac__signal_process(ac__process_t *process, int signal) {
  if (process->killed_by || pass_to_catchers(process, signal)) return;
  process->killed_by = signal == AC_SIM_POWER_OFF ? SIGKILL : signal;
  ac__cut_sockets(process, signal == AC_SIM_POWER_OFF);
  ac__visit_roots(process->loop, abort_root, NULL);
}

/* ---- The points of a process ---- */

static void on_wait(ac_task_t *leaf, void *data) {
  ac__process_t *process = data;
  ac__run_t *run = process->run;
  char name[AC__NAME_SIZE];
  if (!process->task || !ac__pass_points(run, AC__AT_WAIT, 1)) return;
  ac__full_name(leaf, name);
  snprintf(run->where, sizeof run->where, "at wait %" PRIu64 " of %s (%.*s)", run->key.point,
           process->host->name, AC__NAME_IN_MESSAGE, ac__end_of_name(name));
  run->has_stopped_target = true;
  if (run->key.fault == AC__BY_SIGTERM) {
    ac__signal_process(process, SIGTERM);
  } else {
    process->check.was_cancelled = true;
    (run->key.fault == AC__BY_ABORT ? ac_abort : ac_cancel)(process->task);
  }
}

static bool refuses(void *check) {
  const ac__process_t *process = check;
  ac__run_t *run = process->run;
  if (!ac__pass_points(run, AC__AT_ALLOCATION, 1)) return false;
  snprintf(run->where, sizeof run->where, "at allocation %" PRIu64 " of %s", run->key.point,
           process->host->name);
  return true;
}

/* ---- Starting ---- */

static void open_loop(ac__process_t *process) {
  ac__run_t *run = process->run;
  ac_loop_options_t options = ac__checked_options(&process->check);
  options.manual_time = true;
  bool is_open = ac_loop_new(run->uv, &options, &process->loop) == 0;
  ac_loop_t *loop = process->loop;
  if (!is_open || !ac__home_of_system(loop) || !ac__home_of_process(loop)) {
    ac__fatal("there is no memory, or there are too many loops, ", "for a simulated process");
  }
  *ac__home_of_system(loop) = &ac__simulated_system;
  *ac__home_of_process(loop) = process;
  ac__drive_by_hand(loop);
  ac_advance_ms(loop, run->now_ms);
  loop->random = (uint64_t)run->key.seed << 32 | ++run->process_count;
  if (run->options.timeline) {
    ac__record_timeline_row(loop, run->options.timeline, run->process_count, process->host->name);
  }
}

ac__process_t *ac__start_process(ac__run_t *run, ac__host_t *host, ac_main_cb main, void *data,
                                 ac_task_t *parent) {
  ac__process_t *process = ac__sim_alloc(sizeof *process);
  *process = (ac__process_t){.run = run, .host = host, .parent = parent};
  process->is_target = !run->options.host || ac__host_named(run, run->options.host) == host;
  if (!parent) run->script = process;
  ac__ring_append(&run->processes, &process->link);
  open_loop(process);
  if (host->is_off) {
    host->is_off = false;
    ac__notice_paths(run, NULL, NULL);
  }
  if (process->is_target) {
    process->check.refuses = refuses;
    process->loop->on_wait = on_wait;
    process->loop->on_wait_data = process;
  }
  ac_task_t *task = main(process->loop, data);
  process->task = ac_ref(task ? task : (task = ac_ready(process->loop, ac_ok(0))));
  ac_detach(task, on_done, process);
  return process;
}

/* ---- The interface ---- */

typedef struct {
  ac__host_t *host;
  ac_main_cb main;
  void *data;
  ac__process_t *process;
} launch_t;

static void start(ac_task_t *promise, void *data) {
  launch_t *launch = data;
  ac__run_t *run = ac__process_of(ac_task_loop(promise))->run;
  launch->process = ac__start_process(run, launch->host, launch->main, launch->data, promise);
}

static void cancel(ac_task_t *promise, void *launch) {
  ac__process_t *process = ((launch_t *)launch)->process;
  process->check.was_cancelled = true;
  if (ac_cancel_reason(promise) == AC_REASON_ABORT) {
    ac_abort(process->task);
  } else {
    ac_cancel_because(process->task, ac_cancel_reason(promise));
  }
}

/* NULL if the loop is not a simulated one, or the name is no good. */
static ac__host_t *host_named(ac_loop_t *loop, const char *name) {
  return ac__process_of(loop) ? ac__host_named(ac__process_of(loop)->run, name) : NULL;
}

ac_task_t *ac_sim_host(ac_loop_t *loop, const char *name, ac_main_cb main, void *data) {
  static const ac_promise_type_t type = {"simulated process", start, cancel, NULL};
  ac__host_t *host = host_named(loop, name);
  if (!host || !main) return ac__failed(loop, UV_EINVAL);
  host->exists = true;
  launch_t *launch = ac_promise_alloc(loop, &type, sizeof *launch);
  if (launch) *launch = (launch_t){host, main, data, NULL};
  return ac__task_of(loop, launch);
}

int ac_sim_link(ac_loop_t *loop, const char *a, const char *b, const ac_sim_link_t *link) {
  const ac__host_t *ends[] = {host_named(loop, a), host_named(loop, b)};
  ac_sim_link_t chosen = link ? *link : (ac_sim_link_t){0};
  if (!ends[0] || !ends[1] || chosen.latency_ms < 0) return UV_EINVAL;
  ac__run_t *run = ac__process_of(loop)->run;
  ac__set_link(ac__link_between(run, ends[0], ends[1]), &chosen);
  ac__notice_paths(run, chosen.resets ? ends[0] : NULL, ends[1]);
  return 0;
}

int ac_sim_lookup(ac_loop_t *loop, const char *name, int64_t ms) {
  ac__host_t *host = host_named(loop, name);
  if (!host || ms < 0) return UV_EINVAL;
  host->lookup_ms = ms;
  return 0;
}

int ac_sim_kill(ac_loop_t *loop, const char *host, int signal) {
  ac__host_t *target = host_named(loop, host);
  if (!target || (signal <= 0 && signal != AC_SIM_POWER_OFF)) return UV_EINVAL;
  const ac__ring_t *all = &ac__process_of(loop)->run->processes;
  int error = UV_ESRCH;
  target->is_off |= signal == AC_SIM_POWER_OFF;
  for (const ac__ring_t *at = all->next; at != all; at = at->next) {
    ac__process_t *process = AC__CONTAINER(at, ac__process_t, link);
    if (process->host != target || process->killed_by || process->state == AC__PROCESS_GONE) {
      continue;
    }
    ac__signal_process(process, signal);
    error = 0;
  }
  return error;
}
