/* Both loops are on one uv loop here, so each order is exact. tests/plain/portals.c has threads. */
#include "support/parts.h"

static ac_loop_t *distant;
static ac_portal_t *portal;
static int far_reports;

static void count_report(const ac_report_t *report, void *counter) {
  (void)report;
  increment(counter);
}

static void open_two(void) {
  open_real_loop();
  ac_loop_options_t options = {.report = count_report, .data = &far_reports};
  cr_assert(ac_loop_new(&uv, &options, &distant) == 0 && ac_portal_new(distant, &portal) == 0);
}

static void close_far(void *data) {
  (void)data;
  if (distant) ac_loop_close(distant, NULL, NULL);
  distant = NULL;
}

static void close_two(void) {
  close_far(NULL);
  ac_portal_release(portal);
  close_and_check();
}

TestSuite(portal, .init = open_two, .fini = close_two, .timeout = 120);

static STEP(give) {
  cr_assert_eq(on, distant);
  return ac_ready(on, *(ac_result_t *)data);
}

static ac_result_t after_trip(ac_result_t result) {
  return ac_run(ac_run_on(loop, portal, give, &result));
}

Test(portal, numbers_errors_and_portable_values_come_home) {
  cr_assert(after_trip(ac_ok(7)).num == 7 && after_trip(ac_error(UV_EPIPE)).error == UV_EPIPE);
  int drops = 0;
  ac_result_t value = after_trip(ac_ok_ptr(&drops, increment));
  cr_assert(value.ptr == &drops && drops == 0);
  ac_result_clear(&value);
  cr_assert(drops == 1 && far_reports == 0);
  ac_result_t failure = ac_error(UV_EPIPE);
  ac_detach(ac_run_on(loop, portal, give, &failure), NULL, NULL);
  while (!report_count) uv_run(&uv, UV_RUN_ONCE);
  expect_report(AC_REPORT_ERROR, "run_on: nobody handled: EPIPE");
}

Test(portal, a_value_of_the_other_loop_is_dropped_there_and_refused) {
  ac_stream_t *ends[2];
  cr_assert_eq(ac_stream_pair(distant, ends), 0);
  cr_assert_eq(after_trip(ac_ok_ptr(ends[0], ac_io_unref)).error, UV_EINVAL);
  cr_assert_eq(after_trip(ac_ok_ptr(ac_alloc(distant, 9), ac_free)).error, UV_EINVAL);
  cr_assert_eq(far_reports, 2);
  ac_io_unref(ends[1]);
}

Test(portal, the_time_that_is_left_crosses_over) {
  cr_assert_eq(number_of(ac_run_on(loop, portal, time_left_step, NULL)), AC_FOREVER);
  int64_t left = number_of(ac_wait_for_ms(ac_run_on(loop, portal, time_left_step, NULL), 1000000));
  cr_assert(left > 800000 && left <= 1000000);
}

static ac_reason_t seen_reason;
static int waits, cleanups;

static STEP(wait_there) {
  waits++;
  seen_reason = ac_cancel_reason(ac_current(on));
  return ac_sleep_ms(on, AC_FOREVER);
}

static STEP(clean_up_for_ever) {
  return ac_defer(ac_finally(wait_there(on, result, data), wait_there, NULL), increment, &cleanups);
}

static STEP(swallow_a_cancel) {
  return ac_catch_cancel(wait_there(on, result, data), wait_there, NULL);
}

static void run_until_waits(int count) {
  while (waits < count) uv_run(&uv, UV_RUN_ONCE);
}

Test(portal, a_cancel_crosses_with_its_reason_and_then_an_abort) {
  ac_task_t *trip = ac_spawn(ac_run_on(loop, portal, clean_up_for_ever, NULL));
  run_until_waits(1);
  ac_cancel_because(trip, AC_REASON_OWN);
  run_until_waits(2);
  cr_assert(seen_reason == AC_REASON_OWN && !ac_ended(trip));
  ac_abort(trip);
  cr_assert(ac_run(trip).status == AC_CANCELLED && cleanups == 1);
}

Test(portal, a_second_request_crosses_after_the_first_was_swallowed) {
  ac_task_t *trip = ac_spawn(ac_run_on(loop, portal, swallow_a_cancel, NULL));
  run_until_waits(1);
  ac_cancel(trip);
  run_until_waits(2);
  cr_assert_eq(ac_run(ac_wait_for_ms(trip, 1)).status, AC_TIMEOUT);
}

Test(portal, it_fails_if_the_other_loop_closes_during_it_or_before) {
  ac_task_t *trip = ac_spawn(ac_run_on(loop, portal, wait_there, NULL));
  run_until_waits(1);
  close_far(NULL);
  cr_assert_eq(error_of(trip), UV_ESHUTDOWN);
  drain();
  cr_assert(error_of(ac_run_on(loop, portal, wait_there, NULL)) == UV_ESHUTDOWN && waits == 1);
}

Test(portal, it_keeps_its_loop_alive_until_it_is_released) {
  cr_assert(uv_loop_alive(&uv));
  ac_task_t *trip = ac_run_on(loop, portal, time_left_step, NULL);
  ac_portal_release(portal);
  portal = NULL;
  number_of(trip);
  drain();
  cr_assert_not(uv_loop_alive(&uv));
}

Test(portal, a_trip_ends_although_the_program_has_closed_every_handle) {
  ac_result_t outcome = ac_ok(0);
  ac_detach(ac_run_on(loop, portal, wait_there, NULL), keep_result, &outcome);
  run_until_waits(1);
  uv_walk(&uv, close_handle, NULL);
  begin_closing();
  close_far(NULL);
  drain();
  cr_assert(loop_closed && outcome.status != AC_OK);
}
