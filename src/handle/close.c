/* ac_io_close. Its first promise cannot be interrupted, so it begins even under an abort. If the
 * close then has to wait for a peer, a second one does that, which can be. */
#include "object.h"

static void settle(ac__closer_t *closer, int error) {
  /* The task then ends AC_CANCELLED, which does not say that bytes were lost. */
  if (error == UV_ECANCELED && ac_cancel_requested(ac_promise_of(closer))) {
    ac__report_close_error(ac__io_base(closer->io));
  }
  ac_settle(ac_promise_of(closer), ac__ok_unless(error));
}

static void release(void *closer) {
  (ac_io_unref)(((ac__closer_t *)closer)->io);
}

/* `io` is consumed. */
static ac_task_t *new_closer(ac__io_t *io, const ac_promise_type_t *type) {
  ac__closer_t *closer = ac_promise_alloc(io->object.loop, type, sizeof *closer);
  if (!closer) return ac_defer(ac__failed(io->object.loop, UV_ENOMEM), ac_io_unref, io);
  *closer = (ac__closer_t){.io = io, .closed = settle};
  return ac_promise_of(closer);
}

static void start_wait(ac_task_t *promise, void *closer) {
  (void)promise;
  ac__io_await_close(((ac__closer_t *)closer)->io, closer);
}

static bool is_flushing(const ac__closer_t *closer) {
  return ac__io_base(closer->io)->state == AC__IO_FLUSHING;
}

static void cut_if_aborted(const ac_task_t *promise, const ac__closer_t *closer) {
  if (is_flushing(closer) && ac_cancel_reason(promise) == AC_REASON_ABORT) {
    closer->io->type->cut(ac__io_base(closer->io));
  }
}

static void cancel_wait(ac_task_t *promise, void *data) {
  ac__closer_t *closer = data;
  ac__chain_remove(&closer->link);
  ac_settle(promise, ac_cancelled());
  cut_if_aborted(promise, closer);
}

static void start_close(ac_task_t *promise, void *data) {
  ac__closer_t *closer = data;
  start_wait(promise, closer);
  cut_if_aborted(promise, closer);
  if (!is_flushing(closer)) return;
  ac__chain_remove(&closer->link);
  ac_settle(promise, ac_ok_ptr((ac_io_ref)(closer->io), ac_io_unref));
}

static ac_task_t *wait_if_slow(ac_loop_t *loop, ac_result_t *begun, void *data) {
  static const ac_promise_type_t type = {"close", start_wait, cancel_wait, release};
  (void)loop, (void)data;
  return begun->drop ? new_closer(ac_take(begun), &type) : NULL;
}

ac_task_t *(ac_io_close)(void *object) {
  static const ac_promise_type_t type = {"close", start_close, NULL, release};
  ac__io_t *io = object;
  AC__REQUIRE(io, AC__IO);
  if (io->is_lent && io->object.refs == 1) ac__io_replace_lent_ref(io);
  bool may_be_slow = io->type->cut;
  ac_task_t *close = new_closer(io, &type);
  return may_be_slow ? ac_then(close, wait_if_slow, NULL) : close;
}
