/* The transport of a socket, a pipe or a console on Windows. Its I/O completes instead of becoming
 * ready, so libuv reads into a buffer of the transport's, and writes from one. */
#include "io/transport.h"

enum { PIECE = 64 * 1024, CONSOLE_LINE = 8 * 1024 };

typedef struct {
  ac__buffer_t *arrived;   /* what has been read */
  ac__buffer_t *unwritten; /* libuv's, while `write` is in flight */
  int read_error, write_error;
  bool is_reading;
  bool reports_loss; /* of `unwritten`, at the close */
  uv_write_t write;
  ac__handle_t handle;
  union {
    uv_tcp_t tcp;
    uv_pipe_t pipe;
    uv_tty_t tty;
  } own;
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

/* A thread of libuv's keeps the buffer of a console's read even after a stop, and no callback says
 * when it lets go. libuv's own state for such a read is static too, so one buffer serves. */
static char console_line[CONSOLE_LINE];

/* Every handle of this transport is listed, so that one pair of callbacks serves them all. */
static void on_alloc(uv_handle_t *uv, size_t suggested, uv_buf_t *buffer) {
  (void)suggested;
  pipe_t *self = ac__find_listed(uv)->owner;
  *buffer = uv->type == UV_TTY ? ac__uv_buf(console_line, CONSOLE_LINE)
                               : ac__make_room(loop_of(self), &self->arrived, PIECE, PIECE);
}

static bool has_room(const pipe_t *self) {
  return ac__size(self->arrived) < PIECE;
}

static void on_read(uv_stream_t *uv, ssize_t size, const uv_buf_t *buffer) {
  pipe_t *self = ac__find_listed(uv)->owner;
  if (size > 0 && uv->type == UV_TTY) {
    size = ac__gather_bytes(loop_of(self), &self->arrived, buffer, 1, (size_t)size);
  } else if (size > 0) {
    self->arrived->bytes.size += (size_t)size;
  }
  ac__consume_bytes(&self->arrived, 0);
  if (size < 0) self->read_error = size == UV_ENOBUFS ? UV_ENOMEM : (int)size;
  /* The console's next line may be meant for another reader. */
  if (size < 0 || !has_room(self) || (size && uv->type == UV_TTY)) stop_reading(self);
  if (size) ac_transport_ready(self, size < 0 ? UV_READABLE | UV_DISCONNECT : UV_READABLE);
}

static void read_ahead(pipe_t *self) {
  if (self->is_reading || self->read_error || !has_room(self)) return;
  self->read_error = uv_read_start(uv_of(self), on_alloc, on_read);
  self->is_reading = !self->read_error;
  if (self->read_error) ac_transport_ready(self, UV_READABLE);
}

static ssize_t read_some(void *data, void *buffer, size_t size) {
  pipe_t *self = data;
  size_t got = self->arrived ? ac__take_bytes(&self->arrived, buffer, size) : 0;
  if (!got || uv_of(self)->type != UV_TTY) read_ahead(self);
  if (got || self->read_error == UV_EOF) return (ssize_t)got;
  return self->read_error ? self->read_error : UV_EAGAIN;
}

/* Only a read can find a hang-up. */
static void watch_for(void *data, int events) {
  pipe_t *self = data;
  bool wanted = events & (UV_READABLE | UV_DISCONNECT);
  ac__keep_loop_alive(self->handle.uv, wanted);
  if (wanted) read_ahead(self);
}

/* ---- Closing ---- */

static void on_closed(void *data) {
  ac__clear_bytes(&((pipe_t *)data)->arrived);
  ac_transport_closed(data);
}

static void close_pipe(void *data, bool is_complete) {
  pipe_t *self = data;
  stop_reading(self);
  uv_os_fd_t file = NULL;
  bool is_open = uv_fileno(self->handle.uv, &file) == 0;
  if (is_open && self->unwritten) {
    CancelIoEx(file, ac__is_borrowed(&self->handle) ? &self->write.u.io.overlapped : NULL);
  }
  self->reports_loss = is_complete;
  if (ac__is_borrowed(&self->handle)) {
    ac__give_back_handle(&self->handle);
    if (!self->unwritten) on_closed(self);
    return;
  }
  if (is_open && (!is_complete || self->unwritten) && uv_of(self)->type == UV_TCP) {
    setsockopt((SOCKET)file, SOL_SOCKET, SO_LINGER, (char *)&(struct linger){1, 0},
               sizeof(struct linger));
  }
  ac__io_close_handle_then(&ac__stream_of(self)->io, &self->handle, on_closed);
}

static bool may_linger(void *data) {
  return !ac__is_borrowed(&((pipe_t *)data)->handle);
}

/* ---- Writing ---- */

/* Older libuv calls a broken pipe UV_EOF, also in a write. */
static int as_write_error(int error) {
  return error == UV_EOF ? UV_EPIPE : error;
}

static void on_written(uv_write_t *write, int status) {
  pipe_t *self = AC__CONTAINER(write, pipe_t, write);
  ac__clear_bytes(&self->unwritten);
  self->write_error = as_write_error(status);
  if (self->reports_loss) ac__stream_of(self)->io.close_error = self->write_error;
  if (ac__has_transport(ac__stream_of(self))) {
    ac_transport_ready(self, UV_WRITABLE);
  } else if (ac__is_borrowed(&self->handle)) {
    on_closed(self);
  }
}

static int flush(void *data) {
  const pipe_t *self = data;
  return self->unwritten ? UV_EAGAIN : self->write_error;
}

static ssize_t write_some(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)flags;
  pipe_t *self = data;
  ssize_t taken = flush(self);
  if (taken) return taken;
  taken = uv_try_write(uv_of(self), buffers, (unsigned)count);
  if (taken != UV_EAGAIN) return taken;
  taken = ac__gather_bytes(loop_of(self), &self->unwritten, buffers, count, PIECE);
  if (taken < 0) return taken;
  uv_buf_t copy = ac__uv_buf(self->unwritten->bytes.data, (size_t)taken);
  int error = uv_write(&self->write, uv_of(self), &copy, 1, on_written);
  if (error) ac__clear_bytes(&self->unwritten);
  return error ? as_write_error(error) : taken;
}

