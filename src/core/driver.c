/* Running the library from its handles on the uv loop. One batch runs after each poll, from a check
 * handle. An idle handle is active only while there is work: it keeps the uv loop alive and its
 * poll from sleeping. */
#include "driver.h"

#include "clock.h"
#include "report.h"
#include "trampoline.h"

enum { AFTER_POLL, NO_SLEEP, ALARM, JUMPER };

static void end_yields(ac_loop_t *loop) {
  if (!loop->yielding.first) return;
  *loop->ready.end = loop->yielding.first;
  loop->ready.end = loop->yielding.end;
  ac__queue_init(&loop->yielding);
}

/* A load that is steady, or dips by less than a third, reuses what it frees, and is best left
 * alone: that saves a tenth of the time of the `any` benchmark. One that falls further is tidied as
 * it goes, while its blocks are still warm. */
static void tidy_pool(ac_loop_t *loop, bool busy) {
  enum { FALL = 2048 };
  uint64_t live = loop->made - loop->ended;
  if (live > loop->most_live) loop->most_live = live;
  if (live > loop->peak_live || !busy) loop->peak_live = live;
  if (busy && (loop->most_live - live < FALL || 3 * live > 2 * loop->peak_live)) return;
  loop->most_live = live;
  ac__pool_tidy(&loop->pool);
}

void ac__run_iteration(ac_loop_t *loop) {
  if (loop->in_batch) return; /* a step is running the uv loop, which libuv forbids */
  loop->awake = loop->in_batch = true;
  loop->clock.batch_ms = ac__rough_ms(loop);
  if (loop->options.debug) {
    loop->reports.thread = uv_thread_self();
    loop->reports.has_thread = true;
  }

  /* What the poll brought goes first, so that it wins against a deadline. */
  end_yields(loop);
  ac__queue_due_timers(loop);
  if (ac__has_ready(loop)) {
    loop->clock.quiet_iterations = 0;
    ac__run_batch(loop);
  }
  if (loop->before_poll) ac__run_before_poll(loop);
  if (loop->after_batch && !ac__has_ready(loop)) loop->after_batch(loop);

  bool busy = ac__has_ready(loop) || loop->yielding.first || loop->before_poll;
  busy |= ac__sync_clock(loop, busy);
  loop->awake = loop->in_batch = false;
  if (busy) {
    ac__wake_loop(loop);
  } else {
    uv_idle_stop(&loop->no_sleep);
  }
  tidy_pool(loop, busy);
}

static void on_check(uv_check_t *check) {
  ac__run_iteration(AC__CONTAINER(check, ac_loop_t, after_poll));
}

void ac__drive_by_hand(ac_loop_t *loop) {
  loop->is_driven_by_hand = true;
  uv_check_stop(&loop->after_poll);
}

uv_handle_t *ac__handle(ac_loop_t *loop, int index) {
  uv_handle_t *handles[AC__HANDLES] = {[AFTER_POLL] = (uv_handle_t *)&loop->after_poll,
                                       [NO_SLEEP] = (uv_handle_t *)&loop->no_sleep,
                                       [ALARM] = (uv_handle_t *)&loop->clock.alarm,
                                       [JUMPER] = (uv_handle_t *)&loop->clock.jumper};
  return handles[index];
}

/* None of these calls can fail. */
void ac__open_handle(ac_loop_t *loop, int index) {
  if (index == NO_SLEEP) uv_idle_init(loop->uv, &loop->no_sleep);
  if (index == ALARM) uv_timer_init(loop->uv, &loop->clock.alarm);
  if (index == JUMPER) uv_prepare_init(loop->uv, &loop->clock.jumper);
  if (index != AFTER_POLL) return;
  uv_check_init(loop->uv, &loop->after_poll);
  if (!loop->is_driven_by_hand) uv_check_start(&loop->after_poll, on_check);
  uv_unref((uv_handle_t *)&loop->after_poll);
}
