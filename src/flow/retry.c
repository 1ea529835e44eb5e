/* Trying again after a failure, with pauses that grow. */
#include <asynccancel/deadline.h>

#include "core/clock.h"
#include "core/task.h"

enum { DEFAULT_ATTEMPTS = 3, DEFAULT_DELAY_MS = 100, DEFAULT_MAX_DELAY_MS = 10000 };

/* ---- The pause wraps the next attempt, so that a request finds that in the tree ---- */

enum { OVER = AC__PHASE };

static ac_task_t *end_pause(ac_loop_t *loop, ac_task_t *pause, ac_result_t *result) {
  (void)result;
  ac__set_flags(pause, OVER);
  if (pause->flags & AC__CANCEL && ac__state(pause->child) == AC__NEW &&
      !(pause->child->flags & AC__SKIP)) {
    ac__request(loop, pause->child, ac__reason(pause));
  }
  return pause->child;
}

static ac_task_t *start_pause(ac_loop_t *loop, ac_task_t *pause, ac_result_t *result) {
  if (pause->flags & AC__CANCEL) return end_pause(loop, pause, result);
  ac__arm(loop, pause, pause->timer.when);
  return NULL;
}

static void cut_pause(ac_loop_t *loop, ac_task_t *pause) {
  if (pause->flags & OVER) return;
  ac__disarm(loop, pause);
  ac__enqueue_once(loop, pause);
}

static ac_task_t *after_pause(ac_task_t *attempt, int64_t ms) {
  static const ac__kind_t kind = {.name = "pause",
                                  .start = start_pause,
                                  .wake = end_pause,
                                  .resume = ac__pass_on,
                                  .interrupt = cut_pause,
                                  .expire = cut_pause,
                                  .passes_on = ac__always_passes_on};
  ac_task_t *pause = ac__wrap(attempt, &kind, sizeof *pause);
  if (!pause) return ac__refuse(attempt, AC__NO_MEMORY);
  pause->timer.when = ac__ticks_of_ms(ms);
  return pause;
}

/* ---- Retry ---- */

typedef struct {
  ac_task_t task;
  unsigned attempts_left;
  int64_t delay_ms, max_delay_ms;
} retry_t;

/* SplitMix64: any state will do, and a test clock starts it at 0 so that runs repeat. */
static uint64_t next_random(ac_loop_t *loop) {
  uint64_t bits = loop->random += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

static int64_t next_pause_ms(ac_loop_t *loop, retry_t *retry) {
  int64_t ms = retry->delay_ms;
  retry->delay_ms = ms < retry->max_delay_ms / 2 ? ms * 2 : retry->max_delay_ms;
  return ms - (int64_t)(next_random(loop) % (uint64_t)(ms / 2 + 1));
}

static ac_task_t *attempt_again(ac_loop_t *loop, ac_task_t *task, ac_result_t *last) {
  retry_t *retry = (retry_t *)task;
  bool pauses = last->status != AC_OK;
  int64_t pause_ms = pauses ? next_pause_ms(loop, retry) : 0;
  if (pauses && pause_ms >= ac_time_left_ms(task)) {
    return task; /* this error tells more than a timeout */
  }
  retry->attempts_left--;
  ac_task_t *attempt = ac__run_step(loop, task, last, false);
  if (!attempt) return task;
  return ac__follow(loop, task, pauses ? after_pause(attempt, pause_ms) : attempt);
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  *result = ac_ok(0);
  return task->flags & AC__SKIP ? task : attempt_again(loop, task, result);
}

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  ac__drop_lent(loop, task);
  bool tries_again = ac__is_failure(result) && ((retry_t *)task)->attempts_left;
  return tries_again && !(task->flags & AC__CANCEL) ? attempt_again(loop, task, result) : task;
}

static bool passes_on(const ac_task_t *task, ac_status_t status) {
  (void)task;
  return status == AC_OK;
}

ac_task_t *ac_retry(ac_loop_t *loop, ac_step_cb attempt, void *data,
                    const ac_retry_options_t *options) {
  static const ac__kind_t kind = {
      .name = "retry", .start = start, .resume = resume, .lends = true, .passes_on = passes_on};
  ac_retry_options_t chosen = options ? *options : (ac_retry_options_t){0};
  if (!attempt || chosen.delay_ms < 0 || chosen.max_delay_ms < 0) {
    return ac_ready(loop, ac_error(UV_EINVAL));
  }
  retry_t *retry = (retry_t *)ac__new_stepper(loop, &kind, sizeof *retry, attempt, data);
  if (!retry) return ac__no_memory(loop);
  int64_t delay = chosen.delay_ms ? chosen.delay_ms : DEFAULT_DELAY_MS;
  int64_t max = chosen.max_delay_ms;
  if (!max) max = delay > DEFAULT_MAX_DELAY_MS ? delay : DEFAULT_MAX_DELAY_MS;
  retry->attempts_left = chosen.attempts ? chosen.attempts : DEFAULT_ATTEMPTS;
  retry->delay_ms = delay < max ? delay : max;
  retry->max_delay_ms = max;
  return &retry->task;
}
