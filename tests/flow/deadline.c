#include "support/parts.h"

SUITE(deadline);

Test(deadline, a_result_in_time_passes_through) {
  cr_assert_eq(number_of(ac_wait_for(ok_after(10, 7), 2)), 7);
  cr_assert_eq(error_of(ac_wait_for(fail_after(10, 3), 2)), 3);
  drain();
  cr_assert_eq(elapsed_ms(), 20);
}

Test(deadline, the_timeout_is_reported_only_after_cleanup) {
  assert_ends(ac_wait_for_ms(cleaned_in(ac_sleep_ms(loop, 1000), 30), 10), AC_TIMEOUT, 40);
}

Test(deadline, an_error_in_cleanup_passes_through) {
  cr_assert_eq(error_of(ac_wait_for_ms(ac_finally(forever(), fail_step, NUMBER(3)), 10)), 3);
}

Test(deadline, a_task_that_ignores_the_cancel_defeats_it) {
  assert_ends(ac_wait_for_ms(stubborn(forever(), 50), 10), AC_OK, 60);
}

Test(deadline, a_cancel_from_elsewhere_is_no_timeout) {
  assert_ends(ac_wait_for_ms(cancelled_at(5, forever()), 10), AC_CANCELLED, 5);
  assert_ends(cancelled_at(20, ac_wait_for_ms(cleaned_in(forever(), 30), 10)), AC_CANCELLED, 45);
}

static STEP(note_status) {
  note(result->status == AC_TIMEOUT ? "timeout" : "cancelled");
  return NULL;
}

static ac_task_t *nested(ac_task_t *task, int64_t inner_ms, int64_t outer_ms) {
  return ac_wait_for_ms(ac_finally(ac_wait_for_ms(task, inner_ms), note_status, NULL), outer_ms);
}

Test(deadline, of_nested_ones_that_have_both_passed_the_outer_reports) {
  assert_ends(nested(forever(), 10, 10), AC_TIMEOUT, 10);
  assert_ends(nested(cleaned_in(forever(), 30), 10, 20), AC_TIMEOUT, 50);
  assert_ends(nested(forever(), 10, 20), AC_TIMEOUT, 60);
  ac_task_t *overslept = ac_spawn(nested(forever(), 10, 20));
  settle_down();
  ac_advance_ms(loop, 100);
  assert_ends(overslept, AC_TIMEOUT, 160);
  assert_trace("cancelled@10 cancelled@50 timeout@60 cancelled@160");
}

Test(deadline, time_counts_from_its_start) {
  ac_task_t *task = ac_wait_for_ms(forever(), 10);
  number_of(ac_sleep_ms(loop, 100));
  assert_ends(task, AC_TIMEOUT, 110);
}

Test(deadline, zero_or_less_is_one_try) {
  manual_t work = {0};
  assert_ends(ac_wait_for_ms(stoppable(&work), 0), AC_TIMEOUT, 0);
  cr_assert_eq(work.starts, 1);
  assert_ends(ac_wait_for(ac_yield(loop), -1), AC_OK, 0);
  assert_ends(ac_wait_for_ms(ac_then(ac_yield(loop), task_step, ac_yield(loop)), -1), AC_TIMEOUT,
              0);
}

Test(deadline, a_sleep_that_had_ended_is_not_cancelled) {
  ac_task_t *sleep = ac_spawn(ac_sleep_ms(loop, 10));
  settle_down();
  assert_ends(ac_wait_for_ms(sleep, 10), AC_OK, 10);
}

static STEP(tick) {
  int *left = data;
  ac_progress(ac_current(on));
  return (*left)-- ? ac_sleep_ms(on, 8) : forever();
}

Test(deadline, any_task_inside_pushes_an_idle_deadline_back) {
  int few = 2;
  int many = 5;
  ac_task_t *pumps = AC_GATHER(loop, 0, ac_repeat(loop, tick, &few), ac_repeat(loop, tick, &many));
  assert_ends(ac_wait_for_idle_ms(ac_wait_for_idle_ms(pumps, 20), 10), AC_TIMEOUT, 50);
}

