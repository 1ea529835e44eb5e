/* The server, a connection, and each request from its first byte to its line in the log. */
#include <inttypes.h>
#include <stdlib.h>

#include "gateway.h"

/* Every task inside a request finds its id, which is its name. Reports have it too. */
void log_outcome(ac_loop_t *loop, const char *what, ac_result_t outcome) {
  char text[AC_TEXT_SIZE];
  fprintf(stderr, "%s %s: %s\n", ac_task_name(ac_current(loop)), what,
          ac_result_text(&outcome, text, sizeof text));
}

AC_COROUTINE(read_and_answer, request_t) {
  static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
  message_t *message = &self->message;
  AC_BEGIN(co);
  AC_AWAIT(co, ac_wait_for_ms(http_read(message), settings.header_ms));
  if (message->stage != WHOLE) {
    if (message->expects_continue) AC_AWAIT(co, ac_put(message->from, go_on, sizeof go_on - 1));
    AC_AWAIT(co, ac_wait_for_idle_ms(http_read(message), settings.idle_ms));
  }
  AC_AWAIT(co, route(self));
  if (!self->status) AC_RETURN(co, ac_error(500));
  AC_END(co);
}

static ac_task_t *apologise(ac_loop_t *loop, ac_result_t *failure, void *data) {
  request_t *self = data;
  if (self->status || failure->error == UV_ECONNABORTED) {
    return NULL; /* too late, or nobody there */
  }
  bool is_read = self->message.stage == WHOLE;
  unsigned status = failure->error == UV_ENOMEM ? 503 : is_read ? 500 : 400;
  if (failure->status == AC_TIMEOUT) status = is_read ? 504 : 408;
  if (failure->error >= 400 && failure->error < 600) status = (unsigned)failure->error;
  self->message.keeps_alive = false;
  ac_task_t *reply = ac_wait_for_ms(send_text(self, status, ""), settings.idle_ms);
  return ac_after(reply, ac_ready(loop, *failure));
}

/* llhttp lets only visible ASCII into a target, so it cannot forge a line of the log. */
static ac_task_t *conclude(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  request_t *self = data;
  ac_chunk_t target = self->message.target;
  char what[256];
  snprintf(what, sizeof what, "%s \"%.*s\" %03u",
           target.size ? llhttp_method_name(self->message.parser.method) : "-",
           target.size < 200 ? (int)target.size : 200, target.size ? target.data : "",
           self->status);
  log_outcome(loop, what, *outcome);
  ((core_t *)self->client.data)->failures += outcome->status != AC_OK;
  if (outcome->status == AC_OK) outcome->num = self->message.keeps_alive;
  free(self->message.body.data);
  ac_free(self);
  return NULL;
}

/* `num` is whether the connection goes on. Empty lines are no request: clients send them after a
 * body. */
static ac_task_t *serve_request(const ac_client_t *client) {
  core_t *core = client->data;
  char first = *ac_peek(client->stream).data;
  if (first == '\r' || first == '\n') {
    ac_consume(client->stream, 1);
    return ac_ready(client->loop, ac_ok(true));
  }
  request_t *self = ac_alloc(client->loop, sizeof *self);
  if (!self) return ac_ready(client->loop, ac_error(UV_ENOMEM));
  self->client = *client;
  self->status = 0;
  self->number = ++core->requests;
  snprintf(self->id, sizeof self->id, "%d-%" PRIu64, (int)(core - cores), self->number);
  http_init(&self->message, HTTP_REQUEST, client->stream);
  self->message.body_limit = (uint64_t)settings.body_limit;
  ac_task_t *work =
      ac_wait_for_ms(AC_TASK_ON(client->loop, read_and_answer, self), settings.request_ms);
  return ac_named(ac_finally(ac_catch(work, apologise, self), conclude, self), self->id);
}

AC_COROUTINE(converse, ac_client_t) {
  AC_BEGIN(co);
  ((core_t *)self->data)->connections++;
  if (settings.tls) {
    AC_LET(co, self->stream,
           ac_wait_for_ms(ac_tls_accept(self->stream, settings.tls), settings.header_ms));
  }
  do {
    AC_TRY(co, ac_wait_for_ms(ac_next_request(self->stream, self->draining), settings.idle_ms));
    if (co->result.num) AC_TRY(co, serve_request(self));
  } while (co->result.status == AC_OK && co->result.num);
  AC_END(co);
}

static ac_task_t *serve_client(const ac_client_t *client) {
  return AC_TASK_FROM(client->loop, converse, client);
}

static void empty_pools(void *core) {
  for (size_t i = 0; i < settings.upstream_count; i++) ac_channel_unref(((core_t *)core)->idle[i]);
}

ac_task_t *serve(core_t *core, ac_listener_t *listener) {
  for (size_t i = 0; i < settings.upstream_count; i++) {
    core->idle[i] = ac_channel_new(ac_io_loop(listener), IDLE_CONNECTIONS); /* or it has no pool */
  }
  return ac_defer(ac_serve_until_signal(listener, serve_client, core, settings.grace_ms, NULL),
                  empty_pools, core);
}
