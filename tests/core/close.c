#include "support/parts.h"

SUITE(close);

Test(close, ac_run_reports_a_deadlock_aborts_the_task_and_fails) {
  cr_assert_eq(error_of(ac_named(noted(cleaned_in(ac_shield(forever()), 500), "cleaned"), "main")),
               UV_EBUSY);
  expect_report(AC_REPORT_DEADLOCK, "main: deadlock");
  assert_trace("cleaned@0");
}

Test(close, ac_run_returns_even_if_the_abort_cannot_end_the_task) {
  manual_t work = {0};
  cr_assert_eq(error_of(noted(unstoppable(&work), "cleaned")), UV_EBUSY);
  expect_report(AC_REPORT_DEADLOCK, "unstoppable");
  assert_trace("");
  settle_manual(&work);
  drain();
  assert_trace("cleaned@0");
}

Test(close, it_cancels_every_task_without_an_awaiter_and_waits_for_cleanup) {
  ac_result_t done = {0};
  ac_unref(ac_spawn(noted(cleaned_in(forever(), 10), "released")));
  ac_detach(noted(cleaned_in(forever(), 20), "detached"), keep_result, &done);
  ac_task_t *unstarted = noted(ac_call(loop, note_step, "step"), "unstarted");
  settle_down();
  begin_closing();
  drain();
  assert_trace("unstarted@0 released@10 detached@20");
  cr_assert(loop_closed && done.status == AC_CANCELLED);
  cr_assert_eq(ac_outcome(unstarted).status, AC_CANCELLED);
  ac_unref(unstarted);
}

static ac_task_t *held;
static ac_result_t late;

static void make_more(void *data) {
  (void)data;
  ac_detach(noted(cleaned_in(ac_call(loop, note_step, "step"), 10), "spawned"), NULL, NULL);
  ac_detach(noted(ac_call(loop, note_step, "step"), "detached"), keep_result, &late);
  held = noted(forever(), "held");
}

Test(close, tasks_that_a_cleanup_makes_are_cleaned_up_too) {
  ac_detach(ac_defer(forever(), make_more, NULL), NULL, NULL);
  begin_closing();
  drain();
  assert_trace("detached@0 held@0 spawned@10");
  ac_unref(held);
}

Test(close, a_result_that_is_there_already_reaches_its_done) {
  ac_result_t done = {0};
  ac_task_t *task = ac_spawn(ok_after(1, 5));
  drain();
  ac_detach(task, keep_result, &done);
  begin_closing();
  drain();
  cr_assert_eq(done.num, 5);
}

Test(close, it_waits_for_an_abandoned_promise) {
  manual_t work = {0};
  ac_detach(abandonable(&work), NULL, NULL);
  drain();
  begin_closing();
  drain();
  cr_assert_not(loop_closed);
  settle_manual(&work);
  drain();
  cr_assert(loop_closed && work.releases == 1);
}

static ac_hook_t resource;

Test(close, resources_are_closed_after_the_tasks_and_awaited) {
  ac_resource_opened(loop, &resource, note, "resource");
  ac_detach(noted(cleaned_in(forever(), 10), "task"), NULL, NULL);
  begin_closing();
  drain();
  assert_trace("task@10 resource@10");
  cr_assert_not(loop_closed);
  ac_resource_closed(&resource);
  drain();
  cr_assert(loop_closed);
}

static void spawn_from_close_callback(uv_handle_t *handle) {
  (void)handle;
  ac_detach(noted(forever(), "last"), NULL, NULL);
}

static void find_closing_timer(uv_handle_t *handle, void *found) {
  if (handle->type == UV_TIMER && uv_is_closing(handle)) *(bool *)found = true;
}

static void close_with_the_library(uv_check_t *check) {
  bool found = false;
  uv_walk(&uv, find_closing_timer, &found);
  if (found) uv_close((uv_handle_t *)check, spawn_from_close_callback);
}

Test(close, a_task_that_is_made_while_the_last_handles_close_is_cleaned_up) {
  /* libuv runs check handles newest first, so this one follows those of the second loop. */
  uv_check_t check;
  ac_loop_t *first = loop;
  uv_check_init(&uv, &check);
  uv_check_start(&check, close_with_the_library);
  cr_assert_eq(ac_loop_new(&uv, &(ac_loop_options_t){.virtual_time = true}, &loop), 0);
  ac_loop_close(loop, note, "closed");
  drain();
  loop = first;
  assert_trace("last@0 closed@0");
}

static STEP(close_from_step) {
  begin_closing();
  return ac_sleep_ms(on, 10);
}

Test(close, a_step_may_close_the_loop) {
  cr_assert_eq(ac_run(ac_call(loop, close_from_step, NULL)).status, AC_CANCELLED);
  ac_loop_close(loop, NULL, NULL);
  expect_report(AC_REPORT_MISUSE, "called twice");
}

