/* The slow paths of the pool: slabs, the reserve, and giving memory back. */
#include "pool.h"

#include <stdlib.h>
#include <string.h>

#include "index.h"

enum {
  SLAB_BYTES = 64 * 1024,
  HEADER_BYTES = 64,
  CACHE_LINE = 64,

  REFILL_BLOCKS = 32,
  SMALL_POOL_SLABS = 64,
  MAX_SPARE_SLABS = 224, /* 14 MiB: enough that bursts of 100,000 tasks need no malloc */
  MAX_DELAYED = 4096,
  LARGEST_POOLED = (AC__SIZE_CLASSES - 1) * AC__GRAIN,
  RESERVE_BYTES = 256 * 1024
};

_Static_assert(sizeof(ac__slab_t) <= HEADER_BYTES, "blocks follow the header");

static void *allocate(size_t size, void *data) {
  (void)data;
  return malloc(size);
}

static void deallocate(void *memory, void *data) {
  (void)data;
  free(memory);
}

/* The pool would hide a use after free from these. */
static bool under_memory_checker(void) {
  const char *preload = getenv("LD_PRELOAD");
  return AC__HAS_ASAN || (preload && strstr(preload, "vgpreload_memcheck"));
}

ac__pool_t *ac__pool_new(size_t size, const ac_loop_options_t *options) {
  bool checked = under_memory_checker();
  ac__pool_t made = {.unpooled = checked || options->allocate,
                     .delays = options->debug && !checked,
                     .allocate = options->allocate ? options->allocate : allocate,
                     .deallocate = options->allocate ? options->deallocate : deallocate,
                     .data = options->data};
  size = ac__size_class(size) * AC__GRAIN;
  ac__pool_t *pool = made.allocate(size + RESERVE_BYTES, made.data);
  if (!pool) return NULL;
  made.reserve = (char *)pool + size;
  *pool = made;
  for (size_t i = 0; i < AC__SIZE_CLASSES; i++) ac__ring_init(&pool->open_slabs[i]);
  ac__ring_init(&pool->slabs);
  ac__ring_init(&pool->spare_slabs);
  ac__ring_init(&pool->reserve_returns);
  return pool;
}

static ac__block_t *block_at(const ac__slab_t *slab, size_t offset) {
  return (ac__block_t *)((char *)slab + offset);
}

static void enlist_slab(ac__pool_t *pool, ac__slab_t *slab, size_t first) {
  *slab = (ac__slab_t){.pool = pool, .first = (uint32_t)first, .carved = (uint32_t)first};
  ac__ring_append(&pool->slabs, &slab->link);
  if (AC__UNLIKELY(pool->index)) ac__index_slab(pool, slab);
}

static ac__block_t *carve(ac__slab_t *slab, size_t size_class) {
  ac__block_t *block = block_at(slab, slab->carved);
  *block = (ac__block_t){(uint16_t)(slab->carved / AC__GRAIN), (uint8_t)size_class, 0};
  slab->carved += (uint32_t)(size_class * AC__GRAIN);
  slab->out++;
  return block;
}

static void *lone_block(ac__pool_t *pool, ac__slab_t *slab, size_t size) {
  enlist_slab(pool, slab, HEADER_BYTES);
  void *block = carve(slab, 0);
  slab->carved += size < INT32_MAX ? (uint32_t)size : INT32_MAX;
  pool->lone_bytes += slab->carved;
  return block;
}

static ac__slab_t *open_slab(ac__pool_t *pool, ac__ring_t *open) {
  if (!ac__ring_empty(open)) {
    return AC__CONTAINER(open->next, ac__slab_t, open);
  }
  ac__slab_t *slab = NULL;
  if (pool->spare_count) {
    slab = ac__slab_at(pool->spare_slabs.next);
    ac__ring_remove(&slab->link);
    pool->spare_count--;
  } else {
    slab = pool->allocate(SLAB_BYTES, pool->data);
    if (!slab) return NULL;
  }
  enlist_slab(pool, slab, HEADER_BYTES + (0 - (uintptr_t)slab) % CACHE_LINE);
  ac__ring_append(open, &slab->open);
  pool->slab_count++;
  return slab;
}

