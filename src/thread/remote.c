/* Cancelling a token from another thread or a signal handler. A sender only sets bits of one atomic
 * word and wakes the loop, so it is safe in a signal handler, and the loop's own calls pay nothing
 * for it. */
#include <asynccancel/adapter.h>
#include <asynccancel/portal.h>
#include <stdlib.h>

#include "handle/handle.h"
#include "token/token.h"

enum {
  FIRED = 1,
  SHUT = 2,  /* the handle must not be sent to any more */
  SENDER = 4 /* counts those between their look at SHUT and the end of their send */
};

/* From malloc, not the pool, since any thread may be the one to free it. */
struct ac_remote {
  atomic_uint state;
  atomic_int owners; /* the program and the loop */
  uv_async_t async;
  ac__handle_t listing; /* for ac_owns_handle */
  ac_token_t *token;
  ac_reason_t reason;
  ac_hook_t on_token;
  ac_hook_t on_loop;
};

static void disown(ac_remote_t *remote) {
  if (atomic_fetch_sub(&remote->owners, 1) != 1) return;
  ac__unlist_handle(&remote->listing);
  free(remote);
}

static void wake_loop(ac_remote_t *remote) {
  if (!(atomic_fetch_add(&remote->state, SENDER) & SHUT)) ac__send_wakeup(&remote->async);
  atomic_fetch_sub(&remote->state, SENDER);
}

static void on_closed(uv_handle_t *async) {
  ac_remote_t *remote = AC__CONTAINER(async, ac_remote_t, async);
  ac_token_unref(remote->token);
  ac_resource_closed(&remote->on_loop);
  disown(remote);
}

static void shut(void *data) {
  ac_remote_t *remote = data;
  if (atomic_fetch_or(&remote->state, SHUT) & SHUT) return;
  /* uv_close waits for a send in progress, but not for one that is about to start. */
  while (atomic_load(&remote->state) >= SENDER) uv_sleep(0);
  ac_hook_remove(&remote->on_token);
  if (atomic_load(&remote->state) & FIRED) ac_token_cancel_because(remote->token, remote->reason);
  if (uv_is_closing((uv_handle_t *)&remote->async)) {
    on_closed((uv_handle_t *)&remote->async); /* the program closed it, with uv_walk */
  } else {
    uv_close((uv_handle_t *)&remote->async, on_closed);
  }
}

static void on_wake(uv_async_t *async) {
  shut(AC__CONTAINER(async, ac_remote_t, async));
}

int ac_remote_new(ac_token_t *token, ac_reason_t reason, ac_remote_t **remote) {
  if (remote) *remote = NULL;
  if (!token || !remote) return UV_EINVAL;
  ac_loop_t *loop = token->loop;
  ac_remote_t *made = calloc(1, sizeof *made);
  if (!made) return UV_ENOMEM;
  int error = uv_async_init(loop->uv, &made->async, on_wake);
  if (error) {
    free(made);
    return error;
  }
  made->listing.uv = (uv_handle_t *)&made->async;
  ac__list_handle(&made->listing);
  atomic_init(&made->state, 0);
  atomic_init(&made->owners, 2);
  made->token = ac_token_ref(token);
  made->reason = reason;
  ac_token_on_cancel(token, &made->on_token, shut, made);
  ac_resource_opened(loop, &made->on_loop, shut, made);
  *remote = made;
  return 0;
}

void ac_remote_cancel(ac_remote_t *remote) {
  if (!remote) return;
  atomic_fetch_or(&remote->state, FIRED);
  wake_loop(remote);
}

void ac_remote_release(ac_remote_t *remote) {
  if (!remote) return;
  wake_loop(remote);
  disown(remote);
}
