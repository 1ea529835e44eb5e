/* Tells when a descriptor is writable or has hung up, which libuv does not for a stream. One epoll
 * or kqueue descriptor watches all of a loop's, and libuv polls that. */
#ifndef AC_IO_UNIX_POLLER_H
#define AC_IO_UNIX_POLLER_H

#include "handle/object.h"

typedef struct ac__poller ac__poller_t;

/* A descriptor that may be watched. */
typedef struct ac__watch {
  int fd;
  uint8_t events;     /* that are asked for */
  uint8_t registered; /* with the kernel: those, and a hang-up that once was */
} ac__watch_t;

/* It is the same for all watches, and frees none. */
typedef void (*ac__ready_cb)(ac__watch_t *watch, int events);

/* Gives a reference, for ac_io_unref. Returns 0 or a libuv code. */
int ac__use_poller(ac_loop_t *loop, ac__poller_t **poller);

int ac__poller_descriptor(const ac__poller_t *poller);

/* Sets which of UV_READABLE, UV_WRITABLE and UV_DISCONNECT to tell of, for as long as they hold. An
 * error on the descriptor is told as all of them. Returns 0 or a libuv code. */
int ac__watch(ac__poller_t *poller, ac__watch_t *watch, int events, ac__ready_cb ready);

/* Takes it out of the kernel, which ac__watch with no events may not. */
void ac__deregister(ac__poller_t *poller, ac__watch_t *watch);

/* For a descriptor that has been closed, which the kernel has forgotten. */
void ac__forget_watch(ac__poller_t *poller, ac__watch_t *watch);

/* Something to look at before each poll, for as long as it is in the poller's ring. */
typedef struct ac__guard {
  ac__ring_t link;
  void (*check)(struct ac__guard *guard);
} ac__guard_t;

void ac__add_guard(ac__poller_t *poller, ac__guard_t *guard);

#endif
