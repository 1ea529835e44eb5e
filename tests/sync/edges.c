/* Channels and semaphores at their limits. */
#include "support/parts.h"

SUITE(edges);

static STEP(close_step) {
  ac_channel_close(data);
  return NULL;
}

Test(edges, a_close_keeps_the_item_that_a_receiver_is_about_to_take) {
  ac_channel_t *channel = ac_channel_new(loop, 0);
  ac_task_t *receive = ac_spawn(ac_receive(channel));
  settle_down();
  ac_task_t *send = ac_spawn(ac_send(channel, ac_ok(7)));
  number_of(ac_call(loop, close_step, channel));
  number_of(send);
  cr_assert_eq(number_of(receive), 7);
  ac_channel_unref(channel);
}

Test(edges, a_channel_with_no_limit_has_room_while_a_receiver_waits) {
  ac_channel_t *channel = ac_channel_new(loop, AC_NO_LIMIT);
  ac_task_t *receive = ac_spawn(ac_receive(channel));
  settle_down();
  ac_result_t item = ac_ok(7);
  cr_assert_eq(ac_try_send(channel, &item), 0);
  cr_assert_eq(number_of(receive), 7);
  ac_channel_unref(channel);
}

static void add_permit(void *semaphore) {
  ac_semaphore_add(semaphore, 1);
}

Test(edges, holding_every_permit_of_a_semaphore_that_has_grown_is_no_deadlock) {
  ac_semaphore_t *semaphore = ac_semaphore_new(loop, 1);
  add_permit(semaphore);
  at_ms(5, add_permit, semaphore);
  ac_task_t *task = ok_after(1, 0);
  for (int i = 0; i < 3; i++) task = ac_with_permit(task, semaphore);
  assert_ends(task, AC_OK, 6);
  ac_semaphore_unref(semaphore);
}
