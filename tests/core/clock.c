#include <math.h>

#include "support/parts.h"

SUITE(clock);

enum { TIMERS = 20000 };

static int64_t durations[TIMERS];
static int last_fired = -1;

static STEP(check_order) {
  int index = (int)(intptr_t)data;
  bool in_order = last_fired < 0 || durations[last_fired] < durations[index] ||
                  (durations[last_fired] == durations[index] && last_fired < index);
  if (!in_order || elapsed_ms() != durations[index]) {
    cr_assert_fail("timer %d fired at %lld", index, (long long)elapsed_ms());
  }
  last_fired = index;
  return NULL;
}

Test(clock, timers_of_every_magnitude_fire_exactly_and_in_order) {
  static ac_task_t *tasks[TIMERS];
  uint64_t random = 1;
  for (int i = 0; i < TIMERS; i++) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    durations[i] = (int64_t)(random >> (7 + (random >> 20) % 57));
    tasks[i] = ac_then(ac_sleep_ms(loop, durations[i]), check_order, NUMBER(i));
  }
  ac_result_t all = ac_run(ac_gather(loop, tasks, TIMERS, 0));
  cr_assert_eq(all.status, AC_OK);
  ac_result_clear(&all);
}

Test(clock, equal_deadlines_fire_in_the_order_set_even_from_far_apart) {
  ac_detach(noted(ac_sleep_ms(loop, 100000), "early"), NULL, NULL);
  number_of(ac_sleep_ms(loop, 99999));
  number_of(noted(ac_sleep_ms(loop, 1), "late"));
  assert_trace("early@100000 late@100000");
}

Test(clock, seconds_are_exact_for_decimals_and_round_up_otherwise) {
  for (int ms = 1, total = 1; ms <= 300; total += ++ms) {
    assert_ends(ac_sleep(loop, ms / 1000.0), AC_OK, total);
  }
  int64_t before = elapsed_ms();
  for (int i = 0; i < 4; i++) number_of(ac_sleep(loop, 1e-9));
  cr_assert_eq(elapsed_ms(), before + 1);
}

Test(clock, huge_times_never_fire) {
  ac_task_t *never[] = {ac_sleep(loop, INFINITY), ac_sleep(loop, 1e300),
                        ac_sleep_ms(loop, INT64_MAX - 1), ac_wait_for(forever(), INFINITY)};
  ac_task_t *first = ac_spawn(ac_race(loop, never, 4));
  drain();
  cr_assert(elapsed_ms() == 0 && !ac_ended(first));
  ac_unref(first);
}

Test(clock, a_test_clock_stops_short_of_overflow) {
  cr_assert(ac_advance_ms(loop, INT64_MAX) == 0 && ac_advance_ms(loop, INT64_MAX) == 0);
  int64_t end = elapsed_ms();
  ac_task_t *sleep = ac_spawn(ac_sleep_ms(loop, INT64_MAX / 32));
  assert_ends(ac_sleep_ms(loop, 0), AC_OK, end);
  drain();
  cr_assert(end > INT64_MAX / 16 && !ac_ended(sleep));
  ac_unref(sleep);
}

static STEP(yield_often) {
  return ++*(int *)data < 100 ? ac_yield(on) : NULL;
}

static ac_result_t nap(const ac_work_t *work, void *data) {
  (void)work, (void)data;
  uv_sleep(20);
  return ac_ok(0);
}

Test(clock, virtual_time_stands_still_while_a_task_yields_or_a_request_is_in_flight) {
  int rounds = 0;
  assert_ends(ac_wait_for_ms(ac_repeat(loop, yield_often, &rounds), 1), AC_OK, 0);
  assert_ends(ac_wait_for_ms(ac_then(ac_work(loop, nap, NULL), sleep_step, NUMBER(1)), 2), AC_OK,
              1);
}

static void settle_on_close(uv_handle_t *handle) {
  settle_manual(handle->data);
}

static STEP(close_a_handle) {
  static uv_idle_t idle;
  uv_idle_init(&uv, &idle);
  idle.data = data;
  uv_close((uv_handle_t *)&idle, settle_on_close);
  return unstoppable(data);
}

Test(clock, virtual_time_waits_for_a_handle_to_close) {
  manual_t work = {0};
  assert_ends(ac_wait_for_ms(ac_call(loop, close_a_handle, &work), 1), AC_OK, 0);
}

Test(clock, manual_time_moves_only_by_hand) {
  reopen_loop((ac_loop_options_t){.manual_time = true});
  ac_task_t *task = ac_spawn(ac_wait_for_ms(forever(), 100));
  drain();
  cr_assert_eq(ac_advance_ms(loop, 99), 0);
  drain();
  cr_assert_not(ac_ended(task));
  cr_assert_eq(ac_advance_ms(loop, -1), UV_EINVAL);
  cr_assert_eq(ac_advance_ms(loop, 1), 0);
  assert_ends(task, AC_TIMEOUT, 100);
  reopen_loop((ac_loop_options_t){0});
  cr_assert_eq(ac_advance_ms(loop, 1), UV_EINVAL);
}

static STEP(check_not_early) {
  cr_assert_geq(uv_hrtime(), *(uint64_t *)data);
  return NULL;
}

static STEP(sleep_late_in_a_callback) {
  static uint64_t due_ns;
  int *rounds = data;
  if (++*rounds > 100) return NULL;
  for (uint64_t until = uv_hrtime() + *rounds * UINT64_C(23000); uv_hrtime() < until;) continue;
  due_ns = uv_hrtime() + 1000000;
  return ac_then(ac_sleep_ms(on, 1), check_not_early, &due_ns);
}

static STEP(keep_busy) {
  return ac_yield(on);
}

Test(clock, a_real_deadline_is_never_early_on_an_idle_or_a_busy_loop) {
  reopen_loop((ac_loop_options_t){0});
  for (int busy = 0; busy < 2; busy++) {
    int rounds = 0;
    number_of(AC_RACE(loop, ac_repeat(loop, sleep_late_in_a_callback, &rounds),
                      busy ? ac_repeat(loop, keep_busy, NULL) : forever()));
  }
}
