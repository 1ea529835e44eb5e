/* An I/O object whose items go to one line of takers: connections, datagrams or signals. An item
 * stays with it until a taker's own turn. */
#ifndef AC_IO_SOURCE_H
#define AC_IO_SOURCE_H

#include "handle/object.h"

typedef struct {
  ac__io_t io;
  ac__takers_t takers;
} ac__source_t;

typedef struct {
  ac__io_type_t io; /* whose `stop` is, or calls, ac__source_stop */
  /* Watches for items, and keeps the loop alive just if something `is_waiting`. Returns how many
   * there may be. */
  size_t (*watch)(void *source, bool is_waiting);
  /* Gives `taker` an item, or an error. False if there is none after all. */
  bool (*take)(void *source, ac__taker_t *taker, ac_result_t *result);
} ac__source_type_t;

/* As ac__io_new, for an object that begins with a source. */
void *ac__source_new(ac_loop_t *loop, const ac__source_type_t *type, size_t size);

/* Fails the takers, and closes the object's first handle. */
void ac__source_stop(ac__io_t *io);

/* To be called when items have come. */
void ac__source_update(ac__source_t *source);

/* The `start` and the `cancel` of a taker. */
void ac__source_join(ac_task_t *promise, void *taker);
void ac__source_leave(ac_task_t *promise, void *taker);

#endif
