/* The gateway, as it is but for its main.c, under every fault of the simulator. */
#include <stdlib.h>
#include <string.h>

#include "../../docs/examples/gateway/gateway.h"
#include "support/hosts.h"

TestSuite(gateway, .timeout = 120, .init = silence_stderr);

settings_t settings = {.cores = 1,
                       .header_ms = 10000,
                       .idle_ms = 60000,
                       .request_ms = 300000,
                       .hedge_ms = 200,
                       .grace_ms = 5000,
                       .body_limit = 1 << 20,
                       .upstream_count = 2,
                       .upstreams = {{"first", WEB_PORT}, {"second", WEB_PORT}}};
core_t cores[MAX_CORES];

static ac_task_t *run_gateway(ac_loop_t *loop, void *data) {
  ac_listener_t *listener = NULL;
  int error = ac_tcp_listen_shared(loop, "0.0.0.0", WEB_PORT, &listener);
  cores[0] = (core_t){0};
  return error ? ac_ready(loop, ac_error(error)) : serve(cores, listener);
}

typedef struct {
  ac_client_t client;
  char head[512];
} upstream_t;

static const char *reply_to(const char *head) {
  if (strstr(head, "/chunked")) {
    return "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n";
  }
  if (strstr(head, "HEAD")) return "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n";
  if (strstr(head, "/close")) return "HTTP/1.1 200 OK\r\n\r\nbye";
  return "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
}

AC_COROUTINE(answer, upstream_t) {
  ac_stream_t *stream = self->client.stream;
  AC_BEGIN(co);
  while (!strstr(self->head, "/close")) {
    memset(self->head, 0, sizeof self->head);
    AC_AWAIT(co, ac_read_until(stream, self->head, sizeof self->head - 1, "\r\n\r\n", 4));
    if (!co->result.num) break;
    if (strstr(self->head, "POST")) AC_AWAIT(co, ac_read_exactly(stream, self->head, 4));
    AC_AWAIT(co, ac_put(stream, reply_to(self->head), strlen(reply_to(self->head))));
  }
  AC_END(co);
}

static ac_task_t *handle(const ac_client_t *client) {
  return AC_TASK(client->loop, answer, .client = *client);
}

static ac_task_t *script(ac_loop_t *loop, void *tls) {
  static const turn_t turns[] = {
      {"GET / HTTP/1.1\r\nHost: a\r\n\r\n", "\r\n\r\nok"},
      {"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nbody", "\r\n\r\nok"},
      {"GET /chunked HTTP/1.1\r\nHost: a\r\n\r\n", "ok\r\n0\r\n\r\n"},
      {"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n",
       "\r\n\r\nok"},
      {"HEAD / HTTP/1.1\r\nHost: a\r\n\r\n", "keep-alive\r\n\r\n"},
      {"GET /close HTTP/1.1\r\nHost: a\r\n\r\n", "\r\n\r\nbye"},
      {0}};
  static service_t upstream = {.handler = handle};
  ac_detach(ac_sim_host(loop, "first", run_service, &upstream), NULL, NULL);
  ac_detach(ac_sim_host(loop, "second", run_service, &upstream), NULL, NULL);
  ac_detach(ac_sim_host(loop, "web", run_gateway, NULL), NULL, NULL);
  return talk(loop, &(talk_t){"web", turns, tls});
}

Test(gateway, survives_every_fault_over_six_requests) {
  ac_sim_options_t options = {.seeds = 100, .faults = AC_SIM_ALL, .host = "web"};
  cr_assert_gt(assert_clean(script, NULL, &options), 3000);
}

Test(gateway, survives_every_kind_of_fault_with_tls) {
  ac_sim_options_t options = {
      .seeds = 20, .faults = AC_SIM_ALL, .host = "web", .max_runs = getenv("ALL_POINTS") ? 0 : 400};
  settings.tls = web_context();
  cr_assert_gt(assert_clean(script, client_context(), &options), 300);
}
