/* In debug mode, an object that a coroutine drops by jumping back is stopped but not freed at once.
 * If the coroutine uses it again, it can then be told why that fails. */
#include "object.h"

enum { KEPT = 256 };

typedef struct {
  ac_hook_t resource;
  size_t count;
  struct {
    ac__io_t *io;
    int line;
  } at[KEPT];
} dropped_t;

static dropped_t *dropped_of(ac_loop_t *loop) {
  static const char key = 0;
  return ac_loop_local(loop, &key, sizeof(dropped_t));
}

static void let_go(dropped_t *dropped, size_t place) {
  ac__io_t *io = dropped->at[place].io;
  dropped->at[place].io = NULL;
  if (io && !--io->object.refs) ac__io_free_if_unused(io);
}

static void let_all_go(void *data) {
  dropped_t *dropped = data;
  for (size_t i = 0; i < KEPT; i++) let_go(dropped, i);
  dropped->count = 0;
  ac_resource_closed(&dropped->resource);
}

void ac__keep_dropped(ac__io_t *io, int line) {
  dropped_t *dropped = dropped_of(io->object.loop);
  if (!dropped) return;
  if (!dropped->count) ac_resource_opened(io->object.loop, &dropped->resource, let_all_go, dropped);
  size_t place = dropped->count++ % KEPT;
  io->object.refs++;
  io->was_dropped = true;
  let_go(dropped, place);
  dropped->at[place].io = io;
  dropped->at[place].line = line;
}

void ac__report_dropped(const ac__io_t *io) {
  dropped_t *dropped = dropped_of(io->object.loop);
  for (size_t i = 0; dropped && i < KEPT; i++) {
    if (dropped->at[i].io != io || !dropped->at[i].line) continue;
    char message[192];
    snprintf(message, sizeof message,
             "it came from the await on line %d, and was dropped when the coroutine jumped back "
             "there. To keep it, use AC_LET.",
             dropped->at[i].line);
    dropped->at[i].line = 0; /* once is enough */
    ac_loop_report(io->object.loop,
                   &(ac_report_t){AC_REPORT_MISUSE, UV_EBADF, "a stream was used", message});
  }
}
