/* What every I/O object begins with: its references, and the parts that have yet to close. Its
 * memory goes when it has closed and the last reference has, in either order. */
#ifndef AC_HANDLE_OBJECT_H
#define AC_HANDLE_OBJECT_H

#include <asynccancel.h>

#include "base/chain.h"
#include "handle.h"
#include "sync/line.h"

typedef struct ac__io ac__io_t;

typedef struct {
  /* Fails what waits on the object, and begins to close its parts. */
  void (*stop)(ac__io_t *io);
  /* The rest are optional. This frees what the object holds, just before it goes. */
  void (*destroy)(ac__io_t *io);
  /* Does the work that is due, or looks again at a service that the loop has let go of. */
  void (*go_on)(ac__io_t *io);
  /* Only an object that has this can be flushing or lingering. It ends those stages now. */
  void (*cut)(ac__io_t *io);
  /* The object whose close ends this one's, and which its closers wait for instead. */
  ac__io_t *(*base)(ac__io_t *io);
} ac__io_type_t;

typedef enum {
  AC__IO_OPEN,
  AC__IO_FLUSHING, /* it has been stopped, and the kernel is yet to get bytes that were confirmed */
  AC__IO_LINGERING, /* it waits for its peer. Its loop waits for that, and its closers do not. */
  AC__IO_CLOSING,   /* its parts are closing */
  AC__IO_CLOSED
} ac__io_state_t;

/* Something that waits for an object to close. */
typedef struct ac__closer {
  ac__link_t link;
  ac__io_t *io;
  void (*closed)(struct ac__closer *closer, int error);
} ac__closer_t;

struct ac__io {
  ac__object_t object;
  const ac__io_type_t *type;
  ac__handle_t *handle; /* the one that the program may see, or NULL */
  ac__link_t *closers;
  ac_hook_t resource;
  int close_error; /* for the closers, or else for a report */
  ac__io_state_t state : 8;
  uint8_t open_parts;   /* closers wait for these */
  bool was_dropped : 1; /* by a coroutine that jumped back: see dropped.c */
  bool is_counted : 1;  /* by ac_io_count */
  bool is_lent : 1;     /* another object holds it, and the program has only borrowed it */
};

static inline void ac__io_set_state(ac__io_t *io, ac__io_state_t to) {
  assert(to == io->state + 1U ||
         (to == AC__IO_CLOSING && io->state == (io->type->cut ? AC__IO_FLUSHING : AC__IO_OPEN)));
  io->state = to;
}

static inline ac__io_t *ac__io_base(ac__io_t *io) {
  return io->type->base ? io->type->base(io) : io;
}

/* A cleared object. NULL if there is no memory. Free it with ac_free until it has been opened. */
void *ac__io_new(ac_loop_t *loop, const ac__io_type_t *type, size_t size);

/* From here on it closes with the loop. */
void ac__io_open(ac__io_t *io);

/* Undoes that. Harmless if it has been undone. */
void ac__io_closed(ac__io_t *io);

/* Ends a constructor: sets `*pointer` to the object, or releases that if there is an error, which
 * it returns. */
int ac__io_hand_out(void *object, int error, void *pointer);

/* Makes the handle of ours that follows `handle`, and has been set up, a part. It keeps the loop
 * alive only when it is told to. The first is the one that the program may see. */
void ac__io_add_handle(ac__io_t *io, ac__handle_t *handle);

/* The program has given up a reference that it had only borrowed: reports that, and replaces it. */
void ac__io_replace_lent_ref(ac__io_t *io);

/* Closes a handle that is a part. */
void ac__io_close_handle(ac__io_t *io, ac__handle_t *handle);

/* Closes a handle whose owner is inside `io`, and then calls `closed` with that. */
void ac__io_close_handle_then(ac__io_t *io, ac__handle_t *handle, void (*closed)(void *owner));

static inline void ac__io_free_if_unused(ac__io_t *io) {
  if (io->state != AC__IO_CLOSED || io->object.refs) return;
  if (io->type->destroy) io->type->destroy(io);
  ac__free_object(&io->object);
}

void ac__keep_dropped(ac__io_t *io, int line);
void ac__report_dropped(const ac__io_t *io);

/* The error for an operation on an object that has been stopped. */
static inline int ac__io_closed_error(const ac__io_t *io) {
  if (AC__UNLIKELY(io->was_dropped)) ac__report_dropped(io);
  return UV_EBADF;
}

void ac__report_close_error(const ac__io_t *io);
void ac__io_part_closed(void *object);

/* Stops the object, and calls `closer->closed` once its parts have closed: maybe at once. */
void ac__io_await_close(ac__io_t *io, ac__closer_t *closer);

static inline bool ac__io_is_closed(const ac__io_t *io) {
  return io->state != AC__IO_OPEN || (io->handle && uv_is_closing(io->handle->uv));
}

/* ---- An object that a loop has one of, for the use of others ---- */

typedef struct {
  ac__io_t io;
  void **home;
} ac__service_t;

/* Gives `*service` a reference to the loop's object of this type, which begins with an
 * ac__service_t. The first call makes it, and calls `open`, which must add no handle if it fails.
 * It closes once the loop is closing and the last reference has gone. Returns 0 or a libuv code. */
int ac__use_service(ac_loop_t *loop, const ac__io_type_t *type, size_t size,
                    int (*open)(void *service), void *service);

/* ---- Operations, whose data begins with an ac__waiter_t ---- */

/* The `release` of an operation. */
void ac__io_release_operation(void *waiter);

/* Returns false, having failed the promise, if the waiter's object is closed. */
static inline bool ac__io_is_open_for(ac_task_t *promise, const ac__waiter_t *waiter) {
  bool is_closed = ac__io_is_closed(waiter->object);
  if (is_closed) ac_settle(promise, ac_error(UV_EBADF));
  return !is_closed;
}

static inline ac_result_t ac__counted(ac_result_t result, uint64_t count) {
  result.num = (int64_t)count;
  return result;
}

static inline ac_result_t ac__ok_unless(int error) {
  return error ? ac_error(error) : ac_ok(0);
}

/* libuv's lengths are 32 bits on some systems, and its results are ints. */
static inline uv_buf_t ac__uv_buf(const void *bytes, size_t size) {
  enum { MOST = 1 << 30 };
  uv_buf_t buffer;
  buffer.base = (char *)bytes;
  buffer.len = size < MOST ? (unsigned)size : MOST;
  return buffer;
}

static inline size_t ac__smaller(uint64_t a, size_t b) {
  return a < b ? (size_t)a : b;
}

#endif
