/* An HTTP/1.1 gateway: its settings, and a loop for each core. Each loop hears the
 * signals itself. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "gateway.h"

settings_t settings = {.header_ms = 10000,
                       .idle_ms = 60000,
                       .request_ms = 300000,
                       .hedge_ms = 200,
                       .grace_ms = 5000,
                       .body_limit = 1 << 20};
core_t cores[MAX_CORES];

static const char *address = "127.0.0.1";
static int64_t port = -1;

static void read_settings(int argc, char **argv) {
  const char *certificate = NULL;
  const char *key = NULL;
  unsigned available = uv_available_parallelism();
  settings.cores = available < MAX_CORES ? available : MAX_CORES;
  const option_t options[] = {
      {"--listen", "PORT", "0 picks a free one", &port, 0, UINT16_MAX, NULL},
      {"--address", "IP", "to listen on, instead of 127.0.0.1", NULL, 0, 0, &address},
      {"--cores", "N", "each runs a loop", &settings.cores, 1, MAX_CORES, NULL},
      {"--file", "FILE", "is served as /file", NULL, 0, 0, &settings.file},
      {"--header-ms", "N", "for a handshake, and for a head", &settings.header_ms, 1, INT32_MAX,
       NULL},
      {"--idle-ms", "N", "with no bytes, from a client or an upstream", &settings.idle_ms, 1,
       INT32_MAX, NULL},
      {"--request-ms", "N", "for a request and its reply", &settings.request_ms, 1, INT32_MAX,
       NULL},
      {"--hedge-ms", "N", "until the next upstream is asked too", &settings.hedge_ms, 1, INT32_MAX,
       NULL},
      {"--grace-ms", "N", "for open requests, at shutdown", &settings.grace_ms, 0, INT32_MAX, NULL},
      {"--body-limit", "BYTES", "of a request", &settings.body_limit, 0, INT32_MAX, NULL},
      {"--tls-cert", "FILE", "PEM; then clients speak TLS", NULL, 0, 0, &certificate},
      {"--tls-key", "FILE", "PEM, for that certificate", NULL, 0, 0, &key},
      {0}};
  const program_t program = {
      "gateway", "--listen PORT [OPTION]... HOST:PORT...",
      "Passes HTTP to upstreams, and serves /metrics. SIGTERM or SIGINT stops it.", options};
  int operand = read_arguments(&program, argc, argv);
  if (port < 0) refuse_arguments("--listen is required");
  if (operand == argc || argc - operand > MAX_UPSTREAMS) {
    refuse_arguments("name from 1 to %d upstreams", MAX_UPSTREAMS);
  }
  while (operand < argc) {
    settings.upstreams[settings.upstream_count++] = read_endpoint(argv[operand++]);
  }
  if (settings.file && access(settings.file, R_OK) != 0) {
    refuse_arguments("cannot read '%s': %s", settings.file, strerror(errno));
  }
  settings.tls = read_certificate(certificate, key);
}

static void check(int error) {
  if (!error) return;
  fprintf(stderr, "gateway: cannot serve on %s port %d: %s\n", address, (int)port,
          uv_strerror(error));
  _Exit(1);
}

static ac_task_t *prepare_core(core_t *core, uv_loop_t *uv) {
  ac_loop_t *loop = NULL;
  ac_listener_t *listener = NULL;
  check(uv_loop_init(uv));
  check(ac_loop_new(uv, NULL, &loop));
  check(ac_portal_new(loop, &core->portal));
  if (core == cores) { /* or it would share the port with another gateway, unnoticed */
    check(ac_tcp_listen(loop, address, (int)port, &listener));
    port = ac_io_port(listener);
    ac_io_unref(listener);
  }
  check(ac_tcp_listen_shared(loop, address, (int)port, &listener));
  return serve(core, listener);
}

static void run_core(void *server) {
  ac_loop_t *loop = ac_task_loop(server);
  uv_loop_t *uv = ac_loop_uv(loop);
  ac_result_t outcome = ac_run(server);
  check(outcome.status == AC_CANCELLED ? 0 : outcome.error);
  ac_loop_close(loop, NULL, NULL);
  uv_run(uv, UV_RUN_DEFAULT);
  check(uv_loop_close(uv));
}

int main(int argc, char **argv) {
  static uv_loop_t loops[MAX_CORES];
  ac_task_t *servers[MAX_CORES];
  uv_thread_t threads[MAX_CORES];
  read_settings(argc, argv);
  signal(SIGPIPE, SIG_IGN); /* for the log: streams never raise it */
  const int64_t count = settings.cores;
  for (int i = 0; i < count; i++) servers[i] = prepare_core(&cores[i], &loops[i]);
  printf("port %d\n", (int)port);
  fflush(stdout);
  for (int i = 0; i < count; i++) check(uv_thread_create(&threads[i], run_core, servers[i]));
  for (int i = 0; i < count; i++) uv_thread_join(&threads[i]);
  for (int i = 0; i < count; i++) ac_portal_release(cores[i].portal);
  SSL_CTX_free(settings.tls);
  return 0;
}
