#include "support/parts.h"

SUITE(repeat);

static STEP(count_up) {
  size_t *most_blocks = data;
  if (blocks_out > *most_blocks) *most_blocks = blocks_out;
  return result->num < 100000 ? ac_ready(on, ac_ok(result->num + 1)) : NULL;
}

Test(repeat, it_gives_each_round_the_last_result_in_constant_memory) {
  size_t most_blocks = 0;
  count_allocations();
  cr_assert_eq(number_of(ac_repeat(loop, count_up, &most_blocks)), 100000);
  cr_assert_lt(most_blocks, 10);
}

static STEP(two_values_then_fail) {
  int round = ++*(int *)data;
  return round < 3 ? owned_after(10, round == 1 ? "first" : "second") : fail_after(10, 4);
}

Test(repeat, a_failure_ends_it_and_each_value_lives_through_the_next_round) {
  int rounds = 0;
  cr_assert_eq(error_of(ac_repeat(loop, two_values_then_fail, &rounds)), 4);
  assert_trace("first@20 second@30");
}

static STEP(shielded_round) {
  return noted(ac_shield(ac_sleep_ms(on, 10)), "round");
}

static STEP(instant_round) {
  return ac_ready(on, ac_ok(0));
}

Test(repeat, a_deadline_ends_it_between_rounds_that_are_shielded_or_instant) {
  assert_ends(ac_wait_for_ms(ac_repeat(loop, shielded_round, NULL), 15), AC_TIMEOUT, 20);
  assert_trace("round@10 round@20 round@20");
  assert_ends(ac_wait_for_ms(ac_repeat(loop, instant_round, NULL), 0), AC_TIMEOUT, 20);
}

static STEP(await_ended) {
  ac_cancel(ac_current(on));
  return result->num ? noted(ac_yield(on), "skipped") : data;
}

Test(repeat, a_round_that_had_ended_is_delivered_and_the_request_stops_the_next) {
  ac_task_t *done = ac_spawn(ac_ready(loop, ac_ok(5)));
  drain();
  assert_ends(ac_repeat(loop, await_ended, done), AC_CANCELLED, 0);
  assert_trace("skipped@0");
}
