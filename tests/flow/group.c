#include "support/parts.h"

SUITE(group);

static ac_group_t *new_group(unsigned flags) {
  return ac_group_new(loop, AC_NO_LIMIT, flags);
}

static STEP(add_sibling) {
  ac_group_add(data, noted(ac_sleep_ms(on, 30), "added"));
  return NULL;
}

Test(group, it_ends_after_all_children_later_ones_too_with_the_bodys_value) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, ac_then(owned_after(20, "dropped"), add_sibling, group));
  cr_assert_eq(number_of(ac_group_join(group, ok_after(5, 7))), 7);
  assert_trace("dropped@20 added@50");
  assert_ends(ac_group_join(new_group(0), NULL), AC_OK, 50);
}

Test(group, callback_code_hears_of_the_close_after_every_cleanup) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, ac_yield(loop));
  drain();
  ac_group_add(group, noted(cleaned_in(forever(), 30), "child"));
  drain();
  ac_group_close(group, note, "closed");
  ac_group_close(new_group(0), note, "empty");
  assert_trace("");
  drain();
  assert_trace("empty@0 child@30 closed@30");
}

Test(group, a_failure_cancels_the_body_and_the_rest) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, cleaned_in(forever(), 20));
  ac_group_add(group, fail_after(10, 3));
  cr_assert_eq(error_of(ac_group_join(group, noted(forever(), "body"))), 3);
  cr_assert_eq(elapsed_ms(), 30);
  assert_trace("body@10");
}

Test(group, with_keep_going_a_failure_is_reported_and_the_rest_go_on) {
  ac_group_t *group = new_group(AC_KEEP_GOING);
  ac_group_add(group, fail_after(10, 3));
  ac_group_add(group, ac_named(ac_wait_for_ms(forever(), 20), "slow"));
  ac_group_add(group, ac_sleep_ms(loop, 30));
  assert_ends(ac_group_join(group, NULL), AC_OK, 30);
  expect_report(AC_REPORT_ERROR, "error 3");
  expect_report(AC_REPORT_ERROR, "slow: nobody handled: timed out");
}

Test(group, a_failure_of_the_body_cancels_even_those_that_keep_going) {
  ac_group_t *group = new_group(AC_KEEP_GOING);
  ac_group_add(group, forever());
  cr_assert_eq(error_of(ac_group_join(group, fail_after(10, 3))), 3);
}

Test(group, a_child_or_body_that_is_cancelled_alone_disturbs_no_other) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, cancelled_at(10, forever()));
  assert_ends(ac_group_join(group, ac_sleep_ms(loop, 20)), AC_OK, 20);
  group = new_group(0);
  ac_group_add(group, ac_sleep_ms(loop, 20));
  assert_ends(ac_group_join(group, cancelled_at(10, forever())), AC_CANCELLED, 40);
}

Test(group, a_task_added_after_a_failure_is_skipped_and_the_close_waits_for_it) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, fail_after(10, 3));
  drain();
  ac_group_add(group, cleaned_in(ac_call(loop, note_step, "step"), 20));
  ac_group_close(group, note, "closed");
  drain();
  assert_trace("closed@30");
  expect_report(AC_REPORT_ERROR, "error 3");
}

Test(group, a_join_after_a_failure_skips_its_body_and_gets_the_error) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, fail_after(10, 3));
  drain();
  cr_assert_eq(error_of(ac_group_join(group, noted(ac_call(loop, note_step, "step"), "cleaned"))),
               3);
  assert_trace("cleaned@10");
}

Test(group, when_inner_and_outer_fail_together_catching_the_inner_does_not_save_the_body) {
  ac_group_t *outer = new_group(0);
  ac_group_t *inner = new_group(0);
  ac_group_add(inner, fail_after(10, 1));
  ac_group_add(outer, fail_after(10, 2));
  ac_task_t *body = ac_catch(ac_group_join(inner, forever()), sleep_step, NUMBER(1000));
  cr_assert_eq(error_of(ac_group_join(outer, body)), 2);
  cr_assert_eq(elapsed_ms(), 10);
}

static STEP(cancel_own_group) {
  ac_group_cancel(data);
  return ac_sleep_ms(on, 100);
}

Test(group, a_child_whose_first_act_cancels_its_group_is_cancelled) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, ac_call(loop, cancel_own_group, group));
  assert_ends(ac_group_join(group, NULL), AC_CANCELLED, 0);
}

static void close_group(void *group) {
  ac_group_close(group, note, "closed");
}

Test(group, it_can_be_closed_while_main_awaits_it) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, cleaned_in(forever(), 5));
  at_ms(10, close_group, ac_group_ref(group));
  assert_ends(ac_group_join(group, NULL), AC_CANCELLED, 15);
  assert_trace("closed@15");
}

