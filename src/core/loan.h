/* Values that the program has been shown, but that are still the library's to drop.
 *
 * Each has an entry in its loop's *ledger*, and its result carries a *ticket* to that. All copies
 * of the result are equal: the first that is moved takes the value out of the ledger, and the
 * lender drops what is still there when the loan ends. A ticket is a number and no address, so one
 * that is stale, or was never set, leads nowhere. */
#ifndef AC_CORE_LOAN_H
#define AC_CORE_LOAN_H

#include "share.h"

/* Returns 0 or UV_EMFILE. It stays open for as long as anything of the loop is held. */
int ac__open_ledger(ac_loop_t *loop);

static inline ac__loan_t *ac__loan_at(const ac_loop_t *loop, ac__loans_t index) {
  return &loop->ledger.at[index];
}

/* Lends the owned value of `*result`, as the newest of `*loans`. False if there is no memory. */
bool ac__lend(ac_loop_t *loop, ac__loans_t *loans, ac_result_t *result);

/* Ends the newest of `*loans`, and drops its value unless that was moved. */
void ac__end_loan(ac_loop_t *loop, ac__loans_t *loans);

bool ac__is_newer(const ac_loop_t *loop, ac__loans_t a, ac__loans_t b);

/* The loan that `*result` has a ticket for, or 0. */
ac__loans_t ac__loan_of(const ac_loop_t *loop, const ac_result_t *result);

void ac__recall_loan(ac_loop_t *loop, ac_result_t *result);

/* For the result of a task that has ended, which ac_outcome() may have lent: ends that loan. */
static inline void ac__recall(ac_loop_t *loop, ac_result_t *result) {
  if (AC__UNLIKELY(result->drop && result->loan & 1)) ac__recall_loan(loop, result);
}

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
static inline void ac__move_in_place(ac_result_t *result) {
  if (AC__UNLIKELY(result->drop && result->loan)) {
    ac_result_t copy = *result;
    *result = ac_move(&copy);
  }
}

#endif
