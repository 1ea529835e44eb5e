/* A libuv handle, and the way from it back to its owner. A callback gets only the handle, and
 * `data` is the program's. So one of ours comes right after an ac__handle_t, and one of the
 * program's is looked up in a table. */
#ifndef AC_HANDLE_HANDLE_H
#define AC_HANDLE_HANDLE_H

#include <asynccancel/loop.h>

#include "base/compiler.h"

typedef struct ac__handle {
  _Alignas(8) uv_handle_t *uv; /* so that any handle follows with no gap */
  void *owner;
  void (*closed)(void *owner);
  uv_close_cb closed_for_program;
  struct ac__handle *next; /* in the table */
  bool is_wrapped, is_listed;
  bool was_referenced; /* when it was wrapped */
} ac__handle_t;

/* A member that holds a handle of ours. */
#define AC__OWN_HANDLE(uv_type) \
  struct {                      \
    ac__handle_t handle;        \
    uv_type uv;                 \
  }

static inline void *ac__owner_of(const void *own_handle) {
  return ((const ac__handle_t *)own_handle - 1)->owner;
}

ac__handle_t *ac__find_listed(const void *uv);

/* For the handle of ours that follows `handle`, and has been set up. */
void ac__init_handle(ac__handle_t *handle, void *owner);

/* For a handle of the program's. Returns 0, or UV_EBUSY if it has an owner already. */
int ac__wrap_handle(ac__handle_t *handle, void *owner, uv_handle_t *uv, uv_close_cb closed);

/* Before the program is shown a handle of ours, so that it cannot wrap that. */
void ac__list_handle(ac__handle_t *handle);

/* Lets go of a handle, and leaves it open. */
void ac__unlist_handle(ac__handle_t *handle);

/* Closes it, unless the program has, and calls `closed` with its owner once libuv is done with it.
 * False if the program has, and there is no memory to wait with: then nothing is called. */
bool ac__close_handle(ac_loop_t *loop, ac__handle_t *handle, void (*closed)(void *owner));

static inline void ac__keep_loop_alive(void *uv, bool alive) {
  (alive ? uv_ref : uv_unref)(uv);
}

/* Lets go of a handle of the program's, and leaves it as it was before it was wrapped. */
static inline void ac__give_back_handle(ac__handle_t *handle) {
  ac__keep_loop_alive(handle->uv, handle->was_referenced);
  ac__unlist_handle(handle);
}

/* uv_async_send. If the program has closed the handle, as with uv_walk, that would close it a
 * second time on Windows. On Unix it is harmless. */
static inline void ac__send_wakeup(uv_async_t *async) {
#ifdef _WIN32
  if (uv_is_closing((uv_handle_t *)async)) return;
#endif
  uv_async_send(async);
}

#endif
