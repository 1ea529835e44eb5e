/* ac_until, and futures. */
#include "support/parts.h"

SUITE(until);

Test(until, it_tells_whether_the_task_or_the_event_came_first) {
  cr_assert_eq(number_of(ac_until(ok_after(1, 7), noted(forever(), "event"), 5)), 7);
  cr_assert_eq(error_of(ac_until(cleaned_in(forever(), 2), owned_after(1, "value"), 5)), 5);
  cr_assert_eq(error_of(ac_until(forever(), fail_after(1, 6), 5)), 6);
  cr_assert_eq(error_of(ac_until(fail_after(1, 6), ok_after(1, 0), 5)), 6);
  assert_trace("event@1 value@4");
  assert_ends(ac_wait_for_ms(ac_until(forever(), forever(), 5), 1), AC_TIMEOUT, 7);
  cr_assert_eq(error_of(ac_until(forever(), forever(), 0)), UV_EINVAL);
}

Test(until, a_result_that_comes_after_the_event_is_not_lost) {
  cr_assert_eq(number_of(ac_until(ac_shield(ok_after(5, 7)), ok_after(1, 0), 5)), 7);
}

static void fulfill(void *future) {
  cr_assert(ac_fulfill(future, ac_ok(7)));
  cr_assert_not(ac_fulfill(future, owned("second")));
  ac_unref(future);
}

Test(until, a_future_ends_with_its_first_result_given_before_or_after_the_await) {
  ac_task_t *early = ac_future(loop);
  ac_task_t *late = ac_future(loop);
  fulfill(ac_ref(early));
  at_ms(3, fulfill, ac_ref(late));
  cr_assert(number_of(early) == 7 && number_of(late) == 7);
  assert_trace("second@0 second@3");
}

Test(until, a_future_that_was_cancelled_drops_what_it_is_given) {
  ac_task_t *future = ac_future(loop);
  assert_ends(ac_wait_for_ms(ac_ref(future), 1), AC_TIMEOUT, 1);
  cr_assert_not(ac_fulfill(future, owned("late")));
  ac_unref(future);
  future = ac_spawn(ac_yield(loop));
  cr_assert_not(ac_fulfill(future, owned("misplaced")));
  expect_report(AC_REPORT_MISUSE, "not an ac_future");
  ac_unref(future);
  assert_trace("late@1 misplaced@1");
}

Test(until, a_future_that_is_never_reached_neither_hides_a_timeout_nor_reports_its_error) {
  ac_task_t *future = ac_future(loop);
  cr_assert(ac_fulfill(future, ac_error(6)));
  cr_assert_eq(error_of(ac_after(fail_after(1, 5), future)), 5);
  future = ac_future(loop);
  cr_assert(ac_fulfill(future, ac_error(6)));
  assert_ends(ac_wait_for_ms(ac_after(forever(), future), 1), AC_TIMEOUT, 2);
  future = ac_future(loop);
  cr_assert(ac_fulfill(future, owned("unwanted")));
  cr_assert_eq(error_of(ac_after(fail_after(1, 5), future)), 5);
  assert_trace("unwanted@3");
}
