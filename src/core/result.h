/* Errors that nobody has seen, and the value of a gather.
 *
 * An error is *sealed* where it arises: its value is swapped for an owned envelope whose drop
 * reports it. So whatever discards a result reports its error, with no code to do so. The envelope
 * is opened just before the program is given the result. */
#ifndef AC_CORE_RESULT_H
#define AC_CORE_RESULT_H

#include "loop.h"

typedef struct ac__outcomes {
  ac__block_t block;
  bool has_sealed; /* in a slot, or in the slot of a gather in a slot */
  bool owns_values;
  union {
    ac_outcomes_t shown;
    struct {
      size_t count;
      struct ac__outcomes *next; /* stands in for `at` while nested ones are walked */
    };
  };
  ac_result_t at[];
} ac__outcomes_t;

/* Seals `*error`, in the name of `origin`. */
void ac__seal(ac_task_t *origin, ac_result_t *error);

/* What is left to inspect when `*result` has gone to an awaiter. */
ac_result_t ac__without_value(const ac_result_t *result);

void ac__drop_sealed(void *envelope);
void ac__drop_outcomes(void *shown);
void ac__open_envelopes(ac_result_t *result);

static inline ac__outcomes_t *ac__outcomes_of(void *shown) {
  return AC__CONTAINER(shown, ac__outcomes_t, shown);
}

static inline bool ac__has_sealed(const ac_result_t *result) {
  if (result->drop == ac__drop_outcomes) return ac__outcomes_of(result->ptr)->has_sealed;
  return result->drop == ac__drop_sealed;
}

static inline void ac__unseal(ac_result_t *result) {
  if (AC__LIKELY(!result->drop)) return;
  if (AC__UNLIKELY(ac__has_sealed(result))) ac__open_envelopes(result);
}

/* Copies word by word. A wider load of what was just stored in words would stall. */
static inline void ac__copy_result(ac_result_t *to, const ac_result_t *from) {
  to->status = from->status;
  to->error = *(const volatile int *)&from->error; /* or GCC joins it with the status */
  to->num = from->num;
  to->drop = from->drop;
}

/* ac_result_clear(), for a result that is not looked at again. */
static inline void ac__discard(const ac_result_t *result) {
  if (result->drop) result->drop(result->ptr);
}

/* A failure outranks AC_CANCELLED, which outranks AC_OK. */
static inline unsigned ac__severity(ac_status_t status) {
  return status == AC_OK ? 0 : status == AC_CANCELLED ? 1 : 2;
}

/* Leaves in `*later` the worse of two outcomes, of equals the earlier, and drops the other. */
static inline void ac__keep_worse(ac_result_t earlier, ac_result_t *later) {
  if (ac__severity(later->status) > ac__severity(earlier.status)) {
    ac__discard(&earlier);
  } else {
    ac__discard(later);
    *later = earlier;
  }
}

#endif
