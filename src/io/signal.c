/* Catching a signal. libuv restores its default action when the last handle stops, so a handle for
 * each wait would leave gaps in which the signal kills the program. One handle stays on, and
 * counts. */
#include "delivery.h"
#include "handle/system.h"
#include "source.h"

struct ac_signal {
  ac__source_t source;
  size_t caught;
  int number;
  AC__OWN_HANDLE(uv_signal_t) own;
};

static size_t watch(void *source, bool is_waiting) {
  ac_signal_t *catcher = source;
  ac__keep_loop_alive(&catcher->own.uv, is_waiting);
  return catcher->caught;
}

static bool take(void *source, ac__taker_t *taker, ac_result_t *result) {
  (void)taker;
  ac_signal_t *catcher = source;
  catcher->caught--;
  *result = ac_ok(catcher->number);
  return true;
}

void ac__deliver_signal(ac_signal_t *catcher) {
  catcher->caught++;
  ac__source_update(&catcher->source);
}

static void on_signal(uv_signal_t *uv, int number) {
  (void)number;
  ac__deliver_signal(ac__owner_of(uv));
}

ac_task_t *ac_signal_wait(ac_signal_t *catcher) {
  static const ac_promise_type_t type = {"signal", ac__source_join, ac__source_leave,
                                         ac__io_release_operation};
  AC__REQUIRE(catcher, AC__IO);
  return ac__new_waiter(&catcher->source.io.object, &type, sizeof(ac__taker_t));
}

int ac_signal_open(ac_loop_t *loop, int number, ac_signal_t **catcher) {
  static const ac__source_type_t type = {{.stop = ac__source_stop}, watch, take};
  if (!catcher) return UV_EINVAL;
  *catcher = NULL;
  ac_signal_t *made = ac__source_new(loop, &type, sizeof *made);
  if (!made) return UV_ENOMEM;
  int error = uv_signal_init(ac_loop_uv(loop), &made->own.uv);
  if (error) {
    ac_free(made);
    return error;
  }
  ac__io_add_handle(&made->source.io, &made->own.handle);
  ac__io_open(&made->source.io);
  made->number = number;
  error = ac__system(loop) ? ac__system(loop)->catch_signal(made, number)
                           : uv_signal_start(&made->own.uv, on_signal, number);
  return ac__io_hand_out(made, error, catcher);
}
