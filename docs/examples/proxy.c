/* A TCP proxy. Each connection is a child of one group, and each direction a loop of a read and a
 * write. Nothing is read while a write waits, so a slow side holds the fast one back. */
#include <asynccancel.h>
#include <signal.h>
#include <sys/resource.h>

#include "arguments.h"

static struct {
  int64_t port, connect_ms, idle_ms, grace_ms, max_connections;
  endpoint_t upstream;
} settings = {
    .port = -1, .connect_ms = 5000, .idle_ms = 60000, .grace_ms = 5000, .max_connections = 10000};

/* ---- A connection ---- */

typedef struct {
  ac_stream_t *from, *to;
  enum { STARTING, READING, WRITING, ENDING, BROKEN } round;
} pump_t;

typedef struct {
  pump_t up, down; /* up is from the client */
  bool broke;
} connection_t;

/* A peer that no longer reads may still have answered, so the other direction goes on. */
static ac_task_t *stop_pump(ac_loop_t *loop, ac_result_t *failure, void *self) {
  ((pump_t *)self)->round = BROKEN;
  return ac_ready(loop, ac_ok(0));
}

static ac_task_t *pump(ac_loop_t *loop, ac_result_t *last, void *data) {
  pump_t *self = data;
  if (self->round == ENDING || self->round == BROKEN) return NULL;
  if (self->round != READING) {
    self->round = READING;
    return ac_read_chunk(self->from);
  }
  const ac_chunk_t *chunk = last->ptr; /* it lives until the task that we return has ended */
  self->round = chunk->size ? WRITING : ENDING;
  ac_task_t *write =
      chunk->size ? ac_write(self->to, chunk->data, chunk->size) : ac_write_end(self->to);
  return ac_catch(write, stop_pump, self);
}

/* A peer that goes away or falls silent is routine. The group reports any other failure. */
static ac_task_t *shrug(ac_loop_t *loop, ac_result_t *failure, void *self) {
  ((connection_t *)self)->broke = failure->status == AC_ERROR;
  return ac_ready(loop, ac_ok(0));
}

/* With megabytes queued in the kernel, a slow reader would look idle for a long time. */
static void keep_queue_short(const ac_stream_t *stream) {
  uv_os_fd_t socket = -1;
  uv_fileno(ac_io_handle(stream), &socket);
  setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){65536}, sizeof(int));
}

static ac_task_t *relay(ac_loop_t *loop, ac_result_t *connected, void *data) {
  connection_t *self = data;
  self->up.to = self->down.from = ac_take(connected);
  keep_queue_short(self->up.to);
  keep_queue_short(self->down.to);
  ac_task_t *both =
      AC_GATHER(loop, 0, ac_repeat(loop, pump, &self->up), ac_repeat(loop, pump, &self->down));
  return ac_catch(ac_wait_for_idle_ms(both, settings.idle_ms), shrug, self);
}

static bool dropped_bytes(const pump_t *self) {
  return self->round == WRITING || self->round == BROKEN;
}

static void hang_up(void *data) {
  connection_t *self = data;
  /* A reset, so that neither side takes a broken transfer for a whole one. A connection that was
   * only idle gets a plain close, which is what keep-alive clients expect. */
  if (self->broke || dropped_bytes(&self->up) || dropped_bytes(&self->down)) {
    ac_reset_on_close(self->up.to);
    ac_reset_on_close(self->down.to);
  }
  ac_io_unref(self->up.to);
  ac_io_unref(self->down.to);
  ac_free(self);
}

/* ---- The server ---- */

typedef struct {
  ac_listener_t *listener;
  ac_group_t *connections;
} server_t;

static ac_task_t *serve(ac_loop_t *loop, ac_result_t *accepted, void *server) {
  connection_t *self = ac_alloc(loop, sizeof *self);
  if (!self) return ac_ready(loop, ac_error(UV_ENOMEM));
  ac_stream_t *client = ac_take(accepted);
  *self = (connection_t){.up.from = client, .down.to = client};
  ac_task_t *connect = ac_tcp_connect(loop, settings.upstream.host, settings.upstream.port);
  ac_task_t *task = ac_then(ac_wait_for_ms(connect, settings.connect_ms), relay, self);
  ac_group_add(((server_t *)server)->connections, ac_defer(task, hang_up, self));
  return NULL;
}

