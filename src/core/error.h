/* Errors that nobody has seen.
 *
 * An error is *sealed* where it arises: its value is swapped for an owned envelope whose drop
 * reports it. So whatever discards a result reports its error, with no code to do so. The envelope
 * is opened just before the program is shown the result. */
#ifndef AC_CORE_ERROR_H
#define AC_CORE_ERROR_H

#include "share.h"

/* Seals `*error`, in the name of `origin`. */
void ac__seal(ac_task_t *origin, ac_result_t *error);

void ac__drop_sealed(void *envelope);

static inline bool ac__is_sealed(const ac_result_t *result) {
  return result->drop == ac__drop_sealed;
}

/* Opens the envelope, if there is one. */
void ac__unseal(ac_result_t *result);

/* What is left to inspect when `*result` has gone to an awaiter. */
ac_result_t ac__without_value(const ac_result_t *result);

/* A failure outranks AC_CANCELLED, which outranks AC_OK. */
static inline unsigned ac__severity(ac_status_t status) {
  return status == AC_OK ? 0 : status == AC_CANCELLED ? 1 : 2;
}

static inline bool ac__is_failure(const ac_result_t *result) {
  return result->status == AC_ERROR || result->status == AC_TIMEOUT;
}

#endif
