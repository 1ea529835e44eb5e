/* Accepting on Unix. When descriptors run out, uv_listen closes every connection that waits, or
 * spins if another thread has taken its spare one. So libuv only polls, and the accept is a plain
 * call. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for accept4 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "io/listener.h"
#include "io/transport.h"
#include "poller.h"

enum { BACK_OFF_MS = 50, PROBES = 9 };

typedef struct {
  ac_listener_t listener;
  ac__poller_t *poller; /* set once it listens, and held so that its streams find one */
  int fd;
  int held;                 /* a connection that there was no memory for, or -1 */
  struct sockaddr_in6 peer; /* of that one, or as much of it as fits */
  enum { EMPTY, ANNOUNCED, MAYBE_MORE, BACKING_OFF } queue;
  bool is_polling, has_reported;
  char *path; /* of the socket file that it made */
  struct stat file;
  AC__OWN_HANDLE(uv_poll_t) poll;
  AC__OWN_HANDLE(uv_timer_t) timer;
} acceptor_t;

static void stop_polling(acceptor_t *self) {
  uv_poll_stop(&self->poll.uv);
  self->is_polling = false;
}

/* Polling stays on between accepts, until a connection comes that nobody waits for. */
static void on_poll(uv_poll_t *poll, int status, int events) {
  (void)events;
  acceptor_t *self = ac__owner_of(poll);
  if (status < 0 || ac__ring_empty(&self->listener.source.takers.line)) stop_polling(self);
  self->queue = ANNOUNCED;
  ac__source_update(&self->listener.source);
}

static size_t watch(void *source, bool is_waiting) {
  acceptor_t *self = source;
  if (is_waiting && self->queue == EMPTY && !self->is_polling &&
      !uv_is_closing(self->poll.handle.uv)) {
    self->is_polling = uv_poll_start(&self->poll.uv, UV_READABLE, on_poll) == 0;
  }
  ac__keep_loop_alive(&self->poll.uv, is_waiting);
  ac__keep_loop_alive(&self->timer.uv, is_waiting);
  return self->held >= 0 || self->queue == ANNOUNCED || self->queue == MAYBE_MORE;
}

static void try_again(uv_timer_t *timer) {
  acceptor_t *self = ac__owner_of(timer);
  self->queue = EMPTY;
  ac__source_update(&self->listener.source);
}

static void back_off(acceptor_t *self, int error) {
  self->queue = BACKING_OFF;
  stop_polling(self);
  uv_timer_start(&self->timer.uv, try_again, BACK_OFF_MS, 0);
  if (self->has_reported) return;
  self->has_reported = true;
  char message[2 * AC_TEXT_SIZE];
  snprintf(message, sizeof message, "%s: new connections wait until that passes",
           uv_strerror(error));
  ac_loop_report(self->listener.source.io.object.loop,
                 &(ac_report_t){AC_REPORT_ERROR, error, "accept", message});
}

static int accept_privately(int fd, struct sockaddr_in6 *peer) {
  socklen_t size = sizeof *peer;
#ifdef SOCK_CLOEXEC
  return accept4(fd, (struct sockaddr *)peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
#else
  int accepted = accept(fd, (struct sockaddr *)peer, &size);
  if (accepted >= 0) fcntl(accepted, F_SETFD, FD_CLOEXEC);
  return accepted;
#endif
}

/* Returns 0 with a connection held, UV_EAGAIN, or an error of the listener itself. */
static int hold_next(acceptor_t *self) {
  bool was_announced = self->queue == ANNOUNCED;
  self->held = accept_privately(self->fd, &self->peer);
  self->queue = self->held >= 0 ? MAYBE_MORE : EMPTY;
  if (self->held >= 0) return 0;
  int error = uv_translate_sys_error(errno);
  if (error == UV_EBADF || error == UV_EINVAL || error == UV_ENOTSOCK) return error;
  if (error == UV_EAGAIN) self->has_reported = false;
  /* A shortage or a denial comes also when no connection waits, and leaves one in the queue. */
  bool has_gone =
      error == UV_EAGAIN || error == UV_EINTR || error == UV_ECONNABORTED || error == UV_EPROTO;
  if (!has_gone && was_announced) back_off(self, error);
  return UV_EAGAIN;
}

static bool take(void *source, ac__taker_t *taker, ac_result_t *result) {
  (void)taker;
  acceptor_t *self = source;
  ac_stream_t *stream = NULL;
  int error = self->held >= 0 ? 0 : hold_next(self);
  if (error == UV_EAGAIN) return false;
  uv_handle_type type = self->listener.handle.uv->type;
  if (!error) {
    error = ac__stream_on(self->listener.source.io.object.loop, self->held, type, true, &stream);
  }
  if (!error) self->held = -1;
  if (!error && type == UV_TCP) ac__keep_peer(stream, &self->peer);
  *result = error ? ac_error(error) : ac_ok_ptr(stream, ac_io_unref);
  return true;
}

/* While the socket is open, no other file can have its number. */
static bool remove_if_same(const char *path, const struct stat *file) {
  struct stat now;
  return lstat(path, &now) == 0 && now.st_dev == file->st_dev && now.st_ino == file->st_ino &&
         unlink(path) == 0;
}

static void stop(ac__io_t *io) {
  acceptor_t *self = (acceptor_t *)io;
  if (self->path) remove_if_same(self->path, &self->file);
  free(self->path);
  if (self->held >= 0) close(self->held);
  if (self->poller) {
    ac__io_close_handle(io, &self->poll.handle);
    ac__io_close_handle(io, &self->timer.handle);
    (ac_io_unref)(self->poller);
  }
  ac__source_stop(io);
}

ac_listener_t *ac__listener_new(ac_loop_t *loop) {
  static const ac__source_type_t type = {{.stop = stop}, watch, take};
  acceptor_t *self = ac__source_new(loop, &type, sizeof *self);
  if (self) self->held = -1;
  return (ac_listener_t *)self;
}

int ac__share_port(ac_listener_t *listener) {
#ifdef SO_REUSEPORT_LB /* FreeBSD's plain one does not spread the connections */
  int option = SO_REUSEPORT_LB;
#else
  int option = SO_REUSEPORT;
#endif
  int fd = -1;
  uv_fileno(listener->handle.uv, &fd);
  return setsockopt(fd, SOL_SOCKET, option, &(int){1}, sizeof(int)) == 0
             ? 0
             : uv_translate_sys_error(errno);
}

void ac__keep_connections_alive(ac_listener_t *listener) {
  int fd = -1;
  uv_tcp_keepalive(&listener->own.tcp, 1, AC__KEEP_ALIVE_S);
  uv_fileno(listener->handle.uv, &fd);
  setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){AC__KEEP_ALIVE_S}, sizeof(int));
  setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){PROBES}, sizeof(int));
}

