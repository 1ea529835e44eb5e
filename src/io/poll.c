/* Waiting on a descriptor that another library reads and writes. libuv allows one poll handle to a
 * descriptor, so all its waiters share one. */
#include "handle/object.h"

enum { ALL_EVENTS = UV_READABLE | UV_WRITABLE | UV_DISCONNECT | UV_PRIORITIZED, EVENT_BITS = 4 };
_Static_assert(ALL_EVENTS < 1 << EVENT_BITS, "each event has a count");

struct ac_poll {
  ac__io_t io;
  ac__line_t waiters;
  size_t waiters_for[EVENT_BITS];
  int watched;
  AC__OWN_HANDLE(uv_poll_t) own;
};

typedef struct {
  ac__waiter_t waiter;
  int events;
} wait_t;

static void count(ac_poll_t *poll, const wait_t *wait, size_t change) {
  for (int bit = 0; bit < EVENT_BITS; bit++) {
    if (wait->events & 1 << bit) poll->waiters_for[bit] += change;
  }
}

static void serve(ac_poll_t *poll, wait_t *wait, ac_result_t result) {
  count(poll, wait, SIZE_MAX);
  ac__serve(&wait->waiter, result);
}

static void fail_all(ac_poll_t *poll, int error) {
  while (!ac__ring_empty(&poll->waiters)) {
    serve(poll, (wait_t *)ac__waiter_at(poll->waiters.next), ac_error(error));
  }
}

static void on_poll(uv_poll_t *uv, int status, int events);

static void watch_for_waiters(ac_poll_t *poll) {
  int events = 0;
  for (int bit = 0; bit < EVENT_BITS; bit++) events |= poll->waiters_for[bit] ? 1 << bit : 0;
  if (events == poll->watched || ac__io_is_closed(&poll->io)) return;
  int error = events ? uv_poll_start(&poll->own.uv, events, on_poll) : uv_poll_stop(&poll->own.uv);
  poll->watched = error ? 0 : events;
  if (error) fail_all(poll, error);
}

/* libuv calls any error on the descriptor UV_EBADF, and stops. Only its owner can read
 * the cause. */
static void on_poll(uv_poll_t *uv, int status, int events) {
  ac_poll_t *poll = ac__owner_of(uv);
  if (status < 0) events = ALL_EVENTS;
  for (ac__ring_t *link = poll->waiters.next, *next = NULL; link != &poll->waiters; link = next) {
    next = link->next;
    wait_t *wait = (wait_t *)ac__waiter_at(link);
    if (events & wait->events) serve(poll, wait, ac_ok(events & wait->events));
  }
  watch_for_waiters(poll);
}

static void start(ac_task_t *promise, void *data) {
  wait_t *wait = data;
  ac_poll_t *poll = wait->waiter.object;
  if (!ac__io_is_open_for(promise, data)) return;
  ac__join_line(&poll->waiters, data);
  count(poll, wait, 1);
  watch_for_waiters(poll);
}

static void cancel(ac_task_t *promise, void *wait) {
  (void)promise;
  ac_poll_t *poll = ((ac__waiter_t *)wait)->object;
  serve(poll, wait, ac_cancelled());
  watch_for_waiters(poll);
}

ac_task_t *ac_poll_wait(ac_poll_t *poll, int events) {
  static const ac_promise_type_t type = {"poll", start, cancel, ac__io_release_operation};
  AC__REQUIRE(poll, AC__IO);
  if (!events || events & ~ALL_EVENTS) return ac__failed(poll->io.object.loop, UV_EINVAL);
  wait_t *wait = ac__alloc_waiter(&poll->io.object, &type, sizeof *wait);
  if (!wait) return ac__failed(poll->io.object.loop, UV_ENOMEM);
  wait->events = events;
  return ac_promise_of(wait);
}

static void stop(ac__io_t *io) {
  fail_all((ac_poll_t *)io, UV_EBADF);
  ac__io_close_handle(io, io->handle);
}

int ac_poll_open(ac_loop_t *loop, uv_os_sock_t descriptor, ac_poll_t **poll) {
  static const ac__io_type_t type = {.stop = stop};
  if (!poll) return UV_EINVAL;
  *poll = NULL;
  ac_poll_t *made = ac__io_new(loop, &type, sizeof *made);
  if (!made) return UV_ENOMEM;
  int error = uv_poll_init_socket(ac_loop_uv(loop), &made->own.uv, descriptor);
  if (error) {
    ac_free(made);
    return error;
  }
  ac__ring_init(&made->waiters);
  ac__io_add_handle(&made->io, &made->own.handle);
  uv_ref(made->own.handle.uv); /* it is active only while something waits */
  ac__io_open(&made->io);
  *poll = made;
  return 0;
}
