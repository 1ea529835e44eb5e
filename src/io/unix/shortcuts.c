/* Plain calls that are faster than libuv's way: for a cached file, and for a datagram. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for preadv2 */
#include <sys/stat.h>
#include <sys/uio.h>

#include "descriptor.h"
#include "io/address.h"

ssize_t ac__read_cached(uv_file file, void *buffer, size_t size, int64_t offset) {
#if defined(RWF_NOWAIT) && defined(__GLIBC__)
  ssize_t got =
      preadv64v2(file, &(struct iovec){buffer, size}, 1, offset < 0 ? -1 : offset, RWF_NOWAIT);
  if (got > 0) return got;
  /* Linux 5.9 and 5.10 also give 0 where the cache ends: see the BUGS of readv(2). */
  struct stat64 status;
  if (!got && fstat64(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
      (offset < 0 ? lseek64(file, 0, SEEK_CUR) : offset) >= status.st_size) {
    return 0;
  }
#endif
  (void)file, (void)buffer, (void)size, (void)offset;
  return UV_EAGAIN;
}

/* The kernel has less to copy for sendto than for libuv's sendmsg. */
int ac__try_send_datagram(uv_udp_t *udp, uv_buf_t bytes, const struct sockaddr *to) {
  int fd = -1;
  if (!to || uv_udp_get_send_queue_count(udp) || uv_fileno((uv_handle_t *)udp, &fd) != 0) {
    return uv_udp_try_send(udp, &bytes, 1, to);
  }
  return (int)ac__outcome_of_call(
      sendto(fd, bytes.base, bytes.len, MSG_DONTWAIT, to, (socklen_t)ac__address_size(to)));
}
