#include "support/parts.h"

SUITE(cleanup);

static ac_task_t *with_cleanups(ac_task_t *task) {
  return noted(ac_on_cancel(ac_finally(noted(task, "1"), note_step, "2"), note_step, "cancel"),
               "3");
}

Test(cleanup, each_runs_once_innermost_first_however_the_task_ends) {
  assert_ends(with_cleanups(ac_sleep_ms(loop, 1)), AC_OK, 1);
  assert_ends(with_cleanups(fail_after(1, 9)), AC_ERROR, 2);
  assert_ends(cancelled_at(1, with_cleanups(forever())), AC_CANCELLED, 3);
  assert_trace("1@1 2@1 3@1 1@2 2@2 3@2 1@3 2@3 cancel@3 3@3");
}

Test(cleanup, a_second_handle_still_means_the_task_inside) {
  ac_task_t *inner = ac_yield(loop);
  ac_task_t *outer = noted(noted(ac_ref(inner), "a"), "b");
  cr_assert_neq(inner, outer);
  assert_ends(outer, AC_OK, 0);
  assert_ends(noted(noted(ac_yield(loop), "c"), "d"), AC_OK, 0);
  assert_trace("a@0 b@0 c@0 d@0");
  ac_unref(inner);
}

Test(cleanup, a_second_cancel_does_not_interrupt_the_goodbye) {
  ac_task_t *goodbye =
      ac_then(ac_then(ac_sleep_ms(loop, 20), sleep_step, NUMBER(10)), note_step, "sent");
  assert_ends(cancelled_at(20, cancelled_at(10, ac_finally(forever(), task_step, goodbye))),
              AC_CANCELLED, 40);
  assert_trace("sent@40");
}

Test(cleanup, a_request_that_comes_during_it_meets_the_next_wait) {
  ac_task_t *task = ac_then(cleaned_in(ac_yield(loop), 20), sleep_step, NUMBER(50));
  assert_ends(cancelled_at(10, task), AC_CANCELLED, 20);
}

Test(cleanup, its_own_deadline_works) {
  ac_task_t *task = ac_finally(forever(), task_step, ac_wait_for_ms(forever(), 5));
  assert_ends(cancelled_at(10, task), AC_TIMEOUT, 15);
}

Test(cleanup, the_bodys_value_outlasts_it_and_its_own_is_dropped) {
  ac_result_t outcome =
      ac_run(ac_finally(owned_after(1, "body"), task_step, owned_after(5, "cleanup")));
  assert_trace("cleanup@6");
  cr_assert_str_eq(outcome.ptr, "body");
}

Test(cleanup, the_worse_outcome_wins_and_of_equals_the_earlier) {
  cr_assert_eq(error_of(ac_finally(owned_after(0, "dropped"), fail_step, NUMBER(2))), 2);
  assert_trace("dropped@0");
  assert_ends(ac_finally(ac_yield(loop), task_step, ac_ready(loop, ac_cancelled())), AC_CANCELLED,
              0);
  cr_assert_eq(error_of(ac_finally(fail_after(0, 1), task_step, ac_ready(loop, ac_cancelled()))),
               1);
  cr_assert_eq(error_of(ac_finally(fail_after(0, 1), fail_step, NUMBER(2))), 1);
  expect_report(AC_REPORT_ERROR, "error 2");
}

static ac_task_t *workers[2];

static STEP(stop_workers) {
  ac_cancel(workers[0]);
  ac_cancel(workers[1]);
  return AC_GATHER(on, AC_RETURN_EXCEPTIONS, workers[0], workers[1]);
}

Test(cleanup, main_keeps_its_outcome_and_a_workers_old_error_is_reported) {
  workers[0] = ac_spawn(ac_named(fail_after(5, UV_ECONNRESET), "uplink"));
  workers[1] = ac_spawn(cleaned_in(forever(), 10));
  cr_assert_eq(number_of(ac_finally(ok_after(100, 42), stop_workers, NULL)), 42);
  cr_assert_eq(elapsed_ms(), 110);
  expect_report(AC_REPORT_ERROR, "uplink: returned: nobody handled: ECONNRESET");
}

static STEP(stop_one) {
  ac_cancel(data);
  return AC_GATHER(on, AC_RETURN_EXCEPTIONS, data);
}

Test(cleanup, a_cancelled_root_stops_its_tasks_in_its_own_order) {
  ac_task_t *logger = ac_spawn(noted(forever(), "logger"));
  ac_task_t *writer = noted(cleaned_in(forever(), 20), "writer");
  assert_ends(cancelled_at(10, ac_finally(writer, stop_one, logger)), AC_CANCELLED, 30);
  assert_trace("writer@30 logger@30");
}

Test(cleanup, a_task_that_waits_behind_another_outlasts_the_close_of_the_loop) {
  ac_semaphore_t *lock = ac_semaphore_new(loop, 1);
  ac_detach(ac_with_permit(cleaned_in(forever(), 5), lock), NULL, NULL);
  ac_task_t *flush = ac_then(ac_sleep_ms(loop, 1), note_step, "flushed");
  ac_detach(ac_shield(ac_with_permit(flush, lock)), NULL, NULL);
  ac_semaphore_unref(lock);
  settle_down();
  begin_closing();
  drain();
  cr_assert_eq(strncmp(trace(), "flushed@", 8), 0, "%s", trace());
}

Test(cleanup, a_request_reaches_the_second_of_two_at_once_if_that_was_spawned) {
  manual_t first = {0};
  ac_task_t *second = ac_spawn(noted(forever(), "second"));
  at_ms(10, settle_manual, &first);
  assert_ends(cancelled_at(1, ac_after(unstoppable(&first), second)), AC_CANCELLED, 10);
  assert_trace("second@1");
}

Test(cleanup, after_a_request_the_second_of_two_begins_if_the_first_succeeds_all_the_same) {
  manual_t first = {0};
  at_ms(10, settle_manual, &first);
  assert_ends(ac_wait_for_ms(ac_after(unstoppable(&first), ac_shield(ok_after(5, 7))), 1), AC_OK,
              15);
  at_ms(10, settle_manual, &first);
  assert_ends(ac_wait_for_ms(ac_after(unstoppable(&first), forever()), 1), AC_TIMEOUT, 25);
}

Test(cleanup, the_second_of_two_keeps_the_first_value_or_runs_only_its_cleanups) {
  cr_assert_eq(number_of(ac_after(owned_after(1, "dropped"), ok_after(2, 7))), 7);
  cr_assert_eq(error_of(ac_after(fail_after(1, UV_EPIPE), noted(forever(), "second"))), UV_EPIPE);
  ac_task_t *never = ac_after(noted(forever(), "a"), noted(forever(), "b"));
  ac_cancel(never);
  assert_ends(never, AC_CANCELLED, 4);
  assert_trace("dropped@3 second@4 a@4 b@4");
}
