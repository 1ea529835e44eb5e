/* Copying inside the kernel, on Linux: sendfile from a file that is cached, and splice from a
 * socket. A loop has one pipe for that, which is empty between calls and is closed when it is not
 * in use. */
#define _GNU_SOURCE          /* NOLINT(bugprone-reserved-identifier): for splice */
#define _FILE_OFFSET_BITS 64 /* NOLINT(bugprone-reserved-identifier) */
#include "descriptor.h"

#ifndef __linux__

ssize_t ac__descriptor_transfer(void *data, ac_stream_t *from, size_t most) {
  (void)data, (void)from, (void)most;
  return 0;
}

#else

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/lock.h"
#include "io/file.h"

enum { PIPE_BYTES = 256 * 1024, UNUSED_MS = 20, WORTH_SPLICING = 8 * 1024 };

typedef struct {
  ac__service_t service;
  int ends[2];
  bool is_open, was_used, is_parents;
  ac__fork_hook_t fork_hook;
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
  if (conduit->is_parents) close_pipe(conduit);
  conduit->is_parents = false;
  if (conduit->is_open) return true;
  if (pipe2(conduit->ends, O_CLOEXEC | O_NONBLOCK) != 0) return false;
  fcntl(conduit->ends[0], F_SETPIPE_SZ, PIPE_BYTES);
  uv_timer_start(&conduit->timer.uv, close_if_unused, UNUSED_MS, UNUSED_MS);
  return conduit->is_open = true;
}

static void note_fork(ac__fork_hook_t *hook) {
  AC__CONTAINER(hook, conduit_t, fork_hook)->is_parents = true;
}

static int open_conduit(void *service) {
  conduit_t *conduit = service;
  uv_timer_init(ac_loop_uv(conduit->service.io.object.loop), &conduit->timer.uv);
  ac__io_add_handle(service, &conduit->timer.handle);
  ac__add_fork_hook(&conduit->fork_hook, note_fork);
  return 0;
}

static void stop(ac__io_t *io) {
  ac__remove_fork_hook(&((conduit_t *)io)->fork_hook);
  close_pipe((conduit_t *)io);
  ac__io_close_handle(io, io->handle);
}

/* ---- Copying ---- */

/* These calls have no MSG_DONTWAIT. */
static bool never_blocks(const ac__descriptor_t *self) {
  return self->kind != AC__PIPE && !ac__is_gone(self) &&
         (self->is_private || fcntl(self->watch.fd, F_GETFL) & O_NONBLOCK);
}

/* The error of a call, if it is the connection's: a socket tells of that only once. After any
 * other, the plain way is tried. */
static int connection_error(ssize_t returned) {
  int error = returned < 0 ? (int)ac__outcome_of_call(returned) : 0;
  bool is_of_call = error == UV_EAGAIN || error == UV_EINVAL || error == UV_ENOSYS ||
                    error == UV_ENOTSUP || error == UV_ENOMEM || error == UV_EIO ||
                    error == UV_EOVERFLOW || error == UV_EPERM || error == UV_EBADF;
  return is_of_call ? 0 : error;
}

/* Finishes what ac__block_sigpipe began. */
static ssize_t note_sent(ac__descriptor_t *to, ssize_t sent, size_t size, const sigset_t *before) {
  int error = connection_error(sent);
  ac__unblock_sigpipe(before, sent != (ssize_t)size);
  if (sent <= 0) return error;
  ac__note_write(to, (size_t)sent < size);
  return sent;
}

static void move_to_input(conduit_t *conduit, ac_stream_t *from, size_t size) {
  uv_buf_t room = ac__make_room(ac__loop_of_stream(from), &from->input, size, size);
  if (room.len && read(conduit->ends[0], room.base, size) == (ssize_t)size) {
    from->input->bytes.size = size;
    return;
  }
  ac__clear_bytes(&from->input);
  ac__descriptor_t *source = (void *)from->data;
  source->read_error = UV_ENOBUFS; /* since UV_ENOMEM would let a later read go on */
  close_pipe(conduit);
}

static ssize_t splice_through(conduit_t *conduit, ac__descriptor_t *to, ac_stream_t *from,
                              size_t most) {
  ac__descriptor_t *source = (void *)from->data;
  ssize_t got = splice(source->watch.fd, NULL, conduit->ends[1], NULL,
                       ac__smaller(PIPE_BYTES, most), SPLICE_F_NONBLOCK);
  source->read_error = (int16_t)connection_error(got);
  /* splice also finds nothing at an urgent byte, which only a plain read gets past. */
  if (got < 0 && source->input == AC__MAYBE_MORE) source->input = AC__DRAINED;
  if (got <= 0) return 0;
  source->input = AC__MAYBE_MORE;
  if (got < WORTH_SPLICING) from->read_doublings--;
  sigset_t before;
  ac__block_sigpipe(&before);
  ssize_t spliced =
      splice(conduit->ends[0], NULL, to->watch.fd, NULL, (size_t)got, SPLICE_F_NONBLOCK);
  ssize_t sent = note_sent(to, spliced, (size_t)got, &before);
  if (sent < got) move_to_input(conduit, from, (size_t)(sent > 0 ? got - sent : got));
  return sent;
}

static ssize_t splice_from_socket(ac__descriptor_t *to, ac_stream_t *from, size_t most) {
  static const ac__io_type_t type = {.stop = stop};
  const ac__descriptor_t *source = (void *)from->data;
  conduit_t *conduit = NULL;
  if (source->input == AC__DRAINED || source->read_error || !never_blocks(source) ||
      ac__use_service(ac__loop_of_stream(from), &type, sizeof *conduit, open_conduit, &conduit) !=
          0) {
    return 0;
  }
  ssize_t sent = open_pipe(conduit) ? splice_through(conduit, to, from, most) : 0;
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

static ssize_t send_file(ac__descriptor_t *to, int file, size_t most) {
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
  ssize_t sent = note_sent(to, sendfile(to->watch.fd, file, NULL, size), size, &before);
  to->output = sent > 0 && (size_t)sent < size ? AC__FULL : AC__HAS_ROOM;
  return sent;
}

ssize_t ac__descriptor_transfer(void *data, ac_stream_t *from, size_t most) {
  ac__descriptor_t *to = data;
  if (!never_blocks(to) || to->write_error || ac__queued_by_program(to)) return 0;
  if (to->output == AC__FULL) {
    to->output = AC__MID_MESSAGE;
    return UV_EAGAIN;
  }
  int file = ac__file_to_send(from);
  if (file >= 0) return send_file(to, file, most);
  return from->transport == ac__stream_of(to)->transport ? splice_from_socket(to, from, most) : 0;
}

#endif
