/* The three answers: /metrics, /file, and for all else the upstream's. */
#include <inttypes.h>
#include <sys/stat.h>

#include "gateway.h"

/* Adds the fields of this hop to `lines`. They have room, whatever is passed on. */
ac_task_t *put_head(const request_t *request, ac_stream_t *to, const char *lines, uint64_t size,
                    bool keeps_alive) {
  char head[HEAD_LIMIT + 256];
  char *end = stpcpy(head, lines);
  if (size != AC_TO_END) end += sprintf(end, "Content-Length: %" PRIu64 "\r\n", size);
  end += sprintf(end, "X-Request-Id: %s\r\nConnection: %s\r\n\r\n", request->id,
                 keeps_alive ? "keep-alive" : "close");
  return ac_put(to, head, (size_t)(end - head));
}

static ac_task_t *send_head(request_t *request, unsigned status, const char *lines, uint64_t size) {
  request->status = status;
  request->message.keeps_alive &= !ac_token_is_cancelled(request->client.draining);
  return put_head(request, request->client.stream, lines, size, request->message.keeps_alive);
}

/* A status needs no reason phrase. */
static ac_task_t *send_plain_head(request_t *request, unsigned status, const char *type,
                                  uint64_t size) {
  char lines[HEAD_LIMIT];
  int length = snprintf(lines, sizeof lines, "HTTP/1.1 %u \r\nContent-Type: %s\r\n", status, type);
  return length < HEAD_LIMIT ? send_head(request, status, lines, size)
                             : ac_ready(request->client.loop, ac_error(UV_E2BIG));
}

ac_task_t *send_text(request_t *request, unsigned status, const char *text) {
  size_t size = request->message.parser.method == HTTP_HEAD ? 0 : strlen(text);
  return ac_after(send_plain_head(request, status, "text/plain", strlen(text)),
                  ac_put(request->client.stream, text, size));
}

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

AC_COROUTINE(send_metrics, totals_t) {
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
  message_t *reply;
} answer_t;

AC_COROUTINE(send_file, answer_t) {
  uv_fs_t about;
  ac_stream_t *file = NULL;
  AC_BEGIN(co);
  AC_TRY(co, ac_fs_open(co->loop, settings.file, UV_FS_O_RDONLY, 0));
  int error = co->result.error;
  if (!error) error = uv_fs_fstat(NULL, &about, (uv_file)co->result.num, NULL);
  if (!error && !S_ISREG(about.statbuf.st_mode)) error = UV_ENOENT;
  if (!error) error = ac_stream_open(co->loop, (uv_file)co->result.num, &file);
  if (error) AC_RETURN(co, ac_error(error == UV_ENOENT ? 404 : error));
  ac_move(&co->result); /* the descriptor is the stream's now */
  AC_OWN(co, self->file, file, ac_io_unref);
  self->size = about.statbuf.st_size;
  AC_AWAIT(co, send_plain_head(self->request, 200, "application/octet-stream", self->size));
  if (self->request->message.parser.method == HTTP_HEAD) self->size = 0;
  AC_AWAIT(co, ac_wait_for_idle_ms(ac_copy(self->file, self->request->client.stream, self->size),
                                   settings.idle_ms));
  if ((uint64_t)co->result.num < self->size) AC_RETURN(co, ac_error(UV_EOF));
  AC_END(co);
}

AC_COROUTINE(forward, answer_t) {
  static const char chunked[] = "Transfer-Encoding: chunked\r\n";
  message_t *reply = self->reply;
  AC_BEGIN(co);
  AC_TRY_LET(co, self->reply, ask_upstream(self->request));
  if (co->result.error) AC_RETURN(co, ac_error(co->result.status == AC_TIMEOUT ? 504 : 502));
  reply = self->reply;
  reply->to = self->request->client.stream;
  reply->loses_chunks = reply->is_chunked && !self->request->message.parser.http_minor;
  if (reply->is_chunked && !reply->loses_chunks) {
    memcpy(strchr(reply->head, '\0'), chunked, sizeof chunked);
  } else if (reply->stage != WHOLE && reply->size == AC_TO_END) {
    self->request->message.keeps_alive = false;
  }
  AC_AWAIT(co, send_head(self->request, reply->parser.status_code, reply->head, reply->size));
  if (reply->stage != WHOLE) AC_AWAIT(co, ac_wait_for_idle_ms(http_read(reply), settings.idle_ms));
  AC_FINALLY(co);
  /* With no length, a plain close would pass a part for the whole. */
  if (reply && co->status != AC_OK && reply->size == AC_TO_END) ac_reset_on_close(reply->to);
  AC_END(co);
}

static bool asks_for(const message_t *message, const char *path) {
  return (message->parser.method == HTTP_GET || message->parser.method == HTTP_HEAD) &&
         strcspn(message->target.data, "? ") == strlen(path) &&
         memcmp(message->target.data, path, strlen(path)) == 0;
}

/* TCP shows a client that only ends its writing side in the same way, so that has gone too. */
static ac_task_t *while_connected(const request_t *request, ac_task_t *work) {
  return ac_until(work, ac_hung_up(request->client.stream), UV_ECONNABORTED);
}

ac_task_t *route(request_t *request) {
  ac_loop_t *loop = request->client.loop;
  if (asks_for(&request->message, "/metrics")) {
    return AC_TASK(loop, send_metrics, .request = request);
  }
  if (settings.file && asks_for(&request->message, "/file")) {
    return AC_TASK(loop, send_file, .request = request);
  }
  return while_connected(request, AC_TASK(loop, forward, .request = request));
}