static void on_shutdown(uv_shutdown_t *shutdown, int status) {
  (void)status; /* the peer has gone, or the handle has closed */
  ac_free(shutdown);
}

/* It is not waited for: on a pipe, libuv is done only once the peer has read everything. */
static int end(void *data) {
  pipe_t *self = data;
  if (uv_of(self)->type == UV_TTY) return 0;
  /* A pipe has no half to close. libuv would close all of it after 50 ms, and lose a
   * later reply. */
  if (uv_of(self)->type == UV_NAMED_PIPE && uv_is_readable(uv_of(self))) return UV_ENOTSUP;
  uv_shutdown_t *shutdown = ac_alloc(loop_of(self), sizeof *shutdown);
  int error = shutdown ? uv_shutdown(shutdown, uv_of(self), on_shutdown) : UV_ENOMEM;
  if (error) ac_free(shutdown);
  return error;
}

/* A byte that comes after the close brings a reset, and on Windows that discards even what the peer
 * has received and not yet read. So only the peer's own end shows that it has everything. */
static size_t undelivered(void *data) {
  const ac_stream_t *stream = ac__stream_of(data);
  return stream->owns_socket && stream->writing == AC__WRITE_ENDED && !((pipe_t *)data)->read_error;
}

/* ---- Making one ---- */

static pipe_t *allocate(ac_loop_t *loop) {
  static const ac__native_t native = {.transport = {.read = read_some,
                                                    .write = write_some,
                                                    .end = end,
                                                    .close = close_pipe,
                                                    .watch = watch_for,
                                                    .flush = flush},
                                      .undelivered = undelivered,
                                      .may_linger = may_linger};
  return ac__native_new(loop, &native, sizeof(pipe_t));
}

static ac_stream_t *finish(pipe_t *self) {
  ac_stream_t *stream = ac__stream_of(self);
  stream->io.handle = &self->handle;
  stream->owns_socket = self->handle.uv->type == UV_TCP && !ac__is_borrowed(&self->handle);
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

uv_file ac__open_cached(const char *path, int flags) {
  (void)path, (void)flags;
  return UV_EAGAIN;
}

int ac__try_send_datagram(uv_udp_t *udp, uv_buf_t bytes, const struct sockaddr *to) {
  return uv_udp_try_send(udp, &bytes, 1, to);
}

int ac__stream_around(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed, bool only_writes,
                      ac_stream_t **stream) {
  if (only_writes) return UV_ENOTSUP;
  pipe_t *self = allocate(loop);
  if (!self) return UV_ENOMEM;
  int error = ac__wrap_handle(&self->handle, self, (uv_handle_t *)uv, closed);
  if (error) {
    ac__abandon_stream(ac__stream_of(self));
    return error;
  }
  *stream = finish(self);
  return 0;
}
