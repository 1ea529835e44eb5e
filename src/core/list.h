/* Intrusive lists. A ring keeps order at both ends; a chain is a stack with a one-word head. Any
 * member leaves either in constant time. */
#ifndef AC_CORE_LIST_H
#define AC_CORE_LIST_H

#include <asynccancel/base.h>

typedef struct ac__ring {
  struct ac__ring *next, *prev;
} ac__ring_t;

static inline void ac__ring_init(ac__ring_t *ring) {
  ring->next = ring->prev = ring;
}

static inline bool ac__ring_empty(const ac__ring_t *ring) {
  return ring->next == ring;
}

/* Puts `link` before `ring`: at the end, if that is the head. */
static inline void ac__ring_append(ac__ring_t *ring, ac__ring_t *link) {
  ac__ring_t *last = ring->prev;
  link->next = ring;
  link->prev = last;
  last->next = link;
  ring->prev = link;
}

static inline void ac__ring_remove(ac__ring_t *link) {
  ac__ring_t *next = link->next;
  ac__ring_t *prev = link->prev;
  prev->next = next;
  next->prev = prev;
}

typedef struct ac_hook_link ac__chain_t;

static inline void ac__chain_push(ac__chain_t **head, ac__chain_t *link) {
  ac__chain_t *first = *head;
  link->next = first;
  link->prev = head;
  if (first) first->prev = &link->next;
  *head = link;
}

/* Afterwards `link->prev` is NULL, which is how to tell that it is in no chain. */
static inline void ac__chain_remove(ac__chain_t *link) {
  ac__chain_t *next = link->next;
  *link->prev = next;
  if (next) next->prev = link->prev;
  link->prev = NULL;
}

#endif
