/* The life of a descriptor's transport: making one, and closing it. */
#include "descriptor.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/epoll.h>
#endif

/* ---- Closing ---- */

static void on_detached(void *self) {
  ac__io_part_closed(ac__stream_of(self));
}

/* The program must get its handle back promptly, so a wrapped one lingers on a duplicate. */
static bool may_linger(void *data) {
  ac__descriptor_t *self = data;
  ac_stream_t *stream = ac__stream_of(data);
  if (ac__is_borrowed(&self->handle) || ac__is_gone(self)) return false;
  int duplicate =
      self->handle.is_wrapped ? fcntl(self->watch.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
  if (duplicate < 0) return true;
  ac__stop_watching(self);
  stream->watched = 0;
  self->watch.fd = duplicate;
  self->is_detached = true;
  stream->io.open_parts++;
  ac__io_close_handle_then(&stream->io, &self->handle, on_detached);
  return true;
}

static void give_back(void *data) {
  ac__descriptor_t *self = data;
  ac_stream_t *stream = ac__stream_of(data);
  if (!ac__is_borrowed(&self->handle) || !stream->io.handle) return;
  ac__stop_watching(self);
  ac__give_back_handle(&self->handle);
  self->watch.fd = -1;
  stream->io.handle = NULL;
}

static void close_descriptor(void *data, bool is_complete) {
  ac__descriptor_t *self = data;
  ac_stream_t *stream = ac__stream_of(data);
  ac__stop_watching(self);
  if (!is_complete && self->kind == AC__TCP_SOCKET && !ac__stays_open(self) && !ac__is_gone(self)) {
    setsockopt(self->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
               sizeof(struct linger));
  }
  if (self->reopened >= 0) close(self->reopened);
  (ac_io_unref)(self->poller);
  if (self->is_detached) {
    close(self->watch.fd);
  } else if (ac__is_borrowed(&self->handle)) {
    give_back(self);
  } else {
    ac__io_close_handle_then(&stream->io, &self->handle, ac_transport_closed);
    return;
  }
  ac_transport_closed(self);
}

/* ---- Making one ---- */

static int allocate(ac_loop_t *loop, size_t handle_size, ac__descriptor_t **made) {
  static const ac__native_t native = {.transport = {.read = ac__descriptor_read,
                                                    .write = ac__descriptor_write,
                                                    .end = ac__descriptor_end,
                                                    .close = close_descriptor,
                                                    .watch = ac__descriptor_watch,
                                                    .push = ac__descriptor_push},
                                      .quiet_ms = ac__descriptor_quiet_ms,
                                      .undelivered = ac__descriptor_undelivered,
                                      .may_linger = may_linger,
                                      .give_back = give_back,
                                      .transfer = ac__descriptor_transfer};
  ac__poller_t *poller = NULL;
  int error = ac__use_poller(loop, &poller);
  if (error) return error;
  ac__descriptor_t *self = *made =
      ac__native_new(loop, &native, offsetof(ac__descriptor_t, uv) + handle_size);
  if (!self) {
    (ac_io_unref)(poller);
    return UV_ENOMEM;
  }
  self->poller = poller;
  self->watch = (ac__watch_t){.fd = -1};
  self->reopened = -1;
  return 0;
}

static void abandon(ac__descriptor_t *self) {
  (ac_io_unref)(self->poller);
  ac__abandon_stream(ac__stream_of(self));
}

static ac_stream_t *finish(ac__descriptor_t *self) {
  ac_stream_t *stream = ac__stream_of(self);
  stream->io.handle = &self->handle;
  if (!self->only_writes) uv_unref(self->handle.uv);
  return stream;
}

/* Opening the master side of a terminal again would make a new terminal. */
static int reopen(int fd) {
#ifdef __linux__
  char path[sizeof "/proc/self/fd/-2147483648"];
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  struct stat status;
  bool can_be = fstat(fd, &status) == 0 &&
                (S_ISFIFO(status.st_mode) || (isatty(fd) && ioctl(fd, TIOCGPTN, &(int){0}) != 0));
  if (can_be) {
    return open(path, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  }
#endif
  (void)fd;
  return -1;
}

/* For a handle that has its descriptor. */
static void take_stock(ac__descriptor_t *self, bool is_socket) {
  uv_fileno(self->handle.uv, &self->watch.fd);
  self->kind = self->handle.uv->type == UV_TCP ? AC__TCP_SOCKET
               : is_socket                     ? AC__LOCAL_SOCKET
                                               : AC__PIPE;
#ifdef F_SETNOSIGPIPE /* macOS sends the signal to the process, so blocking it in a thread is no \
                         help */
  fcntl(self->watch.fd, F_SETNOSIGPIPE, 1);
#endif
  self->input = is_socket ? AC__MAYBE_MORE : AC__DRAINED;
  if (!is_socket && !self->is_private) self->reopened = reopen(self->watch.fd);
  ac__stream_of(self)->owns_socket = is_socket && !ac__stays_open(self);
}

static bool is_socket(int fd) {
  struct stat status;
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
}

int ac__stream_new(ac_loop_t *loop, uv_handle_type type, ac_stream_t **stream) {
  ac__descriptor_t *self = NULL;
  int error = allocate(loop, uv_handle_size(type), &self);
  if (error) return error;
  /* With no socket to make yet, neither can fail. */
  if (type == UV_TCP) {
    uv_tcp_init(ac_loop_uv(loop), (uv_tcp_t *)&self->uv);
  } else {
    uv_pipe_init(ac_loop_uv(loop), (uv_pipe_t *)&self->uv, 0);
  }
  ac__init_handle(&self->handle, self);
  self->is_private = true;
  *stream = finish(self);
  return 0;
}

void ac__stream_connected(ac_stream_t *stream) {
  ac__descriptor_t *self = (void *)stream->data;
  take_stock(self, true);
  self->input = AC__DRAINED; /* a server seldom speaks first */
  if (self->kind == AC__TCP_SOCKET) uv_tcp_nodelay((uv_tcp_t *)&self->uv, 1);
}

/* A terminal is opened as a pipe, since uv_tty_init would put another file in its place. */
int ac__stream_on(ac_loop_t *loop, uv_file descriptor, uv_handle_type type, bool is_private,
                  ac_stream_t **stream) {
  ac_stream_t *made = NULL;
  int error = ac__stream_new(loop, type == UV_TCP ? UV_TCP : UV_NAMED_PIPE, &made);
  if (error) return error;
  ac__descriptor_t *self = (void *)made->data;
  int flags = is_private ? 0 : fcntl(descriptor, F_GETFL);
  error = type == UV_TCP ? uv_tcp_open((uv_tcp_t *)&self->uv, descriptor)
                         : uv_pipe_open((uv_pipe_t *)&self->uv, descriptor);
  if (error) {
    ac_io_unref(made);
    return error == UV_EEXIST ? UV_EBUSY : error;
  }
  self->is_private = is_private;
  take_stock(self, type == UV_TCP || is_socket(descriptor));
  made->owns_socket &= is_private;
  /* libuv has made it non-blocking, which a shell that shares it does not expect. */
  if (!is_private) fcntl(descriptor, F_SETFL, flags);
  *stream = made;
  return 0;
}

uv_handle_type ac__type_of_descriptor(uv_file descriptor) {
  uv_handle_type type = uv_guess_handle(descriptor);
  if (type != UV_FILE && type != UV_UNKNOWN_HANDLE) return type;
#ifdef __linux__
  /* Some devices can be polled, and only a try tells which. */
  int queue = epoll_create1(EPOLL_CLOEXEC);
  bool can_poll = epoll_ctl(queue, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){0}) == 0;
  if (queue >= 0) close(queue);
  if (can_poll) return UV_NAMED_PIPE;
#endif
  return is_socket(descriptor) ? UV_NAMED_PIPE : UV_FILE;
}

int ac__stream_around(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed, bool only_writes,
                      ac_stream_t **stream) {
  int fd = -1;
  if (uv_fileno((uv_handle_t *)uv, &fd) != 0) return UV_EINVAL;
  if (uv->type != UV_TCP && ac__type_of_descriptor(fd) == UV_FILE) return UV_ENOTSUP;
  ac__descriptor_t *self = NULL;
  int error = allocate(loop, sizeof self->guard, &self);
  if (error) return error;
  error = ac__wrap_handle(&self->handle, self, (uv_handle_t *)uv, closed);
  if (error) {
    abandon(self);
    return error;
  }
  take_stock(self, uv->type == UV_TCP || is_socket(fd));
  self->only_writes = only_writes;
  self->read_error = only_writes ? UV_EBUSY : 0;
  *stream = finish(self);
  return 0;
}
