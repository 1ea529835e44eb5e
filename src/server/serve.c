/* ac_serve: a group of connections, whose body accepts them. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>

enum { DEFAULT_MAX_CONNECTIONS = 10000, PAUSE_WITHOUT_MEMORY_MS = 50 };
/* For a drain. Linux queues at most MOST_QUEUED connections, so any more came after the drain
 * began. MOST_HELD bounds the descriptors of those that wait for a handler, which may need some
 * itself. */
enum { MOST_QUEUED = 4096, MOST_HELD = 128 };

static const char context_key = 0;

typedef struct {
  ac_listener_t *listener;
  ac_handler_cb handler;
  ac_client_t client; /* all but its stream */
  size_t max_connections;
  ac_group_t *connections;
  ac_channel_t *queued; /* during a drain: the connections that it has taken from the kernel */
  size_t accepts_left;  /* during a drain */
} server_t;

/* ---- A connection ---- */

static void report_failure(ac_loop_t *loop, const ac_stream_t *stream, const ac_result_t *failure) {
  struct sockaddr_storage peer = {0};
  char ip[INET6_ADDRSTRLEN];
  char name[sizeof "client [] :65535" + sizeof ip] = "client";
  char text[AC_TEXT_SIZE];
  char message[2 * AC_TEXT_SIZE];
  if (ac_io_peer_address(stream, &peer) == 0 &&
      uv_ip_name((struct sockaddr *)&peer, ip, sizeof ip) == 0) {
    snprintf(name, sizeof name, peer.ss_family == AF_INET6 ? "client [%s]:%d" : "client %s:%d", ip,
             ntohs(((struct sockaddr_in *)&peer)->sin_port));
  }
  snprintf(message, sizeof message, "its handler failed: %s",
           ac_result_text(failure, text, sizeof text));
  ac_loop_report(loop, &(ac_report_t){AC_REPORT_ERROR, failure->error, name, message});
}

static ac_task_t *dismiss(ac_loop_t *loop, ac_result_t *outcome, void *stream) {
  if (outcome->status == AC_ERROR || outcome->status == AC_TIMEOUT) {
    report_failure(loop, stream, outcome);
    *outcome = ac_ok(0);
  }
  ac_io_unref(stream);
  return NULL;
}

static ac_task_t *admit(ac_loop_t *loop, ac_result_t *accepted, void *data) {
  (void)loop;
  const server_t *server = data;
  ac_client_t client = server->client;
  client.stream = accepted->ptr;
  ac_task_t *task = server->handler(&client);
  if (task) ac_group_add(server->connections, ac_finally(task, dismiss, ac_take(accepted)));
  ac_result_clear(accepted); /* if its handler turned it away */
  return NULL;
}

/* ---- Accepting ---- */

static ac_task_t *admit_next(ac_loop_t *loop, ac_result_t *room, void *data) {
  (void)loop, (void)room;
  server_t *server = data;
  return ac_then(server->queued ? ac_receive(server->queued) : ac_accept(server->listener), admit,
                 server);
}

static ac_task_t *admit_one(server_t *server) {
  ac_task_t *task = ac_then(ac_group_room(server->connections), admit_next, server);
  return server->client.draining && !server->queued ? ac_with_token(task, server->client.draining)
                                                    : task;
}

/* A lack of memory may pass, and trying again at once would spin. */
static ac_task_t *pause_for_memory(ac_loop_t *loop) {
  return ac_sleep_ms(loop, PAUSE_WITHOUT_MEMORY_MS);
}

/* Closing the listener would reset the connections in its queue, whose clients have done nothing
 * wrong, and on a shared port could have gone to another process. So they are served too. */
AC_COROUTINE(admit_queued, server_t) {
  AC_BEGIN(co);
  self->queued = ac_channel_new(co->loop, MOST_HELD);
  self->accepts_left = MOST_QUEUED;
  while (self->queued && (self->accepts_left || ac_channel_count(self->queued))) {
    if (self->accepts_left && ac_channel_count(self->queued) < MOST_HELD) {
      AC_TRY(co, ac_wait_for_ms(ac_accept(self->listener), 0));
      bool is_held = co->result.status == AC_OK && ac_try_send(self->queued, &co->result) == 0;
      self->accepts_left = is_held ? self->accepts_left - 1 : 0;
      if (!self->accepts_left) ac_io_stop(self->listener);
    } else {
      AC_TRY(co, admit_one(self));
      if (co->result.error == UV_ENOMEM) AC_AWAIT(co, pause_for_memory(co->loop));
    }
  }
  AC_FINALLY(co);
  ac_channel_unref(self->queued);
  AC_END(co);
}

AC_COROUTINE(admit_all, server_t) {
  AC_BEGIN(co);
  while (!ac_token_is_cancelled(self->client.draining)) {
    AC_TRY(co, admit_one(self));
    if (co->result.error == UV_ENOMEM) {
      AC_AWAIT(co, pause_for_memory(co->loop));
    } else if (co->result.status == AC_ERROR) {
      AC_RETURN(co, co->result);
    }
  }
  AC_TRY(co, AC_TASK_ON(co->loop, admit_queued, self));
  AC_FINALLY(co);
  ac_io_stop(self->listener);
  AC_END(co);
}

AC_COROUTINE(run, server_t) {
  AC_BEGIN(co);
  if (!self->handler) AC_RETURN(co, ac_error(UV_EINVAL));
  self->connections = ac_group_new(co->loop, self->max_connections, AC_KEEP_GOING);
  ac_task_t *intake = ac_named(AC_TASK_ON(co->loop, admit_all, self), "intake");
  AC_RETURN_FROM(
      co, ac_with_context(ac_group_join(self->connections, intake), &context_key, &self->client));
  AC_FINALLY(co);
  ac_io_unref(self->listener);
  ac_token_unref(self->client.draining);
  AC_END(co);
}

const ac_client_t *ac_server_of(const ac_task_t *task) {
  return ac_context(task, &context_key);
}

ac_task_t *ac_serve(ac_listener_t *listener, ac_handler_cb handler, void *data,
                    const ac_serve_options_t *options) {
  ac_loop_t *loop = ac_io_loop(listener);
  ac_serve_options_t chosen = options ? *options : (ac_serve_options_t){0};
  server_t server = {
      .listener = listener,
      .handler = handler,
      .client = {.loop = loop, .draining = ac_token_ref(chosen.draining), .data = data},
      .max_connections = chosen.max_connections ? chosen.max_connections : DEFAULT_MAX_CONNECTIONS};
  return AC_TASK_FROM(loop, run, &server);
}

ac_task_t *ac_serve_until_signal(ac_listener_t *listener, ac_handler_cb handler, void *data,
                                 int64_t drain_ms, const ac_serve_options_t *options) {
  ac_loop_t *loop = ac_io_loop(listener);
  ac_serve_options_t chosen = options ? *options : (ac_serve_options_t){0};
  ac_token_t *own = chosen.draining ? NULL : (chosen.draining = ac_token_new(loop, NULL));
  ac_task_t *server = ac_serve(listener, handler, data, &chosen);
  server =
      ac_token_is_cancelled(own)
          ? AC_RACE(loop, ac_ready(loop, ac_error(UV_ENOMEM)), server)
          : ac_with_shutdown(server, chosen.draining,
                             &(ac_shutdown_options_t){.drain_ms = drain_ms, .on_signals = true});
  ac_token_unref(own);
  return server;
}
