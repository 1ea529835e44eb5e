/* An intrusive ring: a list that keeps order at both ends, which any member can leave in constant
 * time. */
#ifndef AC_BASE_RING_H
#define AC_BASE_RING_H

#include <stdbool.h>

typedef struct ac__ring {
  struct ac__ring *next, *prev;
} ac__ring_t;

static inline void ac__ring_init(ac__ring_t *ring) {
  ring->next = ring->prev = ring;
}

static inline bool ac__ring_empty(const ac__ring_t *ring) {
  return ring->next == ring;
}

/* Puts the links from `first` to `last` before `ring`: at the end, if that is the head. */
static inline void ac__ring_append_run(ac__ring_t *ring, ac__ring_t *first, ac__ring_t *last) {
  ac__ring_t *before = ring->prev;
  last->next = ring;
  first->prev = before;
  before->next = first;
  ring->prev = last;
}

static inline void ac__ring_append(ac__ring_t *ring, ac__ring_t *link) {
  ac__ring_append_run(ring, link, link);
}

static inline void ac__ring_remove(ac__ring_t *link) {
  ac__ring_t *next = link->next;
  ac__ring_t *prev = link->prev;
  prev->next = next;
  next->prev = prev;
}

#endif
