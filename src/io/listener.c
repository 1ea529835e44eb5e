/* libuv holds one accepted connection until uv_accept and leaves the rest in the kernel, so taking
 * one only for a waiter loses nothing, and gives back-pressure. */
#include "address.h"
#include "source.h"
#include "stream.h"

struct ac_listener {
  ac__source_t source;
  unsigned held; /* connections that libuv has announced */
  int error;     /* after a uv_accept has failed, libuv may never announce another */
  union own_handle {
    uv_tcp_t tcp;
    uv_pipe_t pipe;
  } own[];
};

static ac_result_t accept_held(ac_listener_t *listener) {
  ac_stream_t *stream = ac__stream_new(listener->source.io.loop, listener->source.io.handle->type);
  if (!stream) return ac_error(UV_ENOMEM);
  listener->held--;
  listener->error = uv_accept((uv_stream_t *)listener->source.io.handle, ac__uv_stream(stream));
  if (!listener->error) return ac__stream_connected(stream);
  ac_io_unref(stream);
  return ac_error(listener->error);
}

static void serve_acceptors(void *object) {
  ac_listener_t *listener = object;
  for (ac__waiter_t *acceptor = NULL; (listener->held || listener->error) &&
                                      (acceptor = ac__first_in_line(&listener->source.waiters));) {
    ac__serve(acceptor, listener->error ? ac_error(listener->error) : accept_held(listener));
  }
  ac__source_keep_alive(&listener->source);
}

static void on_connection(uv_stream_t *uv, int status) {
  ac_listener_t *listener = ac__io_of(uv);
  ac__waiter_t *acceptor = status < 0 ? ac__first_in_line(&listener->source.waiters) : NULL;
  if (acceptor) ac__serve(acceptor, ac_error(status));
  if (status == 0) listener->held++;
  serve_acceptors(listener);
}

ac_task_t *ac_accept(ac_listener_t *listener) {
  static const ac_promise_type_t type = {"accept", ac__source_join, ac__source_leave,
                                         ac__io_release_operation};
  AC__REQUIRE_OBJECT(listener);
  return ac__io_wait(&listener->source.io, &type);
}

static ac_listener_t *allocate(ac_loop_t *loop, size_t own_handles) {
  size_t size = sizeof(ac_listener_t) + own_handles * sizeof(union own_handle);
  return ac__source_new(loop, size, serve_acceptors);
}

/* `error` is that of the bind. */
static int listen_on_own(ac_listener_t *made, int error, ac_listener_t **listener) {
  ac__io_open(&made->source.io, made->own);
  if (!error) error = uv_listen((uv_stream_t *)made->own, SOMAXCONN, on_connection);
  if (error) {
    ac_io_unref(made);
  } else {
    *listener = made;
  }
  return error;
}

int ac_tcp_listen(ac_loop_t *loop, const char *ip, int port, ac_listener_t **listener) {
  struct sockaddr_storage address;
  if (listener) *listener = NULL;
  if (!listener || ac__parse_address(ip, port, &address) != 0) return UV_EINVAL;
  ac_listener_t *made = allocate(loop, 1);
  if (!made) return UV_ENOMEM;
  uv_tcp_init(ac_loop_uv(loop), &made->own->tcp);
  return listen_on_own(made, uv_tcp_bind(&made->own->tcp, (struct sockaddr *)&address, 0),
                       listener);
}

int ac_pipe_listen(ac_loop_t *loop, const char *path, ac_listener_t **listener) {
  if (!listener) return UV_EINVAL;
  *listener = NULL;
  int error = ac__check_pipe_path(path);
  if (error) return error;
  ac_listener_t *made = allocate(loop, 1);
  if (!made) return UV_ENOMEM;
  uv_pipe_init(ac_loop_uv(loop), &made->own->pipe, 0);
  return listen_on_own(made, uv_pipe_bind(&made->own->pipe, path), listener);
}

int ac_listener_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed,
                     ac_listener_t **listener) {
  if (listener) *listener = NULL;
  if (!listener || !ac__can_wrap(loop, uv)) return UV_EINVAL;
  ac_listener_t *made = allocate(loop, 0);
  if (!made) return UV_ENOMEM;
  int error = uv_listen(uv, SOMAXCONN, on_connection);
  if (error) {
    ac_free(made);
    return error;
  }
  made->source.io.closed_for_program = closed;
  ac__io_open(&made->source.io, uv);
  *listener = made;
  return 0;
}
