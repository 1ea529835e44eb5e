/* Accepting on Windows. libuv holds the connections that it has announced until uv_accept. */
#include <string.h>

#include "io/listener.h"
#include "io/transport.h"

typedef struct {
  ac_listener_t listener;
  size_t held;
  int error; /* after one, libuv may never announce another connection */
} acceptor_t;

static size_t watch(void *source, bool is_waiting) {
  acceptor_t *self = source;
  ac__keep_loop_alive(self->listener.handle.uv, is_waiting);
  return self->error ? SIZE_MAX : self->held;
}

static bool take(void *source, ac__taker_t *taker, ac_result_t *result) {
  (void)taker;
  acceptor_t *self = source;
  uv_handle_t *uv = self->listener.handle.uv;
  ac_stream_t *stream = NULL;
  int error = self->held ? ac__stream_new(self->listener.source.io.object.loop, uv->type, &stream)
                         : self->error;
  if (stream) {
    self->held--;
    error = uv_accept((uv_stream_t *)uv, (uv_stream_t *)stream->io.handle->uv);
  }
  if (error) {
    ac_io_unref(stream);
  } else {
    ac__stream_connected(stream);
    struct sockaddr_storage peer;
    if (ac_io_peer_address(stream, &peer) == 0) ac__keep_peer(stream, &peer);
  }
  *result = error ? ac_error(error) : ac_ok_ptr(stream, ac_io_unref);
  return true;
}

static void on_connection(uv_stream_t *uv, int status) {
  acceptor_t *self = ac__find_listed(uv)->owner;
  if (status < 0) self->error = status;
  self->held += status == 0;
  ac__source_update(&self->listener.source);
}

ac_listener_t *ac__listener_new(ac_loop_t *loop) {
  static const ac__source_type_t type = {{.stop = ac__source_stop}, watch, take};
  return ac__source_new(loop, &type, sizeof(acceptor_t));
}

int ac__share_port(ac_listener_t *listener) {
  (void)listener;
  return UV_ENOTSUP;
}

int ac__bind_pipe(ac_listener_t *listener, const char *path) {
  return uv_pipe_bind(&listener->own.pipe, path);
}

int ac__listen(ac_listener_t *listener) {
  int error = uv_listen((uv_stream_t *)listener->handle.uv, SOMAXCONN, on_connection);
  if (error) return error;
  ac__list_handle(&listener->handle); /* so that one callback serves ours and the program's */
  uv_unref(listener->handle.uv);
  return 0;
}

void ac__keep_connections_alive(ac_listener_t *listener) {
  uv_tcp_keepalive(&listener->own.tcp, 1, AC__KEEP_ALIVE_S);
}
