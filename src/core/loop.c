/* Making a loop. */
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "driver.h"
#include "task.h"

static bool debug_in_environment(void) {
  const char *value = getenv("ASYNCCANCEL_DEBUG");
  return value && *value && strcmp(value, "0") != 0;
}

static bool make_no_memory(ac_loop_t *loop) {
  loop->no_memory = ac__new_task(loop, &ac__ready_kind, sizeof(ac_task_t), AC__CLAIMED);
  if (!loop->no_memory) return false;
  loop->no_memory->result = ac_error(UV_ENOMEM);
  loop->no_memory->end_order = ++loop->ended;
  ac__set_state(loop->no_memory, AC__ENDED);
  return true;
}

int ac_loop_new(uv_loop_t *uv, const ac_loop_options_t *options, ac_loop_t **loop) {
  ac_loop_options_t chosen = options ? *options : (ac_loop_options_t){0};
  if (loop) *loop = NULL;
  if (!uv || !loop || !chosen.allocate != !chosen.deallocate) return UV_EINVAL;
  chosen.debug |= debug_in_environment();

  ac_loop_t *made = (ac_loop_t *)ac__pool_new(sizeof *made, &chosen);
  if (!made) return UV_ENOMEM;
  memset(&made->ready, 0, offsetof(ac_loop_t, wheel) - offsetof(ac_loop_t, ready));
  made->uv = uv;
  made->options = chosen;
  made->promise_flags = chosen.debug ? 0 : AC__EXPECTS_SETTLE;
  made->random = ac__is_on_test_clock(made) ? 0 : uv_hrtime() ^ (uintptr_t)made;
  made->hurry_at = AC__NEVER;
  ac__queue_init(&made->ready);
  ac__queue_init(&made->busy);
  ac__queue_init(&made->yielding);
  ac__ring_init(&made->clock.unstamped);
  ac__ring_init(&made->clock.instant);
  ac__wheel_init(&made->wheel);
  int error = make_no_memory(made) ? ac__open_ledger(made) : UV_ENOMEM;
  if (error) {
    ac_unref(made->no_memory);
    ac__pool_close(&made->pool);
    return error;
  }
  for (int i = 0; i < AC__HANDLES; i++) ac__open_handle(made, i);
  *loop = made;
  return 0;
}

uv_loop_t *ac_loop_uv(const ac_loop_t *loop) {
  ac__require_loop(loop);
  return loop->uv;
}

unsigned ac_version(void) {
  return AC_VERSION_HEX;
}
