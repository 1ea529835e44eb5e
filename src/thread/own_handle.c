/* ac_owns_handle. Those of the engine are inside the loop, those that other threads wake are in the
 * table, and the rest follow an ac__handle_t in the pool. */
#include "base/index.h"
#include "core/report.h"
#include "handle/handle.h"

bool ac_owns_handle(ac_loop_t *loop, const uv_handle_t *handle) {
  ac__require_loop(loop);
  if ((uintptr_t)handle - (uintptr_t)loop < sizeof *loop) return true;
  const ac__handle_t *known = ac__find_listed(handle);
  if (known) return !known->is_wrapped;
  if ((uintptr_t)handle % _Alignof(ac__handle_t) || !ac__pool_contains(&loop->pool, handle)) {
    return false;
  }
  const ac__handle_t *before = (const ac__handle_t *)(const void *)handle - 1;
  return ac__pool_contains(&loop->pool, before) && before->uv == handle && !before->is_wrapped;
}
