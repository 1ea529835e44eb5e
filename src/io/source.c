/* Offering a source's items to its takers. */
#include "source.h"

#include "handle/system.h"

static const ac__source_type_t *type_of(const ac__source_t *source) {
  return (const ac__source_type_t *)source->io.type;
}

void *ac__source_new(ac_loop_t *loop, const ac__source_type_t *type, size_t size) {
  ac__source_t *source = ac__io_new(loop, &type->io, size);
  if (source) ac__init_takers(&source->takers);
  return source;
}

void ac__source_stop(ac__io_t *io) {
  ac__serve_all_takers(&((ac__source_t *)io)->takers, ac_error(UV_EBADF));
  const ac__system_t *system = ac__system(io->object.loop);
  if (system) system->forget(io);
  if (io->handle) ac__io_close_handle(io, io->handle);
}

static void take(ac_task_t *promise, void *data) {
  ac__taker_t *taker = data;
  ac__source_t *source = taker->waiter.object;
  (void)promise;
  ac_result_t result = ac_error(UV_EBADF);
  if (!taker->has_offer) return;
  if (ac__io_is_closed(&source->io) || type_of(source)->take(source, taker, &result)) {
    ac__serve_taker(&source->takers, taker, result);
  } else {
    ac__withdraw_offers(&source->takers);
  }
  ac__source_update(source);
}

void ac__source_update(ac__source_t *source) {
  if (ac__io_is_closed(&source->io)) return;
  size_t items = type_of(source)->watch(source, !ac__ring_empty(&source->takers.line));
  ac__offer_items(&source->takers, items, take);
}

void ac__source_join(ac_task_t *promise, void *taker) {
  ac__source_t *source = ((ac__waiter_t *)taker)->object;
  if (ac__io_is_open_for(promise, taker) && ac__join_takers(&source->takers, taker)) {
    ac__source_update(source);
  }
}

void ac__source_leave(ac_task_t *promise, void *taker) {
  (void)promise;
  ac__source_t *source = ((ac__waiter_t *)taker)->object;
  if (ac__cancel_taker(&source->takers, taker) || ac__ring_empty(&source->takers.line)) {
    ac__source_update(source);
  }
}
