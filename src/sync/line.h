/* A line of promises that wait for one object, which lives as long as any of them does.
 *
 * A waiter is either *served*, which settles it at once, or made an *offer*: then the item stays at
 * its source until the waiter's own turn. Those with an offer are at the front. */
#ifndef AC_SYNC_LINE_H
#define AC_SYNC_LINE_H

#include <asynccancel/adapter.h>

#include "base/ring.h"
#include "object.h"

/* The start of a waiting promise's data. */
typedef struct {
  ac__ring_t link;
  void *object;
} ac__waiter_t;

typedef ac__ring_t ac__line_t;

static inline ac__waiter_t *ac__waiter_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac__waiter_t, link);
}

static inline void ac__join_line(ac__line_t *line, ac__waiter_t *waiter) {
  ac__ring_append(line, &waiter->link);
}

/* Takes a waiter out of its line, and settles it. */
static inline void ac__serve(ac__waiter_t *waiter, ac_result_t result) {
  ac__ring_remove(&waiter->link);
  ac_settle(ac_promise_of(waiter), result);
}

/* The `cancel` of a waiter that is made no offers. */
void ac__leave_line(ac_task_t *promise, void *waiter);

/* The first in line that has not been cancelled, or NULL. */
static inline ac__waiter_t *ac__first_in_line(ac__line_t *line) {
  while (!ac__ring_empty(line)) {
    ac__waiter_t *first = ac__waiter_at(line->next);
    if (AC__LIKELY(!ac_deliver_cancel(ac_promise_of(first)))) return first;
  }
  return NULL;
}

void ac__serve_all(ac__line_t *line, ac_result_t result);

/* The data of a promise that begins with a waiter for `object`, and holds a reference to that. NULL
 * if there is no memory. */
static inline void *ac__alloc_waiter(ac__object_t *object, const ac_promise_type_t *type,
                                     size_t size) {
  ac__waiter_t *waiter = ac_promise_alloc(object->loop, type, size);
  if (!waiter) return NULL;
  waiter->object = object;
  object->refs++;
  return waiter;
}

/* The task for what ac_promise_alloc returned, which may be NULL. */
static inline ac_task_t *ac__task_of(ac_loop_t *loop, void *data) {
  return data ? ac_promise_of(data) : ac__failed(loop, UV_ENOMEM);
}

/* The task of a waiter that has nothing more to fill in. */
static inline ac_task_t *ac__new_waiter(ac__object_t *object, const ac_promise_type_t *type,
                                        size_t size) {
  return ac__task_of(object->loop, ac__alloc_waiter(object, type, size));
}

/* ---- A line of those who take items ---- */

typedef struct {
  ac__waiter_t waiter;
  bool has_offer;
} ac__taker_t;

typedef struct {
  ac__line_t line;
  ac__ring_t *next_to_offer; /* `&line` if all have one */
  size_t offers;
} ac__takers_t;

void ac__init_takers(ac__takers_t *takers);

/* Returns whether it may be made an offer now. If not, those ahead of it are about to take theirs,
 * and it must not overtake them. */
bool ac__join_takers(ac__takers_t *takers, ac__taker_t *taker);

/* Makes offers until there is one for each of `items`. */
void ac__offer_items(ac__takers_t *takers, size_t items,
                     void (*take)(ac_task_t *promise, void *data));

/* For a taker that found no item: it and the others wait on, in their order. */
void ac__withdraw_offers(ac__takers_t *takers);

void ac__serve_taker(ac__takers_t *takers, ac__taker_t *taker, ac_result_t result);

/* For the `cancel` of a taker. Returns whether it had an offer, which is now free for another. */
bool ac__cancel_taker(ac__takers_t *takers, ac__taker_t *taker);

void ac__serve_all_takers(ac__takers_t *takers, ac_result_t result);

#endif
