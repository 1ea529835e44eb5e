/* What is inside a result: freeing, showing and sharing the slots of gathers, and ac_take(). */
#include "value.h"

#include "report.h"

/* Adds the gather that is `ptr`, if `drop` says that it is one with values, to a walk. */
static ac__outcomes_t *push(ac__outcomes_t *list, void *ptr, ac_cleanup_cb drop) {
  if (drop != ac_outcomes_free) return list;
  ac__outcomes_t *outcomes = AC__CONTAINER(ptr, ac__outcomes_t, shown);
  outcomes->next = list;
  return outcomes;
}

void ac_outcomes_free(void *outcomes) {
  for (ac__outcomes_t *list = outcomes ? push(NULL, outcomes, ac_outcomes_free) : NULL; list;) {
    ac__outcomes_t *first = list;
    list = first->next;
    for (size_t i = 0; first->owns_values && i < first->shown.count; i++) {
      ac_result_t *slot = &first->at[i];
      if (slot->drop) ac__claim(slot);
      list = push(list, slot->ptr, slot->drop);
      if (slot->drop != ac_outcomes_free) ac__discard(slot);
    }
    while (first->loans) ac__end_loan(ac__loop_of_block(&first->block), &first->loans);
    ac__pool_free(&first->block);
  }
}

/* ---- Shares ---- */

/* While a gather is shared, moving a slot gives a share of the whole and leaves the slot. */
static void mark_slots(const ac_loop_t *loop, const ac_result_t *value, ac__share_t *share) {
  for (ac__outcomes_t *list = push(NULL, value->ptr, value->drop); list;) {
    ac__loans_t at = list->loans;
    for (list = list->next; at; at = ac__loan_at(loop, at)->next) {
      ac__loan_t *loan = ac__loan_at(loop, at);
      loan->shared_by = share;
      list = push(list, loan->ptr, loan->drop);
    }
  }
}

bool ac__make_shared(ac_loop_t *loop, ac_result_t *result) {
  if (result->drop == ac__shared) return true;
  ac__share_t *share = ac__pool_take(&loop->pool, sizeof *share);
  if (!share) return false;
  share->refs = 0;
  share->value = *result;
  mark_slots(loop, result, share);
  *result = ac__with_share(*result, share);
  return true;
}

/* The last share of a whole value becomes its plain owner again. */
static void unshare_if_last(ac_result_t *result) {
  if (result->drop != ac__shared) return;
  ac__share_t *share = ac__share_of(result);
  if (share->refs > 1 || share->value.ptr != result->ptr) return;
  mark_slots(ac__loop_of_block(&share->block), &share->value, NULL);
  result->drop = share->value.drop;
  result->loan = 0;
  ac__pool_free(&share->block);
}

void *ac_take(ac_result_t *result) {
  if (!result->drop) return result->ptr;
  ac_result_t taken = *result;
  bool stays = ac__claim(&taken).stays;
  unshare_if_last(&taken);
  if (!stays) ac__disown(result);
  if (AC__LIKELY(taken.drop != ac__shared)) return taken.ptr;
  ac__report_misuse(ac__loop_of_block(&ac__share_of(&taken)->block), "ac_take",
                    "that value is shared through ac_watch: keep it with ac_move");
  ac__discard(&taken);
  return NULL;
}

/* ---- Showing ---- */

static ac__outcomes_t *open_and_push(ac__outcomes_t *list, ac_result_t *result) {
  ac__unseal(result);
  unshare_if_last(result);
  if (result->drop != ac_outcomes_free) return list;
  const ac__outcomes_t *outcomes = AC__CONTAINER(result->ptr, ac__outcomes_t, shown);
  return outcomes->owns_values && !outcomes->was_shown ? push(list, result->ptr, result->drop)
                                                       : list;
}

static bool show_slots(ac_loop_t *loop, ac__outcomes_t *list) {
  while (list) {
    ac__outcomes_t *first = list;
    list = first->next;
    first->was_shown = true;
    for (ac_result_t *slot = first->at; slot < first->at + first->shown.count; slot++) {
      list = open_and_push(list, slot);
      if (slot->drop && !ac__lend(loop, &first->loans, slot)) return false;
    }
  }
  return true;
}

bool ac__show(ac_loop_t *loop, ac__loans_t *loans, ac_result_t *result) {
  if (show_slots(loop, open_and_push(NULL, result)) &&
      (!loans || !result->drop || ac__lend(loop, loans, result))) {
    return true;
  }
  ac_result_t lost = *result;
  *result = ac_error(UV_ENOMEM);
  ac__discard(&lost);
  return false;
}
