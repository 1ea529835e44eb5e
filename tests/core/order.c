#include "support/parts.h"

SUITE(order);

enum { DEEP = 300000 };

Test(order, nothing_runs_inside_the_call_that_spawns_settles_or_cancels) {
  manual_t settled = {0};
  manual_t cancelled = {0};
  ac_task_t *tasks[] = {ac_spawn(noted(stoppable(&settled), "a")),
                        ac_spawn(noted(stoppable(&cancelled), "b"))};
  cr_assert_eq(settled.starts, 0);
  drain();
  settle_manual(&settled);
  ac_cancel(tasks[1]);
  cr_assert(settled.releases == 0 && cancelled.cancels == 0 && !*trace());
  assert_ends(ac_gather(loop, tasks, 2, AC_RETURN_EXCEPTIONS), AC_OK, 0);
  assert_trace("a@0 b@0");
}

Test(order, tasks_start_in_the_order_spawned) {
  ac_task_t *late = ac_call(loop, note_step, "d");
  ac_unref(ac_spawn(ac_call(loop, note_step, "a")));
  ac_detach(AC_GATHER(loop, 0, ac_call(loop, note_step, "b"), ac_call(loop, note_step, "c")), NULL,
            NULL);
  assert_ends(ac_spawn(late), AC_OK, 0);
  assert_trace("a@0 b@0 c@0 d@0");
}

static STEP(add_one) {
  return ac_ready(on, ac_ok(result->num + 1));
}

Test(order, a_long_chain_uses_no_stack) {
  ac_task_t *task = ac_yield(loop);
  for (int i = 0; i < DEEP; i++) task = ac_then(task, add_one, NULL);
  cr_assert_eq(number_of(task), DEEP);
}

static ac_task_t *nest(ac_task_t *task) {
  for (int i = 0; i < DEEP; i++) {
    task = AC_GATHER(loop, AC_RETURN_EXCEPTIONS, task, ac_ready(loop, ac_ok(i)));
  }
  return task;
}

Test(order, deep_gathers_start_cancel_and_drop_with_no_stack) {
  assert_ends(ac_wait_for_ms(nest(forever()), 10), AC_TIMEOUT, 10);
  assert_ends(nest(fail_after(10, 1)), AC_OK, 20);
  ac_detach(nest(fail_after(10, 2)), NULL, NULL);
  drain();
  expect_report(AC_REPORT_ERROR, "error 2");
}

static STEP(recurse) {
  if (!data) return NULL;
  ac_task_t *inner = ac_spawn(ac_call(on, recurse, NUMBER((intptr_t)data - 1)));
  return ac_then(ac_then(ac_yield(on), task_step, inner), add_one, NULL);
}

Test(order, deep_recursion_through_running_tasks_is_not_quadratic) {
  cr_assert_eq(number_of(ac_call(loop, recurse, NUMBER(DEEP))), DEEP);
}

static size_t most_blocks;

static STEP(count_down) {
  if (blocks_out > most_blocks) most_blocks = blocks_out;
  return data ? ac_then(ac_ready(on, ac_ok(0)), count_down, NUMBER((intptr_t)data - 1)) : NULL;
}

Test(order, a_step_that_returns_itself_runs_in_constant_memory) {
  count_allocations();
  assert_ends(ac_call(loop, count_down, NUMBER(DEEP)), AC_OK, 0);
  cr_assert_lt(most_blocks, 12);
}

static bool stopped;

static void stop(uv_timer_t *timer) {
  stopped = true;
  uv_close((uv_handle_t *)timer, NULL);
}

static STEP(spin_by_rounds) {
  return stopped ? NULL : ac_ready(on, ac_ok(0));
}

static STEP(spin_by_calls) {
  return stopped ? NULL : ac_call(on, spin_by_calls, NULL);
}

static STEP(spin_by_spawns) {
  if (!stopped) ac_detach(ac_call(on, spin_by_spawns, NULL), NULL, NULL);
  return NULL;
}

