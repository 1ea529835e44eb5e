/* Timers on tasks, and the clock behind them. A timer is set with a duration, and all those of a
 * batch are stamped with one reading of the clock at its end: later than any of them was set, so
 * none can be early. */
#ifndef AC_CORE_CLOCK_H
#define AC_CORE_CLOCK_H

#include "queue.h"

enum { AC__TICKS_PER_MS = 4, AC__US_PER_TICK = 1000 / AC__TICKS_PER_MS };

/* Durations from here on never pass. */
#define AC__MAX_TICKS (UINT64_C(1) << 61)

/* Marks a `when` that is still a duration. No time has this bit. */
#define AC__UNSTAMPED (UINT64_C(1) << 63)

static inline uint64_t ac__ticks_of_ms(int64_t ms) {
  if (ms <= 0) return 0;
  return (uint64_t)ms < AC__MAX_TICKS / AC__TICKS_PER_MS ? (uint64_t)ms * AC__TICKS_PER_MS
                                                         : AC__NEVER;
}

/* `seconds` must not be NaN. */
uint64_t ac__ticks_of_seconds(double seconds);

/* `kind->expire` is called `ticks` from now, unless that is AC__NEVER. The loop must be awake. */
static inline void ac__arm(ac_loop_t *loop, ac_task_t *task, uint64_t ticks) {
  if (AC__UNLIKELY(ticks == AC__NEVER)) return;
  task->timer.when = ticks | AC__UNSTAMPED;
  ac__ring_append(AC__LIKELY(ticks) ? &loop->clock.unstamped : &loop->clock.instant,
                  &task->timer.link);
  ac__set_flags(task, AC__ARMED);
  loop->clock.armed++;
}

static inline void ac__disarm(ac_loop_t *loop, ac_task_t *task) {
  if (!(task->flags & AC__ARMED)) return;
  ac__ring_remove(&task->timer.link);
  ac__clear_flags(task, AC__ARMED);
  loop->clock.armed--;
}

/* Stamps the timers that have been set, so that they count from now and not from the
 * batch's end. */
void ac__stamp_timers(ac_loop_t *loop);

/* The tick at which the timer of `task` fires, or AC__NEVER. */
uint64_t ac__timer_deadline(const ac_task_t *task);

/* Whole milliseconds from now until a tick, 0 if it has passed, AC_FOREVER for AC__NEVER. */
int64_t ac__ms_until(const ac_loop_t *loop, uint64_t tick);

/* From now until an instant of ac_now_ms(); 0 if it has passed, AC__NEVER if it never comes. */
uint64_t ac__ticks_until(const ac_loop_t *loop, int64_t time_ms);

/* No timer is due before this instant of ac_now_ms(). AC_FOREVER if none is set. */
int64_t ac__next_deadline_ms(ac_loop_t *loop);

int64_t ac__now_us(const ac_loop_t *loop);

static inline bool ac__is_on_test_clock(const ac_loop_t *loop) {
  return loop->options.virtual_time || loop->options.manual_time;
}

/* A cheap reading for dumps, on the scale of `since_ms`. */
static inline uint64_t ac__rough_ms(const ac_loop_t *loop) {
  return ac__is_on_test_clock(loop) ? loop->clock.test_ticks / AC__TICKS_PER_MS : uv_now(loop->uv);
}

/* After a poll: the timers that had passed before it will fire once what is ready now has run. */
void ac__queue_due_timers(ac_loop_t *loop);

/* Ends a batch: stamps its timers and, unless the loop is `busy`, sets the alarm for the next one.
 * Returns whether one has passed already. */
bool ac__sync_clock(ac_loop_t *loop, bool busy);

#endif
