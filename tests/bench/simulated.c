/* One echo server and its clients, on real loopback and in the simulator. It prints a table of CPU
 * time. Each cell is the best of several turns, which the two take alternately. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>
#include <asynccancel/sim.h>
#include <stdlib.h>
#include <time.h>

enum { MESSAGE = 32, MOST_CLIENTS = 1000, TURNS = 5 };

typedef struct {
  const char *name;
  size_t clients;
  int trips, runs;
} workload_t;

typedef struct {
  ac_stream_t *stream;
  int port, trips;
  char message[MESSAGE];
} end_t;

AC_COROUTINE(echo, end_t) {
  AC_BEGIN(co);
  for (;;) {
    AC_AWAIT(co, ac_read(self->stream, self->message, MESSAGE));
    if (!co->result.num) break;
    AC_AWAIT(co, ac_put(self->stream, self->message, (size_t)co->result.num));
  }
  AC_END(co);
}

static ac_task_t *handle(const ac_client_t *client) {
  return ac_wait_for_idle_ms(AC_TASK(client->loop, echo, .stream = client->stream), 60000);
}

AC_COROUTINE(ask, end_t) {
  AC_BEGIN(co);
  AC_LET(co, self->stream, ac_tcp_connect(co->loop, "127.0.0.1", self->port));
  while (self->trips--) {
    AC_AWAIT(co, ac_put(self->stream, self->message, MESSAGE));
    AC_AWAIT(co, ac_read_exactly(self->stream, self->message, MESSAGE));
  }
  AC_END(co);
}

static ac_task_t *script(ac_loop_t *loop, void *data) {
  const workload_t *workload = data;
  ac_task_t *clients[MOST_CLIENTS];
  ac_listener_t *listener = NULL;
  if (ac_tcp_listen(loop, "127.0.0.1", 0, &listener) != 0) abort();
  for (size_t i = 0; i < workload->clients; i++) {
    clients[i] = AC_TASK(loop, ask, .port = ac_io_port(listener), .trips = workload->trips);
  }
  return AC_RACE(loop, ac_serve(listener, handle, NULL, NULL),
                 ac_gather(loop, clients, workload->clients, 0));
}

static void run_really(workload_t *workload) {
  for (int run = 0; run < workload->runs; run++) {
    uv_loop_t uv;
    ac_loop_t *loop = NULL;
    if (uv_loop_init(&uv) != 0 || ac_loop_new(&uv, NULL, &loop) != 0) abort();
    ac_result_t outcome = ac_run(script(loop, workload));
    if (outcome.status != AC_OK) abort();
    ac_result_clear(&outcome);
    ac_loop_close(loop, NULL, NULL);
    uv_run(&uv, UV_RUN_DEFAULT);
    uv_loop_close(&uv);
  }
}

/* Runs after the first have a seed, which splits reads and writes, so they do more work. */
static void simulate(workload_t *workload) {
  if (!ac_simulate(script, workload, &(ac_sim_options_t){.seeds = (unsigned)workload->runs - 1})
           .passed) {
    abort();
  }
}

static double least_ns(double so_far, void (*way)(workload_t *), workload_t *workload) {
  clock_t before = clock();
  way(workload);
  double count = workload->runs > 1 ? workload->runs : (double)workload->clients * workload->trips;
  double ns = (double)(clock() - before) * 1e9 / CLOCKS_PER_SEC / count;
  return so_far && so_far < ns ? so_far : ns;
}

int main(void) {
  workload_t workloads[] = {{"a round trip, 1 connection", 1, 30000, 1},
                            {"a round trip, 100 connections", 100, 300, 1},
                            {"a round trip, 1,000 connections", MOST_CLIENTS, 30, 1},
                            {"a whole run of 3 round trips", 1, 3, 1000}};
  puts("| CPU nanoseconds for | Loopback | Simulated | Ratio |\n| --- | ---: | ---: | ---: |");
  for (size_t i = 0; i < sizeof workloads / sizeof workloads[0]; i++) {
    double real = 0;
    double simulated = 0;
    for (int turn = 0; turn < TURNS; turn++) {
      real = least_ns(real, run_really, &workloads[i]);
      simulated = least_ns(simulated, simulate, &workloads[i]);
    }
    printf("| %s | %.0f | %.0f | %.3f |\n", workloads[i].name, real, simulated, simulated / real);
  }
  return 0;
}
