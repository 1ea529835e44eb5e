#include "support/parts.h"

SUITE(promise);

Test(promise, it_is_told_of_a_cancel_once_and_ends_only_when_settled) {
  manual_t work = {0};
  at_ms(40, settle_manual, &work);
  ac_task_t *task = aborted_at(30, cancelled_at(20, cancelled_at(10, slow_to_stop(&work))));
  assert_ends(task, AC_OK, 40);
  cr_assert(work.starts == 1 && work.cancels == 1 && work.releases == 1);
}

static int late_error;

static void fail_manual(void *manual) {
  ac_result_t failure = ac_error(late_error);
  failure.num = 17;
  ac_settle(((manual_t *)manual)->promise, failure);
}

Test(promise, libuvs_cancel_codes_mean_cancelled_only_under_a_request) {
  const int codes[] = {UV_ECANCELED, UV_EAI_CANCELED};
  for (int i = 0; i < 2; i++) {
    manual_t work = {0};
    late_error = codes[i];
    at_ms(20, fail_manual, &work);
    ac_result_t outcome = ac_run(ac_wait_for_ms(slow_to_stop(&work), 10));
    cr_assert(outcome.status == AC_TIMEOUT && outcome.error == UV_ETIMEDOUT && outcome.num == 17);
    at_ms(20, fail_manual, &work);
    cr_assert_eq(error_of(slow_to_stop(&work)), codes[i]);
  }
}

static void settle_at_once(ac_task_t *promise, void *word) {
  ac_settle(promise, owned(word));
}

Test(promise, start_may_settle_and_release_comes_before_the_cleanups) {
  static const ac_promise_type_t type = {NULL, settle_at_once, NULL, note};
  assert_ends(ac_then(noted(ac_promise(loop, &type, "promise"), "cleanup"), note_step, "step"),
              AC_OK, 0);
  assert_trace("promise@0 cleanup@0 step@0 promise@0");
}

static void cancel_itself(ac_task_t *promise, void *data) {
  (void)data;
  ac_cancel(promise);
}

Test(promise, a_cancel_from_inside_start_is_told_afterwards) {
  static const ac_promise_type_t type = {"self", cancel_itself, settle_at_once, NULL};
  assert_ends(ac_promise(loop, &type, "told"), AC_OK, 0);
  assert_trace("told@0");
}

Test(promise, a_type_with_no_start_is_invalid_and_still_released) {
  static const ac_promise_type_t type = {"broken", NULL, NULL, note};
  cr_assert_eq(error_of(ac_promise(loop, &type, "released")), UV_EINVAL);
  cr_assert_eq(error_of(ac_promise(loop, NULL, NULL)), UV_EINVAL);
  assert_trace("released@0");
}

static void settle_owned(void *manual) {
  cr_assert_eq(((manual_t *)manual)->releases, 0);
  ac_settle(((manual_t *)manual)->promise, owned("late"));
}

Test(promise, an_abandoned_one_lets_its_awaiter_go_and_drops_its_late_value) {
  manual_t work = {0};
  at_ms(50, settle_owned, &work);
  assert_ends(ac_wait_for_ms(noted(abandonable(&work), "cleanup"), 10), AC_TIMEOUT, 10);
  drain();
  assert_trace("cleanup@10 late@50");
  cr_assert_eq(work.releases, 1);
}

Test(promise, a_settle_just_after_abandon_is_dropped_too) {
  manual_t work = {0};
  ac_task_t *task = ac_spawn(noted(unstoppable(&work), "cleanup"));
  drain();
  ac_abandon(work.promise);
  settle_owned(&work);
  assert_ends(task, AC_CANCELLED, 0);
  assert_trace("late@0 cleanup@0");
  cr_assert_eq(work.releases, 1);
}

Test(promise, its_own_cleanup_may_settle_an_abandoned_one) {
  manual_t work = {0};
  assert_ends(ac_wait_for_ms(ac_defer(abandonable(&work), settle_owned, &work), 10), AC_TIMEOUT,
              10);
  assert_trace("late@10");
  cr_assert_eq(work.releases, 1);
}

Test(promise, the_late_error_of_an_abandoned_one_is_reported) {
  manual_t work = {0};
  late_error = UV_EIO;
  at_ms(50, fail_manual, &work);
  assert_ends(ac_wait_for_ms(abandonable(&work), 10), AC_TIMEOUT, 10);
  drain();
  expect_report(AC_REPORT_ERROR, "abandonable: nobody handled: EIO");
}

Test(promise, a_second_settle_is_reported_and_its_value_dropped) {
  manual_t work = {0};
  ac_task_t *task = ac_spawn(stoppable(&work));
  drain();
  settle_manual(&work);
  ac_settle(work.promise, owned("second"));
  cr_assert_eq(number_of(task), 1);
  assert_trace("second@0");
  expect_report(AC_REPORT_MISUSE, "settled twice");
}

Test(promise, one_that_is_settled_before_it_begins_keeps_the_result) {
  manual_t work = {0};
  ac_task_t *task = stoppable(&work);
  ac_abandon(task);
  expect_report(AC_REPORT_MISUSE, "not a promise that has begun");
  ac_settle(task, ac_ok(3));
  cr_assert_eq(number_of(task), 3);
  cr_assert(work.starts == 0 && work.releases == 1);
}

static void give_own_data(ac_task_t *promise, void *data) {
  cr_assert_eq(ac_promise_of(data), promise);
  ac_settle(promise, ac_ok(*(int *)data));
}

Test(promise, its_data_can_live_inside_it) {
  static const ac_promise_type_t type = {"inline", give_own_data, NULL, NULL};
  int *data = ac_promise_alloc(loop, &type, 5000);
  cr_assert_eq((uintptr_t)data % _Alignof(max_align_t), 0);
  *data = 9;
  cr_assert_eq(number_of(ac_promise_of(data)), 9);
  cr_assert_null(ac_promise_alloc(loop, &type, SIZE_MAX));
}

static manual_t quitters[20000];

static void abandon_at_once(ac_task_t *promise, void *data) {
  ((manual_t *)data)->promise = promise;
  ac_abandon(promise);
}

static void count_release(void *manual) {
  ((manual_t *)manual)->releases++;
}

Test(promise, one_that_abandons_in_start_is_released_whenever_its_settle_comes) {
  static const ac_promise_type_t type = {"quitter", abandon_at_once, NULL, count_release};
  enum { COUNT = sizeof quitters / sizeof quitters[0] };
  static ac_task_t *tasks[COUNT];
  for (int i = 0; i < COUNT; i++) tasks[i] = ac_promise(loop, &type, &quitters[i]);
  ac_detach(ac_gather(loop, tasks, COUNT, AC_RETURN_EXCEPTIONS), NULL, NULL);
  for (int settled = 0; settled < COUNT;) {
    uv_run(&uv, UV_RUN_NOWAIT);
    while (settled < COUNT && quitters[settled].promise) settle_manual(&quitters[settled++]);
  }
  drain();
  for (int i = 0; i < COUNT; i++) cr_assert_eq(quitters[i].releases, 1);
}

Test(promise, an_errors_number_can_be_inspected_after_its_awaiter_has_had_it) {
  manual_t work = {0};
  late_error = UV_EPIPE;
  at_ms(1, fail_manual, &work);
  ac_task_t *task = stoppable(&work);
  cr_assert_eq(error_of(ac_ref(task)), UV_EPIPE);
  cr_assert_eq(ac_outcome(task).num, 17);
  ac_unref(task);
}
