#include "support/parts.h"

SUITE(gather);

Test(gather, the_outcomes_are_in_argument_order_and_own_their_values) {
  ac_result_t all =
      ac_run(AC_GATHER(loop, 0, ok_after(30, 1), owned_after(10, "kept"), owned_after(20, "left")));
  ac_outcomes_t *outcomes = all.ptr;
  cr_assert(outcomes->count == 3 && outcomes->at[0].num == 1);
  cr_assert_str_eq(ac_take(&outcomes->at[1]), "kept");
  ac_result_clear(&all);
  assert_trace("left@30");
}

Test(gather, no_children_is_ok) {
  ac_result_t all = ac_run(ac_gather(loop, NULL, 0, 0));
  cr_assert(all.status == AC_OK && ((ac_outcomes_t *)all.ptr)->count == 0);
  ac_result_clear(&all);
}

static ac_task_t *three_slow_cleanups(unsigned flags) {
  return AC_GATHER(loop, flags, cleaned_in(forever(), 10), cleaned_in(forever(), 50),
                   cleaned_in(forever(), 30));
}

Test(gather, a_cancel_waits_for_every_childs_cleanup_in_both_modes) {
  assert_ends(cancelled_at(0, three_slow_cleanups(0)), AC_CANCELLED, 50);
  assert_ends(cancelled_at(0, three_slow_cleanups(AC_RETURN_EXCEPTIONS)), AC_CANCELLED, 100);
  assert_ends(ac_wait_for_ms(three_slow_cleanups(0), 5), AC_TIMEOUT, 155);
}

Test(gather, the_first_error_wins_after_all_have_ended_and_a_second_is_reported) {
  ac_task_t *fails_late = ac_finally(forever(), task_step, fail_after(20, 2));
  cr_assert_eq(
      error_of(AC_GATHER(loop, 0, fails_late, fail_after(10, 1), owned_after(5, "dropped"))), 1);
  assert_trace("dropped@30");
  expect_report(AC_REPORT_ERROR, "error 2");
}

Test(gather, a_failure_outranks_an_earlier_cancel) {
  ac_task_t *fails_late = ac_finally(forever(), fail_step, NUMBER(2));
  cr_assert_eq(error_of(AC_GATHER(loop, 0, cancelled_at(10, forever()), fails_late)), 2);
  assert_ends(AC_GATHER(loop, 0, cancelled_at(10, forever()), forever()), AC_CANCELLED, 20);
  assert_ends(AC_GATHER(loop, 0, forever(), ac_wait_for_ms(forever(), 10)), AC_TIMEOUT, 30);
}

Test(gather, the_earliest_failure_wins_among_children_that_ended_before_it_began) {
  ac_task_t *children[] = {ac_spawn(fail_after(20, 2)), ac_spawn(fail_after(10, 1))};
  drain();
  cr_assert_eq(error_of(ac_gather(loop, children, 2, 0)), 1);
  expect_report(AC_REPORT_ERROR, "error 2");
}

Test(gather, with_return_exceptions_every_child_runs_to_its_end) {
  ac_result_t all =
      ac_run(AC_GATHER(loop, AC_RETURN_EXCEPTIONS, cancelled_at(5, forever()), fail_after(10, 3),
                       ac_wait_for_ms(forever(), 15), ok_after(20, 4)));
  const ac_result_t *at = ((ac_outcomes_t *)all.ptr)->at;
  cr_assert(at[0].status == AC_CANCELLED && at[1].error == 3 && at[2].status == AC_TIMEOUT &&
            at[3].num == 4);
  ac_result_clear(&all);
}

Test(gather, a_child_cannot_absorb_the_request_for_its_gather) {
  for (unsigned flags = 0; flags <= AC_RETURN_EXCEPTIONS; flags++) {
    ac_task_t *all = ac_then(AC_GATHER(loop, flags, stubborn(forever(), 5)), note_step, "values");
    assert_ends(cancelled_at(10, ac_then(all, sleep_step, NUMBER(100))), AC_CANCELLED,
                15 + 15 * flags);
  }
  assert_trace("values@15 values@30");
}

