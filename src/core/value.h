/* Showing a result to the program, with all that may be inside it: an envelope, a share, or the
 * slots of a gather, which nest. */
#ifndef AC_CORE_VALUE_H
#define AC_CORE_VALUE_H

#include "error.h"
#include "loan.h"

/* The value of a gather. */
typedef struct ac__outcomes {
  ac__block_t block;
  ac__loans_t loans; /* of its slots */
  bool owns_values;
  bool was_shown;
  struct ac__outcomes *next; /* gathers nest to any depth, so they are walked with a list */
  ac_outcomes_t shown;
  ac_result_t at[];
} ac__outcomes_t;

/* Opens the envelopes of `*result`, which has a drop, and lends its slots. If `loans` is set, it
 * lends the result too. With no memory for that, it becomes UV_ENOMEM, and this returns false. */
bool ac__show(ac_loop_t *loop, ac__loans_t *loans, ac_result_t *result);

/* Ends the newest of `*loans`, if there is one, which was shown as `*result`. That is the library's
 * again. The lent value is dropped, unless it is still in `*result` or the program has moved it. */
static inline void ac__take_back(ac_loop_t *loop, ac__loans_t *loans, ac_result_t *result) {
  if (result->drop) ac__claim(result);
  if (*loans) ac__end_loan(loop, loans);
}

/* Makes `*result`, which has been shown and has a drop, a share of its value, unless it is one.
 * False if there is no memory. */
bool ac__make_shared(ac_loop_t *loop, ac_result_t *result);

#endif
