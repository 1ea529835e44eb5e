/* bench WORKLOAD N prints "WORKLOAD N VALUE". It uses only the public interface. */
#include <string.h>

#include "bench.h"

enum { NO_SUCH_WORKLOAD = 77 };

ac_loop_t *loop;

void count_cleanup(void *data) {
  (void)data;
  cleanups++;
}

void count_timeout(ac_result_t *result, void *data) {
  (void)data;
  total += result->status == AC_TIMEOUT;
}

ac_task_t **task_array(void) {
  static ac_task_t **tasks;
  if (!tasks) tasks = malloc(n * sizeof(ac_task_t *));
  CHECK(tasks);
  return tasks;
}

void run_workers(ac_task_t *(*make)(void)) {
  ac_task_t **workers = task_array();
  for (uint64_t i = 0; i < n; i++) workers[i] = make();
  ac_result_t all = ac_run(ac_gather(loop, workers, n, 0));
  CHECK(all.status == AC_OK);
  ac_result_clear(&all);
}

void let_all_park(void) {
  do {
    uv_run(ac_loop_uv(loop), UV_RUN_NOWAIT);
  } while (uv_loop_alive(ac_loop_uv(loop)) && uv_backend_timeout(ac_loop_uv(loop)) == 0);
}

/* ---- As in the libuv peer, one driver wakes all the waiters once in each turn ---- */

typedef struct {
  ac_task_t *promise;
  intptr_t value;
} waiter_t;

static uv_idle_t driver;
static waiter_t *waiters;
static size_t waiting;

static void drive(uv_idle_t *idle) {
  for (size_t i = 0; i < waiting; i++) ac_settle(waiters[i].promise, ac_ok(waiters[i].value));
  waiting = 0;
  uv_idle_stop(idle);
}

static void start_turn(ac_task_t *promise, void *value) {
  if (!waiting) uv_idle_start(&driver, drive);
  waiters[waiting++] = (waiter_t){promise, (intptr_t)value};
}

ac_task_t *turn(intptr_t value) {
  static const ac_promise_type_t type = {"turn", start_turn, NULL, NULL};
  return ac_promise(loop, &type, (void *)value); /* NOLINT(performance-no-int-to-ptr) */
}

static void start_forever(ac_task_t *promise, void *data) {
  (void)promise, (void)data;
}

static void cancel_forever(ac_task_t *promise, void *data) {
  (void)data;
  ac_settle(promise, ac_cancelled());
}

ac_task_t *forever(void) {
  static const ac_promise_type_t type = {"forever", start_forever, cancel_forever, NULL};
  return ac_promise(loop, &type, NULL);
}

static const workload_t *find_workload(const char *name) {
  const workload_t *const tables[] = {core_workloads, wide_workloads, round_workloads,
                                      stream_workloads,
#ifdef WITH_CPP
                                      cpp_workloads
#endif
  };
  for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++) {
    for (const workload_t *workload = tables[i]; workload->name; workload++) {
      if (strcmp(workload->name, name) == 0) return workload;
    }
  }
  return NULL;
}

int main(int argc, char **argv) {
  left_in_round = n = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
  if (!n) {
    fprintf(stderr, "usage: bench WORKLOAD N\n");
    return 2;
  }
  const workload_t *workload = find_workload(argv[1]);
  if (!workload) return NO_SUCH_WORKLOAD;

  uv_loop_t *uv = uv_default_loop();
  waiters = malloc(3 * n * sizeof *waiters);
  CHECK(waiters && ac_loop_new(uv, NULL, &loop) == 0);
  uv_idle_init(uv, &driver);
  begin_round();
  workload->run();
  printf("%s %s %.1f\n", argv[1], argv[2], figure);

  ac_loop_close(loop, NULL, NULL);
  uv_close((uv_handle_t *)&driver, NULL);
  uv_run(uv, UV_RUN_DEFAULT);
  CHECK(uv_loop_close(uv) == 0);
  return 0;
}
