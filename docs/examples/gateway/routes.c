/* The three answers: /metrics, /file, and for all else the upstream's. */
#include <inttypes.h>
#include <sys/stat.h>

#include "gateway.h"

typedef struct {
  request_t *request;
  const core_t *core;
  uint64_t connections, requests, failures, tasks, deadlines, objects;
} totals_t;

static ac_task_t *add_own(ac_loop_t *loop, ac_result_t *result, void *data) {
  totals_t *totals = data;
  ac_counters_t counters = ac_counters(loop);
  totals->connections += totals->core->connections;
  totals->requests += totals->core->requests;
  totals->failures += totals->core->failures;
  totals->tasks += counters.live_tasks;
  totals->deadlines += counters.deadlines_fired;
  totals->objects += ac_io_count(loop);
  return NULL;
}

static ac_task_t *send_metrics(ac_co_t *co, void *state) {
  totals_t *self = state;
  char text[512];
  AC_BEGIN(co);
  for (self->core = cores; self->core < cores + settings.cores; self->core++) {
    AC_TRY(co, ac_run_on(co->loop, self->core->portal, add_own, self)); /* it may have drained */
  }
  snprintf(text, sizeof text,
           "gateway_connections_total %" PRIu64 "\ngateway_requests_total %" PRIu64
           "\ngateway_failures_total %" PRIu64 "\ngateway_deadlines_total %" PRIu64
           "\ngateway_tasks %" PRIu64 "\ngateway_io_objects %" PRIu64 "\n",
           self->connections, self->requests, self->failures, self->deadlines, self->tasks,
           self->objects);
  AC_RETURN_FROM(co, send_text(self->request, 200, text));
  AC_END(co);
}

typedef struct {
  request_t *request;
  ac_stream_t *file;
  uint64_t size;
} download_t;

static ac_task_t *send_file(ac_co_t *co, void *state) {
  download_t *self = state;
  uv_fs_t about;
  AC_BEGIN(co);
  AC_TRY(co, ac_fs_open(co->loop, settings.file, UV_FS_O_RDONLY, 0));
  int error = co->result.error;
  if (!error) error = uv_fs_fstat(NULL, &about, (uv_file)co->result.num, NULL);
  if (!error && !S_ISREG(about.statbuf.st_mode)) error = UV_ENOENT;
  if (!error) error = ac_stream_open(co->loop, (uv_file)co->result.num, &self->file);
  if (error) AC_RETURN(co, ac_error(error == UV_ENOENT ? 404 : error));
  ac_move(&co->result); /* the descriptor is the stream's now */
  self->size = about.statbuf.st_size;
  AC_AWAIT(co, send_plain_head(self->request, 200, "application/octet-stream", self->size));
  if (self->request->message.parser.method == HTTP_HEAD) self->size = 0;
  AC_AWAIT(co, ac_wait_for_idle_ms(ac_copy(self->file, self->request->client.stream, self->size),
                                   settings.idle_ms));
  if ((uint64_t)co->result.num < self->size) AC_RETURN(co, ac_error(UV_EOF));
  AC_FINALLY(co);
  ac_io_unref(self->file);
  AC_END(co);
}

/* TCP shows a client that only ends its writing side in the same way, so that has gone too. */
static ac_task_t *give_up(ac_loop_t *loop, ac_result_t *hang_up, void *data) {
  return ac_ready(loop, ac_error(UV_ECONNABORTED));
}

static ac_task_t *while_connected(const request_t *request, ac_task_t *work) {
  return AC_RACE(request->client.loop, work,
                 ac_then(ac_hung_up(request->client.stream), give_up, NULL));
}

typedef struct {
  request_t *request;
  message_t *reply;
} forward_t;

static ac_task_t *forward(ac_co_t *co, void *state) {
  forward_t *self = state;
  message_t *reply = self->reply;
  AC_BEGIN(co);
  AC_TRY(co, ask_upstream(self->request));
  if (co->result.error) AC_RETURN(co, ac_error(co->result.status == AC_TIMEOUT ? 504 : 502));
  reply = self->reply = co->result.ptr;
  reply->to = self->request->client.stream;
  self->request->keeps_alive &= reply->size != AC_TO_END;
  AC_AWAIT(co, send_head(self->request, reply->parser.status_code, reply->head, reply->head_size));
  AC_AWAIT(co, ac_wait_for_idle_ms(http_read_body(reply), settings.idle_ms));
  AC_FINALLY(co);
  /* With no length, a plain close would pass a part for the whole. */
  if (reply && !reply->is_whole && reply->size == AC_TO_END) ac_reset_on_close(reply->to);
  AC_END(co);
}

static bool asks_for(const message_t *message, const char *path) {
  return (message->parser.method == HTTP_GET || message->parser.method == HTTP_HEAD) &&
         strcspn(message->target.data, "? ") == strlen(path) &&
         memcmp(message->target.data, path, strlen(path)) == 0;
}

ac_task_t *route(request_t *request) {
  ac_loop_t *loop = request->client.loop;
  if (asks_for(&request->message, "/metrics")) {
    return ac_coroutine(loop, send_metrics, &(totals_t){.request = request}, sizeof(totals_t));
  }
  if (settings.file && asks_for(&request->message, "/file")) {
    return ac_coroutine(loop, send_file, &(download_t){.request = request}, sizeof(download_t));
  }
  return while_connected(
      request, ac_coroutine(loop, forward, &(forward_t){.request = request}, sizeof(forward_t)));
}
