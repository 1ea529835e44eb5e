/* What every I/O object begins with: its references, and the closing of its libuv handles.
 * Its memory goes when it has closed and the last reference has, in either order. */
#ifndef AC_IO_OBJECT_H
#define AC_IO_OBJECT_H

#include <asynccancel.h>

#include "sync/waiters.h"

typedef struct ac__io ac__io_t;

typedef struct {
  /* Fails what waits on the object, and closes its handles. */
  void (*stop)(ac__io_t *io);
  /* Frees what the object holds, just before it goes. Optional. */
  void (*destroy)(ac__io_t *io);
} ac__io_type_t;

/* A promise that waits for an object to close. */
typedef struct ac__closer {
  struct ac__closer *next;
  ac__io_t *io;
  int error; /* to settle with, or 0 */
} ac__closer_t;

struct ac__io {
  const ac__io_type_t *type;
  ac_loop_t *loop;
  uv_handle_t *handle;
  uv_close_cb closed_for_program; /* if `handle` is the program's */
  size_t refs;
  unsigned open_handles;
  bool closing;
  ac__closer_t *closers;
  ac_hook_t on_loop;
};

/* A cleared object. NULL if there is no memory. Free it with ac_free
 * until ac__io_open has been called. */
void *ac__io_new(ac_loop_t *loop, const ac__io_type_t *type, size_t size);

/* Gives the object its main handle, which has been set up and is unreferenced from here on. */
void ac__io_open(ac__io_t *io, void *handle);

/* Makes the object wait for one more handle to close. */
void ac__io_attach(ac__io_t *io, void *handle);

/* Closes a handle of the object, and then frees `memory`, which may be NULL. */
void ac__io_close_handle(ac__io_t *io, void *handle, void *memory);

/* The callback of any other call that closes the main handle. */
void ac__io_on_closed(uv_handle_t *handle);

/* Counts a handle as closed that has been let go in another way. */
void ac__io_forget_handle(ac__io_t *io);

/* Stops the object, and settles `closer`, which is at the start of its promise's data, once that is
 * done. */
void ac__io_await_close(ac__io_t *io, ac__closer_t *closer, int error);

/* A callback gets only the handle, and `data` is the program's. libuv uses no word of `u` but the
 * first, on any platform, so the last one leads back to the object, and the one before it to
 * memory that goes with the handle. */
static inline void *ac__io_of(const void *handle) {
  return ((const uv_handle_t *)handle)->u.reserved[3];
}

static inline bool ac__io_is_closed(const ac__io_t *io) {
  return io->closing || uv_is_closing(io->handle);
}

/* The data of a promise that begins with an ac__waiter_t for the object; NULL without memory. */
static inline void *ac__io_operation(ac__io_t *io, const ac_promise_type_t *type, size_t size) {
  return ac__alloc_waiter(io->loop, type, size, io, &io->refs);
}

static inline ac_task_t *ac__failed(ac_loop_t *loop, int error) {
  return ac_ready(loop, ac_error(error));
}

/* The task of an operation that has nothing more to fill in. */
static inline ac_task_t *ac__io_wait(ac__io_t *io, const ac_promise_type_t *type) {
  return ac__new_waiter(io->loop, type, io, &io->refs);
}

/* The `release` of an operation. */
void ac__io_release_operation(void *waiter);

/* Returns false, having failed the promise, if the waiter's object is closed. */
static inline bool ac__io_join_line(ac_task_t *promise, ac__waiter_t *line, ac__waiter_t *waiter) {
  if (ac__io_is_closed(waiter->object)) {
    ac_settle(promise, ac_error(UV_EBADF));
    return false;
  }
  ac__join_line(line, waiter);
  return true;
}

/* Whether a handle of the program's can become an object on `loop`. */
static inline bool ac__can_wrap(const ac_loop_t *loop, const uv_stream_t *uv) {
  return uv && uv->loop == ac_loop_uv(loop) && !uv_is_closing((const uv_handle_t *)uv);
}

static inline ac_result_t ac__counted(ac_result_t result, size_t count) {
  result.num = (int64_t)count;
  return result;
}

/* libuv's lengths are 32 bits on some systems, and its results are ints. */
static inline uv_buf_t ac__buffer(const void *bytes, size_t size) {
  enum { MOST = 1 << 30 };
  return uv_buf_init((char *)bytes, size < MOST ? (unsigned)size : MOST);
}

#endif