void *ac__pool_refill(ac__pool_t *pool, size_t size) {
  if (pool->unpooled || size > LARGEST_POOLED) {
    if (size > PTRDIFF_MAX - HEADER_BYTES) return NULL;
    ac__slab_t *slab = pool->allocate(HEADER_BYTES + size, pool->data);
    return slab ? lone_block(pool, slab, size) : NULL;
  }
  size_t size_class = ac__size_class(size);
  size_t last_offset = SLAB_BYTES - size_class * AC__GRAIN;

  ac__slab_t *slab = open_slab(pool, &pool->open_slabs[size_class]);
  if (!slab) return NULL;

  ac__free_block_t *first = NULL;
  ac__free_block_t **end = &first;
  unsigned count = 0;
  for (; count < REFILL_BLOCKS && slab->returned; count++, slab->out++) {
    *end = slab->returned;
    end = &slab->returned->next;
    slab->returned = *end;
  }
  for (; count < REFILL_BLOCKS && slab->carved <= last_offset; count++) {
    *end = (ac__free_block_t *)(void *)carve(slab, size_class);
    end = &(*end)->next;
  }
  *end = NULL;
  if (!slab->returned && slab->carved > last_offset) {
    ac__ring_remove(&slab->open);
    slab->open.next = NULL;
  }
  pool->caches[size_class] =
      first->next; /* NOLINT(clang-analyzer-core.NullDereference): it was open */

  return first;
}

void *ac__pool_reserve(ac__pool_t *pool, size_t size) {
  if (size > RESERVE_BYTES) return NULL;
  size_t bytes = HEADER_BYTES + ac__size_class(size) * AC__GRAIN;
  ac__ring_t *fit = pool->reserve_returns.next;
  while (fit != &pool->reserve_returns && ac__slab_at(fit)->reserve_size < bytes) fit = fit->next;

  ac__slab_t *slab = NULL;
  if (fit != &pool->reserve_returns) {
    ac__ring_remove(fit);
    slab = ac__slab_at(fit);
    bytes = slab->reserve_size;
  } else {
    if (bytes > RESERVE_BYTES - pool->reserve_used) return NULL;
    slab = (ac__slab_t *)(void *)(pool->reserve + pool->reserve_used);
    pool->reserve_used += bytes;
  }
  void *block = lone_block(pool, slab, size);
  slab->reserve_size = (uint32_t)bytes;
  pool->reserve_out++;
  return block;
}

static void release_spares(ac__pool_t *pool, size_t keep) {
  for (; pool->spare_count > keep; pool->spare_count--) {
    ac__slab_t *slab = ac__slab_at(pool->spare_slabs.prev);
    ac__ring_remove(&slab->link);
    pool->deallocate(slab, pool->data);
  }
}

/* malloc can shrink the heap only from its top, so the spares to keep are the low ones. */
static void keep_spare(ac__pool_t *pool, ac__slab_t *slab) {
  ac__ring_t *before = &pool->spare_slabs;
  while (before->prev != &pool->spare_slabs && (uintptr_t)before->prev > (uintptr_t)slab) {
    before = before->prev;
  }
  ac__ring_append(before, &slab->link);
  pool->spare_count++;
  release_spares(pool, pool->closed ? 0 : MAX_SPARE_SLABS);
}

static void retire_slab(ac__pool_t *pool, ac__slab_t *slab, bool lone) {
  ac__ring_remove(&slab->link);
  if (AC__UNLIKELY(pool->index)) ac__unindex_slab(pool, slab);
  if (lone) pool->lone_bytes -= slab->carved;
  if (!lone) {
    if (slab->open.next) ac__ring_remove(&slab->open);
    pool->slab_count--;
    keep_spare(pool, slab);
  } else if (!slab->reserve_size) {
    pool->deallocate(slab, pool->data);
  } else if (--pool->reserve_out) {
    ac__ring_append(&pool->reserve_returns, &slab->link);
  } else {
    ac__ring_init(&pool->reserve_returns);
    pool->reserve_used = 0;
  }
}

