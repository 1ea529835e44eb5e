/* Who runs, and who does not, when several things happen in one step. */
#include "support/parts.h"

SUITE(turns);

Test(turns, a_task_whose_permit_and_cancel_come_together_runs_only_its_cleanups) {
  ac_semaphore_t *lock = ac_semaphore_new(loop, 1);
  ac_result_t permit = ac_try_acquire(lock);
  ac_task_t *task =
      ac_spawn(ac_with_permit(noted(ac_call(loop, note_step, "ran"), "cleanup"), lock));
  settle_down();
  ac_result_clear(&permit);
  ac_cancel(task);
  assert_ends(task, AC_CANCELLED, 0);
  assert_trace("cleanup@0");
  cr_assert_eq(ac_free_permits(lock), 1);
  ac_semaphore_unref(lock);
}

Test(turns, an_error_that_was_only_to_follow_a_loser_is_not_reported) {
  ac_task_t *loser = ac_after(forever(), ac_named(ac_ready(loop, ac_error(5)), "never"));
  cr_assert_eq(number_of(AC_RACE(loop, loser, ok_after(1, 7))), 7);
  cr_assert_eq(report_count, 0);
}

static size_t most_waiting;

static STEP(produce) {
  static int left = 20000;
  if (ac_channel_count(data) > most_waiting) most_waiting = ac_channel_count(data);
  if (!left--) ac_channel_close(data);
  return left >= 0 ? ac_send(data, ac_ok(1)) : NULL;
}

static STEP(consume) {
  for (ac_result_t item; ac_try_receive(data, &item) == 0;) continue;
  return ac_receive(data);
}

Test(turns, a_producer_that_never_waits_alternates_with_its_consumer) {
  enum { LINKS_IN_A_TURN = 512 + 64 };
  ac_channel_t *channel = ac_channel_new(loop, AC_NO_LIMIT);
  ac_task_t *consumer = ac_spawn(ac_repeat(loop, consume, channel));
  number_of(ac_repeat(loop, produce, channel));
  cr_assert_eq(error_of(consumer), UV_EOF);
  cr_assert(most_waiting > 100 && most_waiting <= LINKS_IN_A_TURN + 1, "%zu", most_waiting);
  ac_channel_unref(channel);
}
