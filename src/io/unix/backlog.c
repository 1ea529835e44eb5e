/* Asking the kernel what it still holds of a descriptor's writes: to tell a slow peer from an idle
 * one, and to know when a close need linger no more. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for tcp_info, on musl */
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "descriptor.h"

#ifdef __linux__
#include <linux/sockios.h>
#endif

/* A write's own packets have left by then, so any later ones had been waiting for the peer. */
enum { WRITE_LEAVES_IN_MS = 50 };

/* With `unsent_only`, bytes that are on the wire do not count, where the system can tell. */
static size_t queued(const ac__descriptor_t *self, bool unsent_only) {
  int fd = self->watch.fd;
  int size = 0;
  (void)unsent_only;
  if (self->kind == AC__PIPE) return ioctl(fd, FIONREAD, &size) == 0 ? (size_t)size : 0;
#if defined(__linux__)
  ioctl(fd, self->kind == AC__TCP_SOCKET && unsent_only ? SIOCOUTQNSD : SIOCOUTQ, &size);
#elif defined(SO_NWRITE)
  getsockopt(fd, SOL_SOCKET, SO_NWRITE, &size, &(socklen_t){sizeof size});
#elif defined(FIONWRITE)
  ioctl(fd, FIONWRITE, &size);
#endif
  return (size_t)size;
}

typedef struct {
  bool is_known, is_closed;
  uint32_t sent_ms_ago;
} connection_t;

static connection_t connection_of(const ac__descriptor_t *self) {
#ifdef __linux__
  struct tcp_info info;
  if (self->kind == AC__TCP_SOCKET &&
      getsockopt(self->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0) {
    return (connection_t){true, info.tcpi_state == TCP_CLOSE, info.tcpi_last_data_sent};
  }
#endif
  (void)self;
  return (connection_t){0};
}

void ac__sample_backlog(ac__descriptor_t *self) {
  self->backlog = (uint32_t)queued(self, true) + 1;
}

int64_t ac__descriptor_quiet_ms(void *data) {
  ac__descriptor_t *self = data;
  const ac_stream_t *stream = ac__stream_of(data);
  uint32_t before = self->backlog;
  if (!stream->has_written || before == 1 || ac__is_gone(self) ||
      (!before && self->kind != AC__TCP_SOCKET)) {
    return AC_FOREVER;
  }
  ac__sample_backlog(self);
  connection_t connection = connection_of(self);
  uint32_t wrote_ms_ago = (uint32_t)uv_now(ac_loop_uv(ac__loop_of_stream(stream))) - self->wrote_ms;
  bool has_moved =
      before ? self->backlog < before
             : connection.is_known && connection.sent_ms_ago + WRITE_LEAVES_IN_MS < wrote_ms_ago;
  return has_moved ? (int64_t)connection.sent_ms_ago : AC_FOREVER;
}

size_t ac__descriptor_undelivered(void *data) {
  ac__descriptor_t *self = data;
  if (self->kind != AC__TCP_SOCKET || ac__is_gone(self) || ac__stays_open(self)) return 0;
  size_t size = queued(self, false);
#ifdef __linux__
  if (size && ac__stream_of(data)->writing == AC__WRITE_ENDED) {
    size--; /* the FIN counts as a byte */
  }
#endif
  return size && !connection_of(self).is_closed ? size : 0; /* after a reset it stands still */
}
