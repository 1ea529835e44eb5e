#include "support/parts.h"

SUITE(instants);

Test(instants, an_instant_does_not_depend_on_when_the_wait_starts) {
  assert_ends(ac_then(ac_sleep_ms(loop, 4), task_step, ac_sleep_until(loop, 10)), AC_OK, 10);
  assert_ends(ac_then(ac_sleep_ms(loop, 4), task_step, ac_wait_until(forever(), 20)), AC_TIMEOUT,
              20);
  assert_ends(ac_sleep_until(loop, INT64_MIN), AC_OK, 20);
  assert_ends(ac_wait_until(forever(), 3), AC_TIMEOUT, 20);
  cr_assert_eq(number_of(ac_wait_until(ac_ready(loop, ac_ok(7)), 3)), 7);
  assert_ends(ac_wait_until(ac_sleep_until(loop, AC_FOREVER), 30), AC_TIMEOUT, 30);
}

Test(instants, a_deadline_at_an_instant_is_a_budget) {
  cr_assert_eq(number_of(ac_wait_until(ac_then(ac_sleep_ms(loop, 4), time_left_step, NULL), 10)),
               6);
}

Test(instants, a_ticker_does_not_drift_and_missed_ticks_come_as_one) {
  ac_ticker_t ticker = {.period_ms = 10};
  for (int i = 1; i <= 3; i++) {
    cr_assert(number_of(ac_tick(loop, &ticker)) == 1 && elapsed_ms() == 10 * i);
    number_of(ac_sleep_ms(loop, 3));
  }
  number_of(ac_sleep_until(loop, 65));
  cr_assert(number_of(ac_tick(loop, &ticker)) == 3 && elapsed_ms() == 65);
  assert_ends(ac_tick(loop, &ticker), AC_OK, 70);
  cr_assert_eq(error_of(ac_tick(loop, &(ac_ticker_t){0})), UV_EINVAL);
  assert_ends(ac_wait_for_ms(ac_tick(loop, &(ac_ticker_t){.period_ms = AC_FOREVER}), 1), AC_TIMEOUT,
              71);
}

Test(instants, a_tick_that_loses_a_race_is_left_for_the_next) {
  ac_ticker_t tickers[2] = {{.period_ms = 10}, {.period_ms = 10}};
  for (int i = 0; i < 2; i++) {
    number_of(AC_RACE(loop, ac_tick(loop, &tickers[0]), ac_tick(loop, &tickers[1])));
    cr_assert(elapsed_ms() == 10 && tickers[0].next_ms == 20 && tickers[1].next_ms == 10 + 10 * i);
  }
}

Test(instants, on_a_late_loop_a_tick_beats_a_later_deadline) {
  reopen_loop((ac_loop_options_t){.manual_time = true});
  ac_ticker_t ticker = {.period_ms = 10};
  ac_task_t *tick = ac_spawn(ac_wait_for_ms(ac_tick(loop, &ticker), 15));
  settle_down();
  ac_advance_ms(loop, 20);
  cr_assert_eq(number_of(tick), 2);
}
