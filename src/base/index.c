/* A hash table of a pool's slabs, by the 64 KiB of addresses in which each begins. The first
 * question builds it, so other pools pay nothing. When it fills up it is dropped, to be built anew.
 */
#include "index.h"

#include <assert.h>
#include <string.h>

#include "hash.h"

enum { REGION_BITS = 16, LEAST_SIZE = 64 };

typedef struct ac__slab_index {
  size_t size, used;
  const ac__slab_t *at[];
} index_t;

static const ac__slab_t removed;

static bool is_in(const ac__slab_t *slab, const void *pointer) {
  return slab != &removed && (uintptr_t)pointer - (uintptr_t)slab <= slab->carved;
}

static size_t first_place(const index_t *index, uintptr_t address) {
  return ac__hash_address(address >> REGION_BITS) % index->size;
}

/* The first place for `slab` that holds `sought`. */
static const ac__slab_t **find(index_t *index, const ac__slab_t *slab, const ac__slab_t *sought) {
  size_t place = first_place(index, (uintptr_t)slab);
  while (index->at[place] != sought && (sought || index->at[place] != &removed)) {
    place = (place + 1) % index->size;
  }
  return &index->at[place];
}

void ac__drop_index(ac__pool_t *pool) {
  if (pool->index) pool->deallocate(pool->index, pool->data);
  pool->index = NULL;
}

void ac__index_slab(ac__pool_t *pool, const ac__slab_t *slab) {
  assert(pool->index);
  const ac__slab_t **place = find(pool->index, slab, NULL);
  pool->index->used += !*place;
  *place = slab;
  if (pool->index->used > pool->index->size / 2) ac__drop_index(pool);
}

void ac__unindex_slab(ac__pool_t *pool, const ac__slab_t *slab) {
  *find(pool->index, slab, slab) = &removed;
}

static void build(ac__pool_t *pool) {
  size_t size = LEAST_SIZE;
  for (const ac__ring_t *link = pool->slabs.next; link != &pool->slabs; link = link->next) {
    size += 4;
  }
  size_t bytes = sizeof(index_t) + size * sizeof(ac__slab_t *);
  pool->index = pool->allocate(bytes, pool->data);
  if (!pool->index) return;
  memset(pool->index, 0, bytes);
  pool->index->size = size;
  for (const ac__ring_t *link = pool->slabs.next; link != &pool->slabs; link = link->next) {
    ac__index_slab(pool, ac__slab_at(link));
  }
}

static bool is_in_region(const index_t *index, uintptr_t region, const void *pointer) {
  size_t place = first_place(index, region);
  while (index->at[place] && !is_in(index->at[place], pointer)) place = (place + 1) % index->size;
  return index->at[place];
}

bool ac__pool_contains(ac__pool_t *pool, const void *pointer) {
  if (!pool->index) build(pool);
  if (pool->index) {
    return is_in_region(pool->index, (uintptr_t)pointer, pointer) ||
           is_in_region(pool->index, (uintptr_t)pointer - (1U << REGION_BITS), pointer);
  }
  const ac__ring_t *link = pool->slabs.next; /* with no memory, it is only slower */
  while (link != &pool->slabs && !is_in(ac__slab_at(link), pointer)) link = link->next;
  return link != &pool->slabs;
}
