#include <asynccancel/coroutine.h>

#include "support/parts.h"

SUITE(coroutine);

typedef struct {
  int rounds, fail_at, cleanup_error;
  int done;
} worker_t;

static ac_task_t *worker(ac_co_t *co, void *state) {
  static const char *const endings[] = {"ok", "error", "cancelled", "timeout"};
  worker_t *self = state;
  AC_BEGIN(co);
  for (; self->done < self->rounds; self->done++) {
    AC_AWAIT(co, self->done + 1 == self->fail_at ? fail_after(10, 5) : ok_after(10, self->done));
    cr_assert_eq(co->result.num, self->done);
  }
  AC_RETURN(co, ac_ok(self->done));
  AC_FINALLY(co);
  note((void *)endings[co->status]);
  if (co->status == AC_ERROR) cr_assert_eq(co->error, 5);
  AC_AWAIT(co, self->cleanup_error ? fail_after(3, self->cleanup_error) : ac_sleep_ms(co->loop, 3));
  note("cleaned");
  AC_END(co);
}

static ac_task_t *new_worker(worker_t state) {
  return ac_coroutine(loop, worker, &state, sizeof state);
}

Test(coroutine, it_runs_to_its_return_and_then_its_cleanup) {
  cr_assert_eq(number_of(new_worker((worker_t){.rounds = 3})), 3);
  assert_trace("ok@30 cleaned@33");
}

Test(coroutine, a_failure_or_a_cancel_leaves_the_body_for_the_cleanup) {
  cr_assert_eq(error_of(new_worker((worker_t){.rounds = 3, .fail_at = 2})), 5);
  assert_ends(cancelled_at(16, cancelled_at(15, new_worker((worker_t){.rounds = 3}))), AC_CANCELLED,
              41);
  assert_trace("error@20 cleaned@23 cancelled@38 cleaned@41");
}

Test(coroutine, released_unstarted_it_runs_only_its_cleanup) {
  ac_unref(new_worker((worker_t){.rounds = 0}));
  drain();
  assert_trace("cancelled@0 cleaned@3");
}

Test(coroutine, a_failure_in_its_cleanup_ranks_as_with_finally) {
  cr_assert_eq(error_of(new_worker((worker_t){.cleanup_error = 6})), 6);
  cr_assert_eq(error_of(new_worker((worker_t){.rounds = 1, .fail_at = 1, .cleanup_error = 6})), 5);
  expect_report(AC_REPORT_ERROR, "error 6");
}

Test(coroutine, an_error_that_only_passed_through_it_is_reported) {
  ac_detach(new_worker((worker_t){.rounds = 1, .fail_at = 1}), NULL, NULL);
  drain();
  expect_report(AC_REPORT_ERROR, "error 5");
}

static ac_task_t *trier(ac_co_t *co, void *state) {
  cr_assert_eq(*(int *)state, 0);
  AC_BEGIN(co);
  AC_TRY(co, fail_after(10, 5));
  cr_assert_eq(co->result.error, 5);
  AC_TRY(co, ac_wait_for_ms(forever(), 10));
  cr_assert_eq(co->result.status, AC_TIMEOUT);
  AC_AWAIT(co, owned_after(10, "first"));
  AC_TRY(co, owned_after(10, "second"));
  AC_END(co);
}

Test(coroutine, try_goes_on_after_a_failure_and_values_are_dropped_at_the_end_newest_first) {
  assert_ends(ac_coroutine(loop, trier, NULL, sizeof(int)), AC_OK, 40);
  assert_trace("second@40 first@40");
  assert_ends(cancelled_at(5, ac_coroutine(loop, trier, NULL, sizeof(int))), AC_CANCELLED, 45);
}

static ac_task_t *awaits_in_switch(ac_co_t *co, void *state) {
  AC_BEGIN(co);
  switch (*(int *)state) {
    case 0:
      AC_AWAIT(co, ac_yield(co->loop));
      note("resumed");
      break;
    default:
      break;
  }
  AC_FINALLY(co);
  note("cleaned");
  AC_END(co);
}

Test(coroutine, an_await_inside_a_switch_is_refused_with_its_line) {
  cr_assert_eq(error_of(ac_coroutine(loop, awaits_in_switch, NULL, sizeof(int))), UV_EINVAL);
  expect_report(AC_REPORT_MISUSE, "is inside a switch");
  assert_trace("cleaned@0");
  cr_assert_eq(error_of(ac_coroutine(loop, NULL, NULL, 0)), UV_EINVAL);
}

static ac_task_t *sleeps_for_ever(ac_co_t *co, void *state) {
  (void)state;
  AC_BEGIN(co);
  refuse_allocations(0, SIZE_MAX);
  for (;;) AC_TRY(co, ac_sleep_ms(co->loop, 1));
  AC_END(co);
}

Test(coroutine, one_that_keeps_trying_without_memory_can_still_be_stopped) {
  count_allocations();
  cr_assert_eq(error_of(ac_wait_for_ms(ac_coroutine(loop, sleeps_for_ever, NULL, 0), 0)),
               UV_ENOMEM);
  cr_assert_eq(error_of(ac_coroutine(loop, sleeps_for_ever, NULL, 1 << 20)), UV_ENOMEM);
  forget_reports();
}

static ac_task_t *says_goodbye(ac_co_t *co, void *state) {
  (void)state;
  AC_BEGIN(co);
  AC_AWAIT(co, forever());
  AC_FINALLY(co);
  AC_TRY(co, forever());
  note("released");
  AC_END(co);
}

Test(coroutine, a_try_in_its_cleanup_goes_on_even_under_an_abort) {
  assert_ends(aborted_at(10, ac_coroutine(loop, says_goodbye, NULL, 0)), AC_CANCELLED, 10);
  assert_trace("released@10");
}

static ac_task_t *passes_on(ac_co_t *co, void *state) {
  AC_BEGIN(co);
  AC_AWAIT(co, owned_after(10, "dropped"));
  if (*(int *)state == 0) AC_RETURN(co, co->result);
  if (*(int *)state == 1) AC_RETURN(co, ac_move(&co->result));
  AC_RETURN(co, ac_ok_ptr(co->result.ptr, co->result.drop)); /* as if it had counted a reference */
  AC_END(co);
}

Test(coroutine, returning_the_last_result_moves_its_value_and_an_equal_value_is_its_own) {
  for (int way = 0; way < 3; way++) {
    ac_result_t kept = ac_run(ac_coroutine(loop, passes_on, &way, sizeof way));
    note("ended");
    ac_result_clear(&kept);
  }
  assert_trace("ended@10 dropped@10 ended@20 dropped@20 dropped@30 ended@30 dropped@30");
}
