/* Lent results, and their copies. */
#include <asynccancel/coroutine.h>
#include <string.h>

#include "support/parts.h"

SUITE(loan);

static ac_result_t saved;

static void assert_gives(ac_task_t *task, const char *word) {
  size_t before = strlen(trace());
  ac_result_t got = ac_run(task);
  cr_assert(got.status == AC_OK && got.drop && strlen(trace()) == before, "%s", trace());
  cr_assert_str_eq(got.ptr, word);
  ac_result_clear(&got);
  cr_assert_eq(strncmp(trace() + before + !!before, word, strlen(word)), 0, "%s", trace());
}

static STEP(hand_on) {
  return ac_ready(on, *result);
}

static STEP(hand_on_saved) {
  return ac_ready(on, saved);
}

static STEP(save_and_wait) {
  saved = *result;
  return ac_then(ac_sleep_ms(on, 1), hand_on_saved, NULL);
}

static STEP(hand_on_slot) {
  return ac_ready(on, ((ac_outcomes_t *)result->ptr)->at[1]);
}

Test(loan, handing_on_a_copy_moves_the_value_from_a_step_or_a_slot) {
  assert_gives(ac_then(owned_after(1, "step"), hand_on, NULL), "step");
  assert_gives(ac_then(owned_after(1, "later"), save_and_wait, NULL), "later");
  assert_gives(
      ac_then(AC_GATHER(loop, 0, ok_after(1, 1), owned_after(1, "slot")), hand_on_slot, NULL),
      "slot");
  assert_trace("step@1 later@3 slot@4");
}

static STEP(send_copy) {
  return ac_send(data, *result);
}

static STEP(try_send_copy) {
  ac_result_t copy = *result;
  cr_assert_eq(ac_try_send(data, &copy), 0);
  return NULL;
}

static void settle_with_copy(ac_result_t *result, void *manual) {
  ac_settle(((manual_t *)manual)->promise, *result);
}

Test(loan, everything_that_consumes_a_result_moves_a_copy) {
  ac_channel_t *channel = ac_channel_new(loop, 2);
  number_of(ac_then(owned_after(1, "sent"), send_copy, channel));
  cr_assert_null(ac_run(ac_then(owned_after(1, "tried"), try_send_copy, channel)).ptr);
  assert_gives(ac_receive(channel), "sent");
  assert_gives(ac_receive(channel), "tried");
  ac_channel_unref(channel);
  manual_t work = {0};
  ac_detach(owned_after(1, "settled"), settle_with_copy, &work);
  assert_gives(stoppable(&work), "settled");
  assert_trace("sent@2 tried@2 settled@3");
}

static STEP(hand_on_twice) {
  ac_result_t copy = *result;
  ac_task_t *first = ac_ready(on, copy);
  return AC_GATHER(on, 0, first, ac_ready(on, copy));
}

Test(loan, a_copy_that_is_handed_on_twice_fails_the_second_time) {
  cr_assert_eq(error_of(ac_then(owned_after(1, "once"), hand_on_twice, NULL)), UV_EINVAL);
  expect_report(AC_REPORT_MISUSE, "already been moved or dropped");
  assert_trace("once@1");
}

static STEP(save) {
  saved = *result;
  return ac_sleep_ms(on, 1);
}

Test(loan, a_copy_owns_nothing_once_the_value_has_been_dropped) {
  number_of(ac_then(owned_after(1, "once"), save, NULL));
  ac_result_t copy = saved;
  cr_assert_null(ac_take(&copy));
  ac_result_clear(&saved);
  assert_trace("once@2");
}

Test(loan, a_cleanup_that_hands_on_the_bodys_result_changes_nothing) {
  assert_gives(ac_finally(owned_after(1, "body"), hand_on, NULL), "body");
  assert_gives(ac_finally(owned_after(1, "late"), save_and_wait, NULL), "late");
  cr_assert_eq(error_of(ac_finally(fail_after(1, 5), hand_on, NULL)), 5);
  assert_trace("body@1 late@3");
}

static STEP(make_equal) {
  return ac_ready(on, ac_ok_ptr(result->ptr, result->drop));
}

