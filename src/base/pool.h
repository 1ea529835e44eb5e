/* A loop's memory. Small blocks come from slabs, through a cache for each size; a large one, or
 * any one while a checker is watching, is a slab of its own. Each block knows its slab, so it
 * knows its loop, and the slabs can be walked to find every live task. */
#ifndef AC_BASE_POOL_H
#define AC_BASE_POOL_H

#include <asynccancel/loop.h>

#include "compiler.h"
#include "ring.h"

enum { AC__GRAIN = 16, AC__SIZE_CLASSES = 65 };

/* The first member of everything that the pool hands out. */
typedef struct {
  uint16_t grains_into_slab;
  uint8_t size_class; /* its size in grains; 0 if it has a slab of its own */
  uint8_t state;      /* an ac__state_t; 0 unless the block is a live task */
} ac__block_t;

typedef struct ac__free_block {
  ac__block_t block;
  struct ac__free_block *next;
} ac__free_block_t;

typedef struct ac__pool {
  ac__free_block_t *caches[AC__SIZE_CLASSES]; /* the last freed first, since those are warm */
  ac__ring_t open_slabs[AC__SIZE_CLASSES];    /* those with a block to give */
  ac__ring_t slabs;                           /* all that have a block out */
  ac__ring_t spare_slabs;
  size_t slab_count, spare_count, lone_bytes;
  char *reserve;
  size_t reserve_used, reserve_out;
  ac__ring_t reserve_returns;
  ac__free_block_t *oldest_delayed, *newest_delayed;
  size_t delayed_count;
  bool unpooled, delays, closed;
  void *(*allocate)(size_t size, void *data);
  void (*deallocate)(void *memory, void *data);
  void *data;
  void (*at_end)(struct ac__pool *pool); /* if set, called just before it is freed */
  struct ac__slab_index *index;          /* see index.c */
} ac__pool_t;

typedef struct {
  ac__ring_t link; /* in `slabs`, `spare_slabs` or `reserve_returns` */
  ac__ring_t open; /* in `open_slabs`; `next` is NULL if not */
  ac__pool_t *pool;
  ac__free_block_t *returned;
  uint32_t first, carved; /* the offsets between which there are blocks */
  uint32_t out;           /* blocks that are in use, or in a cache */
  uint32_t reserve_size;  /* not 0 if it is a piece of the reserve */
} ac__slab_t;

/* Allocates `size` bytes that begin with a pool, ready to use; NULL if there is no memory. */
ac__pool_t *ac__pool_new(size_t size, const ac_loop_options_t *options);

/* The pool, and what it is the start of, is freed once its last block has been. */
void ac__pool_close(ac__pool_t *pool);

/* Returns a large pool's cached blocks to their slabs. Those that are then empty are carved anew,
 * in address order, or given back. */
void ac__pool_tidy(ac__pool_t *pool);

/* A block from memory that was set aside for failing in good order; NULL if that is gone too. */
void *ac__pool_reserve(ac__pool_t *pool, size_t size);

/* The first block after `block`, or of all if that is NULL, whose state is not 0. */
ac__block_t *ac__pool_next_live(const ac__pool_t *pool, const ac__block_t *block);

/* ac__pool_free(), but if the pool `delays`, a small block is left untouched for a while, so that a
 * use after its release can be noticed. */
void ac__pool_free_later(ac__block_t *block);

/* Whether `pointer` points into `block`. */
bool ac__block_contains(const ac__block_t *block, const void *pointer);

size_t ac__pool_bytes(const ac__pool_t *pool);

AC__NOINLINE void *ac__pool_refill(ac__pool_t *pool, size_t size);
AC__NOINLINE void ac__pool_return(ac__block_t *block);

static inline ac__slab_t *ac__slab_of(const ac__block_t *block) {
  return (ac__slab_t *)((char *)block - (size_t)block->grains_into_slab * AC__GRAIN);
}

static inline ac__slab_t *ac__slab_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac__slab_t, link);
}

static inline size_t ac__size_class(size_t size) {
  return (size + AC__GRAIN - 1) / AC__GRAIN;
}

/* `size` includes the ac__block_t. NULL if there is no memory. */
static AC__INLINE void *ac__pool_take(ac__pool_t *pool, size_t size) {
  if (AC__LIKELY(size <= (size_t)(AC__SIZE_CLASSES - 1) * AC__GRAIN)) {
    ac__free_block_t **cache = &pool->caches[ac__size_class(size)];
    ac__free_block_t *taken = *cache;
    if (AC__LIKELY(taken)) {
      *cache = taken->next;
      return taken;
    }
  }
  return ac__pool_refill(pool, size);
}

/* For a pool that is not closed. */
static AC__INLINE void ac__pool_give(ac__pool_t *pool, ac__block_t *block) {
  if (AC__UNLIKELY(!block->size_class)) {
    ac__pool_return(block);
    return;
  }
  ac__free_block_t *given = (ac__free_block_t *)(void *)block;
  given->next = pool->caches[block->size_class];
  pool->caches[block->size_class] = given;
}

static AC__INLINE void ac__pool_free(ac__block_t *block) {
  ac__pool_t *pool = ac__slab_of(block)->pool;
  if (AC__UNLIKELY(pool->closed)) {
    ac__pool_return(block);
  } else {
    ac__pool_give(pool, block);
  }
}

#endif
