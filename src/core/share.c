/* Letting go of a share of a value. */
#include "share.h"

#include "base/fatal.h"

void ac__shared(void *ptr) {
  (void)ptr;
  ac__fatal("the drop of a shared value was called directly: use ", "ac_result_clear");
}

/* A share's value is never a share itself. NOLINTNEXTLINE(misc-no-recursion) */
void ac__drop_share(const ac_result_t *result) {
  ac__share_t *share = ac__share_of(result);
  if (--share->refs) return;
  ac__discard(&share->value);
  ac__pool_free(&share->block);
}
