/* Reading the clock, firing timers, and waking the uv loop for the next one. */
#include "clock.h"

#include <asynccancel/deadline.h>
#include <asynccancel/debug.h>

#include "report.h"

enum { NS_PER_MS = 1000000, NS_PER_TICK = NS_PER_MS / AC__TICKS_PER_MS };

/* A test clock stops here, so that no time overflows, and what is due later never fires. */
#define END_OF_TIME (2 * AC__MAX_TICKS)

static uint64_t read_ticks(const ac_loop_t *loop) {
  return ac__is_on_test_clock(loop) ? loop->clock.test_ticks : uv_hrtime() / NS_PER_TICK;
}

uint64_t ac__ticks_of_seconds(double seconds) {
  if (seconds <= 0) return 0;
  double exact = seconds * (1000 * AC__TICKS_PER_MS);
  if (exact >= (double)AC__MAX_TICKS) return AC__NEVER;
  /* Rounds up, but not for the error in a decimal such as 0.007. */
  uint64_t ticks = (uint64_t)exact;
  return exact - (double)ticks > exact * 1e-15 ? ticks + 1 : ticks;
}

static void stamp(ac_loop_t *loop, uint64_t now) {
  ac__clock_t *clock = &loop->clock;
  if (ac__ring_empty(&clock->unstamped) && ac__ring_empty(&clock->instant)) return;
  /* The wheel must not pass a timer, but the nearer it is to now, the less it has to move them. */
  if (ac__wheel_next(&loop->wheel) > now) ac__wheel_advance(&loop->wheel, now);
  uint64_t start = ac__is_on_test_clock(loop) ? now : now + 1; /* a real tick is partly gone */
  /* A firing that is queued already would take these before they have had their try. */
  if (!(clock->firer.flags & AC__QUEUED)) {
    ac__wheel_add(&loop->wheel, &clock->instant, now - AC__UNSTAMPED);
  }
  ac__wheel_add(&loop->wheel, &clock->unstamped, start - AC__UNSTAMPED);
}

void ac__stamp_timers(ac_loop_t *loop) {
  if (loop->clock.armed) stamp(loop, read_ticks(loop));
}

uint64_t ac__timer_deadline(const ac_task_t *task) {
  if (!(task->flags & AC__ARMED)) return AC__NEVER;
  uint64_t when = task->timer.when;
  return when & AC__UNSTAMPED ? read_ticks(ac__loop_of(task)) + when - AC__UNSTAMPED : when;
}

int64_t ac__ms_until(const ac_loop_t *loop, uint64_t tick) {
  if (tick == AC__NEVER) return AC_FOREVER;
  uint64_t now = read_ticks(loop);
  return tick > now ? (int64_t)((tick - now) / AC__TICKS_PER_MS) : 0;
}

uint64_t ac__ticks_until(const ac_loop_t *loop, int64_t time_ms) {
  uint64_t tick = ac__ticks_of_ms(time_ms);
  uint64_t now = read_ticks(loop);
  return tick == AC__NEVER ? tick : tick > now ? tick - now : 0;
}

int64_t ac__next_deadline_ms(ac_loop_t *loop) {
  uint64_t tick = loop->clock.armed ? ac__wheel_next(&loop->wheel) : AC__NEVER;
  if (tick > END_OF_TIME) return AC_FOREVER;
  return (int64_t)((tick + AC__TICKS_PER_MS - 1) / AC__TICKS_PER_MS);
}

int64_t ac__now_us(const ac_loop_t *loop) {
  return (int64_t)(ac__is_on_test_clock(loop) ? loop->clock.test_ticks * AC__US_PER_TICK
                                              : uv_hrtime() / 1000);
}

static void note_lateness(ac_loop_t *loop, uint64_t due) {
  ac__clock_t *clock = &loop->clock;
  uint64_t now = read_ticks(loop);
  clock->late_ticks = now > due ? now - due : 0;
  if (clock->late_ticks > clock->most_late_ticks) clock->most_late_ticks = clock->late_ticks;
}

