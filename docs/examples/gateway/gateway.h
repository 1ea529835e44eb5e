/* What the parts of the gateway share. */
#ifndef GATEWAY_H
#define GATEWAY_H

#include <asynccancel/coroutine.h>

#include "../arguments.h"
#include "../certificate.h"
#include "http.h"

enum { MAX_CORES = 256, MAX_UPSTREAMS = 16, IDLE_CONNECTIONS = 256 };

typedef struct {
  int64_t cores, header_ms, idle_ms, request_ms, hedge_ms, body_limit;
  const char *file;
  SSL_CTX *tls;
  size_t upstream_count;
  endpoint_t upstreams[MAX_UPSTREAMS];
} settings_t;

typedef struct {
  const endpoint_t *upstream;
  ac_channel_t *idle; /* of streams */
} pool_t;

/* Only its own thread touches a core. Others go through its portal. */
typedef struct {
  uv_thread_t thread;
  uv_loop_t uv;
  ac_loop_t *loop;
  ac_portal_t *portal;
  ac_task_t *server;
  pool_t pools[MAX_UPSTREAMS];
  uint64_t connections, requests, failures;
} core_t;

typedef struct {
  ac_client_t client; /* whose `data` is its core */
  uint64_t number;    /* among those of its core */
  char id[32];
  unsigned status; /* once the reply has begun */
  bool keeps_alive;
  message_t message;
} request_t;

extern settings_t settings;
extern core_t cores[MAX_CORES];

/* client.c: the handler of ac_serve, a line of the log, and the parts of a reply. */
ac_task_t *serve_client(const ac_client_t *client);
void log_outcome(ac_loop_t *loop, const char *what, ac_result_t outcome);
ac_task_t *send_head(request_t *request, unsigned status, const char *lines, size_t size);
ac_task_t *send_plain_head(request_t *request, unsigned status, const char *type, uint64_t size);
ac_task_t *send_text(request_t *request, unsigned status, const char *text);

/* routes.c: answers a request that has been read. */
ac_task_t *route(request_t *request);

/* upstream.c: the value is an owned message_t, of which only the head has been read. */
ac_task_t *ask_upstream(request_t *request);

#endif
