/* The life of a stream. */
#include "stream.h"

static void stop(ac__io_t *io) {
  ac_stream_t *stream = (ac_stream_t *)io;
  ac__stop_reading(stream);
  ac__stop_writing(stream);
  if (stream->borrowed) {
    if (stream->was_referenced) uv_ref(io->handle);
    ac__io_forget_handle(io);
    return;
  }
  bool may_reset = stream->resets && io->handle->type == UV_TCP && !uv_is_closing(io->handle);
  if (!may_reset || uv_tcp_close_reset((uv_tcp_t *)io->handle, ac__io_on_closed) != 0) {
    ac__io_close_handle(io, io->handle, NULL);
  }
}

static ac_stream_t *allocate(ac_loop_t *loop, size_t handle_size) {
  static const ac__io_type_t type = {stop, NULL};
  ac_stream_t *stream = ac__io_new(loop, &type, sizeof *stream + handle_size);
  if (stream) ac__init_line(&stream->writers);
  return stream;
}

ac_stream_t *ac__stream_new(ac_loop_t *loop, uv_handle_type type) {
  ac_stream_t *stream = allocate(loop, uv_handle_size(type));
  if (!stream) return NULL;
  void *handle = stream + 1;
  /* With no socket to make yet, neither can fail. */
  if (type == UV_TCP) {
    uv_tcp_init(ac_loop_uv(loop), handle);
  } else {
    uv_pipe_init(ac_loop_uv(loop), handle, 0);
  }
  ac__io_open(&stream->io, handle);
  return stream;
}

ac_result_t ac__stream_connected(ac_stream_t *stream) {
  if (stream->io.handle->type == UV_TCP) uv_tcp_nodelay((uv_tcp_t *)stream->io.handle, 1);
  return ac_ok_ptr(stream, ac_io_unref);
}

int ac_stream_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed, ac_stream_t **stream) {
  if (stream) *stream = NULL;
  if (!stream || !ac__can_wrap(loop, uv)) return UV_EINVAL;
  ac_stream_t *made = allocate(loop, 0);
  if (!made) return UV_ENOMEM;
  made->io.closed_for_program = closed;
  made->borrowed = !closed;
  made->was_referenced = uv_has_ref((uv_handle_t *)uv);
  ac__io_open(&made->io, uv);
  *stream = made;
  return 0;
}

void ac_reset_on_close(ac_stream_t *stream) {
  stream->resets = true;
}
