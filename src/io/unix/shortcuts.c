/* Plain calls that are faster than libuv's way: for files, and for a datagram. */
#define _GNU_SOURCE          /* NOLINT(bugprone-reserved-identifier): for preadv2 and statx */
#define _FILE_OFFSET_BITS 64 /* NOLINT(bugprone-reserved-identifier) */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "descriptor.h"
#include "io/address.h"

#if defined(__GLIBC__) && defined(__has_include)
#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#include <sys/syscall.h>
#endif
#endif

#if defined(RESOLVE_CACHED) && defined(SYS_openat2)

static int open_from_cache(const char *path, int flags) {
  struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_CACHED};
  return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

/* RESOLVE_CACHED covers only the lookup. The open itself can wait for a FIFO's writer, or for an
 * NFS or FUSE server. So the file is first looked at with O_PATH, which does not open it. A file
 * system counts as local if it has a block device of its own. */
static bool is_on_local_disk(const char *path) {
  int found = open_from_cache(path, O_PATH);
  if (found < 0) return false;
  struct statx about;
  bool is_local = statx(found, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &about) == 0 &&
                  S_ISREG(about.stx_mode) && about.stx_dev_major;
  close(found);
  return is_local;
}

uv_file ac__open_cached(const char *path, int flags) {
  if (flags != O_RDONLY || !is_on_local_disk(path)) return UV_EAGAIN;
  /* With O_NONBLOCK, another process's lease on the file cannot block the open. */
  int file = open_from_cache(path, O_LARGEFILE | O_NOCTTY | O_NONBLOCK);
  if (file < 0) return UV_EAGAIN;
  fcntl(file, F_SETFL, 0);
  return file;
}

#else

uv_file ac__open_cached(const char *path, int flags) {
  (void)path, (void)flags;
  return UV_EAGAIN;
}

#endif

ssize_t ac__read_cached(uv_file file, void *buffer, size_t size, int64_t offset) {
#if defined(RWF_NOWAIT) && defined(__GLIBC__)
  ssize_t got =
      preadv2(file, &(struct iovec){buffer, size}, 1, offset < 0 ? -1 : offset, RWF_NOWAIT);
  if (got > 0) return got;
  /* Linux 5.9 and 5.10 also give 0 where the cache ends: see the BUGS of readv(2). */
  struct stat status;
  if (!got && fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
      (offset < 0 ? lseek(file, 0, SEEK_CUR) : offset) >= status.st_size) {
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
