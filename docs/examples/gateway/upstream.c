/* Asking the upstreams: a pool of connections for each, and a second try beside a slow first. */
#include "gateway.h"

typedef struct {
  message_t reply;
  pool_t *pool;
} exchange_t;

/* Only a connection whose reply was read to its end can take another request. */
static void end_exchange(void *data) {
  exchange_t *self = data;
  ac_result_t stream = ac_ok_ptr(self->reply.from, ac_io_unref);
  if (self->reply.is_whole && http_should_keep_alive(&self->reply.parser)) {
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
  return ac_ready(loop, ac_error(502));
}

static ac_task_t *connect_to(request_t *request, size_t nth) {
  core_t *core = request->client.data;
  pool_t *pool = &core->pools[(core->requests + nth) % settings.upstream_count];
  ac_task_t *stream = ac_call(core->loop, take_connection, pool);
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

typedef struct {
  const request_t *request;
  ac_result_t exchange;
} attempt_t;

static ac_task_t *attempt(ac_co_t *co, void *state) {
  attempt_t *self = state;
  message_t *reply = self->exchange.ptr;
  AC_BEGIN(co);
  AC_TRY(co, send_request(self->request, reply->from)); /* it may have answered before it closed */
  do {
    http_init(reply, HTTP_RESPONSE, reply->from);
    reply->answers_head = self->request->message.parser.method == HTTP_HEAD;
    AC_AWAIT(co, http_read_head(reply));
  } while (reply->parser.status_code / 100 == 1);
  AC_RETURN(co, self->exchange);
  AC_END(co);
}

static ac_task_t *ask(ac_loop_t *loop, ac_result_t *exchange, void *request) {
  ac_task_t *task =
      ac_coroutine(loop, attempt, &(attempt_t){request, *exchange}, sizeof(attempt_t));
  return ac_catch(task, log_failure, NULL);
}

ac_task_t *ask_upstream(request_t *request) {
  ac_loop_t *loop = request->client.loop;
  ac_task_t *first = connect_to(request, 0);
  ac_task_t *second = connect_to(request, 1);
  unsigned method = request->message.parser.method;
  if (method == HTTP_GET || method == HTTP_HEAD) {
    return AC_ANY(loop, settings.hedge_ms, ac_then(first, ask, request),
                  ac_then(second, ask, request));
  }
  /* Any other request may change something, so only its connect is tried twice. */
  return ac_then(AC_ANY(loop, settings.hedge_ms, first, second), ask, request);
}