Test(order, endless_ready_work_lets_the_programs_timers_run) {
  for (int way = 0; way < 3; way++) {
    uv_timer_t timer;
    stopped = false;
    uv_timer_init(&uv, &timer);
    uv_timer_start(&timer, stop, 2, 0);
    ac_detach(way == 0 ? ac_repeat(loop, spin_by_rounds, NULL)
                       : ac_call(loop, way == 1 ? spin_by_calls : spin_by_spawns, NULL),
              NULL, NULL);
    drain();
    cr_assert(stopped);
  }
}

static STEP(stop_step) {
  stopped = true;
  return NULL;
}

Test(order, an_endless_chain_lets_other_tasks_run) {
  assert_ends(AC_GATHER(loop, 0, ac_repeat(loop, spin_by_rounds, NULL),
                        ac_then(ac_yield(loop), stop_step, NULL)),
              AC_OK, 0);
}

static int polls;

static void count_poll(uv_prepare_t *prepare) {
  (void)prepare;
  polls++;
}

static STEP(yield_again) {
  cr_assert_eq(polls, ++*(int *)data);
  return polls < 5 ? ac_yield(on) : NULL;
}

static void run_counting_polls(ac_task_t *task) {
  uv_prepare_t prepare;
  uv_prepare_init(&uv, &prepare);
  uv_prepare_start(&prepare, count_poll);
  cr_assert_eq(ac_run(task).status, AC_OK);
  uv_close((uv_handle_t *)&prepare, NULL);
  drain();
}

Test(order, a_yield_resumes_after_the_next_poll) {
  int rounds = 0;
  run_counting_polls(ac_repeat(loop, yield_again, &rounds));
  cr_assert_eq(rounds, 5);
}

Test(order, an_idle_loop_sleeps) {
  reopen_loop((ac_loop_options_t){0});
  run_counting_polls(ac_sleep_ms(loop, 100));
  cr_assert_lt(polls, 12);
}

Test(order, only_a_wait_that_can_end_keeps_the_loop_alive) {
  reopen_loop((ac_loop_options_t){0});
  static manual_t work; /* it outlives the test */
  cr_assert_not(uv_loop_alive(&uv));
  ac_detach(AC_GATHER(loop, 0, forever(), stoppable(&work)), NULL, NULL);
  ac_task_t *sleeper = ac_spawn(ac_sleep(loop, 3600));
  settle_down();
  cr_assert(uv_loop_alive(&uv));
  ac_cancel(sleeper);
  ac_unref(sleeper);
  number_of(ac_wait_for(ac_yield(loop), 3600));
  cr_assert_not(uv_loop_alive(&uv));
}

Test(order, it_works_in_every_run_mode) {
  const uv_run_mode modes[] = {UV_RUN_DEFAULT, UV_RUN_ONCE, UV_RUN_NOWAIT};
  for (int i = 0; i < 6; i++) {
    reopen_loop((ac_loop_options_t){.virtual_time = i % 2});
    ac_result_t outcome = {0};
    ac_detach(ac_wait_for_ms(cleaned_in(forever(), 1), 2), keep_result, &outcome);
    while (uv_run(&uv, modes[i / 2])) continue;
    cr_assert_eq(outcome.status, AC_TIMEOUT);
  }
}

static STEP(check_current) {
  cr_assert_eq(ac_current(on), *(ac_task_t **)data);
  cr_assert_eq(ac_task_loop(ac_current(on)), loop);
  return ac_ready(on, ac_ok(1));
}

Test(order, the_current_task_is_the_one_whose_step_runs) {
  ac_task_t *task = ac_then(ac_yield(loop), check_current, &task);
  cr_assert_eq(number_of(task), 1);
  cr_assert_null(ac_current(loop));
}

static STEP(run_inside) {
  return ac_ready(on, ac_run(noted(ac_yield(on), "cleaned")));
}

Test(order, ac_run_from_a_step_is_refused) {
  cr_assert_eq(error_of(ac_call(loop, run_inside, NULL)), UV_EINVAL);
  expect_report(AC_REPORT_MISUSE, "ac_run was called from a step");
  assert_trace("cleaned@0");
}
