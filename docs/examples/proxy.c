/* A TCP proxy that can terminate TLS: ac_serve, ac_relay, and a shutdown in stages. */
#include <asynccancel.h>
#include <asynccancel/tls.h>
#include <signal.h>
#include <sys/resource.h>

#include "arguments.h"
#include "certificate.h"

static struct {
  int64_t port, connect_ms, idle_ms, grace_ms, max_connections;
  endpoint_t upstream;
  SSL_CTX *tls;
} settings = {
    .port = -1, .connect_ms = 5000, .idle_ms = 60000, .grace_ms = 5000, .max_connections = 10000};

/* A peer that goes away or falls silent is routine. The server reports any other failure. */
static ac_task_t *shrug(ac_loop_t *loop, ac_result_t *failure, void *data) {
  return ac_ready(loop, ac_ok(0));
}

static ac_task_t *relay(ac_loop_t *loop, ac_result_t *upstream, void *client) {
  ac_task_t *both_ways = ac_relay(client, upstream->ptr);
  ac_result_clear(upstream); /* the relay has its own reference, so this saves memory */
  return ac_catch(ac_wait_for_idle_ms(both_ways, settings.idle_ms), shrug, NULL);
}

static ac_task_t *forward(ac_loop_t *loop, ac_stream_t *client) {
  ac_task_t *connect = ac_tcp_connect(loop, settings.upstream.host, settings.upstream.port);
  return ac_then(ac_wait_for_ms(connect, settings.connect_ms), relay, client);
}

static ac_task_t *forward_decrypted(ac_loop_t *loop, ac_result_t *client, void *data) {
  return forward(loop, client->ptr);
}

static ac_task_t *handle(const ac_client_t *client) {
  if (!settings.tls) return forward(client->loop, client->stream);
  return ac_then(ac_tls_accept(client->stream, settings.tls), forward_decrypted, NULL);
}

static ac_task_t *dump_on_signal(ac_loop_t *loop, ac_result_t *last, void *catcher) {
  if (last->num == SIGUSR1) ac_dump(loop, stderr);
  return ac_signal_wait(catcher);
}

static int run_server(ac_loop_t *loop) {
  ac_listener_t *listener = NULL;
  ac_signal_t *usr1 = NULL;
  int error = ac_signal_open(loop, SIGUSR1, &usr1);
  if (!error) {
    ac_detach(ac_defer(ac_repeat(loop, dump_on_signal, usr1), ac_io_unref, usr1), NULL, NULL);
  }
  if (!error) error = ac_tcp_listen(loop, "localhost", (int)settings.port, &listener);
  if (error) return error;
  int port = ac_io_port(listener);

  ac_serve_options_t options = {.max_connections = (size_t)settings.max_connections};
  ac_task_t *server = ac_serve_until_signal(listener, handle, NULL, settings.grace_ms, &options);
  printf("port %d\n", port);
  fflush(stdout);
  ac_result_t outcome = ac_run(server);
  return outcome.status == AC_CANCELLED ? 0 : outcome.error;
}

static void read_settings(int argc, char **argv) {
  const char *upstream = NULL;
  const char *certificate = NULL;
  const char *key = NULL;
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
      {"--tls-cert", "FILE", "PEM; then clients speak TLS", NULL, 0, 0, &certificate},
      {"--tls-key", "FILE", "PEM, for that certificate", NULL, 0, 0, &key},
      {0}};
  const program_t program = {
      "proxy", "--listen PORT --upstream HOST:PORT [OPTION]...",
      "Forwards TCP connections. SIGTERM or SIGINT stops it; SIGUSR1 prints its tasks.", options};
  int operand = read_arguments(&program, argc, argv);
  if (operand < argc) refuse_arguments("'%s' is not an option", argv[operand]);
  if (settings.port < 0 || !upstream) refuse_arguments("--listen and --upstream are required");
  settings.upstream = read_endpoint(upstream);
  settings.tls = read_certificate(certificate, key);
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
  SSL_CTX_free(settings.tls);
  return uv_loop_close(uv) != 0 || error;
}
