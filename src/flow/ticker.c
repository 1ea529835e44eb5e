/* Waiting for a tick. It is taken in the waiter's own turn, so one that loses a race leaves it. */
#include <asynccancel/deadline.h>

#include "core/clock.h"
#include "core/task.h"

typedef struct {
  ac_task_t task;
  ac_ticker_t *ticker;
} tick_t;

enum { IS_DUE = AC__PHASE }; /* before any request, so it beats all but that of a lost race */

static int64_t later_by(int64_t time_ms, int64_t period_ms) {
  return time_ms > AC_FOREVER - period_ms ? AC_FOREVER : time_ms + period_ms;
}

static ac_task_t *wait_or_take(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac_ticker_t *ticker = ((tick_t *)task)->ticker;
  if (task->flags & AC__CANCEL && (task->flags & (IS_DUE | AC__LOST)) != IS_DUE) {
    return ac__end_with(task, result, ac_cancelled());
  }
  if (ticker->period_ms <= 0) return ac__fail_with(task, result, UV_EINVAL);
  int64_t now_ms = ac_now_ms(loop);
  if (ticker->next_ms <= 0) ticker->next_ms = later_by(now_ms, ticker->period_ms);
  if (now_ms < ticker->next_ms) {
    ac__arm(loop, task, ac__ticks_until(loop, ticker->next_ms));
    return NULL;
  }
  if (loop->turn_left <= 0) { /* it must reach its race before a rival has a turn */
    ac__put_off(loop, task);
    return NULL;
  }
  int64_t missed = (now_ms - ticker->next_ms) / ticker->period_ms;
  ticker->next_ms = later_by(ticker->next_ms + missed * ticker->period_ms, ticker->period_ms);
  return ac__end_with(task, result, ac_ok(missed + 1));
}

static void expire(ac_loop_t *loop, ac_task_t *task) {
  ac__set_flags(task, IS_DUE);
  ac__enqueue_once(loop, task);
}

static void interrupt(ac_loop_t *loop, ac_task_t *task) {
  ac__disarm(loop, task);
  ac__enqueue_once(loop, task);
}

ac_task_t *ac_tick(ac_loop_t *loop, ac_ticker_t *ticker) {
  static const ac__kind_t kind = {.name = "tick",
                                  .start = wait_or_take,
                                  .wake = wait_or_take,
                                  .interrupt = interrupt,
                                  .expire = expire};
  if (!ticker) return ac_ready(loop, ac_error(UV_EINVAL));
  tick_t *tick = (tick_t *)ac__new_task(loop, &kind, sizeof *tick, 0);
  if (!tick) return ac__no_memory(loop);
  tick->ticker = ticker;
  return &tick->task;
}
