#include "result.h"

#include <stdio.h>

#include "report.h"

/* The exported copies of the inline functions, for bindings and unoptimized builds. */
extern inline ac_result_t ac_ok(int64_t num);
extern inline ac_result_t ac_ok_ptr(void *ptr, ac_cleanup_cb drop);
extern inline ac_result_t ac_error(int error);
extern inline ac_result_t ac_cancelled(void);
extern inline ac_result_t ac_move(ac_result_t *result);
extern inline void *ac_take(ac_result_t *result);
extern inline void ac_result_clear(ac_result_t *result);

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
  error->drop = ac__drop_sealed;
}

ac_result_t ac__without_value(const ac_result_t *result) {
  ac_result_t left = result->drop == ac__drop_sealed ? ((envelope_t *)result->ptr)->error : *result;
  (void)ac_move(&left);
  return left;
}

void ac__drop_sealed(void *envelope) {
  envelope_t *sealed = envelope;
  ac__report_lost(ac__loop_of_block(&sealed->block), sealed->origin, &sealed->error);
  ac__discard(&sealed->error);
  ac__pool_free(&sealed->block);
}

/* Gathers nest to any depth, so their values are walked with a list instead of the stack. */
static ac__outcomes_t *push(ac__outcomes_t *list, void *shown) {
  ac__outcomes_t *outcomes = ac__outcomes_of(shown);
  outcomes->next = list;
  return outcomes;
}

static AC__NOINLINE void drop_with_values(void *shown) {
  for (ac__outcomes_t *list = push(NULL, shown); list;) {
    ac__outcomes_t *outcomes = list;
    list = outcomes->next;
    for (ac_result_t *slot = outcomes->at; slot < outcomes->at + outcomes->count; slot++) {
      if (AC__LIKELY(!slot->drop)) continue;
      if (slot->drop == ac__drop_outcomes) {
        list = push(list, slot->ptr);
      } else {
        slot->drop(slot->ptr);
      }
    }
    ac__pool_free(&outcomes->block);
  }
}

void ac__drop_outcomes(void *shown) {
  ac__outcomes_t *outcomes = ac__outcomes_of(shown);
  if (outcomes->owns_values) {
    drop_with_values(shown);
  } else {
    ac__pool_free(&outcomes->block);
  }
}

static ac__outcomes_t *open_or_push(ac__outcomes_t *list, ac_result_t *result) {
  if (!ac__has_sealed(result)) return list;
  if (result->drop == ac__drop_outcomes) return push(list, result->ptr);
  envelope_t *envelope = result->ptr;
  *result = envelope->error;
  ac__pool_free(&envelope->block);
  return list;
}

void ac__open_envelopes(ac_result_t *result) {
  for (ac__outcomes_t *list = open_or_push(NULL, result); list;) {
    ac__outcomes_t *outcomes = list;
    list = outcomes->next;
    outcomes->shown.at = outcomes->at;
    outcomes->has_sealed = false;
    for (size_t i = 0; i < outcomes->count; i++) list = open_or_push(list, &outcomes->at[i]);
  }
}

const char *ac_result_text(const ac_result_t *result, char *text, size_t size) {
  static const char *const words[] = {
      [AC_OK] = "ok", [AC_CANCELLED] = "cancelled", [AC_TIMEOUT] = "timed out"};
  char name[32];
  char meaning[AC_TEXT_SIZE - sizeof name - 4];
  if (result->status != AC_ERROR) {
    snprintf(text, size, "%s", words[result->status]);
  } else if (result->error >= 0) {
    snprintf(text, size, "error %d", result->error);
  } else {
    snprintf(text, size, "%s (%s)", uv_err_name_r(result->error, name, sizeof name),
             uv_strerror_r(result->error, meaning, sizeof meaning));
  }
  return text;
}