static STEP(refill_copy) {
  ac_result_t copy = *result;
  copy.ptr = "refilled";
  return ac_ready(on, copy);
}

static STEP(fill_by_fields) {
  ac_result_t made;
  memset(&made, (int)(intptr_t)data, sizeof made);
  made.status = AC_OK;
  made.error = 0;
  made.ptr = result->ptr;
  made.drop = result->drop;
  return ac_ready(on, made);
}

Test(loan, a_result_that_the_program_made_is_never_taken_for_a_copy) {
  assert_ends(ac_then(owned_after(1, "a"), make_equal, NULL), AC_OK, 1);
  assert_ends(ac_then(owned_after(1, "b"), refill_copy, NULL), AC_OK, 2);
  assert_ends(ac_then(owned_after(1, "c"), fill_by_fields, NUMBER(0xff)), AC_OK, 3);
  assert_ends(ac_then(owned_after(1, "d"), fill_by_fields, NUMBER(0x42)), AC_OK, 4);
  assert_trace("a@1 a@1 b@2 refilled@2 c@3 c@3 d@4 d@4");
}

static STEP(overwrite) {
  saved = data ? ((ac_outcomes_t *)result->ptr)->at[0] : *result;
  *(data ? ((ac_outcomes_t *)result->ptr)->at : result) = ac_ok(7);
  return NULL;
}

static STEP(keep_first_slot) {
  *result = ((ac_outcomes_t *)result->ptr)->at[0];
  return NULL;
}

Test(loan, a_value_that_is_overwritten_is_dropped_once) {
  cr_assert_eq(number_of(ac_then(owned_after(1, "result"), overwrite, NULL)), 7);
  ac_result_clear(&saved);
  assert_ends(ac_then(AC_GATHER(loop, 0, owned_after(1, "slot")), overwrite, "slot"), AC_OK, 2);
  ac_result_clear(&saved);
  ac_task_t *both = AC_GATHER(loop, 0, owned_after(1, "kept"), owned_after(1, "other"));
  assert_ends(ac_then(both, keep_first_slot, NULL), AC_OK, 3);
  assert_trace("result@1 slot@2 other@3 kept@3");
}

static ac_task_t *ended_with(const char *word) {
  ac_task_t *task = ac_spawn(ac_ready(loop, owned(word)));
  settle_down();
  return task;
}

Test(loan, an_outcome_is_lent_until_it_is_moved_or_its_task_is_awaited_watched_or_released) {
  ac_task_t *task = ended_with("taken");
  ac_result_t first = ac_outcome(task);
  ac_result_t second = ac_outcome(task);
  cr_assert_str_eq(ac_take(&first), "taken");
  cr_assert(!ac_take(&second) && !ac_outcome(task).ptr && !ac_run(task).ptr);
  for (int way = 0; way < 4; way++) {
    saved = ac_outcome(task = ended_with("lent"));
    ac_task_t *watch = way == 1 || way == 2 ? ac_spawn(ac_watch(task)) : NULL;
    if (way == 2) settle_down();
    if (way) ac_unref(task);
    if (way < 3) assert_gives(way ? watch : task, "lent");
    ac_result_clear(&saved);
  }
  assert_trace("lent@0 lent@0 lent@0 lent@0");
}

Test(loan, an_outcome_and_a_stale_copy_are_dropped_once_after_the_loop_has_closed) {
  number_of(ac_then(owned_after(1, "stale"), save, NULL));
  ac_task_t *task = ended_with("held");
  begin_closing();
  drain();
  ac_result_t outcome = ac_outcome(task);
  ac_result_clear(&outcome);
  ac_unref(task);
  ac_result_clear(&saved);
  assert_trace("stale@2 held@-1");
}

static STEP(clear_stale_copy) {
  static int rounds;
  int *drops = data;
  ac_result_t copy = saved;
  if (rounds == 1) saved = *result;
  ac_result_clear(&copy);
  cr_assert_eq(drops[0] + drops[1], rounds ? rounds - 1 : 0);
  rounds++;
  return rounds > 1 + (1 << 22) ? NULL : ac_ready(on, ac_ok_ptr(&drops[rounds > 1], increment));
}

