/* Owning a value: alone, or as one of several with a share of it.
 *
 * The result of a share shows the value's pointer, which leads to no count. So its drop is only a
 * mark, and its `loan` is the address of the share. */
#ifndef AC_CORE_SHARE_H
#define AC_CORE_SHARE_H

#include "loop.h"

typedef struct ac__share {
  ac__block_t block;
  uint32_t refs;
  ac_result_t value;
} ac__share_t;

void ac__shared(void *ptr);
void ac__drop_share(const ac_result_t *result);

static inline ac__share_t *ac__share_of(const ac_result_t *result) {
  return (ac__share_t *)(uintptr_t)result->loan; /* NOLINT(performance-no-int-to-ptr) */
}

/* `shown`, as one more owner of `share`, whose value it is or is part of. */
static inline ac_result_t ac__with_share(ac_result_t shown, ac__share_t *share) {
  share->refs++;
  shown.drop = ac__shared;
  shown.loan = (uintptr_t)share;
  return shown;
}

/* Drops the value of a result that is not lent, and is not looked at again. */
static inline void ac__discard(const ac_result_t *result) { /* NOLINT(misc-no-recursion) */
  if (AC__LIKELY(!result->drop)) return;
  if (AC__UNLIKELY(result->drop == ac__shared)) {
    ac__drop_share(result);
  } else {
    result->drop(result->ptr);
  }
}

/* Leaves a result its status, and no owned value. */
static inline void ac__disown(ac_result_t *result) {
  if (result->drop) *result = (ac_result_t){.status = result->status, .error = result->error};
}

#endif
