#include "source.h"

static void stop(ac__io_t *io) {
  ac__serve_all(&((ac__source_t *)io)->waiters, ac_error(UV_EBADF));
  ac__io_close_handle(io, io->handle, NULL);
}

void *ac__source_new(ac_loop_t *loop, size_t size, void (*line_changed)(void *object)) {
  static const ac__io_type_t type = {stop, NULL};
  ac__source_t *source = ac__io_new(loop, &type, size);
  if (!source) return NULL;
  ac__init_line(&source->waiters);
  source->line_changed = line_changed;
  return source;
}

void ac__source_join(ac_task_t *promise, void *waiter) {
  ac__source_t *source = ((ac__waiter_t *)waiter)->object;
  if (ac__io_join_line(promise, &source->waiters, waiter)) source->line_changed(source);
}

void ac__source_leave(ac_task_t *promise, void *waiter) {
  ac__source_t *source = ((ac__waiter_t *)waiter)->object;
  ac__leave_line(promise, waiter);
  source->line_changed(source);
}

void ac__source_keep_alive(const ac__source_t *source) {
  if (source->io.closing) return;
  (ac__line_is_empty(&source->waiters) ? uv_unref : uv_ref)(source->io.handle);
}
