#include "support/parts.h"

SUITE(cancel);

Test(cancel, a_request_shows_at_once_on_what_the_task_waits_on) {
  manual_t work = {0};
  ac_task_t *task = ac_spawn(
      noted(AC_GATHER(loop, 0, forever(), ac_wait_for_ms(stoppable(&work), 99)), "cleaned"));
  settle_down();
  cr_assert_not(ac_cancel_requested(work.promise));
  cr_assert(ac_cancel(task));
  cr_assert(ac_cancel_requested(task) && ac_cancel_requested(work.promise));
  ac_result_t outcome = ac_run(ac_ref(task));
  cr_assert(outcome.status == AC_CANCELLED && outcome.error == UV_ECANCELED);
  cr_assert_not(ac_cancel(task) || ac_cancel_requested(task));
  cr_assert_eq(ac_cancel_reason(task), AC_REASON_BY_HAND);
  ac_unref(task);
}

static STEP(timed_wait) {
  if (result->num) note("value");
  return ac_wait_for_ms(stoppable(data), 100);
}

Test(cancel, a_value_that_ties_with_a_cancel_is_delivered_and_no_wait_follows) {
  for (int cancel_first = 0; cancel_first < 2; cancel_first++) {
    manual_t work = {0};
    ac_task_t *worker = ac_spawn(ac_repeat(loop, timed_wait, &work));
    settle_down();
    if (cancel_first) ac_cancel(worker);
    settle_manual(&work);
    if (!cancel_first) ac_cancel(worker);
    assert_ends(worker, AC_CANCELLED, 0);
    cr_assert(work.starts == 1 && work.cancels == 0 && work.releases == 2);
  }
  assert_trace("value@0 value@0");
}

/* `task` is returned by a step that runs with a request pending. */
static STEP(cancel_self_then) {
  ac_cancel(ac_current(on));
  return data;
}

static ac_task_t *under_request(ac_task_t *task) {
  return ac_call(loop, cancel_self_then, task);
}

Test(cancel, a_pending_request_keeps_a_wait_from_beginning) {
  manual_t work = {0};
  assert_ends(under_request(unstoppable(&work)), AC_CANCELLED, 0);
  cr_assert(work.starts == 0 && work.releases == 1);
  assert_ends(under_request(ac_yield(loop)), AC_CANCELLED, 0);
  assert_ends(under_request(ac_sleep_ms(loop, 0)), AC_CANCELLED, 0);
  assert_ends(under_request(AC_GATHER(loop, 0, forever(), forever())), AC_CANCELLED, 0);
}

Test(cancel, ready_is_not_a_wait_and_a_returned_shield_begins) {
  cr_assert_eq(number_of(under_request(ac_then(ac_ready(loop, ac_ok(0)), ok_step, NUMBER(4)))), 4);
  ac_task_t *shielded =
      ac_then(ac_shield(noted(ok_after(10, 0), "shielded")), sleep_step, NUMBER(5));
  assert_ends(under_request(shielded), AC_CANCELLED, 10);
}

Test(cancel, a_pending_request_reaches_a_spawned_task_that_a_step_returns) {
  ac_task_t *running = ac_spawn(forever());
  settle_down();
  assert_ends(under_request(running), AC_CANCELLED, 0);
}

static STEP(spawn_and_await) {
  ac_cancel(ac_current(on));
  return ac_spawn(ac_shield(ac_call(on, note_step, "step")));
}

Test(cancel, a_pending_request_skips_a_spawned_task_that_has_not_begun) {
  assert_ends(ac_call(loop, spawn_and_await, NULL), AC_CANCELLED, 0);
  assert_trace("");
}

Test(cancel, a_request_lapses_when_the_task_it_was_made_of_ends) {
  manual_t work = {0};
  at_ms(20, settle_manual, &work);
  ac_task_t *chain = ac_then(ac_wait_for_ms(unstoppable(&work), 10), sleep_step, NUMBER(5));
  assert_ends(chain, AC_OK, 25);
}

Test(cancel, a_request_waits_behind_a_shield_and_meets_the_next_wait) {
  ac_task_t *inner = ok_after(30, 1);
  ac_task_t *task =
      ac_then(ac_then(ac_shield(ac_ref(inner)), note_step, "value"), sleep_step, NUMBER(5));
  assert_ends(cancelled_at(10, task), AC_CANCELLED, 30);
  assert_trace("value@30");
  cr_assert_eq(ac_cancel_reason(inner), AC_REASON_NONE);
  ac_unref(inner);
}

Test(cancel, catch_never_sees_a_cancel) {
  assert_ends(cancelled_at(10, ac_catch(forever(), note_step, "caught")), AC_CANCELLED, 10);
  assert_ends(ac_catch(ac_wait_for_ms(forever(), 5), ok_step, NULL), AC_OK, 15);
  assert_trace("");
}

Test(cancel, catch_cancel_absorbs_by_returning_a_task) {
  ac_task_t *task = ac_then(stubborn(forever(), 5), sleep_step, NUMBER(7));
  assert_ends(cancelled_at(10, task), AC_OK, 22);
}

Test(cancel, catch_cancel_that_returns_null_passes_the_cancel_on) {
  ac_task_t *task = ac_finally(ac_catch_cancel(forever(), note_step, "logged"), ok_step, NULL);
  assert_ends(cancelled_at(10, task), AC_CANCELLED, 10);
  assert_trace("logged@10");
}