Test(loan, a_stale_copy_does_not_match_a_later_loan_when_the_serials_wrap) {
  int drops[2] = {0};
  assert_ends(ac_repeat(loop, clear_stale_copy, drops), AC_OK, 0);
  cr_assert(drops[0] == 1 && drops[1] == 1 << 22);
}

Test(loan, with_no_memory_nothing_is_dropped_or_cleaned_up_ahead_of_its_turn) {
  count_allocations();
  for (int way = 0; way < 4; way++) {
    ac_task_t *first = noted(ac_sleep_ms(loop, 1), "first");
    ac_task_t *second = way ? ac_defer(ac_named(forever(), "inner"), way > 1 ? note : ac_free,
                                       way > 1 ? "second" : NULL)
                            : NULL;
    refuse_allocations(0, 1);
    second = way == 0   ? ac_ready(loop, owned("second"))
             : way == 1 ? ac_defer(second, note, "second")
             : way == 2 ? ac_wait_for(second, 9)
                        : AC_GATHER(loop, 0, second);
    cr_assert_eq(error_of(ac_after(first, second)), UV_ENOMEM);
  }
  assert_trace("first@1 second@1 first@2 second@2 first@3 second@3 first@4 second@4");
}

enum { MANY = 1000 };

static ac_task_t *many_values(int *dropped) {
  ac_task_t *tasks[MANY];
  for (int i = 0; i < MANY; i++) tasks[i] = ac_ready(loop, ac_ok_ptr(dropped, increment));
  return ac_gather(loop, tasks, MANY, 0);
}

Test(loan, slots_can_be_moved_after_the_loop_has_closed) {
  int dropped = 0;
  ac_result_t all = ac_run(many_values(&dropped));
  ac_outcomes_t *outcomes = ac_take(&all);
  begin_closing();
  drain();
  ac_result_t copy = outcomes->at[MANY - 1];
  ac_result_clear(&copy);
  cr_assert_eq(dropped, 1);
  ac_outcomes_free(outcomes);
  cr_assert_eq(dropped, MANY);
}

static void refuse_all(void *data) {
  (void)data;
  refuse_allocations(0, SIZE_MAX);
}

Test(loan, with_no_memory_to_lend_values_they_are_dropped_and_the_step_does_not_run) {
  int dropped = 0;
  count_allocations();
  ac_task_t *task = ac_then(ac_defer(many_values(&dropped), refuse_all, NULL), note_step, "ran");
  cr_assert(error_of(task) == UV_ENOMEM && dropped == MANY);
  assert_trace("");
  forget_reports();
}

static STEP(recur_with_values) {
  static int dropped;
  ac_task_t *value = data ? ac_ready(on, ac_ok_ptr(&dropped, increment)) : NULL;
  return value ? ac_then(value, recur_with_values, NUMBER((intptr_t)data - 1)) : NULL;
}

Test(loan, debug_mode_reports_a_recursion_that_keeps_every_value) {
  reopen_loop((ac_loop_options_t){.virtual_time = true, .debug = true});
  assert_ends(ac_call(loop, recur_with_values, NUMBER(3000)), AC_OK, 0);
  expect_report(AC_REPORT_MISUSE, "use ac_repeat");
}

static void settle_with_own_data(ac_task_t *promise, void *data) {
  ac_settle(promise, ac_ok_ptr(data, NULL));
}

static ac_task_t *returns_its_state(ac_co_t *co, void *state) {
  AC_BEGIN(co);
  AC_RETURN(co, ac_ok_ptr(state, NULL));
  AC_END(co);
}

Test(loan, debug_mode_reports_a_result_that_points_into_its_task) {
  static const ac_promise_type_t type = {"selfish", settle_with_own_data, NULL, NULL};
  reopen_loop((ac_loop_options_t){.virtual_time = true, .debug = true});
  ac_run(ac_promise_of(ac_promise_alloc(loop, &type, 8)));
  expect_report(AC_REPORT_MISUSE, "selfish: its result points into its own data");
  ac_run(ac_coroutine(loop, returns_its_state, NULL, 2000));
  expect_report(AC_REPORT_MISUSE, "coroutine: its result points into its own data");
}
