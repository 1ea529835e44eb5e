#include <math.h>
#include <signal.h>

#include "support/parts.h"

SUITE(ownership);

Test(ownership, a_task_does_nothing_until_it_is_started) {
  ac_task_t *task = ac_call(loop, note_step, "ran");
  drain();
  assert_trace("");
  assert_ends(task, AC_OK, 0);
  assert_trace("ran@0");
}

Test(ownership, a_task_runs_on_when_its_last_handle_goes) {
  ac_unref(ac_spawn(noted(owned_after(10, "dropped"), "cleaned")));
  drain();
  assert_trace("cleaned@10 dropped@10");
}

Test(ownership, cancelled_before_its_first_step_it_runs_only_its_cleanups) {
  manual_t work = {0};
  ac_task_t *task = ac_spawn(noted(ac_then(stoppable(&work), note_step, "step"), "freed"));
  cr_assert(ac_cancel(task));
  assert_ends(task, AC_CANCELLED, 0);
  assert_trace("freed@0");
  cr_assert(work.starts == 0 && work.cancels == 0 && work.releases == 1);
}

Test(ownership, a_chain_released_unstarted_takes_no_step) {
  ac_unref(noted(ac_then(ac_ready(loop, owned("value")), note_step, "step"), "a"));
  ac_unref(noted(ac_then(ac_shield(ac_call(loop, note_step, "inner")), note_step, "step"), "b"));
  ac_unref(ac_finally(ac_catch_cancel(ac_repeat(loop, note_step, "round"), note_step, "caught"),
                      note_step, "c"));
  ac_unref(ac_on_cancel(ac_retry(loop, note_step, "attempt", NULL), note_step, "d"));
  assert_trace("");
  drain();
  assert_trace("value@0 a@0 b@0 c@0 d@0");
}

Test(ownership, an_unstarted_task_that_is_cancelled_ends_without_being_spawned) {
  ac_task_t *task = AC_GATHER(loop, AC_RETURN_EXCEPTIONS, ac_gather(loop, NULL, 0, 0));
  ac_task_t *call = ac_call(loop, note_step, "step");
  ac_cancel(task);
  ac_cancel(call);
  drain();
  cr_assert_eq(ac_outcome(task).status, AC_CANCELLED);
  cr_assert_eq(ac_outcome(call).status, AC_CANCELLED);
  ac_unref(task);
  ac_unref(call);
}

Test(ownership, releasing_an_unstarted_wrapper_cancels_the_spawned_task_inside_and_waits) {
  ac_task_t *running = ac_spawn(cleaned_in(forever(), 30));
  settle_down();
  ac_unref(noted(ac_shield(running), "outer"));
  drain();
  assert_trace("outer@30");
}

Test(ownership, a_cancelled_wrapper_takes_no_step_on_what_its_spawned_task_gave) {
  ac_task_t *failed = ac_spawn(ac_ready(loop, ac_error(7)));
  ac_task_t *succeeded = ac_spawn(ac_ready(loop, owned("dropped")));
  drain();
  ac_task_t *wrappers[] = {ac_catch(failed, note_step, "step"),
                           ac_finally(succeeded, note_step, "finally")};
  for (int i = 0; i < 2; i++) {
    ac_cancel(wrappers[i]);
    assert_ends(wrappers[i], AC_CANCELLED, 0);
  }
  assert_trace("dropped@0 finally@0");
  expect_report(AC_REPORT_ERROR, "error 7");
}

Test(ownership, a_second_awaiter_fails_once_the_task_has_ended_and_leaves_it_alone) {
  ac_result_t first = {0};
  ac_task_t *task = ok_after(20, 5);
  ac_detach(ac_ref(task), keep_result, &first);
  cr_assert_eq(error_of(noted(ac_wait_for_ms(ac_ref(task), 5), "second")), UV_EBUSY);
  assert_trace("second@20");
  cr_assert(first.status == AC_OK && first.num == 5);
  cr_assert_eq(error_of(task), UV_EBUSY);
}

Test(ownership, a_task_twice_in_one_gather_is_a_second_awaiter) {
  ac_task_t *task = ok_after(20, 5);
  cr_assert_eq(error_of(AC_GATHER(loop, 0, ac_ref(task), task)), UV_EBUSY);
  cr_assert_eq(elapsed_ms(), 20);
}

static ac_task_t *pair[2];

static STEP(await_other) {
  return noted(ac_ref(pair[(intptr_t)data]), "awaited");
}

Test(ownership, a_task_that_awaits_itself_fails_and_is_reported) {
  pair[0] = ac_then(ac_yield(loop), await_other, NUMBER(0));
  cr_assert_eq(error_of(ac_ref(pair[0])), UV_EBUSY);
  expect_report(AC_REPORT_DEADLOCK, "waits for it");
  ac_unref(pair[0]);
}

