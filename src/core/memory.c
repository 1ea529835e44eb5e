/* The program's share of a loop's pool: single blocks, and what adapters keep for each loop. */
#include "memory.h"

#include <asynccancel/adapter.h>
#include <asynccancel/memory.h>
#include <string.h>

#include "report.h"

typedef struct ac__local {
  struct ac__local *next;
  const void *key;
  max_align_t bytes[];
} local_t;

void *ac_alloc(ac_loop_t *loop, size_t size) {
  ac__require_loop(loop);
  char *block = size <= PTRDIFF_MAX ? ac__pool_take(&loop->pool, AC__GRAIN + size) : NULL;
  return block ? block + AC__GRAIN : NULL;
}

void ac_free(void *memory) {
  if (memory) ac__pool_free_later((ac__block_t *)(void *)((char *)memory - AC__GRAIN));
}

void *ac_loop_local(ac_loop_t *loop, const void *key, size_t size) {
  ac__require_loop(loop);
  for (local_t *local = loop->locals; local; local = local->next) {
    if (local->key == key) return local->bytes;
  }
  if (loop->state == AC__CLOSED || size > PTRDIFF_MAX) return NULL;
  local_t *local = ac_alloc(loop, sizeof *local + size);
  if (!local) return NULL;
  local->next = loop->locals;
  local->key = key;
  loop->locals = local;
  return memset(local->bytes, 0, size);
}

void ac__free_locals(ac_loop_t *loop) {
  for (local_t *local = NULL; (local = loop->locals); ac_free(local)) loop->locals = local->next;
}