Test(group, a_join_that_is_released_unstarted_cancels_and_waits) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, cleaned_in(forever(), 5));
  drain();
  ac_unref(noted(ac_group_join(group, ac_call(loop, note_step, "step")), "after"));
  drain();
  assert_trace("after@5");
}

Test(group, a_second_join_is_a_second_awaiter) {
  ac_group_t *group = new_group(0);
  ac_detach(ac_group_join(ac_group_ref(group), ac_sleep_ms(loop, 10)), NULL, NULL);
  cr_assert_eq(error_of(ac_group_join(group, noted(forever(), "body"))), UV_EBUSY);
  assert_trace("body@0");
  cr_assert_eq(elapsed_ms(), 10);
}

Test(group, children_over_the_limit_wait_their_turn_or_run_only_their_cleanups) {
  const char *names[] = {"a", "b", "c", "d", "e"};
  ac_group_t *group = ac_group_new(loop, 2, 0);
  for (int i = 0; i < 5; i++) ac_group_add(group, noted(ac_sleep_ms(loop, 10 + i), names[i]));
  assert_ends(ac_wait_for_ms(ac_group_join(group, NULL), 21), AC_TIMEOUT, 21);
  assert_trace("a@10 b@11 e@21 c@21 d@21");
}

static STEP(admit) {
  note("in");
  ac_group_add(data, ac_sleep_ms(on, 10));
  return NULL;
}

Test(group, room_is_given_one_place_at_a_time_whenever_a_waiter_is_cancelled) {
  for (int cancel_ms = 9; cancel_ms <= 11; cancel_ms++) {
    ac_group_t *group = ac_group_new(loop, 1, 0);
    int64_t began = elapsed_ms();
    ac_group_add(group, ac_sleep_ms(loop, 10));
    ac_task_t *first = ac_then(ac_wait_for_ms(ac_group_room(group), cancel_ms), admit, group);
    ac_task_t *second = ac_then(ac_group_room(group), admit, group);
    ac_task_t *both = AC_GATHER(loop, AC_RETURN_EXCEPTIONS, first, second);
    assert_ends(ac_group_join(group, both), AC_OK, began + (cancel_ms == 11 ? 30 : 20));
  }
  assert_trace("in@10 in@30 in@50 in@60");
}

Test(group, a_wait_for_room_ends_when_the_group_stops) {
  ac_group_t *group = ac_group_new(loop, 1, 0);
  ac_group_add(group, cleaned_in(forever(), 50));
  at_ms(10, close_group, group);
  assert_ends(ac_group_room(group), AC_CANCELLED, 10);
}

Test(group, a_limit_of_zero_or_unknown_flags_are_invalid) {
  ac_group_t *group = ac_group_new(loop, 0, 0);
  ac_group_add(group, noted(ac_call(loop, note_step, "step"), "cleaned"));
  cr_assert_eq(error_of(ac_group_join(group, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_group_join(new_group(8), NULL)), UV_EINVAL);
  assert_trace("cleaned@0");
}

Test(group, closing_the_loop_ends_one_that_is_still_held) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, noted(forever(), "child"));
  begin_closing();
  drain();
  cr_assert(loop_closed);
  ac_group_close(group, note, "closed");
  assert_trace("child@0 closed@-1");
}

static STEP(add_a_thousand) {
  static int rounds;
  static size_t bytes_at_first;
  if (rounds == 1) bytes_at_first = bytes_out;
  if (rounds > 1 && bytes_out > bytes_at_first + 256) cr_assert_fail("it grew in round %d", rounds);
  if (rounds++ == 10000) return NULL;
  for (int i = 0; i < 1000; i++) ac_group_add(data, ac_ready(on, ac_ok(0)));
  return ac_sleep_ms(on, 1);
}

Test(group, ten_million_children_leave_nothing_behind) {
  count_allocations();
  ac_group_t *group = new_group(0);
  assert_ends(ac_group_join(group, ac_repeat(loop, add_a_thousand, group)), AC_OK, 10000);
}

Test(group, a_timeout_that_stopped_a_group_is_reported_if_nobody_joins) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, ac_wait_for_ms(forever(), 10));
  drain();
  ac_group_close(group, NULL, NULL);
  expect_report(AC_REPORT_ERROR, "group: nobody handled: timed out");
}

static STEP(add_at_the_last_moment) {
  ac_group_add(data, noted(cleaned_in(forever(), 5), "late"));
  ac_group_close(data, NULL, NULL);
  return NULL;
}

Test(group, a_close_waits_for_a_task_that_is_added_as_the_group_ends) {
  ac_group_t *group = new_group(0);
  ac_group_add(group, cleaned_in(forever(), 10));
  ac_detach(ac_finally(ac_group_join(ac_group_ref(group), NULL), add_at_the_last_moment,
                       ac_group_ref(group)),
            NULL, NULL);
  settle_down();
  ac_group_close(group, note, "closed");
  drain();
  assert_trace("late@15 closed@15");
}