Test(deadline, progress_does_not_push_a_plain_one) {
  int ticks = 5;
  ac_progress(ac_current(loop));
  assert_ends(ac_wait_for_ms(ac_repeat(loop, tick, &ticks), 20), AC_TIMEOUT, 20);
}

static ac_task_t *left_after(int64_t ms) {
  return ac_then(ac_sleep_ms(loop, ms), time_left_step, NULL);
}

Test(deadline, the_time_left_is_that_of_the_nearest_which_can_cancel) {
  cr_assert_eq(number_of(left_after(10)), AC_FOREVER);
  cr_assert_eq(number_of(ac_wait_for_ms(ac_call(loop, time_left_step, NULL), 70)), 70);
  cr_assert_eq(number_of(ac_wait_for_ms(ac_wait_for_ms(left_after(10), 500), 100)), 90);
  cr_assert_eq(number_of(ac_wait_for_ms(ac_shield(left_after(10)), 100)), AC_FOREVER);
  cr_assert_eq(number_of(ac_wait_for_ms(
                   ac_then(ac_shield(ac_sleep_ms(loop, 20)), time_left_step, NULL), 10)),
               0);

  ac_token_t *parent = ac_token_new(loop, NULL);
  ac_token_t *child = ac_token_new(loop, parent);
  ac_token_cancel_after_ms(parent, 60);
  cr_assert_eq(number_of(ac_wait_for_ms(ac_with_token(left_after(10), child), 100)), 50);
  ac_token_unref(child);
  ac_token_unref(parent);
}

static STEP(note_if_unbounded) {
  note(ac_time_left_ms(ac_current(on)) == AC_FOREVER ? "unbounded" : "bounded");
  return NULL;
}

Test(deadline, none_outside_a_cleanup_counts_in_its_step) {
  assert_ends(ac_wait_for_ms(ac_finally(forever(), note_if_unbounded, NULL), 10), AC_TIMEOUT, 10);
  assert_trace("unbounded@10");
}

Test(deadline, each_gets_its_one_try_however_many_there_are) {
  enum { COUNT = 20000 };
  static ac_task_t *tries[COUNT];
  for (int i = 0; i < COUNT; i++) tries[i] = ac_wait_for_ms(ac_yield(loop), 0);
  assert_ends(ac_gather(loop, tries, COUNT, 0), AC_OK, 0);
}

static STEP(spin_until_no_time_is_left) {
  for (uint64_t began = uv_hrtime(); ac_time_left_ms(ac_current(on)) > 0;) {
    cr_assert_lt(uv_hrtime() - began, UINT64_C(30000000000), "it never ran out");
  }
  return NULL;
}

Test(deadline, the_time_left_runs_down_while_a_step_runs) {
  reopen_loop((ac_loop_options_t){0});
  number_of(ac_wait_for_ms(ac_call(loop, spin_until_no_time_is_left, NULL), 20));
}

static STEP(tell_time_left) {
  return ac_ready(on, ac_ok(ac_time_left_ms(ac_current(on))));
}

Test(deadline, an_idle_deadline_is_no_budget) {
  ac_task_t *idle = ac_wait_for_idle_ms(ac_call(loop, tell_time_left, NULL), 300);
  cr_assert_eq(number_of(ac_wait_for(idle, 5)), 5000);
}

static STEP(make_progress) {
  ac_progress(ac_current(on));
  return ac_sleep_ms(on, 9);
}

/* If each walked the whole chain, this would be 10^11 steps, and far past the suite's limit. */
Test(deadline, progress_costs_the_same_at_any_depth) {
  enum { LENGTH = 500000 };
  ac_task_t *chain = ac_ready(loop, ac_ok(0));
  for (int i = 0; i < LENGTH; i++) {
    chain = i % 2 ? ac_then(chain, make_progress, NULL)
                  : ac_after(chain, ac_call(loop, make_progress, NULL));
  }
  assert_ends(ac_wait_for_idle_ms(chain, 10), AC_OK, 9 * LENGTH);
}
