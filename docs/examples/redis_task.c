#include "redis_task.h"

#include <hiredis/async.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ABANDONED = 10000 }; /* a server that has stalled must not fill our memory */

typedef struct {
  redis_t *redis;
  ac_chunk_t key;
  bool abandoned;
} command_t;

/* ---- The socket. The libuv adapter of hiredis 0.14 ignores an error on it, and so never learns
 * that a connection was refused. ---- */

typedef struct {
  uv_poll_t poll;
  redisAsyncContext *context; /* NULL once hiredis has freed it */
  int events;
} socket_t;

static void on_ready(uv_poll_t *poll, int status, int events) {
  const socket_t *self = (socket_t *)poll;
  if (status < 0 || events & UV_READABLE) redisAsyncHandleRead(self->context);
  if (self->context && events & UV_WRITABLE) redisAsyncHandleWrite(self->context);
}

static void watch(socket_t *self, int add, int remove) {
  self->events = (self->events | add) & ~remove;
  uv_poll_start(&self->poll, self->events, on_ready);
}

static void add_read(void *self) {
  watch(self, UV_READABLE, 0);
}

static void add_write(void *self) {
  watch(self, UV_WRITABLE, 0);
}

static void remove_write(void *self) {
  watch(self, 0, UV_WRITABLE);
}

static void free_socket(uv_handle_t *self) {
  free(self);
}

static void detach(void *self) {
  ((socket_t *)self)->context = NULL;
  uv_close(self, free_socket);
}

static bool attach(redisAsyncContext *context, uv_loop_t *uv) {
  socket_t *self = calloc(1, sizeof *self);
  if (!self || uv_poll_init(uv, &self->poll, context->c.fd) != 0) {
    free(self);
    return false;
  }
  self->context = context;
  context->ev.data = self;
  context->ev.addRead = add_read;
  context->ev.addWrite = add_write;
  context->ev.delWrite = remove_write;
  context->ev.cleanup = detach;
  return true;
}

/* ---- The connection ---- */

static void forget_context(const redisAsyncContext *context, int status) {
  ((redis_t *)context->data)->context = NULL;
}

static void on_connect(const redisAsyncContext *context, int status) {
  if (status != REDIS_OK) forget_context(context, status);
}

/* hiredis would block the loop to look up a name, so it is given a number. */
static ac_task_t *connect_to(ac_loop_t *loop, ac_result_t *resolved, void *data) {
  redis_t *redis = data;
  /* A lookup may still succeed as the server stops, and then nobody would disconnect. */
  if (redis->context || ac_cancel_requested(ac_current(loop))) return NULL;
  char ip[INET6_ADDRSTRLEN];
  const ac_addresses_t *addresses = resolved->ptr;
  uv_ip_name((struct sockaddr *)&addresses->at[redis->connects++ % addresses->count], ip,
             sizeof ip);
  redisAsyncContext *context = redisAsyncConnect(ip, redis->address.port);
  if (!context || context->err || !attach(context, ac_loop_uv(loop))) {
    if (context) redisAsyncFree(context);
    return ac_ready(loop, ac_error(UV_ECONNREFUSED));
  }
  context->data = redis;
  redisAsyncSetConnectCallback(context, on_connect);
  redisAsyncSetDisconnectCallback(context, forget_context);
  redis->context = context;
  return NULL;
}

/* ---- A command ---- */

static ac_result_t result_of(const redisReply *reply) {
  if (!reply) return ac_error(UV_ENOTCONN);
  if (reply->type == REDIS_REPLY_NIL) return ac_ok_ptr(NULL, NULL);
  if (reply->type != REDIS_REPLY_STRING) return ac_error(UV_EPROTO);
  ac_chunk_t *value = malloc(sizeof *value + reply->len);
  if (!value) return ac_error(UV_ENOMEM);
  *value = (ac_chunk_t){memcpy(value + 1, reply->str, reply->len), reply->len};
  return ac_ok_ptr(value, free);
}

/* hiredis calls this exactly once, with no reply if the connection has gone. */
static void on_reply(redisAsyncContext *context, void *reply, void *data) {
  const command_t *command = data;
  command->redis->abandoned -= command->abandoned;
  ac_task_t *promise = ac_promise_of(data);
  ac_settle(promise, command->abandoned || (!reply && ac_cancel_requested(promise))
                         ? ac_cancelled()
                         : result_of(reply));
}

static void start(ac_task_t *promise, void *data) {
  const command_t *command = data;
  redisAsyncContext *context = command->redis->context;
  /* The %b makes the key one argument, whatever is in it. */
  if (!context || redisAsyncCommand(context, on_reply, data, "GET %b", command->key.data,
                                    command->key.size) != REDIS_OK) {
    ac_settle(promise, ac_error(UV_ENOTCONN));
  }
}

/* A command cannot be taken back, but hiredis has its own copy of the key. */
static void cancel(ac_task_t *promise, void *data) {
  command_t *command = data;
  command->abandoned = true;
  ac_abandon(promise);
  if (++command->redis->abandoned > MAX_ABANDONED) redis_disconnect(command->redis);
}

static ac_task_t *send_command(ac_loop_t *loop, ac_result_t *connected, void *wanted) {
  static const ac_promise_type_t type = {"redis GET", start, cancel, NULL};
  command_t *command = ac_promise_alloc(loop, &type, sizeof *command); /* it may outlive `wanted` */
  if (!command) return ac_ready(loop, ac_error(UV_ENOMEM));
  *command = *(command_t *)wanted;
  return ac_promise_of(command);
}

ac_task_t *redis_get(ac_loop_t *loop, redis_t *redis, ac_chunk_t key) {
  command_t *wanted = ac_alloc(loop, sizeof *wanted);
  if (!wanted) return ac_ready(loop, ac_error(UV_ENOMEM));
  *wanted = (command_t){.redis = redis, .key = key};
  ac_task_t *connected =
      redis->context
          ? ac_ready(loop, ac_ok(0))
          : ac_then(ac_resolve(loop, redis->address.host, redis->address.port), connect_to, redis);
  return ac_defer(ac_then(connected, send_command, wanted), ac_free, wanted);
}

void redis_disconnect(redis_t *redis) {
  if (redis->context) redisAsyncFree(redis->context);
  redis->context = NULL;
}
