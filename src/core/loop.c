/* Making a loop, and the program's share of its pool. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "task.h"
#include "token.h"

#ifdef __ELF__
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the address is set if the program has ASan */
extern void __asan_init(void) __attribute__((weak, visibility("default")));
#define HAS_ASAN (&__asan_init != NULL)
#else
#define HAS_ASAN false
#endif

/* The pool would hide a use after free from these. */
static bool under_memory_checker(void) {
  const char *preload = getenv("LD_PRELOAD");
  return HAS_ASAN || (preload && strstr(preload, "vgpreload_memcheck"));
}

static bool debug_in_environment(void) {
  const char *value = getenv("ASYNCCANCEL_DEBUG");
  return value && *value && strcmp(value, "0") != 0;
}

static bool make_fallbacks(ac_loop_t *loop) {
  loop->no_memory = ac__new_task(loop, &ac__ready_kind, sizeof(ac_task_t), AC__CLAIMED);
  if (!loop->no_memory) return false;
  loop->no_memory->result = ac_error(UV_ENOMEM);
  loop->no_memory->end_order = ++loop->ended;
  ac__set_state(loop->no_memory, AC__ENDED);
  return ac__init_tokens(loop);
}

int ac_loop_new(uv_loop_t *uv, const ac_loop_options_t *options, ac_loop_t **loop) {
  ac_loop_options_t chosen = options ? *options : (ac_loop_options_t){0};
  if (loop) *loop = NULL;
  if (!uv || !loop || !chosen.allocate != !chosen.deallocate) return UV_EINVAL;
  chosen.debug |= debug_in_environment();

  ac_loop_t *made = (ac_loop_t *)ac__pool_new(sizeof *made, &chosen, under_memory_checker());
  if (!made) return UV_ENOMEM;
  memset(&made->ready, 0, offsetof(ac_loop_t, wheel) - offsetof(ac_loop_t, ready));
  made->uv = uv;
  made->options = chosen;
  made->promise_flags = chosen.debug ? 0 : AC__EXPECTS_SETTLE;
  made->random = chosen.virtual_time || chosen.manual_time ? 0 : uv_hrtime() ^ (uintptr_t)made;
  ac__queue_init(&made->ready);
  ac__queue_init(&made->yielding);
  ac__ring_init(&made->clock.unstamped);
  ac__ring_init(&made->clock.instant);
  ac__wheel_init(&made->wheel);
  if (!make_fallbacks(made)) {
    ac_unref(made->no_memory);
    ac__pool_close(&made->pool);
    return UV_ENOMEM;
  }
  for (int i = 0; i < AC__HANDLES; i++) ac__open_handle(made, i);
  *loop = made;
  return 0;
}

uv_loop_t *ac_loop_uv(const ac_loop_t *loop) {
  ac__require_loop(loop);
  return loop->uv;
}

void *ac_alloc(ac_loop_t *loop, size_t size) {
  ac__require_loop(loop);
  char *block = size <= PTRDIFF_MAX ? ac__pool_take(&loop->pool, AC__GRAIN + size) : NULL;
  return block ? block + AC__GRAIN : NULL;
}

void ac_free(void *memory) {
  if (memory) ac__pool_free((ac__block_t *)(void *)((char *)memory - AC__GRAIN));
}

unsigned ac_version(void) {
  return AC_VERSION_HEX;
}
