/* A hierarchical timer wheel over 64-bit ticks. It knows nothing of clocks.
 *
 * A timer sits at the level of the highest byte in which its time differs from the wheel's. So
 * buckets fall due in the order of their index, and timers of equal time keep the order in which
 * they were added, however often they move down. */
#ifndef AC_BASE_WHEEL_H
#define AC_BASE_WHEEL_H

#include <stdint.h>

#include "compiler.h"
#include "ring.h"

enum { AC__SLOT_BITS = 8, AC__SLOTS = 256, AC__BUCKETS = 8 * AC__SLOTS };

#define AC__NEVER UINT64_MAX

/* To remove one from the wheel, unlink it. */
typedef struct {
  ac__ring_t link;
  uint64_t when;
} ac__timer_t;

typedef struct {
  uint64_t now;
  uint64_t used_words;             /* a bit for each word of `used` that is not 0 */
  uint64_t used[AC__BUCKETS / 64]; /* a bit for each bucket that may hold a timer */
  ac__ring_t buckets[AC__BUCKETS]; /* each is set up when its bit is */
} ac__wheel_t;

void ac__wheel_init(ac__wheel_t *wheel);

/* No timer is due before this time. AC__NEVER if there is none. */
uint64_t ac__wheel_next(ac__wheel_t *wheel);

/* Moves the wheel on, no further than `limit`, to its first timer; NULL if none is due by then.
 * Returns the ring of the timers that are due at `wheel->now`, and leaves them in the wheel. */
ac__ring_t *ac__wheel_advance(ac__wheel_t *wheel, uint64_t limit);

/* Moves all of `timers` into the wheel, after adding `offset` to their times. None may then be
 * before `wheel->now`. */
void ac__wheel_add(ac__wheel_t *wheel, ac__ring_t *timers, uint64_t offset);

#endif
