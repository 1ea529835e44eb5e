/* Values that the program has been shown, but that are still the library's to drop.
 *
 * Each has an entry in its loop's *ledger*, and its result carries a *ticket* to that. All copies
 * of the result are equal: the first that is moved takes the value out of the ledger, and the
 * lender drops what is still there when the loan ends. A ticket is a number and no address, so one
 * that is stale, or was never set, leads nowhere. */
#ifndef AC_CORE_LOAN_H
#define AC_CORE_LOAN_H

#include "share.h"

/* Returns 0 or UV_EMFILE. */
int ac__open_ledger(ac_loop_t *loop);

/* It stays open for the slots of gathers that are still held. */
void ac__close_ledger(ac_loop_t *loop);

static inline ac__loan_t *ac__loan_at(const ac_loop_t *loop, ac__loans_t index) {
  return &loop->ledger.at[index];
}

/* Lends the owned value of `*result`, as the newest of `*loans`. False if there is no memory. */
bool ac__lend(ac_loop_t *loop, ac__loans_t *loans, ac_result_t *result);

/* Ends the newest of `*loans`, and drops its value unless that was moved. */
void ac__end_loan(ac_loop_t *loop, ac__loans_t *loans);

/* Ends the newest of `*loans`, whose lender has claimed the result that it showed. */
void ac__forget_loan(ac_loop_t *loop, ac__loans_t *loans);

/* `*shown` is where the program was given the newest of `loans`. If it has taken the value from
 * there by clearing `drop` itself, the value is its own from now on. */
void ac__notice_move_by_hand(ac_loop_t *loop, ac__loans_t loans, const ac_result_t *shown);

/* What ac__claim() found. */
typedef struct {
  ac_loop_t *loop; /* that lent it, or NULL */
  bool had_gone;
  bool stays; /* it is in a slot that others share */
} ac__claim_t;

/* Makes `*result`, which has a drop, one that is not lent: the owner of the value or of a share of
 * it, or of nothing if that has gone. */
ac__claim_t ac__claim(ac_result_t *result);

/* ac_move(), in place, for a result that the program has passed by value. */
static inline void ac__consume(ac_result_t *result) {
  if (AC__UNLIKELY(result->drop && result->loan)) {
    ac_result_t copy = *result;
    *result = ac_move(&copy);
  }
}

#endif
