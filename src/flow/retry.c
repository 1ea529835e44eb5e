#include <asynccancel/deadline.h>

#include "core/task.h"

enum { DEFAULT_ATTEMPTS = 3, DEFAULT_DELAY_MS = 100, DEFAULT_MAX_DELAY_MS = 10000 };

typedef struct {
  ac_task_t task;
  ac_result_t given;      /* to the step, and kept while its task runs */
  ac_task_t *after_pause; /* the next attempt, while the child is the pause */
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

static ac_task_t *next_pause(ac_loop_t *loop, retry_t *retry) {
  int64_t ms = retry->delay_ms;
  retry->delay_ms = ms < retry->max_delay_ms / 2 ? ms * 2 : retry->max_delay_ms;
  return ac_sleep_ms(loop, ms - (int64_t)(next_random(loop) % (uint64_t)(ms / 2 + 1)));
}

static ac_task_t *make_attempt(ac_loop_t *loop, retry_t *retry, ac_result_t *result) {
  retry->attempts_left--;
  ac_task_t *attempt = ac__run_step(loop, &retry->task, retry->task.step, retry->task.data, result);
  if (attempt) retry->given = *result;
  return attempt;
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  *result = ac_ok(0);
  ac_task_t *attempt = task->flags & AC__SKIP ? NULL : make_attempt(loop, (retry_t *)task, result);
  return attempt ? ac__follow(loop, task, attempt) : task;
}

static ac_task_t *end_pause(ac_loop_t *loop, retry_t *retry, const ac_result_t *pause) {
  ac_task_t *attempt = retry->after_pause;
  retry->after_pause = NULL;
  ac__discard(pause);
  if (pause->status == AC_ERROR) {
    retry->attempts_left = 0;
    attempt = ac__refuse(attempt, AC__NO_MEMORY);
  }
  attempt = ac__take_child(loop, &retry->task, attempt);
  if (retry->task.flags & AC__CANCEL && !ac_ended(attempt)) {
    ac__request(loop, attempt, (ac_reason_t)retry->task.reason);
  }
  return attempt;
}

static ac_task_t *resume(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  retry_t *retry = (retry_t *)task;
  if (retry->after_pause) return end_pause(loop, retry, result);
  ac_result_clear(&retry->given);
  bool failed = result->status == AC_ERROR || result->status == AC_TIMEOUT;
  if (!failed || !retry->attempts_left || task->flags & AC__CANCEL) return task;
  retry->after_pause = make_attempt(loop, retry, result);
  return retry->after_pause ? ac__follow(loop, task, next_pause(loop, retry)) : task;
}

ac_task_t *ac_retry(ac_loop_t *loop, ac_step_cb attempt, void *data,
                    const ac_retry_options_t *options) {
  static const ac__kind_t kind = {.name = "retry", .start = start, .resume = resume};
  ac_retry_options_t chosen = options ? *options : (ac_retry_options_t){0};
  if (!attempt || chosen.delay_ms < 0 || chosen.max_delay_ms < 0) {
    return ac_ready(loop, ac_error(UV_EINVAL));
  }
  retry_t *retry = (retry_t *)ac__new_task(loop, &kind, sizeof *retry, 0);
  if (!retry) return ac__no_memory(loop);
  int64_t delay = chosen.delay_ms ? chosen.delay_ms : DEFAULT_DELAY_MS;
  int64_t max = chosen.max_delay_ms;
  if (!max) max = delay > DEFAULT_MAX_DELAY_MS ? delay : DEFAULT_MAX_DELAY_MS;
  retry->task.step = attempt;
  retry->task.data = data;
  retry->task.child = retry->after_pause = NULL;
  retry->attempts_left = chosen.attempts ? chosen.attempts : DEFAULT_ATTEMPTS;
  retry->delay_ms = delay < max ? delay : max;
  retry->max_delay_ms = max;
  return &retry->task;
}
