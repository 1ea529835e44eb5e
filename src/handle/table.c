/* The table of handles that the program can name. A libuv callback does not say which ac_loop_t it
 * is for, so there is one for the process, under a lock. Handles of ours do not need it to find
 * their owners, so a server that wraps none never takes the lock. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/lock.h"
#include "handle.h"

enum { FIRST_BUCKETS = 64 };

static ac__handle_t *first_buckets[FIRST_BUCKETS];
static ac__handle_t **buckets = first_buckets;
static size_t bucket_count = FIRST_BUCKETS, handle_count;

/* Where `uv` is, or would go. */
static ac__handle_t **place_of(const void *uv) {
  uint32_t hash = ac__hash_address((uintptr_t)uv);
  ac__handle_t **place = &buckets[hash & (bucket_count - 1)];
  while (*place && (*place)->uv != uv) place = &(*place)->next;
  return place;
}

static void insert(ac__handle_t *handle) {
  handle->next = NULL;
  *place_of(handle->uv) = handle;
}

static void move_to(ac__handle_t **empty, size_t count) {
  ac__handle_t **old = buckets;
  size_t old_count = bucket_count;
  buckets = empty;
  bucket_count = count;
  for (size_t i = 0; i < old_count; i++) {
    for (ac__handle_t *handle = NULL; (handle = old[i]); insert(handle)) old[i] = handle->next;
  }
  if (old != first_buckets) free(old);
}

static bool list(ac__handle_t *handle) {
  ac__lock(AC__HANDLE_TABLE);
  handle->is_listed = !*place_of(handle->uv);
  if (handle->is_listed) {
    insert(handle);
    /* With no memory to grow, it is only slower. */
    void *larger = ++handle_count > bucket_count ? calloc(4 * bucket_count, sizeof(void *)) : NULL;
    if (larger) move_to(larger, 4 * bucket_count);
  }
  ac__unlock(AC__HANDLE_TABLE);
  return handle->is_listed;
}

void ac__list_handle(ac__handle_t *handle) {
  if (!handle->is_listed) list(handle);
}

int ac__wrap_handle(ac__handle_t *handle, void *owner, uv_handle_t *uv, uv_close_cb closed) {
  *handle = (ac__handle_t){.uv = uv,
                           .owner = owner,
                           .closed_for_program = closed,
                           .is_wrapped = true,
                           .was_referenced = uv_has_ref(uv)};
  return list(handle) ? 0 : UV_EBUSY;
}

void ac__unlist_handle(ac__handle_t *handle) {
  if (!handle->is_listed) return;
  handle->is_listed = false;
  ac__lock(AC__HANDLE_TABLE);
  *place_of(handle->uv) = handle->next;
  if (!--handle_count && buckets != first_buckets) move_to(first_buckets, FIRST_BUCKETS);
  ac__unlock(AC__HANDLE_TABLE);
}

ac__handle_t *ac__find_listed(const void *uv) {
  ac__lock(AC__HANDLE_TABLE);
  ac__handle_t *handle = *place_of(uv);
  ac__unlock(AC__HANDLE_TABLE);
  return handle;
}
