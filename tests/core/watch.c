#include "support/parts.h"

SUITE(watch);

Test(watch, any_number_share_the_value_and_keep_it_alive) {
  ac_task_t *task = ac_spawn(owned_after(10, "shared"));
  ac_result_t all = ac_run(AC_GATHER(loop, 0, ac_watch(task), ac_watch(task)));
  const ac_outcomes_t *seen = all.ptr;
  for (int i = 0; i < 2; i++) cr_assert_eq(seen->at[i].ptr, ac_outcome(task).ptr);
  ac_result_t late = ac_run(ac_watch(task));
  ac_unref(task);
  ac_result_clear(&all);
  cr_assert_str_eq(late.ptr, "shared");
  assert_trace("");
  ac_result_clear(&late);
  assert_trace("shared@10");
}

Test(watch, an_owner_that_awaits_the_task_later_does_not_free_the_value_under_a_watcher) {
  ac_task_t *task = ac_spawn(owned_after(10, "shared"));
  ac_result_t seen = ac_run(ac_watch(task));
  assert_ends(ac_then(task, sleep_step, NUMBER(5)), AC_OK, 15);
  assert_trace("");
  ac_result_clear(&seen);
  assert_trace("shared@15");
}

Test(watch, a_shared_value_can_be_taken_only_by_its_last_holder) {
  ac_task_t *task = ac_spawn(owned_after(10, "shared"));
  ac_result_t seen[] = {ac_run(ac_watch(task)), ac_run(ac_watch(task))};
  cr_assert_null(ac_take(&seen[0]));
  expect_report(AC_REPORT_MISUSE, "that value is shared");
  ac_unref(task);
  cr_assert_str_eq(ac_take(&seen[1]), "shared");
  assert_trace("");
}

static STEP(hand_on_nested_slot) {
  const ac_outcomes_t *inner = ((ac_outcomes_t *)result->ptr)->at[0].ptr;
  return ac_ready(on, inner->at[0]);
}

Test(watch, a_slot_of_a_shared_gather_is_shared_when_it_is_handed_on) {
  ac_task_t *task = ac_spawn(AC_GATHER(loop, 0, AC_GATHER(loop, 0, owned_after(10, "slot"))));
  ac_result_t kept[2];
  for (int i = 0; i < 2; i++) kept[i] = ac_run(ac_then(ac_watch(task), hand_on_nested_slot, NULL));
  ac_unref(task);
  for (int i = 0; i < 2; i++) {
    assert_trace("");
    cr_assert_str_eq(kept[i].ptr, "slot");
    ac_result_clear(&kept[i]);
  }
  assert_trace("slot@10");
}

Test(watch, a_value_that_an_awaiter_owns_is_not_lent) {
  ac_task_t *task = owned_after(10, "dropped");
  ac_detach(ac_ref(task), NULL, NULL);
  ac_result_t seen = ac_run(ac_watch(task));
  cr_assert(seen.status == AC_OK && seen.ptr == NULL);
  ac_unref(task);

  task = ac_spawn(owned_after(10, "waiting"));
  ac_task_t *wrapper = ac_shield(ac_ref(task));
  cr_assert_null(ac_run(ac_watch(task)).ptr);
  ac_unref(task);
  assert_ends(wrapper, AC_OK, 20);
  assert_trace("dropped@10 waiting@20");
}

Test(watch, the_last_watcher_owns_the_value_if_the_holder_has_gone) {
  ac_task_t *task = ac_spawn(owned_after(10, "dropped"));
  ac_task_t *watch = ac_then(ac_watch(task), sleep_step, NUMBER(5));
  ac_unref(task);
  assert_ends(watch, AC_OK, 15);
  assert_trace("dropped@15");
}

Test(watch, an_error_is_reported_only_if_no_watcher_is_given_it) {
  ac_task_t *seen = ac_spawn(fail_after(10, 1));
  ac_task_t *unseen = ac_spawn(fail_after(10, 2));
  ac_detach(ac_watch(unseen), NULL, NULL);
  cr_assert_eq(error_of(ac_watch(seen)), 1);
  ac_unref(seen);
  ac_unref(unseen);
  expect_report(AC_REPORT_ERROR, "error 2");
}

static STEP(watch_briefly) {
  static int watches;
  static size_t blocks_at_first;
  if (++watches == 10) blocks_at_first = blocks_out;
  if (watches > 10 && blocks_out != blocks_at_first) cr_assert_fail("memory grew");
  return watches > 100000 ? NULL : ac_catch(ac_wait_for_ms(ac_watch(data), 1), ok_step, NULL);
}

Test(watch, watches_that_time_out_leave_memory_flat_and_the_task_alone) {
  count_allocations();
  ac_task_t *task = ac_spawn(forever());
  assert_ends(ac_repeat(loop, watch_briefly, task), AC_OK, 100000);
  cr_assert_not(ac_ended(task) || ac_cancel_requested(task));
  cr_assert_eq(ac_outcome(task).error, UV_EAGAIN);
  ac_unref(task);
}

Test(watch, a_watched_promise_still_settles) {
  manual_t work = {0};
  ac_task_t *task = ac_spawn(stoppable(&work));
  at_ms(10, settle_manual, &work);
  cr_assert_eq(number_of(ac_watch(task)), 1);
  cr_assert_eq(number_of(task), 1);
}

static STEP(watch_again) {
  static int left = 300000;
  return left-- ? ac_watch(data) : NULL;
}

/* If each watch looked at every slot, this would be 10^11 steps. */
Test(watch, many_watches_of_a_large_gather_take_linear_time) {
  enum { SLOTS = 300000 };
  static ac_task_t *tasks[SLOTS];
  int dropped = 0;
  for (int i = 0; i < SLOTS; i++) tasks[i] = ac_ready(loop, ac_ok_ptr(&dropped, increment));
  ac_task_t *gather = ac_spawn(ac_gather(loop, tasks, SLOTS, 0));
  assert_ends(ac_repeat(loop, watch_again, gather), AC_OK, 0);
  ac_unref(gather);
  cr_assert_eq(dropped, SLOTS);
}
