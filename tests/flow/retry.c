#include "support/parts.h"

SUITE(retry);

static int64_t times[16];
static int attempts;

static STEP(succeed_at) {
  times[attempts++] = elapsed_ms();
  cr_assert_eq(result->error, attempts - 1);
  return ac_ready(on, attempts == (intptr_t)data ? ac_ok(99) : ac_error(attempts));
}

Test(retry, pauses_double_up_to_the_limit_and_are_cut_by_at_most_half) {
  ac_retry_options_t options = {.attempts = 8, .delay_ms = 100, .max_delay_ms = 500};
  cr_assert_eq(number_of(ac_retry(loop, succeed_at, NUMBER(8), &options)), 99);
  /* Each step runs at a failure, before the pause that precedes its attempt. */
  const int64_t longest[] = {100, 200, 400, 500, 500, 500};
  for (int i = 0; i < 6; i++) {
    int64_t pause = times[i + 2] - times[i + 1];
    cr_assert(pause >= longest[i] / 2 && pause <= longest[i], "pause %d was %d", i, (int)pause);
  }
  cr_assert_neq(times[7] - times[6], times[6] - times[5]);
}

Test(retry, it_ends_as_the_last_of_three_attempts_by_default) {
  cr_assert_eq(error_of(ac_retry(loop, succeed_at, NUMBER(9), NULL)), 3);
  cr_assert(elapsed_ms() >= 150 && elapsed_ms() <= 300);
}

static STEP(give_up_on_timeout) {
  return result->status == AC_TIMEOUT ? NULL : ac_wait_for_ms(forever(), 5);
}

Test(retry, the_step_can_give_up_without_a_pause) {
  assert_ends(ac_retry(loop, give_up_on_timeout, NULL, NULL), AC_TIMEOUT, 5);
}

static STEP(fail_with_cleanup) {
  return noted(ac_then(ac_call(on, note_step, "began"), fail_step, NUMBER(1)), "cleaned");
}

Test(retry, a_cancel_in_the_pause_runs_only_the_next_attempts_cleanups) {
  assert_ends(cancelled_at(10, ac_retry(loop, fail_with_cleanup, NULL, NULL)), AC_CANCELLED, 10);
  assert_trace("began@0 cleaned@0 cleaned@10");
}

Test(retry, a_pause_that_would_outlast_the_deadline_gives_the_last_error_at_once) {
  ac_retry_options_t slow = {.delay_ms = 5000};
  cr_assert_eq(error_of(ac_wait_for(ac_retry(loop, fail_with_cleanup, NULL, &slow), 1)), 1);
  assert_trace("began@0 cleaned@0");
}

Test(retry, bad_options_are_invalid) {
  cr_assert_eq(error_of(ac_retry(loop, NULL, NULL, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_retry(loop, ok_step, NULL, &(ac_retry_options_t){.delay_ms = -1})),
               UV_EINVAL);
}

static STEP(spawn_next_attempt) {
  return result->status == AC_OK ? fail_after(1, 1) : ac_spawn(stoppable(data));
}

Test(retry, a_request_in_the_pause_shows_at_once_on_an_attempt_that_was_spawned) {
  manual_t work = {0};
  ac_task_t *retry = ac_spawn(ac_retry(loop, spawn_next_attempt, &work, NULL));
  number_of(ac_sleep_ms(loop, 10));
  ac_cancel(retry);
  cr_assert(ac_cancel_requested(work.promise));
  assert_ends(retry, AC_CANCELLED, 10);
}