static ac_task_t *accept_one(ac_loop_t *loop, ac_result_t *room, void *server) {
  return ac_then(ac_accept(((server_t *)server)->listener), serve, server);
}

static ac_task_t *pause_accepting(ac_loop_t *loop, ac_result_t *failure, void *data) {
  fprintf(stderr, "proxy: cannot accept: %s\n", uv_strerror(failure->error));
  return ac_sleep_ms(loop, 100);
}

static ac_task_t *admit_next(ac_loop_t *loop, ac_result_t *last, void *server) {
  ac_task_t *room = ac_group_room(((server_t *)server)->connections);
  return ac_catch(ac_then(room, accept_one, server), pause_accepting, NULL);
}

static ac_task_t *dump_on_signal(ac_loop_t *loop, ac_result_t *last, void *catcher) {
  if (last->num == SIGUSR1) ac_dump(loop, stderr);
  return ac_signal_wait(catcher);
}

static int run_server(ac_loop_t *loop) {
  server_t server = {0};
  ac_signal_t *usr1 = NULL;
  int error = ac_signal_open(loop, SIGUSR1, &usr1);
  if (!error) {
    ac_detach(ac_defer(ac_repeat(loop, dump_on_signal, usr1), ac_io_unref, usr1), NULL, NULL);
  }
  if (!error) error = ac_tcp_listen(loop, "127.0.0.1", (int)settings.port, &server.listener);
  if (error) return error;

  ac_token_t *draining = ac_token_new(loop, NULL);
  server.connections = ac_group_new(loop, (size_t)settings.max_connections, AC_KEEP_GOING);
  ac_task_t *intake = ac_with_token(ac_repeat(loop, admit_next, &server), draining);
  intake = ac_named(ac_defer(intake, ac_io_unref, server.listener), "intake");
  ac_task_t *all = ac_named(ac_group_join(server.connections, intake), "connections");
  all = ac_with_shutdown(
      all, draining, &(ac_shutdown_options_t){.drain_ms = settings.grace_ms, .on_signals = true});
  ac_token_unref(draining);

  printf("port %d\n", ac_io_port(server.listener));
  fflush(stdout);
  ac_result_t outcome = ac_run(all);
  return outcome.status == AC_CANCELLED ? 0 : outcome.error;
}

static void read_settings(int argc, char **argv) {
  const char *upstream = NULL;
  const option_t options[] = {
      {"--listen", "PORT", "on 127.0.0.1; 0 picks a free one", &settings.port, 0, UINT16_MAX, NULL},
      {"--upstream", "HOST:PORT", "where connections go", NULL, 0, 0, &upstream},
      {"--connect-timeout-ms", "N", "to reach the upstream", &settings.connect_ms, 1, INT32_MAX,
       NULL},
      {"--idle-timeout-ms", "N", "with no bytes in either direction", &settings.idle_ms, 1,
       INT32_MAX, NULL},
      {"--grace-ms", "N", "for open connections, at shutdown", &settings.grace_ms, 0, INT32_MAX,
       NULL},
      {"--max-connections", "N", "at once; further ones wait", &settings.max_connections, 1,
       INT32_MAX, NULL},
      {0}};
  const program_t program = {
      "proxy", "--listen PORT --upstream HOST:PORT [OPTION]...",
      "Forwards TCP connections. SIGTERM or SIGINT stops it; SIGUSR1 prints its tasks.", options};
  int operand = read_arguments(&program, argc, argv);
  if (operand < argc) refuse_arguments("'%s' is not an option", argv[operand]);
  if (settings.port < 0 || !upstream) refuse_arguments("--listen and --upstream are required");
  settings.upstream = read_endpoint(upstream);
}

int main(int argc, char **argv) {
  read_settings(argc, argv);
  signal(SIGPIPE, SIG_IGN);  /* for the log: streams never raise it */
  struct rlimit descriptors; /* each connection takes two */
  if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
  }
  uv_loop_t *uv = uv_default_loop();
  ac_loop_t *loop = NULL;
  int error = ac_loop_new(uv, NULL, &loop);
  if (!error) {
    error = run_server(loop);
    ac_loop_close(loop, NULL, NULL);
  }
  if (error) {
    fprintf(stderr, "proxy: cannot serve on port %d: %s\n", (int)settings.port, uv_strerror(error));
  }
  uv_run(uv, UV_RUN_DEFAULT);
  return uv_loop_close(uv) != 0 || error;
}
