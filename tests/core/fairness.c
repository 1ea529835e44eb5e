/* Long chains take turns, and many cancels of one tree are cheap. Work is counted, and
 * not timed. */

#include "support/parts.h"

#ifndef _WIN32
#include <unistd.h>
#define closesocket close
#endif

SUITE(fairness);

enum { CHAINS = 500, BATCH = 4096 };

static bool stopped;
static long rounds, rounds_at_wake;

static STEP(spin) {
  rounds++;
  if (data) ++*(long *)data;
  return stopped ? NULL : ac_ready(on, ac_ok(0));
}

static STEP(spin_through_gathers) {
  return stopped ? NULL : AC_GATHER(on, 0, spin(on, result, data), ac_ready(on, ac_ok(0)));
}

static void wake(void *data) {
  (void)data;
  rounds_at_wake = rounds;
  stopped = true;
}

Test(fairness, two_endless_chains_share_each_batch) {
  static long own[2]; /* the chains outlive the test */
  ac_detach(ac_repeat(loop, spin, &own[0]), NULL, NULL);
  ac_detach(ac_repeat(loop, spin_through_gathers, &own[1]), NULL, NULL);
  uv_run(&uv, UV_RUN_NOWAIT);
  cr_assert(own[0] > BATCH / 16 && own[1] > BATCH / 32, "%ld and %ld", own[0], own[1]);
  stopped = true;
}

/* Each chain is new to the queue, as when all the clients of a server send at once. */
static long rounds_until(ac_task_t *waiter) {
  stopped = false;
  ac_detach(ac_defer(waiter, wake, NULL), NULL, NULL);
  settle_down();
  ac_advance_ms(loop, 10);
  rounds = 0;
  for (int i = 0; i < CHAINS; i++) ac_detach(ac_repeat(loop, spin, NULL), NULL, NULL);
  drain();
  return rounds_at_wake;
}

Test(fairness, a_sleep_or_a_deadline_does_not_wait_for_a_whole_turn_of_every_busy_chain) {
  reopen_loop((ac_loop_options_t){.manual_time = true});
  cr_assert_lt(rounds_until(ac_sleep_ms(loop, 10)), CHAINS * 128);
  cr_assert_lt(rounds_until(ac_wait_for_ms(forever(), 10)), CHAINS * 128);
}

Test(fairness, a_task_that_becomes_ready_goes_before_chains_that_have_had_their_turn) {
  manual_t polite = {0};
  ac_detach(ac_defer(stoppable(&polite), wake, NULL), NULL, NULL);
  for (int i = 0; i < CHAINS; i++) ac_detach(ac_repeat(loop, spin, NULL), NULL, NULL);
  while (rounds < CHAINS * 1000) uv_run(&uv, UV_RUN_NOWAIT);
  rounds = 0;
  settle_manual(&polite);
  drain();
  cr_assert_eq(rounds_at_wake, 0);
}

Test(fairness, an_item_that_had_arrived_wins_against_its_deadline_however_busy_the_loop_is) {
  reopen_loop((ac_loop_options_t){.manual_time = true});
  ac_channel_t *channel = ac_channel_new(loop, 1);
  ac_task_t *receive = ac_spawn(ac_wait_for_ms(ac_receive(channel), 10));
  settle_down();
  for (int i = 0; i < CHAINS; i++) ac_detach(ac_repeat(loop, spin, NULL), NULL, NULL);
  cr_assert_eq(ac_try_send(channel, &(ac_result_t){.num = 7}), 0);
  ac_advance_ms(loop, 10);
  cr_assert_eq(number_of(receive), 7);
  stopped = true;
  ac_channel_unref(channel);
}

/* ---- Were any of these quadratic, it would outlast the suite's timeout many times over. ---- */

enum { WIDE = 300000 };

static void cancel_group(void *group) {
  ac_group_cancel(group);
}

Test(fairness, children_that_each_cancel_their_group_take_linear_time) {
  ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
  for (int i = 0; i < WIDE; i++) ac_group_add(group, ac_defer(forever(), cancel_group, group));
  assert_ends(cancelled_at(1, ac_group_join(group, NULL)), AC_CANCELLED, 1);
}

Test(fairness, nested_deadlines_and_bindings_take_linear_time) {
  ac_task_t *tasks[] = {forever(), forever(), forever()};
  ac_token_t *token = ac_token_new(loop, NULL);
  for (int i = 0; i < WIDE; i++) {
    tasks[0] = ac_wait_for_ms(tasks[0], 1);
    tasks[1] = ac_wait_for_idle_ms(tasks[1], 1);
    tasks[2] = ac_with_token(tasks[2], token);
  }
  assert_ends(tasks[0], AC_TIMEOUT, 1);
  assert_ends(tasks[1], AC_TIMEOUT, 2);
  ac_token_cancel_after_ms(token, 1);
  assert_ends(tasks[2], AC_CANCELLED, 3);
  ac_token_unref(token);
}

Test(fairness, the_waiters_of_one_poll_take_linear_time) {
  uv_os_sock_t ends[2];
  ac_poll_t *poll = NULL;
  cr_assert(uv_socketpair(SOCK_STREAM, 0, ends, 0, 0) == 0 &&
            ac_poll_open(loop, ends[0], &poll) == 0);
  ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
  for (int i = 0; i < WIDE; i++) ac_group_add(group, ac_poll_wait(poll, UV_READABLE));
  assert_ends(cancelled_at(1, ac_group_join(group, NULL)), AC_CANCELLED, 1);
  number_of(ac_io_close(poll));
  for (int i = 0; i < 2; i++) closesocket(ends[i]);
}
