/* The transport of a socket, a pipe or a console on Windows. Its I/O completes instead of becoming
 * ready, so libuv reads into a buffer of the transport's, and writes from one. */
#include "io/transport.h"

enum { PIECE = 64 * 1024 };

typedef struct {
  ac__box_t *arrived;   /* what has been read */
  ac__box_t *filling;   /* libuv's, from its alloc callback until its read callback */
  ac__box_t *unwritten; /* libuv's, while `write` is in flight */
  int read_error, write_error;
  bool is_reading, is_borrowed, was_referenced, is_ending, has_ended, is_closing;
  uv_write_t write;
  uv_shutdown_t shutdown;
  ac__handle_t handle;
  union uv_any_handle own;
} pipe_t;

static ac_loop_t *loop_of(pipe_t *self) {
  return ac__loop_of_stream(ac__stream_of(self));
}

static uv_stream_t *uv_of(const pipe_t *self) {
  return (uv_stream_t *)self->handle.uv;
}

/* ---- Reading ---- */

static void stop_reading(pipe_t *self) {
  if (self->is_reading && !uv_is_closing(self->handle.uv)) uv_read_stop(uv_of(self));
  self->is_reading = false;
}

/* Every handle of this transport is listed, so that one pair of callbacks serves them all. */
static void on_alloc(uv_handle_t *uv, size_t suggested, uv_buf_t *buffer) {
  (void)suggested;
  pipe_t *self = ac__find_wrapped(uv)->owner;
  *buffer = ac__box_room(loop_of(self), &self->filling, PIECE, PIECE);
}

static void on_read(uv_stream_t *uv, ssize_t size, const uv_buf_t *buffer) {
  pipe_t *self = ac__find_wrapped(uv)->owner;
  if (size > 0) {
    uv_buf_t came = ac__buffer(buffer->base, (size_t)size);
    size = ac__box_gather(loop_of(self), &self->arrived, &came, 1, SIZE_MAX);
  }
  ac__box_clear(&self->filling);
  if (size < 0) self->read_error = (int)size;
  if (size < 0 || ac__box_size(self->arrived) >= PIECE) stop_reading(self);
  if (size) ac_transport_ready(self, size < 0 ? UV_READABLE | UV_DISCONNECT : UV_READABLE);
}

static ssize_t read_some(void *data, void *buffer, size_t size) {
  pipe_t *self = data;
  if (self->arrived) return (ssize_t)ac__box_take(&self->arrived, buffer, size);
  return self->read_error == UV_EOF ? 0 : self->read_error ? self->read_error : UV_EAGAIN;
}

static void watch_for(void *data, int events) {
  pipe_t *self = data;
  bool wanted = events & (UV_READABLE | UV_DISCONNECT);
  ac__keep_loop_alive(self->handle.uv, wanted);
  if (!wanted || self->is_reading || self->read_error || ac__box_size(self->arrived) >= PIECE)
    return;
  self->read_error = uv_read_start(uv_of(self), on_alloc, on_read);
  self->is_reading = !self->read_error;
  if (self->read_error) ac_transport_ready(self, UV_READABLE);
}

/* ---- Closing ---- */

static void on_closed(void *data) {
  pipe_t *self = data;
  ac__box_clear(&self->arrived);
  ac__box_clear(&self->filling);
  ac_transport_closed(self);
}

static void close_pipe(void *data, bool is_whole) {
  pipe_t *self = data;
  self->is_closing = true;
  stop_reading(self);
  if (self->is_borrowed) {
    ac__keep_loop_alive(self->handle.uv, self->was_referenced);
    ac__unlist_handle(&self->handle);
    if (!self->unwritten && !self->is_ending) on_closed(self);
    return;
  }
  uv_os_fd_t socket = NULL;
  if (!is_whole && uv_of(self)->type == UV_TCP && uv_fileno(self->handle.uv, &socket) == 0) {
    setsockopt((SOCKET)socket, SOL_SOCKET, SO_LINGER, (char *)&(struct linger){1, 0},
               sizeof(struct linger));
  }
  if (ac__close_handle(loop_of(self), &self->handle, on_closed)) return;
  ac__stream_of(self)->io.object.refs++; /* with no way to wait, the memory must stay */
  ac_transport_closed(self);
}

static bool may_linger(void *data) {
  return !((pipe_t *)data)->is_borrowed;
}

/* ---- Writing ---- */

static void on_request_done(pipe_t *self, int status) {
  if (status < 0) self->write_error = status;
  if (!self->is_closing) {
    ac_transport_ready(self, UV_WRITABLE);
  } else if (self->is_borrowed) {
    on_closed(self);
  }
}

static void on_written(uv_write_t *write, int status) {
  pipe_t *self = AC__CONTAINER(write, pipe_t, write);
  ac__box_clear(&self->unwritten);
  on_request_done(self, status);
}

