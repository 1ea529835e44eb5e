/* A uv_write cannot be taken back, short of closing the stream, so none is ever made. Room is
 * polled for on a duplicate descriptor, since libuv allows one watcher to each. With no descriptor
 * to spare, and on Windows, a timer tries again instead. */
#include "send.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>
#endif

enum { RETRY_MS = 5 };

typedef struct ac__room {
  union {
    uv_handle_t handle;
    uv_poll_t poll;
    uv_timer_t timer;
  };
  int duplicate;
  void (*on_room)(ac_stream_t *stream);
} room_t;

static ssize_t try_write(const ac_stream_t *stream, const char *bytes, size_t size) {
  uv_buf_t buffer = ac__buffer(bytes, size);
  return uv_try_write(ac__uv_stream(stream), &buffer, 1);
}

static void tell_of_room(void *handle) {
  ((room_t *)handle)->on_room(ac__io_of(handle));
}

#ifdef _WIN32

ssize_t ac__send(ac_stream_t *stream, const char *bytes, size_t size) {
  if (stream->io.handle->type == UV_NAMED_PIPE) return UV_ENOTSUP; /* it never takes a try */
  return try_write(stream, bytes, size);
}

static bool poll_duplicate(const ac_stream_t *stream, room_t *room) {
  (void)stream, (void)room;
  return false;
}

static void close_duplicate(const room_t *room) {
  (void)room;
}

#else

/* Only sockets have a flag against SIGPIPE, and the signal's action is the program's to choose.
 * So it is blocked for the write, and taken if the write raised it. */
static ssize_t write_masked(const ac_stream_t *stream, const char *bytes, size_t size) {
  sigset_t only_pipe;
  sigset_t before;
  sigset_t pending;
  sigemptyset(&only_pipe);
  sigaddset(&only_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &only_pipe, &before);
  ssize_t sent = try_write(stream, bytes, size);
  int taken = 0;
  if (!sigismember(&before, SIGPIPE)) {
    if (sent != (ssize_t)size && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE)) {
      sigwait(&only_pipe, &taken);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
  }
  return sent;
}

ssize_t ac__send(ac_stream_t *stream, const char *bytes, size_t size) {
  const uv_stream_t *uv = ac__uv_stream(stream);
  uv_os_fd_t descriptor = -1;
  if (uv_fileno(stream->io.handle, &descriptor) != 0 || !uv_is_writable(uv)) return UV_EPIPE;
  if (uv_stream_get_write_queue_size(uv)) return UV_EAGAIN; /* the program's own go first */
  if (!stream->is_plain_pipe) {
    ssize_t sent = send(descriptor, bytes, size, MSG_NOSIGNAL);
    if (sent >= 0) return sent;
    if (errno == EINTR || errno == ENOBUFS) return UV_EAGAIN;
    if (errno != ENOTSOCK) return uv_translate_sys_error(errno);
    stream->is_plain_pipe = true;
  }
  return write_masked(stream, bytes, size);
}

/* On an error libuv stops polling, and the next write fails with its cause. */
static void on_poll(uv_poll_t *poll, int status, int events) {
  (void)events;
  if (status < 0) uv_poll_start(poll, UV_WRITABLE, on_poll);
  tell_of_room(poll);
}

static bool poll_duplicate(const ac_stream_t *stream, room_t *room) {
  uv_os_fd_t descriptor = -1;
  uv_fileno(stream->io.handle, &descriptor);
  room->duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (room->duplicate < 0) return false;
  if (uv_poll_init(stream->io.handle->loop, &room->poll, room->duplicate) != 0) {
    close(room->duplicate);
    room->duplicate = -1;
    return false;
  }
  uv_poll_start(&room->poll, UV_WRITABLE, on_poll);
  return true;
}

static void close_duplicate(const room_t *room) {
  if (room->duplicate >= 0) close(room->duplicate);
}

#endif

static void on_timer(uv_timer_t *timer) {
  tell_of_room(timer);
}

int ac__watch_room(ac_stream_t *stream, void (*on_room)(ac_stream_t *stream)) {
  if (stream->room) return 0;
  room_t *room = ac_alloc(stream->io.loop, sizeof *room);
  if (!room) return UV_ENOMEM;
  room->on_room = on_room;
  if (!poll_duplicate(stream, room)) {
    uv_timer_init(stream->io.handle->loop, &room->timer);
    uv_timer_start(&room->timer, on_timer, RETRY_MS, RETRY_MS);
  }
  ac__io_attach(&stream->io, room);
  stream->room = room;
  return 0;
}

void ac__stop_watching_room(ac_stream_t *stream) {
  room_t *room = stream->room;
  if (!room) return;
  stream->room = NULL;
  ac__io_close_handle(&stream->io, room, room);
  close_duplicate(room); /* libuv has let go of it, and the peer must not wait for it */
}
