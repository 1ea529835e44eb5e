/* The transport of a socket, a pipe or a terminal on Unix.
 *
 * libuv only says when there is something to read. The reads and writes are plain system calls,
 * since neither a read of libuv's nor a uv_write can be taken back. */
#ifndef AC_IO_UNIX_DESCRIPTOR_H
#define AC_IO_UNIX_DESCRIPTOR_H

#include <signal.h>
#include <unistd.h>

#include "io/transport.h"
#include "poller.h"

typedef enum { AC__PIPE, AC__LOCAL_SOCKET, AC__TCP_SOCKET } ac__descriptor_kind_t;

/* What is known of the bytes that wait in the kernel. */
typedef enum {
  AC__DRAINED,    /* the last read was short */
  AC__MAYBE_MORE, /* it was not */
  AC__ANNOUNCED   /* a poll has found some since */
} ac__input_t;

/* What is known of the room to write. */
typedef enum {
  AC__HAS_ROOM,
  AC__FULL,       /* the last write was short, so the next need not be tried */
  AC__MID_MESSAGE /* it was, and the rest is still to come */
} ac__output_t;

typedef struct {
  ac__watch_t watch;
  ac__poller_t *poller;
  int reopened;                    /* a pipe's or a terminal's own non-blocking descriptor, or -1 */
  int16_t read_error, write_error; /* found outside a read or a write, and kept for the next */
  uint32_t backlog;                /* what the kernel had not sent at the last look, plus 1; or 0 */
  uint32_t wrote_ms;               /* uv_now at the last write */
  uint32_t queued_by_program;      /* with uv_write, and ahead of what the stream has to send */
  ac__descriptor_kind_t kind : 3;
  ac__input_t input : 3;
  ac__output_t output : 3;
  bool is_private : 1;  /* nobody else can have cleared its O_NONBLOCK */
  bool is_detached : 1; /* it lingers on a duplicate, with no handle */
  bool only_writes : 1; /* the program reads the handle, and decides whether that keeps the loop
                           alive */
  bool is_polled : 1;   /* by libuv, for reading */
  ac__handle_t handle;
  union {
    uv_stream_t uv;    /* the start of a handle of ours */
    ac__guard_t guard; /* with one of the program's */
  };
} ac__descriptor_t;

/* Whether its number may be another descriptor's by now: the program has closed the handle. */
static inline bool ac__is_gone(const ac__descriptor_t *self) {
  return self->watch.fd < 0 || (!self->is_detached && uv_is_closing(self->handle.uv));
}

/* Whether the descriptor stays open after the stream has closed. */
static inline bool ac__stays_open(const ac__descriptor_t *self) {
  return ac__is_borrowed(&self->handle) || self->watch.fd <= STDERR_FILENO;
}

/* How many bytes of the program's own uv_write() calls libuv has yet to send. */
static inline size_t ac__queued_by_program(const ac__descriptor_t *self) {
  return self->is_detached ? 0 : uv_stream_get_write_queue_size((uv_stream_t *)self->handle.uv);
}

/* ---- readiness.c ---- */

void ac__descriptor_watch(void *data, int events);

/* Whether the program has called uv_write() since the stream took bytes that are yet to be sent. */
bool ac__has_intruder(ac__descriptor_t *self);

/* Before its descriptor closes, or becomes another file. */
void ac__stop_watching(ac__descriptor_t *self);

/* ---- calls.c: the transport's functions that move bytes ---- */

/* What a call has just returned, or its error as a libuv code. */
ssize_t ac__outcome_of_call(ssize_t returned);

ssize_t ac__descriptor_read(void *data, void *buffer, size_t size);
ssize_t ac__descriptor_write(void *data, const uv_buf_t *buffers, size_t count, unsigned flags);
int ac__descriptor_end(void *data);
void ac__descriptor_push(void *data);

/* For bytes that have been written. */
void ac__note_write(ac__descriptor_t *self, bool was_short);

/* Only sends have a flag against SIGPIPE, and its action is the program's to choose. So around any
 * other write it is blocked, and then taken if that `may_have_raised` it. */
void ac__block_sigpipe(sigset_t *before);
void ac__unblock_sigpipe(const sigset_t *before, bool may_have_raised);

/* ---- backlog.c: what the kernel still holds ---- */

void ac__sample_backlog(ac__descriptor_t *self);
int64_t ac__descriptor_quiet_ms(void *data);
size_t ac__descriptor_undelivered(void *data);

/* ---- splice.c ---- */

ssize_t ac__descriptor_transfer(void *data, ac_stream_t *from, size_t most);

#endif