static void on_shutdown(uv_shutdown_t *shutdown, int status) {
  pipe_t *self = AC__CONTAINER(shutdown, pipe_t, shutdown);
  self->is_ending = false;
  on_request_done(self, status == UV_ENOTCONN ? 0 : status);
}

static int flush(void *data) {
  const pipe_t *self = data;
  return self->unwritten || self->is_ending ? UV_EAGAIN : self->write_error;
}

static ssize_t write_some(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)flags;
  pipe_t *self = data;
  ssize_t taken = flush(self);
  if (taken) return taken;
  taken = uv_try_write(uv_of(self), buffers, (unsigned)count);
  if (taken != UV_EAGAIN) return taken;
  taken = ac__box_gather(loop_of(self), &self->unwritten, buffers, count, PIECE);
  if (taken < 0) return taken;
  uv_buf_t copy = ac__buffer(self->unwritten->bytes.data, (size_t)taken);
  int error = uv_write(&self->write, uv_of(self), &copy, 1, on_written);
  if (error) ac__box_clear(&self->unwritten);
  return error ? error : taken;
}

static int end(void *data) {
  pipe_t *self = data;
  if (self->has_ended) return flush(self);
  int error = uv_shutdown(&self->shutdown, uv_of(self), on_shutdown);
  self->has_ended = self->is_ending = !error;
  return error ? error : UV_EAGAIN;
}

/* ---- Making one ---- */

static pipe_t *allocate(ac_loop_t *loop) {
  static const ac__native_t native = {.transport = {.read = read_some,
                                                    .write = write_some,
                                                    .end = end,
                                                    .close = close_pipe,
                                                    .watch = watch_for,
                                                    .flush = flush},
                                      .may_linger = may_linger};
  return ac__native_new(loop, &native, sizeof(pipe_t));
}

static ac_stream_t *finish(pipe_t *self) {
  ac_stream_t *stream = ac__stream_of(self);
  stream->io.handle = &self->handle;
  stream->keeps_input = self->handle.uv->type != UV_TCP || self->is_borrowed;
  ac__list_handle(&self->handle);
  uv_unref(self->handle.uv);
  return stream;
}

static int make(ac_loop_t *loop, uv_handle_type type, uv_file console, ac_stream_t **stream) {
  pipe_t *self = allocate(loop);
  if (!self) return UV_ENOMEM;
  uv_loop_t *uv = ac_loop_uv(loop);
  int error = type == UV_TCP   ? uv_tcp_init(uv, &self->own.tcp)
              : type == UV_TTY ? uv_tty_init(uv, &self->own.tty, console, 0)
                               : uv_pipe_init(uv, &self->own.pipe, 0);
  if (error) {
    ac__abandon_stream(ac__stream_of(self));
    return error;
  }
  ac__init_handle(&self->handle, self);
  *stream = finish(self);
  return 0;
}

int ac__stream_new(ac_loop_t *loop, uv_handle_type type, ac_stream_t **stream) {
  return make(loop, type, -1, stream);
}

void ac__stream_connected(ac_stream_t *stream) {
  if (stream->io.handle->uv->type == UV_TCP) uv_tcp_nodelay((uv_tcp_t *)stream->io.handle->uv, 1);
}

int ac__stream_on(ac_loop_t *loop, uv_file descriptor, uv_handle_type type, bool is_private,
                  ac_stream_t **stream) {
  (void)is_private;
  ac_stream_t *made = NULL;
  int error = make(loop, type, descriptor, &made);
  if (!error && type != UV_TTY) error = uv_pipe_open((uv_pipe_t *)made->io.handle->uv, descriptor);
  return ac__io_hand_out(made, error, stream);
}

uv_handle_type ac__type_of_descriptor(uv_file descriptor) {
  return uv_guess_handle(descriptor);
}

ssize_t ac__read_cached(uv_file file, void *buffer, size_t size, int64_t offset) {
  (void)file, (void)buffer, (void)size, (void)offset;
  return UV_EAGAIN;
}

int ac__try_send_datagram(uv_udp_t *udp, uv_buf_t bytes, const struct sockaddr *to) {
  return uv_udp_try_send(udp, &bytes, 1, to);
}

int ac_stream_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed, ac_stream_t **stream) {
  if (!stream) return UV_EINVAL;
  *stream = NULL;
  int error = ac__check_wrap(loop, uv);
  if (error) return error;
  pipe_t *self = allocate(loop);
  if (!self) return UV_ENOMEM;
  error = ac__wrap_handle(&self->handle, self, (uv_handle_t *)uv, closed);
  if (error) {
    ac__abandon_stream(ac__stream_of(self));
    return error;
  }
  self->is_borrowed = !closed;
  self->was_referenced = uv_has_ref((uv_handle_t *)uv);
  *stream = finish(self);
  return 0;
}
