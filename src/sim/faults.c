/* The points of a run, and how it fails. */
#include "sim.h"

const char *const ac__fault_names[] = {"cancel", "abort", "eof",     "reset",
                                       "stall",  "nomem", "sigterm", "none"};

ac__point_kind_t ac__point_kind_of(ac__fault_t fault) {
  if (fault == AC__BY_NOMEM) return AC__AT_ALLOCATION;
  return fault >= AC__BY_EOF && fault <= AC__BY_STALL ? AC__AT_BYTE : AC__AT_WAIT;
}

uint64_t ac__pass_points(ac__run_t *run, ac__point_kind_t kind, uint64_t count) {
  uint64_t which = run->key.point - run->points[kind];
  run->points[kind] += count;
  if (AC__LIKELY(which - 1 >= count) || run->key.fault == AC__NO_FAULT ||
      ac__point_kind_of(run->key.fault) != kind) {
    return 0;
  }
  run->has_fault = true;
  run->fault_ms = run->now_ms;
  return which;
}

void ac__fail_run(ac__run_t *run, const ac__process_t *process, const char *what) {
  if (*run->failure) return;
  snprintf(run->failure, sizeof run->failure, "%s%s%s", process ? process->host->name : "",
           process ? " " : "", what);
}

int ac_sim_fail(ac_loop_t *loop, const char *message) {
  const ac__process_t *process = ac__process_of(loop);
  char what[AC__FAULT_SIZE];
  if (!process || !message) return UV_EINVAL;
  snprintf(what, sizeof what, "failed a check: %s", message);
  ac__fail_run(process->run, process, what);
  return 0;
}
