/* ac_serve: a group of connections, whose body is the intake. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>

enum { DEFAULT_MAX_CONNECTIONS = 10000, PAUSE_WITHOUT_MEMORY_MS = 50 };

typedef struct {
  ac_listener_t *listener;
  ac_handler_cb handler;
  ac_client_t client; /* all but its stream */
  size_t max_connections;
  ac_group_t *connections;
} server_t;

static ac_task_t *admit(ac_loop_t *loop, ac_result_t *accepted, void *data) {
  (void)loop;
  const server_t *server = data;
  ac_client_t client = server->client;
  client.stream = accepted->ptr;
  ac_task_t *task = server->handler(&client);
  if (task) ac_group_add(server->connections, ac_defer(task, ac_io_unref, ac_take(accepted)));
  return NULL;
}

static ac_task_t *accept_one(ac_loop_t *loop, ac_result_t *room, void *server) {
  (void)loop, (void)room;
  return ac_then(ac_accept(((server_t *)server)->listener), admit, server);
}

static ac_task_t *unless_draining(const server_t *server, ac_task_t *task) {
  return server->client.draining ? ac_with_token(task, server->client.draining) : task;
}

static ac_task_t *take_in(ac_co_t *co, void *state) {
  server_t *server = *(server_t **)state;
  AC_BEGIN(co);
  do {
    AC_TRY(co, unless_draining(server,
                               ac_then(ac_group_room(server->connections), accept_one, server)));
    ac_result_clear(&co->result); /* a connection that its handler turned away */
    if (co->result.error == UV_ENOMEM) {
      AC_AWAIT(co, ac_sleep_ms(co->loop, PAUSE_WITHOUT_MEMORY_MS)); /* or it would spin */
    } else if (co->result.status == AC_ERROR) {
      AC_RETURN(co, co->result);
    }
  } while (co->result.status != AC_CANCELLED && !ac_token_is_cancelled(server->client.draining));
  AC_FINALLY(co);
  ac_io_stop(server->listener);
  AC_END(co);
}

static ac_task_t *run(ac_co_t *co, void *state) {
  server_t *server = state;
  AC_BEGIN(co);
  if (!server->handler) AC_RETURN(co, ac_error(UV_EINVAL));
  server->connections = ac_group_new(co->loop, server->max_connections, AC_KEEP_GOING);
  ac_task_t *intake = ac_coroutine(co->loop, take_in, &server, sizeof(server_t *));
  AC_RETURN_FROM(co, ac_group_join(server->connections, ac_named(intake, "intake")));
  AC_FINALLY(co);
  ac_io_unref(server->listener);
  ac_token_unref(server->client.draining);
  AC_END(co);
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
  return ac_coroutine(loop, run, &server, sizeof server);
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
