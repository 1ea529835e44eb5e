#include "wheel.h"

#include <string.h>

void ac__wheel_init(ac__wheel_t *wheel) {
  memset(wheel, 0, offsetof(ac__wheel_t, buckets));
}

/* Removing a timer leaves its bucket's bit set, so this clears the stale ones that it meets. */
static size_t first_bucket(ac__wheel_t *wheel) {
  while (wheel->used_words) {
    size_t word = AC__LOWEST_BIT(wheel->used_words);
    size_t index = word * 64 + AC__LOWEST_BIT(wheel->used[word]);
    if (!ac__ring_empty(&wheel->buckets[index])) return index;
    wheel->used[word] &= wheel->used[word] - 1;
    if (!wheel->used[word]) wheel->used_words &= wheel->used_words - 1;
  }
  return AC__BUCKETS;
}

static uint64_t bucket_start(const ac__wheel_t *wheel, size_t index) {
  if (index == AC__BUCKETS) return AC__NEVER;
  size_t shift = index / AC__SLOTS * AC__SLOT_BITS;
  return (wheel->now >> shift >> AC__SLOT_BITS << AC__SLOT_BITS | index % AC__SLOTS) << shift;
}

uint64_t ac__wheel_next(ac__wheel_t *wheel) {
  return bucket_start(wheel, first_bucket(wheel));
}

ac__ring_t *ac__wheel_advance(ac__wheel_t *wheel, uint64_t limit) {
  for (;;) {
    size_t index = first_bucket(wheel);
    uint64_t start = bucket_start(wheel, index);
    if (start > limit) {
      if (limit > wheel->now) wheel->now = limit;
      return NULL;
    }
    wheel->now = start;
    ac__ring_t *bucket = &wheel->buckets[index];
    if (index < AC__SLOTS) return bucket;
    for (ac__ring_t *link = bucket->next, *next = NULL; link != bucket; link = next) {
      next = link->next;
      ac__wheel_add(wheel, AC__CONTAINER(link, ac__timer_t, link));
    }
    ac__ring_init(bucket);
  }
}
