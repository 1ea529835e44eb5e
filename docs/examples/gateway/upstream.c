/* Asking the upstreams: a pool of connections for each, and a second try beside a slow first. */
#include "gateway.h"

typedef struct {
  message_t reply;
  const request_t *request;
  pool_t *pool;
  bool is_sent;
} exchange_t;

/* Only a connection whose exchange went to its end can take another request. */
static void end_exchange(void *data) {
  exchange_t *self = data;
  const message_t *reply = &self->reply;
  ac_result_t stream = ac_ok_ptr(reply->from, ac_io_unref);
  if (self->is_sent && reply->is_whole && reply->size != AC_TO_END &&
      http_should_keep_alive(&reply->parser)) {
    ac_try_send(self->pool->idle, &stream);
  }
  ac_result_clear(&stream);
  ac_free(self);
}

static ac_task_t *begin_exchange(ac_loop_t *loop, ac_result_t *stream, void *pool) {
  exchange_t *self = ac_alloc(loop, sizeof *self);
  if (!self) return ac_ready(loop, ac_error(UV_ENOMEM));
  http_init(&self->reply, HTTP_RESPONSE, ac_take(stream));
  self->pool = pool;
  self->is_sent = false;
  return ac_ready(loop, ac_ok_ptr(self, end_exchange));
}

static ac_task_t *take_connection(ac_loop_t *loop, ac_result_t *result, void *data) {
  pool_t *pool = data;
  for (ac_result_t idle; ac_try_receive(pool->idle, &idle) == 0; ac_result_clear(&idle)) {
    /* One that has something to say has been closed by its server. */
    if (ac_try_read(idle.ptr, &(char){0}, 1) == UV_EAGAIN) return ac_ready(loop, idle);
  }
  return ac_tcp_connect(loop, pool->upstream->host, pool->upstream->port);
}

static ac_task_t *log_failure(ac_loop_t *loop, ac_result_t *failure, void *data) {
  log_outcome(loop, "upstream", *failure);
  return NULL;
}

static ac_task_t *connect_to(request_t *request, size_t nth) {
  core_t *core = request->client.data;
  pool_t *pool = &core->pools[(request->number + nth) % settings.upstream_count];
  ac_task_t *stream = ac_wait_for_ms(ac_call(core->loop, take_connection, pool), settings.idle_ms);
  return ac_then(ac_catch(stream, log_failure, NULL), begin_exchange, pool);
}

static ac_task_t *send_request(const request_t *request, ac_stream_t *to) {
  const message_t *message = &request->message;
  char head[HEAD_LIMIT + 192];
  char *end = (char *)memcpy(head, message->head, message->head_size) + message->head_size;
  if (message->parser.flags & (F_CHUNKED | F_CONTENTLENGTH)) {
    end += sprintf(end, "Content-Length: %zu\r\n", message->body.size);
  }
  end += sprintf(end, "X-Request-Id: %s\r\nConnection: keep-alive\r\n\r\n", request->id);
  ac_task_t *put = ac_put(to, head, (size_t)(end - head));
  return message->body.size ? ac_after(put, ac_write(to, message->body.data, message->body.size))
                            : put;
}

/* An upstream may answer before it has read the request, so only the reply ends the exchange. */
static ac_task_t *stand_by(ac_loop_t *loop, ac_result_t *sent, void *exchange) {
  ((exchange_t *)exchange)->is_sent = sent->status == AC_OK;
  return ac_sleep_ms(loop, AC_FOREVER);
}

static ac_task_t *read_until_final(ac_loop_t *loop, ac_result_t *last, void *data) {
  exchange_t *self = data;
  if (self->reply.parser.status_code >= 200) return NULL;
  http_init(&self->reply, HTTP_RESPONSE, self->reply.from);
  self->reply.answers_head = self->request->message.parser.method == HTTP_HEAD;
  return http_read_head(&self->reply);
}

static ac_task_t *ask(ac_loop_t *loop, ac_result_t *exchange, void *request) {
  exchange_t *self = exchange->ptr;
  self->request = request;
  ac_task_t *send = ac_then(send_request(request, self->reply.from), stand_by, self);
  ac_task_t *both =
      AC_RACE(loop, ac_catch(send, stand_by, self), ac_repeat(loop, read_until_final, self));
  both = ac_catch(ac_wait_for_idle_ms(both, settings.idle_ms), log_failure, NULL);
  return ac_after(both, ac_ready(loop, *exchange));
}

ac_task_t *ask_upstream(request_t *request) {
  ac_loop_t *loop = request->client.loop;
  ac_task_t *first = connect_to(request, 0);
  ac_task_t *second = connect_to(request, 1);
  int64_t stagger_ms = settings.upstream_count > 1 ? settings.hedge_ms : AC_FOREVER;
  unsigned method = request->message.parser.method;
  if (method == HTTP_GET || method == HTTP_HEAD) {
    return AC_ANY(loop, stagger_ms, ac_then(first, ask, request), ac_then(second, ask, request));
  }
  /* Any other request may change something, so only its connect is tried twice. */
  return ac_then(AC_ANY(loop, stagger_ms, first, second), ask, request);
}
