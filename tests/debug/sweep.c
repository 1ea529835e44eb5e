#include <string.h>

#include "support/parts.h"

TestSuite(sweep, .timeout = 120);

typedef ac_task_t *(*make_cb)(ac_loop_t *on, void *data);

static void assert_finds(make_cb make, const ac_sweep_options_t *options, const char *message) {
  ac_sweep_result_t found = ac_sweep(make, NULL, options);
  cr_assert_str_eq(found.message, message);
  cr_assert_eq(found.passed, strncmp(message, "clean", 5) == 0);
}

static ac_task_t *two_waits(ac_loop_t *on, void *data) {
  (void)data;
  return ac_then(ac_yield(on), sleep_step, NUMBER(5));
}

static ac_task_t *endless(ac_loop_t *on, void *data) {
  (void)data;
  return ac_repeat(on, sleep_step, NUMBER(5));
}

Test(sweep, a_sound_task_passes_and_an_endless_one_is_swept_up_to_a_limit) {
  assert_finds(two_waits, NULL, "clean at each of 2 waits; its last run ended: ok");
  assert_finds(endless, &(ac_sweep_options_t){.max_waits = 7},
               "clean at each of 7 waits; its last run ended: cancelled");
  assert_finds(NULL, NULL, "there is no task to sweep, or no loop could be made for it");
}

/* These are kept, so that a leak checker does not fail the test for the planted faults. */
static void *volatile leaked_memory;
static ac_task_t *volatile hung_task;

static STEP(free_on_success) {
  ac_free(leaked_memory);
  return NULL;
}

static STEP(allocate_and_sleep) {
  leaked_memory = ac_alloc(on, 8);
  return ac_then(ac_named(ac_sleep_ms(on, 5), "parse"), free_on_success, NULL);
}

static ac_task_t *leaks(ac_loop_t *on, void *data) {
  return ac_then(two_waits(on, data), allocate_and_sleep, NULL);
}

Test(sweep, it_names_the_wait_at_which_memory_leaks) {
  assert_finds(leaks, NULL,
               "cancelled at wait 3 (parse: sleep), it leaked a task, a token, an I/O object or "
               "memory from ac_alloc");
}

static STEP(nap_stubbornly) {
  return ac_named(ac_catch_cancel(ac_sleep_ms(on, 5), ok_step, NULL), "nap");
}

static ac_task_t *swallows_late(ac_loop_t *on, void *data) {
  (void)data;
  return ac_then(ac_yield(on), nap_stubbornly, NULL);
}

Test(sweep, it_names_a_swallowed_cancel) {
  assert_finds(swallows_late, NULL,
               "cancelled at wait 2 (nap: sleep), it swallowed the cancel in nap: catch_cancel");
}

static STEP(wait_for_peer) {
  return ac_named(data ? endless(on, NULL) : ac_sleep_ms(on, AC_FOREVER), "goodbye");
}

static ac_task_t *hangs(ac_loop_t *on, void *data) {
  return ac_on_cancel(ac_yield(on), wait_for_peer, data);
}

static ac_task_t *hangs_busily(ac_loop_t *on, void *data) {
  (void)data;
  return hangs(on, on);
}

static ac_task_t *never_settles(ac_loop_t *on, void *data) {
  static manual_t work;
  (void)data;
  loop = on;
  hung_task = slow_to_stop(&work);
  return hung_task;
}

Test(sweep, it_names_the_wait_that_hangs) {
  assert_finds(hangs, NULL, "cancelled before its first step, it hung in goodbye: sleep");
  assert_finds(hangs_busily, NULL, "cancelled before its first step, it hung in goodbye: sleep");
  assert_finds(never_settles, NULL, "cancelled at wait 1 (slow to stop), it hung in slow to stop");
}

static STEP(spin) {
  return ac_ready(on, ac_ok(0));
}

static ac_task_t *spins(ac_loop_t *on, void *data) {
  (void)data;
  return ac_named(ac_repeat(on, spin, NULL), "spinner");
}

static ac_task_t *waits_for_ever(ac_loop_t *on, void *data) {
  (void)data;
  return ac_sleep_ms(on, AC_FOREVER);
}

Test(sweep, a_task_that_goes_on_until_it_is_cancelled_passes) {
  assert_finds(spins, &(ac_sweep_options_t){.patience_ms = 500},
               "clean at each of 0 waits; its last run ended: cancelled");
  assert_finds(waits_for_ever, NULL, "clean at each of 1 waits; its last run ended: cancelled");
}

static ac_task_t *leaks_a_handle(ac_loop_t *on, void *data) {
  static uv_timer_t timer;
  (void)data;
  uv_timer_init(ac_loop_uv(on), &timer);
  return ac_yield(on);
}

static bool always(void *data) {
  (void)data;
  return true;
}

Test(sweep, it_sees_libuv_handles_and_asks_the_program) {
  assert_finds(leaks_a_handle, NULL,
               "cancelled before its first step, it leaked a libuv handle or request");
  assert_finds(two_waits, &(ac_sweep_options_t){.leaked = always},
               "cancelled before its first step, it leaked the program's own state");
}

static STEP(misuse) {
  ac_run(ac_yield(on));
  return NULL;
}

static STEP(leave_a_task) {
  ac_detach(ac_sleep_ms(on, AC_FOREVER), NULL, NULL);
  return NULL;
}

static STEP(fail_to_clean_up) {
  return ac_ready(on, ac_error(5));
}

static ac_task_t *with_cancel_path(ac_loop_t *on, void *step) {
  return ac_on_cancel(ac_sleep_ms(on, 1), *(ac_step_cb *)step, NULL);
}

Test(sweep, a_cancel_path_that_misuses_fails_or_leaves_a_task_running_is_found) {
  ac_step_cb steps[] = {misuse, fail_to_clean_up, leave_a_task};
  const char *words[] = {"ac_run was called from a step", "failed in a cleanup", "spawned task"};
  for (int i = 0; i < 3; i++) {
    ac_sweep_result_t found = ac_sweep(with_cancel_path, &steps[i], NULL);
    cr_assert(!found.passed && strstr(found.message, words[i]), "%s", found.message);
  }
}

static ac_task_t *always_leaves_a_task(ac_loop_t *on, void *data) {
  return ac_then(ac_call(on, leave_a_task, data), sleep_step, NUMBER(1));
}

Test(sweep, a_task_that_the_uncancelled_run_leaves_too_is_no_fault) {
  ac_sweep_result_t found = ac_sweep(always_leaves_a_task, NULL, NULL);
  cr_assert(found.passed, "%s", found.message);
}