Test(ownership, two_tasks_that_await_each_other_both_end) {
  for (int claimed = 0; claimed < 4; claimed++) {
    for (int i = 0; i < 2; i++) {
      pair[i] = ac_spawn(ac_then(ac_yield(loop), await_other, NUMBER(1 - i)));
      if (claimed & 1 << i) ac_detach(ac_ref(pair[i]), NULL, NULL);
    }
    drain();
    cr_assert(ac_ended(pair[0]) && ac_ended(pair[1]), "claimed %d", claimed);
    ac_unref(pair[0]);
    ac_unref(pair[1]);
    expect_report(AC_REPORT_DEADLOCK, "waits for it");
    forget_reports();
  }
}

Test(ownership, a_steps_value_lives_until_the_task_it_returned_has_ended) {
  assert_ends(ac_then(ac_ready(loop, owned("then")), sleep_step, NUMBER(10)), AC_OK, 10);
  assert_ends(ac_then(ac_ready(loop, owned("ready")), ok_step, NULL), AC_OK, 10);
  assert_trace("then@10 ready@10");
}

static STEP(take_value) {
  *(void **)data = ac_take(result);
  return NULL;
}

static STEP(clear_and_sleep) {
  ac_result_clear(result);
  return ac_sleep_ms(on, 10);
}

Test(ownership, a_step_can_take_its_value_or_drop_it_sooner) {
  void *taken = NULL;
  ac_result_t left = ac_run(ac_then(ac_ready(loop, owned("taken")), take_value, &taken));
  cr_assert(left.drop == NULL && left.ptr == NULL);
  cr_assert_str_eq(taken, "taken");
  assert_ends(ac_then(ac_ready(loop, owned("cleared")), clear_and_sleep, NULL), AC_OK, 10);
  assert_trace("cleared@0");
}

static void ignore_result(ac_result_t *result, void *data) {
  (void)result;
  note(data);
}

Test(ownership, a_value_that_nobody_takes_is_dropped_once) {
  ac_task_t *held = ac_spawn(ac_ready(loop, owned("held")));
  ac_detach(ac_ready(loop, owned("value")), ignore_result, "done");
  drain();
  assert_trace("done@0 value@0");
  ac_unref(held);
  assert_trace("done@0 value@0 held@0");
}

Test(ownership, a_bad_argument_fails_after_the_usual_cleanup) {
  ac_task_t *(*const chains[])(ac_task_t *, ac_step_cb, void *) = {
      ac_then, ac_catch, ac_catch_cancel, ac_finally, ac_on_cancel};
  for (int i = 0; i < 5; i++) {
    cr_assert_eq(error_of(chains[i](cleaned_in(forever(), 1), NULL, NULL)), UV_EINVAL);
  }
  cr_assert_eq(error_of(ac_defer(cleaned_in(forever(), 1), NULL, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_named(cleaned_in(forever(), 1), NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_with_token(cleaned_in(forever(), 1), NULL)), UV_EINVAL);
  cr_assert_eq(error_of(AC_GATHER(loop, 4, cleaned_in(forever(), 1))), UV_EINVAL);
  cr_assert_eq(error_of(noted(ac_wait_for(noted(cleaned_in(forever(), 1), "in"), NAN), "out")),
               UV_EINVAL);
  assert_trace("in@10 out@10");

  cr_assert_eq(error_of(ac_sleep(loop, NAN)), UV_EINVAL);
  cr_assert_eq(error_of(ac_call(loop, NULL, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_repeat(loop, NULL, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_gather(loop, NULL, 1, 0)), UV_EINVAL);
}

Test(ownership, a_bad_wrapper_around_an_ended_task_drops_its_value) {
  ac_task_t *ended = ac_spawn(ac_ready(loop, owned("dropped")));
  drain();
  cr_assert_eq(error_of(ac_wait_for(ended, NAN)), UV_EINVAL);
  assert_trace("dropped@0");
}

Test(ownership, a_null_task_aborts, .signal = SIGABRT) {
  ac_spawn(NULL);
}

Test(ownership, a_null_loop_aborts, .signal = SIGABRT) {
  ac_unref(ac_yield(NULL));
}

Test(ownership, mixing_loops_aborts, .signal = SIGABRT) {
  ac_loop_t *other = NULL;
  cr_assert_eq(ac_loop_new(&uv, NULL, &other), 0);
  ac_task_t *mixed = AC_GATHER(loop, 0, ac_yield(other));
  cr_assert_fail("it made %p", (void *)mixed);
}

Test(ownership, null_is_fine_where_the_header_says_so) {
  ac_unref(NULL);
  ac_token_unref(NULL);
  ac_free(NULL);
  cr_assert_not(ac_cancel(NULL) || ac_abort(NULL) || ac_cancel_requested(NULL));
  cr_assert_eq(ac_cancel_reason(NULL), AC_REASON_NONE);
}

Test(ownership, a_bad_wrapper_leaves_an_ended_task_as_it_is_for_its_other_holders) {
  ac_task_t *task = ac_spawn(ac_ready(loop, owned("dropped")));
  drain();
  cr_assert_eq(error_of(ac_wait_for(ac_ref(task), NAN)), UV_EINVAL);
  cr_assert(ac_outcome(task).status == AC_OK && !*trace());
  ac_unref(task);
}