/* Removes the socket file of a server that has crashed. Only on Linux does a refusal prove that:
 * elsewhere a full backlog looks the same. */
static bool remove_if_abandoned(const struct sockaddr_un *address) {
  bool is_removed = false;
#ifdef __linux__
  struct stat file;
  int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  is_removed = probe >= 0 && lstat(address->sun_path, &file) == 0 && S_ISSOCK(file.st_mode) &&
               connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
               errno == ECONNREFUSED && remove_if_same(address->sun_path, &file);
  if (probe >= 0) close(probe);
#endif
  (void)address;
  return is_removed;
}

static int bind_to(int fd, const struct sockaddr_un *address) {
  return bind(fd, (const struct sockaddr *)address, sizeof *address) == 0
             ? 0
             : uv_translate_sys_error(errno);
}

static void own_file(acceptor_t *self, const char *path) {
  if (lstat(path, &self->file) == 0) {
    self->path = realpath(path, NULL); /* the directory may change */
  }
}

/* After uv_pipe_bind, libuv would remove the path at the close, whoever's file it is by then. */
int ac__bind_pipe(ac_listener_t *listener, const char *path) {
  acceptor_t *self = (acceptor_t *)listener;
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  memcpy(address.sun_path, path, strlen(path));
#ifdef SOCK_CLOEXEC
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
#else
  int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  if (fd >= 0) fcntl(fd, F_SETFD, FD_CLOEXEC);
#endif
  int error = fd >= 0 ? uv_pipe_open(&listener->own.pipe, fd) : uv_translate_sys_error(errno);
  if (error && fd >= 0) close(fd);
  if (error) return error;
  error = bind_to(fd, &address);
  if (error == UV_EADDRINUSE && remove_if_abandoned(&address)) error = bind_to(fd, &address);
  if (!error) own_file(self, path);
  return error;
}

int ac__listen(ac_listener_t *listener) {
  acceptor_t *self = (acceptor_t *)listener;
  ac__io_t *io = &listener->source.io;
  uv_handle_t *uv = listener->handle.uv;
  if (uv_fileno(uv, &self->fd) != 0) return UV_EINVAL;
  if (uv->type == UV_TCP) {
    int port = ac_io_port(listener); /* libuv keeps an error of the bind for this call */
    if (port < 0) return port;
    setsockopt(self->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1},
               sizeof(int)); /* connections inherit it */
  }
  if (listen(self->fd, SOMAXCONN) != 0) return uv_translate_sys_error(errno);
  ac__poller_t *poller = NULL;
  int error = ac__use_poller(io->object.loop, &poller);
  if (!error) error = uv_poll_init(uv->loop, &self->poll.uv, self->fd);
  if (error) {
    (ac_io_unref)(poller);
    return error;
  }
  self->poller = poller;
  /* For a pipe that the program has bound, libuv has no call that stops it from removing the path.
   */
  char *bound = uv->type == UV_NAMED_PIPE ? (char *)((uv_pipe_t *)uv)->pipe_fname : NULL;
  if (bound && *bound) {
    own_file(self, bound);
    *bound = '\0';
  }
  uv_timer_init(uv->loop, &self->timer.uv);
  ac__io_add_handle(io, &self->poll.handle);
  ac__io_add_handle(io, &self->timer.handle);
  return 0;
}