/* All fire before any task runs, so that an inner deadline finds an outer one's request. */
static ac_task_t *fire_timers(ac_loop_t *loop, ac_task_t *firer, ac_result_t *result) {
  (void)firer, (void)result;
  ac__ring_t *due = ac__wheel_advance(&loop->wheel, loop->clock.polled);
  if (due) note_lateness(loop, loop->wheel.now);
  for (; due; due = ac__wheel_advance(&loop->wheel, loop->clock.polled)) {
    while (!ac__ring_empty(due)) {
      ac_task_t *task = AC__CONTAINER(due->next, ac_task_t, timer.link);
      ac__disarm(loop, task);
      task->kind->expire(loop, task);
    }
  }
  return NULL;
}

void ac__queue_due_timers(ac_loop_t *loop) {
  static const ac__kind_t kind = {.name = "timers", .wake = fire_timers};
  ac__clock_t *clock = &loop->clock;
  if (!clock->armed || clock->firer.flags & AC__QUEUED ||
      ac__wheel_next(&loop->wheel) > clock->passed) {
    return;
  }
  clock->polled = clock->passed;
  clock->firer = (ac_task_t){.block.state = AC__RUNNING, .kind = &kind};
  if (loop->hurry_at == AC__NEVER) loop->hurry_at = loop->ended + AC__BATCH_LINKS / 4;
  ac__enqueue(loop, &clock->firer);
}

static void on_alarm(uv_timer_t *alarm) {
  ac__wake_loop(AC__CONTAINER(alarm, ac_loop_t, clock.alarm));
}

/* libuv has no call for this, and its field is a public one. */
static bool has_requests_in_flight(const uv_loop_t *uv) {
  return uv->active_reqs.count;
}

/* Runs before each poll while virtual timers are set. It lets one loop iteration pass with nothing
 * to do before it jumps, so that data which has been sent arrives and closing handles close. */
static void on_jumper(uv_prepare_t *jumper) {
  ac_loop_t *loop = AC__CONTAINER(jumper, ac_loop_t, clock.jumper);
  if (loop->awake || loop->clock.holds || has_requests_in_flight(loop->uv)) {
    loop->clock.quiet_iterations = 0;
    return;
  }
  if (loop->clock.quiet_iterations++) {
    ac__wheel_advance(&loop->wheel, END_OF_TIME);
    loop->clock.test_ticks = loop->clock.passed = loop->wheel.now;
  }
  ac__wake_loop(loop);
}

static void set_alarm(ac_loop_t *loop, uint64_t tick) {
  if (loop->options.manual_time) return;
  if (loop->options.virtual_time) {
    if (!uv_is_closing((uv_handle_t *)&loop->clock.jumper)) {
      uv_prepare_start(&loop->clock.jumper, on_jumper);
    }
    return;
  }
  /* libuv counts whole milliseconds from a cached time. If it rings early, this runs again. */
  uv_update_time(loop->uv);
  uint64_t ms = (tick - loop->clock.passed + AC__TICKS_PER_MS - 1) / AC__TICKS_PER_MS;
  uv_timer_start(&loop->clock.alarm, on_alarm, ms, 0);
}

bool ac__sync_clock(ac_loop_t *loop, bool busy) {
  ac__clock_t *clock = &loop->clock;
  if (clock->armed) {
    clock->passed = read_ticks(loop);
    stamp(loop, clock->passed);
  }
  if (busy) return false;
  uint64_t next = clock->armed ? ac__wheel_next(&loop->wheel) : AC__NEVER;
  if (next <= clock->passed) return true;
  if (next <= END_OF_TIME) {
    set_alarm(loop, next);
  } else {
    uv_timer_stop(&clock->alarm);
    uv_prepare_stop(&clock->jumper);
  }
  return false;
}

int64_t ac_now_ms(const ac_loop_t *loop) {
  ac__require_loop(loop);
  return (int64_t)(read_ticks(loop) / AC__TICKS_PER_MS);
}

int ac_advance_ms(ac_loop_t *loop, int64_t ms) {
  ac__require_loop(loop);
  if (ms < 0 || !ac__is_on_test_clock(loop)) return UV_EINVAL;
  ac__clock_t *clock = &loop->clock;
  ac__stamp_timers(loop);
  uint64_t ticks = ac__ticks_of_ms(ms);
  clock->test_ticks =
      ticks < END_OF_TIME - clock->test_ticks ? clock->test_ticks + ticks : END_OF_TIME;
  if (!loop->in_batch) clock->passed = clock->test_ticks;
  ac__wake_loop(loop);
  return 0;
}
