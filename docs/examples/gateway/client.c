/* A connection, and each of its requests from the first byte to the line in the log. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "gateway.h"

/* Every task inside a request finds its id, which is its name. The library's reports have
 * it too. */
void log_outcome(ac_loop_t *loop, const char *what, ac_result_t outcome) {
  char text[AC_TEXT_SIZE];
  fprintf(stderr, "%s %s: %s\n", ac_task_name(ac_current(loop)), what,
          ac_result_text(&outcome, text, sizeof text));
}

static void log_request(const request_t *self, ac_result_t outcome) {
  enum { SHOWN = 200 };
  char what[4 * SHOWN + 64];
  ac_chunk_t target = self->message.target;
  char *end = what + sprintf(what, "%s \"",
                             target.size ? http_method_str(self->message.parser.method) : "-");
  for (size_t i = 0; i < target.size && i < SHOWN; i++) {
    unsigned char byte = (unsigned char)target.data[i];
    if (isgraph(byte) && byte != '"' && byte != '\\') {
      *end++ = (char)byte;
    } else {
      end += sprintf(end, "\\x%02x", byte);
    }
  }
  sprintf(end, "\" %03u", self->status);
  log_outcome(self->client.loop, what, outcome);
}

ac_task_t *send_head(request_t *request, unsigned status, const char *lines, size_t size) {
  char head[HEAD_LIMIT + 128];
  request->status = status;
  request->keeps_alive &= !ac_token_is_cancelled(request->client.draining);
  memcpy(head, lines, size);
  size += (size_t)sprintf(head + size, "X-Request-Id: %s\r\nConnection: %s\r\n\r\n", request->id,
                          request->keeps_alive ? "keep-alive" : "close");
  return ac_put(request->client.stream, head, size);
}

ac_task_t *send_plain_head(request_t *request, unsigned status, const char *type, uint64_t size) {
  char lines[256];
  int length = snprintf(lines, sizeof lines,
                        "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %" PRIu64 "\r\n",
                        status, http_status_str(status), type, size);
  return send_head(request, status, lines, (size_t)length);
}

ac_task_t *send_text(request_t *request, unsigned status, const char *text) {
  size_t size = request->message.parser.method == HTTP_HEAD ? 0 : strlen(text);
  return ac_after(send_plain_head(request, status, "text/plain", strlen(text)),
                  ac_put(request->client.stream, text, size));
}

static ac_task_t *read_and_answer(ac_co_t *co, void *state) {
  static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
  request_t *self = *(request_t **)state;
  message_t *message = &self->message;
  AC_BEGIN(co);
  AC_AWAIT(co, ac_wait_for_ms(http_read_head(message), settings.header_ms));
  if (!message->is_whole) {
    if (message->expects_continue) AC_AWAIT(co, ac_put(message->from, go_on, sizeof go_on - 1));
    AC_AWAIT(co, ac_wait_for_idle_ms(http_read_body(message), settings.idle_ms));
  }
  self->keeps_alive = http_should_keep_alive(&message->parser);
  AC_AWAIT(co, route(self));
  if (!self->status) AC_RETURN(co, ac_error(500));
  AC_END(co);
}

static ac_task_t *apologise(ac_loop_t *loop, ac_result_t *failure, void *data) {
  request_t *self = data;
  self->keeps_alive = false;
  if (self->status || failure->error == UV_ECONNABORTED) {
    return NULL; /* too late, or nobody there */
  }
  unsigned status = self->message.is_whole ? 500 : 400;
  if (failure->status == AC_TIMEOUT) status = self->message.is_whole ? 504 : 408;
  if (failure->error >= 400 && failure->error < 600) status = (unsigned)failure->error;
  ac_task_t *reply =
      ac_wait_for_ms(send_text(self, status, http_status_str(status)), settings.idle_ms);
  return ac_after(reply, ac_ready(loop, *failure));
}

static ac_task_t *conclude(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  request_t *self = data;
  ((core_t *)self->client.data)->failures += outcome->status != AC_OK;
  log_request(self, *outcome);
  if (outcome->status == AC_OK) outcome->num = self->keeps_alive;
  free(self->message.body.data);
  ac_free(self);
  return NULL;
}

/* `num` is whether another request may follow. */
static ac_task_t *serve_request(const ac_client_t *client) {
  core_t *core = client->data;
  request_t *self = ac_alloc(client->loop, sizeof *self);
  if (!self) return ac_ready(client->loop, ac_error(UV_ENOMEM));
  memset(self, 0, offsetof(request_t, message));
  self->client = *client;
  self->number = ++core->requests;
  snprintf(self->id, sizeof self->id, "%d-%" PRIu64, (int)(core - cores), self->number);
  http_init(&self->message, HTTP_REQUEST, client->stream);
  self->message.body_limit = (uint64_t)settings.body_limit;
  ac_task_t *work = ac_coroutine(client->loop, read_and_answer, &self, sizeof(request_t *));
  work = ac_catch(ac_wait_for_ms(work, settings.request_ms), apologise, self);
  return ac_named(ac_finally(work, conclude, self), self->id);
}

static ac_task_t *converse(ac_co_t *co, void *state) {
  ac_client_t *client = state;
  AC_BEGIN(co);
  if (settings.tls) {
    AC_AWAIT(co, ac_wait_for_ms(ac_tls_accept(client->stream, settings.tls), settings.header_ms));
    client->stream = co->result.ptr;
  }
  do {
    AC_TRY(co, ac_wait_for_ms(ac_next_request(client->stream, client->draining), settings.idle_ms));
    if (co->result.num) AC_TRY(co, serve_request(client));
  } while (co->result.status == AC_OK && co->result.num);
  AC_END(co);
}

ac_task_t *serve_client(const ac_client_t *client) {
  ((core_t *)client->data)->connections++;
  return ac_coroutine(client->loop, converse, client, sizeof *client);
}