static STEP(tell_whose) {
  return ac_ready(on, ac_ok(ac_cancel_requested(ac_current(on))));
}

Test(cancel, catch_cancel_can_tell_whether_it_was_cancelled_itself) {
  cr_assert_eq(number_of(cancelled_at(1, ac_catch_cancel(forever(), tell_whose, NULL))), 1);
  cr_assert_eq(number_of(ac_catch_cancel(cancelled_at(1, forever()), tell_whose, NULL)), 0);
}

Test(cancel, a_request_made_during_the_catch_is_not_absorbed) {
  ac_task_t *task = ac_catch_cancel(forever(), cancel_self_then, ac_sleep_ms(loop, 50));
  assert_ends(cancelled_at(10, task), AC_CANCELLED, 10);
}

Test(cancel, a_request_that_a_shield_holds_back_cannot_be_absorbed_inside_it) {
  ac_task_t *inner = cancelled_at(20, stubborn(forever(), 5));
  ac_task_t *task = ac_then(ac_shield(inner), sleep_step, NUMBER(100));
  assert_ends(cancelled_at(10, task), AC_CANCELLED, 25);
}

Test(cancel, a_task_that_absorbed_a_cancel_is_not_cancelled_again_by_a_later_awaiter) {
  ac_task_t *task = ac_spawn(cancelled_at(10, stubborn(forever(), 50)));
  number_of(ac_sleep_ms(loop, 20));
  assert_ends(AC_GATHER(loop, 0, task), AC_OK, 60);
}

Test(cancel, each_request_goes_down_afresh) {
  ac_task_t *task = AC_GATHER(loop, 0, stubborn(forever(), 100));
  assert_ends(cancelled_at(20, cancelled_at(10, task)), AC_CANCELLED, 20);
}

static STEP(tell_reason) {
  *(ac_reason_t *)data = ac_cancel_reason(ac_current(on));
  return NULL;
}

Test(cancel, a_task_can_tell_why) {
  ac_reason_t reason = AC_REASON_NONE;
  assert_ends(ac_wait_for_ms(ac_on_cancel(forever(), tell_reason, &reason), 1), AC_TIMEOUT, 1);
  cr_assert_eq(reason, AC_REASON_DEADLINE);
  assert_ends(AC_RACE(loop, ac_on_cancel(forever(), tell_reason, &reason), ac_yield(loop)), AC_OK,
              1);
  cr_assert_eq(reason, AC_REASON_SIBLING);

  ac_task_t *task = ac_spawn(ac_on_cancel(forever(), tell_reason, &reason));
  ac_cancel_because(task, AC_REASON_OWN + 1);
  ac_cancel(task);
  assert_ends(task, AC_CANCELLED, 1);
  cr_assert_eq(reason, AC_REASON_OWN + 1);

  ac_detach(ac_on_cancel(forever(), tell_reason, &reason), NULL, NULL);
  begin_closing();
  drain();
  cr_assert_eq(reason, AC_REASON_CLOSING);
}

Test(cancel, abort_goes_through_shields_and_cleanups_and_every_cleanup_step_runs) {
  ac_task_t *task =
      ac_finally(cleaned_in(cleaned_in(ac_shield(forever()), 500), 500), note_step, "step");
  assert_ends(aborted_at(10, task), AC_CANCELLED, 10);
  assert_ends(aborted_at(10, cleaned_in(ac_yield(loop), 500)), AC_CANCELLED, 20);
  assert_trace("step@10");
}

static STEP(never_give_up) {
  return ac_catch_cancel(forever(), never_give_up, NULL);
}

Test(cancel, abort_cannot_be_absorbed) {
  ac_task_t *task = cancelled_at(5, ac_call(loop, never_give_up, NULL));
  assert_ends(aborted_at(10, task), AC_CANCELLED, 10);
}

Test(cancel, under_abort_only_a_cleanups_uninterruptible_promise_begins) {
  manual_t close = {0};
  manual_t goodbye = {0};
  manual_t first = {0};
  manual_t second = {0};
  ac_task_t *body = ac_then(unstoppable(&first), task_step, ac_shield(unstoppable(&second)));
  ac_task_t *cleanup =
      AC_GATHER(loop, AC_RETURN_EXCEPTIONS, stoppable(&goodbye), unstoppable(&close));
  at_ms(20, settle_manual, &first);
  at_ms(30, settle_manual, &close);
  assert_ends(aborted_at(10, ac_finally(body, task_step, cleanup)), AC_CANCELLED, 30);
  cr_assert(close.starts == 1 && goodbye.starts == 0 && second.starts == 0);
}

Test(cancel, abort_takes_no_step_of_a_child_that_had_yet_to_start) {
  assert_ends(aborted_at(10, AC_ANY(loop, 1000, forever(), ac_call(loop, note_step, "step"))),
              AC_CANCELLED, 10);
  assert_trace("");
}

static STEP(spawn_close) {
  return ac_spawn(unstoppable(data));
}

Test(cancel, under_abort_a_close_that_a_cleanup_spawns_begins_too) {
  manual_t close = {0};
  at_ms(20, settle_manual, &close);
  assert_ends(aborted_at(10, ac_finally(forever(), spawn_close, &close)), AC_CANCELLED, 20);
}
