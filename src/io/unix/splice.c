/* Copying inside the kernel, on Linux: sendfile from a file that is cached, and splice from a
 * socket. A loop has one pipe for that, which is empty between calls and is closed when it is not
 * in use. */
#define _GNU_SOURCE          /* NOLINT(bugprone-reserved-identifier): for splice */
#define _FILE_OFFSET_BITS 64 /* NOLINT(bugprone-reserved-identifier) */
#include "descriptor.h"

#ifndef __linux__

size_t ac__descriptor_transfer(void *data, ac_stream_t *from, size_t most) {
  (void)data, (void)from, (void)most;
  return 0;
}

#else

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "io/file.h"

enum { PIPE_BYTES = 256 * 1024, UNUSED_MS = 20, WORTH_SPLICING = 8 * 1024 };

typedef struct {
  ac__service_t service;
  int ends[2];
  bool is_open, was_used;
  AC__OWN_HANDLE(uv_timer_t) timer;
} conduit_t;

/* ---- The pipe ---- */

static void close_pipe(conduit_t *conduit) {
  if (!conduit->is_open) return;
  conduit->is_open = false;
  uv_timer_stop(&conduit->timer.uv);
  close(conduit->ends[0]);
  close(conduit->ends[1]);
}

static void close_if_unused(uv_timer_t *timer) {
  conduit_t *conduit = ac__owner_of(timer);
  if (!conduit->was_used) close_pipe(conduit);
  conduit->was_used = false;
}

static bool open_pipe(conduit_t *conduit) {
  conduit->was_used = true;
  if (conduit->is_open) return true;
  if (pipe2(conduit->ends, O_CLOEXEC | O_NONBLOCK) != 0) return false;
  fcntl(conduit->ends[0], F_SETPIPE_SZ, PIPE_BYTES);
  uv_timer_start(&conduit->timer.uv, close_if_unused, UNUSED_MS, UNUSED_MS);
  return conduit->is_open = true;
}

static int open_conduit(void *service) {
  conduit_t *conduit = service;
  uv_timer_init(ac_loop_uv(conduit->service.io.object.loop), &conduit->timer.uv);
  ac__io_add_handle(service, &conduit->timer.handle);
  return 0;
}

static void stop(ac__io_t *io) {
  close_pipe((conduit_t *)io);
  ac__io_close_handle(io, io->handle);
}

/* ---- Copying ---- */

/* These calls have no MSG_DONTWAIT. */
static bool never_blocks(const ac__descriptor_t *self) {
  return self->is_socket && !ac__is_gone(self) &&
         (self->is_private || fcntl(self->watch.fd, F_GETFL) & O_NONBLOCK);
}

/* Finishes what ac__block_sigpipe began. A socket tells of an error once, so that is kept. */
static size_t note_sent(ac__descriptor_t *to, ssize_t sent, size_t size, const sigset_t *before) {
  if (sent < 0 && (errno == ECONNRESET || errno == ETIMEDOUT)) to->write_error = (int16_t)-errno;
  ac__unblock_sigpipe(before, sent != (ssize_t)size);
  if (sent <= 0) return 0;
  ac__note_write(to, (size_t)sent < size);
  return (size_t)sent;
}

static void move_to_inbox(conduit_t *conduit, ac_stream_t *from, size_t size) {
  uv_buf_t room = ac__box_room(ac__loop_of_stream(from), &from->inbox, size, size);
  if (room.len && read(conduit->ends[0], room.base, size) == (ssize_t)size) {
    from->inbox->bytes.size = size;
    return;
  }
  ac__box_clear(&from->inbox);
  from->read_error = UV_ENOMEM;
  close_pipe(conduit);
}

static size_t splice_through(conduit_t *conduit, ac__descriptor_t *to, ac_stream_t *from,
                             size_t most) {
  ac__descriptor_t *source = (void *)from->data;
  ssize_t got = splice(source->watch.fd, NULL, conduit->ends[1], NULL,
                       ac__smaller(PIPE_BYTES, most), SPLICE_F_NONBLOCK);
  if (got < 0 && (errno == ECONNRESET || errno == ETIMEDOUT)) source->read_error = (int16_t)-errno;
  if (got < 0 && errno == EAGAIN) source->may_be_readable = false;
  if (got <= 0) return 0;
  if (got < WORTH_SPLICING) from->read_doublings--;
  sigset_t before;
  ac__block_sigpipe(&before);
  ssize_t spliced =
      splice(conduit->ends[0], NULL, to->watch.fd, NULL, (size_t)got, SPLICE_F_NONBLOCK);
  size_t sent = note_sent(to, spliced, (size_t)got, &before);
  if (sent < (size_t)got) move_to_inbox(conduit, from, (size_t)got - sent);
  return sent;
}

static size_t splice_from_socket(ac__descriptor_t *to, ac_stream_t *from, size_t most) {
  static const ac__io_type_t type = {.stop = stop};
  const ac__descriptor_t *source = (void *)from->data;
  conduit_t *conduit = NULL;
  if (!source->may_be_readable || source->read_error || !never_blocks(source) ||
      ac__use_service(ac__loop_of_stream(from), &type, sizeof *conduit, open_conduit, &conduit) !=
          0) {
    return 0;
  }
  size_t sent = open_pipe(conduit) ? splice_through(conduit, to, from, most) : 0;
  (ac_io_unref)(conduit);
  return sent;
}

/* sendfile would wait for the disk. The page cache holds a file in runs, so a span whose ends and
 * middle are there is taken to be there. */
static bool is_cached(int file, int64_t offset, size_t size) {
  const int64_t probes[] = {offset, offset + (int64_t)size / 2, offset + (int64_t)size - 1};
  for (size_t i = 0; i < sizeof probes / sizeof *probes; i++) {
    if (ac__read_cached(file, &(char){0}, 1, probes[i]) != 1) return false;
  }
  return true;
}

static size_t send_file(ac__descriptor_t *to, int file, size_t most) {
  uv_fs_t status;
  int64_t offset = lseek(file, 0, SEEK_CUR);
  if (offset < 0 || uv_fs_fstat(NULL, &status, file, NULL) != 0 ||
      (uint64_t)offset >= status.statbuf.st_size) {
    return 0;
  }
  size_t size = ac__smaller(status.statbuf.st_size - (uint64_t)offset, most);
  if (!is_cached(file, offset, size)) return 0;
  sigset_t before;
  ac__block_sigpipe(&before);
  size_t sent = note_sent(to, sendfile(to->watch.fd, file, NULL, size), size, &before);
  if (sent < size && sent) ac__stream_of(to)->blocked = true;
  return sent;
}

size_t ac__descriptor_transfer(void *data, ac_stream_t *from, size_t most) {
  ac__descriptor_t *to = data;
  if (!never_blocks(to) || to->write_error ||
      uv_stream_get_write_queue_size((uv_stream_t *)to->handle.uv)) {
    return 0;
  }
  int file = ac__file_to_send(from);
  if (file >= 0) return send_file(to, file, most);
  return from->transport == ac__stream_of(to)->transport ? splice_from_socket(to, from, most) : 0;
}

#endif