Test(gather, one_request_cancels_each_child_once) {
  ac_task_t *all = AC_GATHER(loop, 0, stubborn(forever(), 50), cleaned_in(forever(), 5));
  assert_ends(cancelled_at(10, all), AC_CANCELLED, 60);
}

Test(gather, a_child_that_has_yet_to_start_is_skipped_after_a_failure) {
  ac_task_t *later = noted(ac_call(loop, note_step, "step"), "cleaned");
  cr_assert_eq(error_of(AC_GATHER(loop, 0, ac_ready(loop, ac_error(1)), later)), 1);
  assert_trace("cleaned@0");
}

SUITE(race);

Test(race, the_first_to_end_wins_once_the_losers_have_cleaned_up) {
  cr_assert_eq(number_of(AC_RACE(loop, cleaned_in(forever(), 30), ok_after(10, 1))), 1);
  cr_assert_eq(elapsed_ms(), 40);
  cr_assert_eq(error_of(AC_RACE(loop, ok_after(20, 1), fail_after(10, 5))), 5);
}

Test(race, a_losers_value_is_dropped) {
  cr_assert_eq(number_of(AC_RACE(loop, ac_shield(owned_after(20, "dropped")), ok_after(10, 1))), 1);
  assert_trace("dropped@20");
}

Test(race, a_value_that_comes_after_a_cancel_is_not_lost) {
  cr_assert_eq(number_of(cancelled_at(10, AC_RACE(loop, forever(), ac_shield(ok_after(20, 1))))),
               1);
  assert_ends(AC_RACE(loop, cancelled_at(10, forever()), forever()), AC_CANCELLED, 30);
}

Test(race, an_empty_one_is_invalid) {
  cr_assert_eq(error_of(ac_race(loop, NULL, 0)), UV_EINVAL);
  cr_assert_eq(error_of(ac_any(loop, NULL, 0, 0)), UV_EINVAL);
}

SUITE(any);

static ac_task_t *announced(const char *word, ac_task_t *task) {
  return ac_then(
      AC_RACE(loop, ac_then(ac_call(loop, note_step, (void *)word), sleep_step, NUMBER(9999)),
              task),
      note_step, "ok");
}

Test(any, the_first_success_wins_over_earlier_failures) {
  cr_assert_eq(number_of(AC_ANY(loop, 0, fail_after(5, 1), ok_after(20, 2), ok_after(10, 3))), 3);
  cr_assert(elapsed_ms() == 10 && report_count == 0);
}

Test(any, a_losers_cleanup_that_fails_after_the_success_is_still_reported) {
  ac_task_t *loser = ac_finally(forever(), fail_step, NUMBER(7));
  cr_assert_eq(
      number_of(AC_ANY(loop, 0, fail_after(1, 1), fail_after(2, 2), loser, ok_after(5, 3))), 3);
  expect_report(AC_REPORT_ERROR, "error 7");
}

Test(any, if_all_fail_the_earliest_failure_is_the_outcome) {
  cr_assert_eq(error_of(AC_ANY(loop, 0, fail_after(20, 2), fail_after(10, 1))), 1);
  expect_report(AC_REPORT_ERROR, "error 2");
}

Test(any, starts_are_staggered_and_a_failure_brings_the_next_forward) {
  ac_task_t *first = announced("a", forever());
  ac_task_t *second = announced("b", ac_wait_for_ms(forever(), 30));
  ac_task_t *third = announced("c", ok_after(50, 3));
  cr_assert_eq(number_of(AC_ANY(loop, 100, first, second, third,
                                noted(announced("d", forever()), "skipped"))),
               3);
  assert_trace("a@0 b@100 c@130 ok@180 skipped@180");
}

Test(any, a_deadline_is_a_timeout_even_after_a_failure) {
  ac_task_t *one_at_a_time =
      AC_ANY(loop, AC_FOREVER, fail_after(5, 1), forever(), noted(forever(), "skipped"));
  assert_ends(ac_wait_for_ms(one_at_a_time, 50), AC_TIMEOUT, 50);
  assert_trace("skipped@50");
  expect_report(AC_REPORT_ERROR, "error 1");
}
