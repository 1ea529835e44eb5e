/* Closing a handle, which the program may have done already, with uv_walk. */
#include "handle.h"

#include <asynccancel/adapter.h>
#include <asynccancel/memory.h>
#include <asynccancel/token.h>

void ac__init_handle(ac__handle_t *handle, void *owner) {
  *handle = (ac__handle_t){.uv = (uv_handle_t *)(handle + 1), .owner = owner};
}

static void finish(ac__handle_t *handle) {
  ac__unlist_handle(handle);
  if (handle->closed_for_program) handle->closed_for_program(handle->uv);
  handle->closed(handle->owner);
}

static void on_own_closed(uv_handle_t *uv) {
  finish((ac__handle_t *)(void *)uv - 1);
}

static void on_wrapped_closed(uv_handle_t *uv) {
  finish(ac__find_listed(uv));
}

/* If the program has closed it, no callback says when libuv is done. That is by the end of the next
 * iteration, in whatever order it takes its handles, and hooks run at most twice in one. */
enum { HOOKS_IN_AN_ITERATION = 2 };

typedef struct {
  ac_hook_t hook;
  ac_loop_t *loop;
  ac__handle_t *handle;
  int hooks_left;
} delay_t;

static void delay_again(void *data) {
  delay_t *delay = data;
  if (delay->hooks_left--) {
    ac_before_poll(delay->loop, &delay->hook, delay_again, delay);
    return;
  }
  ac__handle_t *handle = delay->handle;
  ac_free(delay);
  handle->closed(handle->owner);
}

bool ac__close_handle(ac_loop_t *loop, ac__handle_t *handle, void (*closed)(void *owner)) {
  handle->closed = closed;
  if (!uv_is_closing(handle->uv)) {
    uv_close(handle->uv, handle->is_wrapped ? on_wrapped_closed : on_own_closed);
    return true;
  }
  ac__unlist_handle(handle);
  delay_t *delay = ac_alloc(loop, sizeof *delay);
  if (!delay) return false;
  *delay = (delay_t){.loop = loop, .handle = handle, .hooks_left = HOOKS_IN_AN_ITERATION + 1};
  delay_again(delay);
  return true;
}
