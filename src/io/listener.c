/* Making a listener, and the task that accepts from one. */
#include "listener.h"

#include "address.h"
#include "handle/system.h"
#include "transport.h"

ac_task_t *ac_accept(ac_listener_t *listener) {
  static const ac_promise_type_t type = {"accept", ac__source_join, ac__source_leave,
                                         ac__io_release_operation};
  AC__REQUIRE(listener, AC__IO);
  return ac__new_waiter(&listener->source.io.object, &type, sizeof(ac__taker_t));
}

static void open_own(ac_listener_t *made) {
  ac__io_add_handle(&made->source.io, &made->handle);
  ac__io_open(&made->source.io);
}

static int listen_on_tcp(ac_loop_t *loop, const char *ip, int port, bool is_shared,
                         ac_listener_t **listener) {
  if (!listener) return UV_EINVAL;
  *listener = NULL;
  struct sockaddr_storage address;
  int error = ac__parse_local_address(ip, port, &address);
  if (error) return error;
  if (ac__system(loop)) return ac__system(loop)->listen(loop, &address, is_shared, listener);
  ac_listener_t *made = ac__listener_new(loop);
  error = made ? uv_tcp_init_ex(ac_loop_uv(loop), &made->own.tcp, (unsigned)address.ss_family)
               : UV_ENOMEM;
  if (error) {
    ac_free(made);
    return error;
  }
  open_own(made);
  ac__keep_connections_alive(made);
  if (is_shared) error = ac__share_port(made);
  if (!error) error = uv_tcp_bind(&made->own.tcp, (struct sockaddr *)&address, 0);
  return ac__io_hand_out(made, error ? error : ac__listen(made), listener);
}

int ac_tcp_listen(ac_loop_t *loop, const char *ip, int port, ac_listener_t **listener) {
  return listen_on_tcp(loop, ip, port, false, listener);
}

int ac_tcp_listen_shared(ac_loop_t *loop, const char *ip, int port, ac_listener_t **listener) {
  return listen_on_tcp(loop, ip, port, true, listener);
}

int ac_pipe_listen(ac_loop_t *loop, const char *path, ac_listener_t **listener) {
  if (!listener) return UV_EINVAL;
  *listener = NULL;
  int error = ac__system(loop) ? UV_ENOTSUP : ac__check_pipe_path(path);
  if (error) return error;
  ac_listener_t *made = ac__listener_new(loop);
  if (!made) return UV_ENOMEM;
  uv_pipe_init(ac_loop_uv(loop), &made->own.pipe, 0);
  open_own(made);
  error = ac__bind_pipe(made, path);
  return ac__io_hand_out(made, error ? error : ac__listen(made), listener);
}

int ac_listener_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed,
                     ac_listener_t **listener) {
  if (!listener) return UV_EINVAL;
  *listener = NULL;
  int error = ac__system(loop) ? UV_ENOTSUP : ac__check_wrap(loop, uv);
  if (error) return error;
  ac_listener_t *made = ac__listener_new(loop);
  if (!made) return UV_ENOMEM;
  made->source.io.handle = &made->handle;
  error = ac__wrap_handle(&made->handle, made, (uv_handle_t *)uv, closed);
  if (!error) error = ac__listen(made);
  if (error) {
    ac__unlist_handle(&made->handle);
    ac_free(made);
    return error;
  }
  made->source.io.open_parts++;
  ac__io_open(&made->source.io);
  *listener = made;
  return 0;
}