static inline void return_to_slab(ac__pool_t *pool, ac__free_block_t *given) {
  ac__slab_t *slab = ac__slab_of(&given->block);
  if (--slab->out == 0) {
    retire_slab(pool, slab, !given->block.size_class);
    return;
  }
  given->next = slab->returned;
  slab->returned = given;
  if (!slab->open.next) ac__ring_append(&pool->open_slabs[given->block.size_class], &slab->open);
}

static void empty_caches(ac__pool_t *pool) {
  for (size_t i = 0; i < AC__SIZE_CLASSES; i++) {
    for (ac__free_block_t *given = pool->caches[i], *next = NULL; given; given = next) {
      next = given->next;
      return_to_slab(pool, given);
    }
    pool->caches[i] = NULL;
  }
}

static void free_if_unused(ac__pool_t *pool) {
  if (!pool->closed || !ac__ring_empty(&pool->slabs)) return;
  if (pool->at_end) pool->at_end(pool);
  pool->deallocate(pool, pool->data);
}

void ac__pool_return(ac__block_t *block) {
  ac__pool_t *pool = ac__slab_of(block)->pool;
  return_to_slab(pool, (ac__free_block_t *)(void *)block);
  free_if_unused(pool);
}

void ac__pool_tidy(ac__pool_t *pool) {
  if (pool->slab_count > SMALL_POOL_SLABS) empty_caches(pool);
}

static size_t size_of(const ac__block_t *block) {
  if (block->size_class) return (size_t)block->size_class * AC__GRAIN;
  return ac__slab_of(block)->carved - HEADER_BYTES;
}

bool ac__block_contains(const ac__block_t *block, const void *pointer) {
  return (uintptr_t)pointer - (uintptr_t)block < size_of(block);
}

size_t ac__pool_bytes(const ac__pool_t *pool) {
  return (pool->slab_count + pool->spare_count) * SLAB_BYTES + pool->lone_bytes;
}

static void free_delayed(ac__pool_t *pool, size_t keep) {
  for (; pool->delayed_count > keep; pool->delayed_count--) {
    ac__free_block_t *oldest = pool->oldest_delayed;
    pool->oldest_delayed = oldest->next;
    ac__pool_give(pool, &oldest->block);
  }
}

void ac__pool_free_later(ac__block_t *block) {
  ac__pool_t *pool = ac__slab_of(block)->pool;
  if (AC__LIKELY(!pool->delays) || size_of(block) > LARGEST_POOLED) {
    ac__pool_free(block);
    return;
  }
  ac__free_block_t *given = (ac__free_block_t *)(void *)block;
  *(pool->delayed_count++ ? &pool->newest_delayed->next : &pool->oldest_delayed) = given;
  pool->newest_delayed = given;
  free_delayed(pool, MAX_DELAYED);
}

void ac__pool_close(ac__pool_t *pool) {
  free_delayed(pool, 0);
  pool->delays = false;
  pool->closed = true;
  ac__drop_index(pool);
  empty_caches(pool);
  release_spares(pool, 0);
  free_if_unused(pool);
}

ac__block_t *ac__pool_next_live(const ac__pool_t *pool, const ac__block_t *block) {
  const ac__ring_t *link = block ? &ac__slab_of(block)->link : pool->slabs.next;
  size_t offset = block ? (size_t)block->grains_into_slab * AC__GRAIN + size_of(block) : 0;
  for (; link != &pool->slabs; link = link->next, offset = 0) {
    const ac__slab_t *slab = ac__slab_at(link);
    if (!offset) offset = slab->first;
    for (; offset < slab->carved; offset += size_of(block_at(slab, offset))) {
      if (block_at(slab, offset)->state) return block_at(slab, offset);
    }
  }
  return NULL;
}
