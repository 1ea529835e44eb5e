/* An I/O object with one handle, whose events go to one line of waiters. */
#ifndef AC_IO_SOURCE_H
#define AC_IO_SOURCE_H

#include "object.h"

typedef struct ac__source {
  ac__io_t io;
  ac__waiter_t waiters;
  void (*line_changed)(void *object);
} ac__source_t;

/* As ac__io_new, for an object that begins with a source. Closing it fails its waiters. */
void *ac__source_new(ac_loop_t *loop, size_t size, void (*line_changed)(void *object));

/* The `start` and the `cancel` of a waiter. Only these call `line_changed`. */
void ac__source_join(ac_task_t *promise, void *waiter);
void ac__source_leave(ac_task_t *promise, void *waiter);

/* Keeps the loop alive for the handle just while something waits. */
void ac__source_keep_alive(const ac__source_t *source);

#endif
