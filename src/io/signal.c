/* libuv restores a signal's default action when its last handle stops, so a handle for each wait
 * would leave gaps in which the signal kills the program. One handle stays on, and counts. */
#include "object.h"

struct ac_signal {
  ac__io_t io;
  ac__waiter_t waiters;
  size_t caught;
  uv_signal_t uv;
};

static void serve_waiters(ac_signal_t *catcher) {
  for (ac__waiter_t *waiter = NULL;
       catcher->caught && (waiter = ac__first_in_line(&catcher->waiters));) {
    catcher->caught--;
    ac__serve(waiter, ac_ok(catcher->uv.signum));
  }
  ac__io_keep_alive_for(&catcher->io, &catcher->waiters);
}

static void on_signal(uv_signal_t *uv, int number) {
  (void)number;
  ac_signal_t *catcher = ac__io_of(uv);
  catcher->caught++;
  serve_waiters(catcher);
}

static void start(ac_task_t *promise, void *waiter) {
  ac_signal_t *catcher = ((ac__waiter_t *)waiter)->object;
  if (ac__io_join_line(promise, &catcher->waiters, waiter)) serve_waiters(catcher);
}

static void cancel(ac_task_t *promise, void *waiter) {
  ac__leave_line(promise, waiter);
  serve_waiters(((ac__waiter_t *)waiter)->object);
}

ac_task_t *ac_signal_wait(ac_signal_t *catcher) {
  static const ac_promise_type_t type = {"signal", start, cancel, ac__io_release_operation};
  AC__REQUIRE_OBJECT(catcher);
  return ac__io_wait(&catcher->io, &type);
}

static void stop(ac__io_t *io) {
  ac__serve_all(&((ac_signal_t *)io)->waiters, ac_error(UV_EBADF));
  ac__io_close_handle(io, io->handle, NULL);
}

int ac_signal_open(ac_loop_t *loop, int number, ac_signal_t **catcher) {
  static const ac__io_type_t type = {stop, NULL};
  if (!catcher) return UV_EINVAL;
  *catcher = NULL;
  ac_signal_t *made = ac__io_new(loop, &type, sizeof *made);
  if (!made) return UV_ENOMEM;
  int error = uv_signal_init(ac_loop_uv(loop), &made->uv);
  if (error) {
    ac_free(made);
    return error;
  }
  ac__init_line(&made->waiters);
  ac__io_open(&made->io, &made->uv);
  error = uv_signal_start(&made->uv, on_signal, number);
  if (error) {
    ac_io_unref(made);
  } else {
    *catcher = made;
  }
  return error;
}
