/* Finding out whether a pointer is into a pool. */
#ifndef AC_BASE_INDEX_H
#define AC_BASE_INDEX_H

#include "pool.h"

/* Whether `pointer` is into a slab of `pool`. Of a very large block, only the first 64 KiB count.
 */
bool ac__pool_contains(ac__pool_t *pool, const void *pointer);

/* For the pool, while it has an index. */
void ac__index_slab(ac__pool_t *pool, const ac__slab_t *slab);
void ac__unindex_slab(ac__pool_t *pool, const ac__slab_t *slab);
void ac__drop_index(ac__pool_t *pool);

#endif
