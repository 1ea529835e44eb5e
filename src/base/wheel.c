/* Placing timers in the wheel, and moving them down its levels as time passes. */
#include "wheel.h"

#include <string.h>

void ac__wheel_init(ac__wheel_t *wheel) {
  memset(wheel, 0, offsetof(ac__wheel_t, buckets));
}

static uint64_t *when_of(ac__ring_t *link) {
  return &AC__CONTAINER(link, ac__timer_t, link)->when;
}

static ac__ring_t *open_bucket(ac__wheel_t *wheel, size_t index) {
  uint64_t bit = UINT64_C(1) << index % 64;
  if (!(wheel->used[index / 64] & bit)) {
    wheel->used[index / 64] |= bit;
    wheel->used_words |= UINT64_C(1) << index / 64;
    ac__ring_init(&wheel->buckets[index]);
  }
  return &wheel->buckets[index];
}

/* Neighbours mostly go to the same bucket, and such a run is moved in one piece. */
void ac__wheel_add(ac__wheel_t *wheel, ac__ring_t *timers, uint64_t offset) {
  for (ac__ring_t *first = timers->next, *next = NULL; first != timers; first = next) {
    uint64_t when = *when_of(first) += offset;
    unsigned level = AC__HIGHEST_BIT((when ^ wheel->now) | 1) / AC__SLOT_BITS;
    uint64_t span = UINT64_C(1) << level * AC__SLOT_BITS;
    ac__ring_t *last = first;
    while ((next = last->next) != timers && ((*when_of(next) + offset) ^ when) < span) {
      *when_of(next) += offset;
      last = next;
    }
    size_t slot = (when >> level * AC__SLOT_BITS) % AC__SLOTS;
    ac__ring_append_run(open_bucket(wheel, (size_t)level * AC__SLOTS + slot), first, last);
  }
  ac__ring_init(timers);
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
    ac__wheel_add(wheel, bucket, 0);
  }
}
