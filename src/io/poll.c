/* libuv allows one poll handle to a descriptor, so all its waiters share one. */
#include "object.h"

enum { ALL_EVENTS = UV_READABLE | UV_WRITABLE | UV_DISCONNECT | UV_PRIORITIZED };

struct ac_poll {
  ac__io_t io;
  ac__waiter_t waiters;
  uv_poll_t uv;
};

typedef struct {
  ac__waiter_t waiter;
  int events;
} wait_t;

static void on_poll(uv_poll_t *uv, int status, int events);

static void watch_for_waiters(ac_poll_t *poll) {
  if (ac__io_is_closed(&poll->io)) return;
  int events = 0;
  for (const ac__waiter_t *at = poll->waiters.next; at != &poll->waiters; at = at->next) {
    events |= ((const wait_t *)at)->events;
  }
  int error = events ? uv_poll_start(&poll->uv, events, on_poll) : uv_poll_stop(&poll->uv);
  if (error) ac__serve_all(&poll->waiters, ac_error(error));
  ac__io_keep_alive_for(&poll->io, &poll->waiters);
}

static void on_poll(uv_poll_t *uv, int status, int events) {
  ac_poll_t *poll = ac__io_of(uv);
  if (status < 0) ac__serve_all(&poll->waiters, ac_error(status));
  for (ac__waiter_t *at = poll->waiters.next, *next = NULL; at != &poll->waiters; at = next) {
    next = at->next;
    int came = events & ((wait_t *)at)->events;
    if (came) ac__serve(at, ac_ok(came));
  }
  watch_for_waiters(poll);
}

static void start(ac_task_t *promise, void *waiter) {
  ac_poll_t *poll = ((ac__waiter_t *)waiter)->object;
  if (ac__io_join_line(promise, &poll->waiters, waiter)) watch_for_waiters(poll);
}

static void cancel(ac_task_t *promise, void *waiter) {
  ac__leave_line(promise, waiter);
  watch_for_waiters(((ac__waiter_t *)waiter)->object);
}

ac_task_t *ac_poll_wait(ac_poll_t *poll, int events) {
  static const ac_promise_type_t type = {"poll", start, cancel, ac__io_release_operation};
  AC__REQUIRE_OBJECT(poll);
  if (!events || events & ~ALL_EVENTS) return ac__failed(poll->io.loop, UV_EINVAL);
  wait_t *wait = ac__io_operation(&poll->io, &type, sizeof *wait);
  if (!wait) return ac__failed(poll->io.loop, UV_ENOMEM);
  wait->events = events;
  return ac_promise_of(wait);
}

static void stop(ac__io_t *io) {
  ac__serve_all(&((ac_poll_t *)io)->waiters, ac_error(UV_EBADF));
  ac__io_close_handle(io, io->handle, NULL);
}

int ac_poll_open(ac_loop_t *loop, uv_os_sock_t descriptor, ac_poll_t **poll) {
  static const ac__io_type_t type = {stop, NULL};
  if (!poll) return UV_EINVAL;
  *poll = NULL;
  ac_poll_t *made = ac__io_new(loop, &type, sizeof *made);
  if (!made) return UV_ENOMEM;
  int error = uv_poll_init_socket(ac_loop_uv(loop), &made->uv, descriptor);
  if (error) {
    ac_free(made);
    return error;
  }
  ac__init_line(&made->waiters);
  ac__io_open(&made->io, &made->uv);
  *poll = made;
  return 0;
}
