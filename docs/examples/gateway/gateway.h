/* What the parts of the gateway share. */
#ifndef GATEWAY_H
#define GATEWAY_H

#include "../arguments.h"
#include "../certificate.h"
#include "http.h"

enum { MAX_CORES = 256, MAX_UPSTREAMS = 16, IDLE_CONNECTIONS = 256 };

typedef struct {
  int64_t cores, header_ms, idle_ms, request_ms, hedge_ms, grace_ms, body_limit;
  const char *file;
  SSL_CTX *tls;
  size_t upstream_count;
  endpoint_t upstreams[MAX_UPSTREAMS];
} settings_t;

/* Only its own thread touches a core. Others go through its portal. */
typedef struct {
  ac_portal_t *portal;
  ac_channel_t *idle[MAX_UPSTREAMS]; /* the pools of streams */
  uint64_t connections, requests, failures;
} core_t;

typedef struct {
  ac_client_t client; /* whose `data` is its core */
  uint64_t number;    /* among those of its core */
  char id[32];
  unsigned status; /* once the reply has begun */
  message_t message;
} request_t;

extern settings_t settings;
extern core_t cores[MAX_CORES];

/* client.c. The server consumes the listener, and runs until a signal. */
ac_task_t *serve(core_t *core, ac_listener_t *listener);
void log_outcome(ac_loop_t *loop, const char *what, ac_result_t outcome);

/* routes.c. `route` answers a request that has been read. */
ac_task_t *route(request_t *request);
ac_task_t *send_text(request_t *request, unsigned status, const char *text);
ac_task_t *put_head(const request_t *request, ac_stream_t *to, const char *lines, uint64_t size,
                    bool keeps_alive);

/* upstream.c. The value is an owned message_t, of which only the head has been read. */
ac_task_t *ask_upstream(request_t *request);

#endif