Test(close, values_may_be_released_afterwards) {
  ac_result_t all = ac_run(AC_GATHER(loop, 0, ac_ready(loop, owned("dropped"))));
  void *memory = ac_alloc(loop, 10);
  begin_closing();
  drain();
  ac_result_clear(&all);
  ac_free(memory);
  assert_trace("dropped@-1");
}

Test(close, the_programs_data_is_left_alone) {
  uv.data = &uv;
  assert_ends(ac_wait_for_ms(forever(), 1), AC_TIMEOUT, 1);
  cr_assert_eq(ac_loop_uv(loop), &uv);
  begin_closing();
  drain();
  cr_assert_eq(uv.data, &uv);
}

Test(close, bad_arguments_make_no_loop) {
  ac_loop_t *made = loop;
  cr_assert_eq(ac_loop_new(NULL, NULL, &made), UV_EINVAL);
  cr_assert_null(made);
  cr_assert_eq(ac_loop_new(&uv, NULL, NULL), UV_EINVAL);
  cr_assert_eq(ac_version(), AC_VERSION_HEX);
}

static STEP(stop_uv) {
  uv_stop(&uv);
  return ac_sleep_ms(on, 10);
}

Test(close, uv_stop_only_pauses_the_tasks) {
  ac_result_t done = ac_error(1);
  ac_detach(ac_call(loop, stop_uv, NULL), keep_result, &done);
  drain();
  cr_assert_eq(done.status, AC_ERROR);
  assert_ends(ac_call(loop, stop_uv, NULL), AC_OK, 10);
  cr_assert_eq(done.status, AC_OK);
}

/* The last two leave a turn between the walk and the close. */
Test(close, a_program_that_closes_every_handle_still_gets_a_clean_end) {
  for (int order = 0; order < 4; order++) {
    reopen_loop((ac_loop_options_t){.virtual_time = order % 2});
    manual_t work = {0};
    ac_listener_t *listener = NULL;
    ac_remote_t *remote = NULL;
    ac_token_t *token = ac_token_new(loop, NULL);
    cr_assert(!ac_tcp_listen(loop, "127.0.0.1", 0, &listener) &&
              !ac_remote_new(token, AC_REASON_OWN, &remote));
    ac_detach(AC_GATHER(loop, 0, ac_accept(listener), cleaned_in(stoppable(&work), 1),
                        ac_sleep(loop, 99)),
              NULL, NULL);
    settle_down();
    if (order == 0) begin_closing();
    uv_walk(&uv, close_handle, NULL);
    if (order >= 2) drain();
    if (order != 0) begin_closing();
    drain();
    cr_assert(loop_closed && work.releases == 1, "order %d", order);
    ac_io_unref(listener);
    ac_remote_release(remote);
    ac_token_unref(token);
  }
}

Test(close, work_that_cannot_run_since_the_handles_were_closed_is_reported_once) {
  uv_walk(&uv, close_handle, NULL);
  drain();
  ac_detach(noted(ac_yield(loop), "a"), NULL, NULL);
  ac_detach(noted(ac_yield(loop), "b"), NULL, NULL);
  drain();
  expect_report(AC_REPORT_MISUSE, "closed the library's handles");
  begin_closing();
  drain();
  assert_trace("a@0 b@0");
}

Test(close, tasks_are_cancelled_oldest_first_wherever_their_memory_is) {
  const char *names[] = {"a", "b", "c", "d"};
  ac_task_t *holes[] = {ac_spawn(ac_yield(loop)), ac_spawn(ac_yield(loop))};
  for (int i = 0; i < 4; i++) {
    if (i >= 2) number_of(holes[i - 2]);
    ac_task_t *wait = i == 1 ? ac_named(forever(), "of another size") : forever();
    ac_detach(noted(wait, names[i]), NULL, NULL);
  }
  settle_down();
  begin_closing();
  drain();
  assert_trace("a@0 b@0 c@0 d@0");
}

static void close_at_once(void *hook) {
  ac_resource_closed(hook);
}

Test(close, removing_a_resource_as_if_it_were_a_tokens_hook_is_reported_and_does_nothing) {
  ac_hook_t hook;
  ac_resource_opened(loop, &hook, close_at_once, &hook);
  cr_assert_not(ac_hook_remove(&hook));
  expect_report(AC_REPORT_MISUSE, "that hook is from ac_resource_opened");
  begin_closing();
  drain();
  cr_assert(loop_closed);
}

Test(close, hooks_before_the_poll_run_in_order_and_keep_the_loop_alive) {
  ac_hook_t hooks[3];
  const char *names[] = {"a", "removed", "b"};
  for (int i = 0; i < 3; i++) ac_before_poll(loop, &hooks[i], note, (void *)names[i]);
  cr_assert(ac_hook_remove(&hooks[1]) && uv_loop_alive(&uv));
  drain();
  assert_trace("a@0 b@0");
}
