/* Joining and leaving a line, and the bookkeeping of offers. */
#include "line.h"

void ac__leave_line(ac_task_t *promise, void *waiter) {
  (void)promise;
  ac__serve(waiter, ac_cancelled());
}

void ac__serve_all(ac__line_t *line, ac_result_t result) {
  for (ac__waiter_t *waiter = NULL; (waiter = ac__first_in_line(line));) ac__serve(waiter, result);
}

static ac__taker_t *taker_at(const ac__ring_t *link) {
  return (ac__taker_t *)ac__waiter_at(link);
}

void ac__init_takers(ac__takers_t *takers) {
  ac__ring_init(&takers->line);
  takers->next_to_offer = &takers->line;
  takers->offers = 0;
}

bool ac__join_takers(ac__takers_t *takers, ac__taker_t *taker) {
  taker->has_offer = false;
  ac__join_line(&takers->line, &taker->waiter);
  if (takers->next_to_offer == &takers->line) takers->next_to_offer = &taker->waiter.link;
  return !takers->offers;
}

void ac__serve_taker(ac__takers_t *takers, ac__taker_t *taker, ac_result_t result) {
  if (takers->next_to_offer == &taker->waiter.link) takers->next_to_offer = taker->waiter.link.next;
  takers->offers -= taker->has_offer;
  ac__serve(&taker->waiter, result);
}

bool ac__cancel_taker(ac__takers_t *takers, ac__taker_t *taker) {
  ac__serve_taker(takers, taker, ac_cancelled());
  return taker->has_offer;
}

void ac__offer_items(ac__takers_t *takers, size_t items,
                     void (*take)(ac_task_t *promise, void *data)) {
  while (takers->offers < items && takers->next_to_offer != &takers->line) {
    ac__taker_t *taker = taker_at(takers->next_to_offer);
    ac_task_t *promise = ac_promise_of(taker);
    if (ac_deliver_cancel(promise)) continue;
    takers->next_to_offer = taker->waiter.link.next;
    takers->offers++;
    taker->has_offer = true;
    ac_offer(promise, take);
  }
}

void ac__withdraw_offers(ac__takers_t *takers) {
  for (; takers->offers; takers->offers--) {
    takers->next_to_offer = takers->next_to_offer->prev;
    taker_at(takers->next_to_offer)->has_offer = false;
  }
}

void ac__serve_all_takers(ac__takers_t *takers, ac_result_t result) {
  ac__withdraw_offers(takers);
  ac__serve_all(&takers->line, result);
  takers->next_to_offer = &takers->line;
}
