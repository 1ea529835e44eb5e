/* libuv allows one poll handle to a descriptor, so all its waiters share one. */
#include "source.h"

enum { ALL_EVENTS = UV_READABLE | UV_WRITABLE | UV_DISCONNECT | UV_PRIORITIZED };

struct ac_poll {
  ac__source_t source;
  uv_poll_t uv;
};

typedef struct {
  ac__waiter_t waiter;
  int events;
} wait_t;

static void on_poll(uv_poll_t *uv, int status, int events);

static void watch_for_waiters(void *object) {
  ac_poll_t *poll = object;
  if (ac__io_is_closed(&poll->source.io)) return;
  int events = 0;
  for (const ac__waiter_t *at = poll->source.waiters.next; at != &poll->source.waiters;
       at = at->next) {
    events |= ((const wait_t *)at)->events;
  }
  int error = events ? uv_poll_start(&poll->uv, events, on_poll) : uv_poll_stop(&poll->uv);
  if (error) ac__serve_all(&poll->source.waiters, ac_error(error));
  ac__source_keep_alive(&poll->source);
}

static void on_poll(uv_poll_t *uv, int status, int events) {
  ac_poll_t *poll = ac__io_of(uv);
  if (status < 0) ac__serve_all(&poll->source.waiters, ac_error(status));
  for (ac__waiter_t *at = poll->source.waiters.next, *next = NULL; at != &poll->source.waiters;
       at = next) {
    next = at->next;
    int came = events & ((wait_t *)at)->events;
    if (came) ac__serve(at, ac_ok(came));
  }
  watch_for_waiters(poll);
}

ac_task_t *ac_poll_wait(ac_poll_t *poll, int events) {
  static const ac_promise_type_t type = {"poll", ac__source_join, ac__source_leave,
                                         ac__io_release_operation};
  AC__REQUIRE_OBJECT(poll);
  if (!events || events & ~ALL_EVENTS) return ac__failed(poll->source.io.loop, UV_EINVAL);
  wait_t *wait = ac__io_operation(&poll->source.io, &type, sizeof *wait);
  if (!wait) return ac__failed(poll->source.io.loop, UV_ENOMEM);
  wait->events = events;
  return ac_promise_of(wait);
}

int ac_poll_open(ac_loop_t *loop, uv_os_sock_t descriptor, ac_poll_t **poll) {
  if (!poll) return UV_EINVAL;
  *poll = NULL;
  ac_poll_t *made = ac__source_new(loop, sizeof *made, watch_for_waiters);
  if (!made) return UV_ENOMEM;
  int error = uv_poll_init_socket(ac_loop_uv(loop), &made->uv, descriptor);
  if (error) {
    ac_free(made);
    return error;
  }
  ac__io_open(&made->source.io, &made->uv);
  *poll = made;
  return 0;
}
