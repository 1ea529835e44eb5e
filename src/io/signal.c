/* libuv restores a signal's default action when its last handle stops, so a handle for each wait
 * would leave gaps in which the signal kills the program. One handle stays on, and counts. */
#include "source.h"

struct ac_signal {
  ac__source_t source;
  size_t caught;
  uv_signal_t uv;
};

static void serve_waiters(void *object) {
  ac_signal_t *catcher = object;
  for (ac__waiter_t *waiter = NULL;
       catcher->caught && (waiter = ac__first_in_line(&catcher->source.waiters));) {
    catcher->caught--;
    ac__serve(waiter, ac_ok(catcher->uv.signum));
  }
  ac__source_keep_alive(&catcher->source);
}

static void on_signal(uv_signal_t *uv, int number) {
  (void)number;
  ac_signal_t *catcher = ac__io_of(uv);
  catcher->caught++;
  serve_waiters(catcher);
}

ac_task_t *ac_signal_wait(ac_signal_t *catcher) {
  static const ac_promise_type_t type = {"signal", ac__source_join, ac__source_leave,
                                         ac__io_release_operation};
  AC__REQUIRE_OBJECT(catcher);
  return ac__io_wait(&catcher->source.io, &type);
}

int ac_signal_open(ac_loop_t *loop, int number, ac_signal_t **catcher) {
  if (!catcher) return UV_EINVAL;
  *catcher = NULL;
  ac_signal_t *made = ac__source_new(loop, sizeof *made, serve_waiters);
  if (!made) return UV_ENOMEM;
  int error = uv_signal_init(ac_loop_uv(loop), &made->uv);
  if (error) {
    ac_free(made);
    return error;
  }
  ac__io_open(&made->source.io, &made->uv);
  error = uv_signal_start(&made->uv, on_signal, number);
  if (error) {
    ac_io_unref(made);
  } else {
    *catcher = made;
  }
  return error;
}
