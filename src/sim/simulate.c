/* ac_simulate: which runs are made, and their keys. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "crash.h"
#include "sim.h"

enum { DEFAULT_MAX_RUNS = 20000, DEFAULT_LIMIT_MS = 48 * 3600 * 1000 };

/* On the heap, since a run that fails may have to be left behind. */
typedef struct simulation {
  struct simulation *next_left;
  uv_loop_t uv;
  uv_timer_t patience;
  ac__run_t run;
  bool is_left_behind;

  ac_main_cb script;
  void *data;
  ac_sim_options_t options;
  ac_sweep_result_t found;
  uint64_t plain_points[AC__POINT_KINDS];
  size_t plain_orphans;
  int64_t plain_ms;
} simulation_t;

/* So that a leak checker does not tell again of what a failure has told. */
static _Atomic(simulation_t *) left_behind;

static bool read_key(const char *text, ac__key_t *key) {
  char *end = NULL;
  key->seed = (unsigned)strtoul(text, &end, 10);
  if (end == text || *end++ != ':') return false;
  for (key->fault = 0; key->fault <= AC__NO_FAULT; key->fault++) {
    size_t size = strlen(ac__fault_names[key->fault]);
    if (strncmp(end, ac__fault_names[key->fault], size) != 0 || end[size] != ':') continue;
    const char *point = end + size + 1;
    key->point = strtoull(point, &end, 10);
    return end != point && !end[strspn(end, " \t\r\n")];
  }
  return false;
}

static void count_handle(uv_handle_t *handle, void *count) {
  (void)handle;
  ++*(size_t *)count;
}

/* Returns whether the run was clean. */
static bool try_key(simulation_t *self, ac__key_t key, FILE *timeline) {
  ac__run_t *run = &self->run;
  char text[AC__KEY_SIZE];
  snprintf(text, sizeof text, "%u:%s:%" PRIu64, key.seed, ac__fault_names[key.fault], key.point);
  *run = (ac__run_t){
      .options = self->options, .uv = &self->uv, .patience = &self->patience, .key = key};
  run->options.timeline = timeline;
  ac__set_crash_key(text);
  self->is_left_behind = !ac__perform_run(run, self->script, self->data, self->plain_ms);
  self->found.waits++;
  if (timeline) fputs("]\n", timeline);
  size_t handles = 0;
  uv_walk(&self->uv, count_handle, &handles);
  if (handles > 1) ac__fail_run(run, NULL, "a libuv handle leaked");
  self->is_left_behind |= handles > 1;
  if (run->orphans > self->plain_orphans) {
    ac__fail_run(run, NULL, "a spawned task was left running");
  }
  if (!*run->failure) return true;
  const char *where = run->has_fault ? run->where
                      : key.seed     ? "with a random network"
                                     : "with no fault";
  char message[sizeof text + sizeof run->where + sizeof run->failure + 16];
  snprintf(message, sizeof message, "replay %s %s: %s", text, where, run->failure);
  memcpy(self->found.message, message,
         ac__smaller(strlen(message), sizeof self->found.message - 1));
  return false;
}

static bool try_plain_run(simulation_t *self, FILE *timeline) {
  self->plain_orphans = SIZE_MAX;
  if (!try_key(self, (ac__key_t){.fault = AC__NO_FAULT}, timeline)) return false;
  memcpy(self->plain_points, self->run.points, sizeof self->plain_points);
  self->plain_orphans = self->run.orphans;
  self->plain_ms = self->run.now_ms;
  return true;
}

static uint64_t points_for(const simulation_t *self, ac__fault_t fault) {
  return self->options.faults & 1U << fault ? self->plain_points[ac__point_kind_of(fault)] : 0;
}

static bool try_all(simulation_t *self) {
  if (!try_plain_run(self, self->options.timeline)) return false;
  for (unsigned seed = 0; seed < self->options.seeds; seed++) {
    if (!try_key(self, (ac__key_t){.seed = seed + 1, .fault = AC__NO_FAULT}, NULL)) return false;
  }
  uint64_t points = 0;
  for (ac__fault_t fault = 0; fault < AC__NO_FAULT; fault++) points += points_for(self, fault);
  uint64_t stride = points ? (points - 1) / self->options.max_runs + 1 : 1;
  for (ac__fault_t fault = 0; fault < AC__NO_FAULT; fault++) {
    for (uint64_t point = 1; point <= points_for(self, fault); point += stride) {
      if (!try_key(self, (ac__key_t){.fault = fault, .point = point}, NULL)) return false;
    }
  }
  char *message = self->found.message;
  int size = snprintf(message, sizeof self->found.message, "clean in %u runs", self->found.waits);
  if (stride > 1) {
    snprintf(message + size, sizeof self->found.message - (size_t)size,
             "; thinned out to one in %" PRIu64 " of its %" PRIu64 " points", stride, points);
  }
  return true;
}

/* A run is judged beside the plain one, so that comes first, unless it is the one. */
static bool replay(simulation_t *self, const char *text) {
  ac__key_t key;
  if (!read_key(text, &key)) {
    snprintf(self->found.message, sizeof self->found.message,
             "'%.64s' is not a replay key, such as 0:eof:3", text);
    return false;
  }
  bool is_plain = !key.seed && key.fault == AC__NO_FAULT;
  if (!try_plain_run(self, is_plain ? self->options.timeline : NULL)) return false;
  if (!is_plain && !try_key(self, key, self->options.timeline)) return false;
  bool is_unreached = key.fault != AC__NO_FAULT && !self->run.has_fault;
  snprintf(self->found.message, sizeof self->found.message, "the replay of %.64s is clean%s", text,
           is_unreached ? ", but never came to that point" : "");
  return true;
}

ac_sweep_result_t ac_simulate(ac_main_cb script, void *data, const ac_sim_options_t *options) {
  ac_sim_options_t chosen = options ? *options : (ac_sim_options_t){0};
  if (!script || chosen.faults & ~AC_SIM_ALL || chosen.limit_ms < 0) {
    return (ac_sweep_result_t){
        .message = "there is no script, or the options have an unknown fault or a negative limit"};
  }
  if (!chosen.max_runs) chosen.max_runs = DEFAULT_MAX_RUNS;
  if (!chosen.limit_ms) chosen.limit_ms = DEFAULT_LIMIT_MS;
  if (chosen.limit_ms > AC_FOREVER / 4) chosen.limit_ms = AC_FOREVER / 4; /* so that sums fit */
  const char *key = chosen.replay ? chosen.replay : getenv("ASYNCCANCEL_REPLAY");
  simulation_t *self = ac__sim_alloc(sizeof *self);
  if (uv_loop_init(&self->uv) != 0) {
    free(self);
    return (ac_sweep_result_t){.message = "there is no descriptor left for a uv loop"};
  }
  uv_timer_init(&self->uv, &self->patience);
  self->script = script;
  self->data = data;
  self->options = chosen;
  ac__crash_handlers_t before;
  ac__catch_crashes(&before);
  self->found.passed = key && *key ? replay(self, key) : try_all(self);
  ac__stop_catching_crashes(&before);
  ac_sweep_result_t found = self->found;
  uv_close((uv_handle_t *)&self->patience, NULL);
  uv_run(&self->uv, UV_RUN_NOWAIT);
  if (uv_loop_close(&self->uv) != 0 || self->is_left_behind) {
    self->next_left = atomic_exchange(&left_behind, self);
  } else {
    free(self);
  }
  return found;
}
