/* An intrusive chain: a stack with a one-word head, which any member can leave in constant time.
 * A link's `prev` is NULL once it has left. */
#ifndef AC_BASE_CHAIN_H
#define AC_BASE_CHAIN_H

#include <assert.h>
#include <asynccancel/base.h>

typedef struct ac_link ac__link_t;

/* `head` may also be the `next` of a member, to insert behind it. */
static inline void ac__chain_push(ac__link_t **head, ac__link_t *link) {
  ac__link_t *first = *head;
  link->next = first;
  link->prev = head;
  if (first) first->prev = &link->next;
  *head = link;
}

static inline void ac__chain_remove(ac__link_t *link) {
  ac__link_t *next = link->next;
  assert(link->prev);
  *link->prev = next;
  if (next) next->prev = link->prev;
  link->prev = NULL;
}

/* Empties one chain into another, which reverses their order. */
static inline void ac__chain_pour(ac__link_t **from, ac__link_t **to) {
  for (ac__link_t *link = *from, *next = NULL; link; link = next) {
    next = link->next;
    ac__chain_push(to, link);
  }
  *from = NULL;
}

#endif
