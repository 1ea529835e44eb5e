/* The envelopes of errors that nobody has seen. */
#include "error.h"

#include "report.h"

typedef struct {
  ac__block_t block;
  ac_result_t error;
  char origin[AC__NAME_SIZE];
} envelope_t;

void ac__seal(ac_task_t *origin, ac_result_t *error) {
  ac_loop_t *loop = ac__loop_of(origin);
  envelope_t *envelope = ac__pool_take(&loop->pool, sizeof *envelope);
  if (!envelope) {
    /* It cannot be tracked, and a needless report is better than a lost error. */
    char name[AC__NAME_SIZE];
    ac__full_name(origin, name);
    ac__report_lost(loop, name, error);
    return;
  }
  envelope->error = *error;
  ac__full_name(origin, envelope->origin);
  error->ptr = envelope;
  error->loan = 0;
  error->drop = ac__drop_sealed;
}

ac_result_t ac__without_value(const ac_result_t *result) {
  ac_result_t left = result->drop == ac__drop_sealed ? ((envelope_t *)result->ptr)->error : *result;
  ac__disown(&left);
  return left;
}

void ac__drop_sealed(void *envelope) {
  envelope_t *sealed = envelope;
  ac__report_lost(ac__loop_of_block(&sealed->block), sealed->origin, &sealed->error);
  ac__discard(&sealed->error);
  ac__pool_free(&sealed->block);
}

void ac__unseal(ac_result_t *result) {
  if (!ac__is_sealed(result)) return;
  envelope_t *envelope = result->ptr;
  *result = envelope->error;
  ac__pool_free(&envelope->block);
}
