/* The system calls that move a stream's bytes. None blocks, and none raises SIGPIPE. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include "descriptor.h"

ssize_t ac__outcome_of_call(ssize_t returned) {
  if (returned >= 0) return returned;
  if (errno == EINTR || errno == ENOBUFS) return UV_EAGAIN;
  /* macOS says so of a socket that is being torn down. */
  return errno == EPROTOTYPE ? UV_ECONNRESET : uv_translate_sys_error(errno);
}

void ac__block_sigpipe(sigset_t *before) {
  sigset_t only_pipe;
  sigemptyset(&only_pipe);
  sigaddset(&only_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &only_pipe, before);
}

void ac__unblock_sigpipe(const sigset_t *before, bool may_have_raised) {
  if (sigismember(before, SIGPIPE)) return;
  sigset_t signals;
  if (may_have_raised && sigpending(&signals) == 0 && sigismember(&signals, SIGPIPE)) {
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigwait(&signals, &(int){0});
  }
  pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* O_NONBLOCK belongs to all who share a pipe or a terminal, and any spawn clears it. So one that
 * could not be reopened has it set for just this call. */
static ssize_t call_on_pipe(const ac__descriptor_t *self,
                            ssize_t (*call)(int, const struct iovec *, int),
                            const uv_buf_t *buffers, size_t count) {
  int fd = self->reopened >= 0 ? self->reopened : self->watch.fd;
  int flags = self->is_private || self->reopened >= 0 ? O_NONBLOCK : fcntl(fd, F_GETFL);
  if (!(flags & O_NONBLOCK)) fcntl(fd, F_SETFL, flags | O_NONBLOCK);
  ssize_t done = ac__outcome_of_call(call(fd, (const struct iovec *)buffers, (int)count));
  if (!(flags & O_NONBLOCK)) fcntl(fd, F_SETFL, flags);
  return done;
}

/* For ac_try_read, after which the loop may never poll it. A read would take a FIFO that has no
 * writer yet for one that has ended. */
static bool has_become_readable(ac__descriptor_t *self) {
  ac_stream_t *stream = ac__stream_of(self);
  bool loop_will_tell = self->is_polled || ac__top(stream)->reader;
  return !loop_will_tell && poll(&(struct pollfd){self->watch.fd, POLLIN, 0}, 1, 0) > 0;
}

ssize_t ac__descriptor_read(void *data, void *buffer, size_t size) {
  ac__descriptor_t *self = data;
  if (self->read_error) return self->read_error;
  if (self->input == AC__DRAINED && !has_become_readable(self)) return UV_EAGAIN;
  if (ac__is_gone(self)) return UV_EBADF;
  ssize_t got = self->kind != AC__PIPE
                    ? ac__outcome_of_call(recv(self->watch.fd, buffer, size, MSG_DONTWAIT))
                    : call_on_pipe(self, readv, &(uv_buf_t){buffer, size}, 1);
  self->input = got == (ssize_t)size ? AC__MAYBE_MORE : AC__DRAINED;
  return got;
}

static ssize_t send_to_socket(const ac__descriptor_t *self, const uv_buf_t *buffers, size_t count,
                              unsigned flags) {
  int how = MSG_DONTWAIT | MSG_NOSIGNAL;
#ifdef __APPLE__ /* whose send ignores MSG_DONTWAIT */
  if (!self->is_private) return call_on_pipe(self, writev, buffers, count);
#endif
#ifdef MSG_MORE
  if (flags & AC_WRITE_MORE && self->kind == AC__TCP_SOCKET) how |= MSG_MORE;
#endif
  (void)flags;
  if (count == 1) {
    return ac__outcome_of_call(send(self->watch.fd, buffers->base, buffers->len, how));
  }
  struct msghdr message = {.msg_iov = (struct iovec *)buffers, .msg_iovlen = (uint8_t)count};
  return ac__outcome_of_call(sendmsg(self->watch.fd, &message, how));
}

void ac__note_write(ac__descriptor_t *self, bool was_short) {
  self->backlog = 0;
  if (was_short || self->output != AC__HAS_ROOM) ac__sample_backlog(self);
  self->wrote_ms = (uint32_t)uv_now(ac_loop_uv(ac__loop_of_stream(ac__stream_of(self))));
}

/* While puts or the rest of a write are waiting, a uv_write of the program's must not overtake. */
static ssize_t refuse_for_now(ac__descriptor_t *self) {
  if (ac__stream_of(self)->copied || self->output == AC__FULL) self->output = AC__MID_MESSAGE;
  return UV_EAGAIN;
}

ssize_t ac__descriptor_write(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  ac__descriptor_t *self = data;
  if (ac__is_gone(self)) return UV_EBADF;
  if (!self->is_detached && !uv_is_writable((uv_stream_t *)self->handle.uv)) return UV_EPIPE;
  if (ac__has_intruder(self)) return UV_EBUSY;
  if (self->write_error) return self->write_error;
  if (self->queued_by_program || self->output == AC__FULL) return refuse_for_now(self);
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += buffers[i].len;
  ssize_t sent = 0;
  if (self->kind != AC__PIPE) {
    sent = send_to_socket(self, buffers, count, flags);
  } else {
    sigset_t before;
    ac__block_sigpipe(&before);
    sent = call_on_pipe(self, writev, buffers, count);
    ac__unblock_sigpipe(&before, sent != (ssize_t)size);
  }
  if (sent == UV_EAGAIN && !self->backlog) ac__sample_backlog(self);
  if (sent <= 0) return sent == UV_EAGAIN ? refuse_for_now(self) : sent;
  ac__note_write(self, (size_t)sent < size);
  self->output = (size_t)sent < size ? AC__FULL : AC__HAS_ROOM;
  return sent;
}

void ac__descriptor_push(void *data) {
  const ac__descriptor_t *self = data;
#ifdef MSG_MORE
  /* Unlike TCP_NODELAY, this leaves Nagle's setting alone. */
  if (self->kind == AC__TCP_SOCKET && !ac__is_gone(self)) {
    setsockopt(self->watch.fd, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int));
  }
#endif
  (void)self;
}

/* A pipe has no half to close. Its number must stay valid for the handle, so it is given to another
 * file: the poller's, if no descriptor is left to open one with. */
static int end_pipe(ac__descriptor_t *self) {
  if (self->reopened >= 0) close(self->reopened);
  self->reopened = -1;
  int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
  int other = nothing >= 0 ? nothing : ac__poller_descriptor(self->poller);
  ac__stop_watching(self);
  int flags = fcntl(self->watch.fd, F_GETFD);
  int error = (int)ac__outcome_of_call(
      dup2(other, self->watch.fd) < 0 ? -1 : fcntl(self->watch.fd, F_SETFD, flags));
  if (nothing >= 0) close(nothing);
  return error;
}

int ac__descriptor_end(void *data) {
  ac__descriptor_t *self = data;
  if (ac__is_gone(self)) return UV_EBADF;
  if (ac__queued_by_program(self)) return UV_EAGAIN;
  if (self->kind == AC__PIPE) {
    bool is_one_way = (fcntl(self->watch.fd, F_GETFL) & O_ACCMODE) == O_WRONLY;
    return is_one_way && !isatty(self->watch.fd) ? end_pipe(self) : 0;
  }
  /* If the peer has gone, a reader may well learn that next. Nobody is left to tell of the end. */
  return shutdown(self->watch.fd, SHUT_WR) == 0 || errno == ENOTCONN
             ? 0
             : uv_translate_sys_error(errno);
}
