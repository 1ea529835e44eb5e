/* Asking the upstreams: a pool of connections for each, and a second try beside a slow first. */
#include <stdlib.h>

#include "gateway.h"

typedef struct {
  message_t reply;
  ac_channel_t *pool;
  bool is_reused, is_sent;
} exchange_t;

typedef struct {
  request_t *request;
  size_t nth;
  bool is_repeatable;
  exchange_t *exchange;
} attempt_t;

/* Only a connection whose exchange went to its end can take another request. */
static void end_exchange(void *data) {
  exchange_t *self = data;
  ac_result_t stream = ac_ok_ptr(self->reply.from, ac_io_unref);
  if (!self->is_sent) ac_reset_on_close(self->reply.from);
  if (self->pool && self->is_sent && self->reply.stage == WHOLE && self->reply.keeps_alive) {
    ac_try_send(self->pool, &stream);
  }
  ac_result_clear(&stream);
  free(self->reply.body.data);
  ac_free(self);
}

AC_COROUTINE(take_connection, attempt_t) {
  size_t which = (self->request->number + self->nth) % settings.upstream_count;
  const endpoint_t *to = &settings.upstreams[which];
  ac_channel_t *pool = ((core_t *)self->request->client.data)->idle[which];
  ac_result_t idle = {0};
  AC_BEGIN(co);
  /* One that has something to say has been closed by its server. */
  while (pool && ac_try_receive(pool, &idle) == 0 &&
         ac_try_read(idle.ptr, &(char){0}, 1) != UV_EAGAIN) {
    ac_result_clear(&idle);
  }
  if (!idle.drop) {
    AC_AWAIT(co, ac_wait_for_ms(ac_tcp_connect(co->loop, to->host, to->port), settings.idle_ms));
  }
  exchange_t *exchange = ac_alloc(co->loop, sizeof *exchange);
  if (!exchange) AC_RETURN(co, (ac_result_clear(&idle), ac_error(UV_ENOMEM)));
  exchange->pool = pool;
  exchange->is_reused = idle.drop;
  exchange->is_sent = true;
  http_init(&exchange->reply, HTTP_RESPONSE, idle.drop ? idle.ptr : ac_take(&co->result));
  AC_RETURN(co, ac_ok_ptr(exchange, end_exchange));
  AC_END(co);
}

/* A put does not wait for the peer, so an upstream can answer before it has read the request. */
AC_COROUTINE(ask, attempt_t) {
  const message_t *asked = &self->request->message;
  message_t *reply = &self->exchange->reply;
  AC_BEGIN(co);
  AC_AWAIT(co, put_head(self->request, reply->from, asked->head,
                        asked->is_chunked ? asked->body.size : asked->size, true));
  self->exchange->is_sent = !asked->body.size;
  if (asked->body.size) AC_AWAIT(co, ac_put(reply->from, asked->body.data, asked->body.size));
  while (reply->parser.status_code < 200) {
    http_init(reply, HTTP_RESPONSE, reply->from);
    reply->answers_head = asked->parser.method == HTTP_HEAD;
    AC_AWAIT(co, http_read(reply));
  }
  if (asked->body.size) AC_TRY(co, ac_wait_for_ms(ac_flush(reply->from), 0));
  self->exchange->is_sent = !co->result.error;
  AC_RETURN(co, ac_ok(0));
  AC_END(co);
}

static ac_task_t *log_failure(ac_loop_t *loop, ac_result_t *failure, void *data) {
  log_outcome(loop, "upstream", *failure);
  return NULL;
}

static ac_task_t *hedged(ac_task_t *first, ac_task_t *second) {
  return AC_ANY(ac_task_loop(first), settings.upstream_count > 1 ? settings.hedge_ms : AC_FOREVER,
                ac_catch(first, log_failure, NULL), ac_catch(second, log_failure, NULL));
}

/* A request that may change something is sent once, so only its connect is tried twice. Any other
 * is sent again if a pooled connection turns out to have gone. */
AC_COROUTINE(attempt, attempt_t) {
  AC_BEGIN(co);
  do {
    ac_task_t *connection = AC_TASK_FROM(co->loop, take_connection, self);
    if (!self->is_repeatable) {
      connection = hedged(connection,
                          AC_TASK(co->loop, take_connection, .request = self->request, .nth = 1));
    }
    AC_LET(co, self->exchange, connection);
    AC_TRY(co, ac_wait_for_idle_ms(AC_TASK_FROM(co->loop, ask, self), settings.idle_ms));
  } while (co->result.status == AC_ERROR && self->is_repeatable && self->exchange->is_reused);
  AC_RETURN(co, co->result.error ? co->result : AC_MOVE(co, self->exchange));
  AC_END(co);
}

ac_task_t *ask_upstream(request_t *request) {
  ac_loop_t *loop = request->client.loop;
  unsigned method = request->message.parser.method;
  if (method != HTTP_GET && method != HTTP_HEAD) {
    return ac_catch(AC_TASK(loop, attempt, .request = request), log_failure, NULL);
  }
  return hedged(AC_TASK(loop, attempt, request, 0, true, NULL),
                AC_TASK(loop, attempt, request, 1, true, NULL));
}
