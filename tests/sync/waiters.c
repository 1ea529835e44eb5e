#include <signal.h>

#include "support/parts.h"

SUITE(event);

static void set_and_reset(void *event) {
  ac_event_set(event);
  ac_event_reset(event);
}

Test(event, a_set_lets_every_waiter_go_in_order_even_if_it_is_reset_at_once) {
  ac_event_t *event = ac_event_new(loop);
  at_ms(10, set_and_reset, event);
  assert_ends(
      AC_GATHER(loop, 0, noted(ac_event_wait(event), "a"), noted(ac_event_wait(event), "b")), AC_OK,
      10);
  assert_trace("a@10 b@10");
  assert_ends(ac_wait_for_ms(ac_event_wait(event), 5), AC_TIMEOUT, 15);
  ac_event_set(event);
  ac_task_t *late = ac_event_wait(event);
  ac_event_unref(event);
  assert_ends(late, AC_OK, 15);
}

SUITE(semaphore);

static ac_task_t *hold(ac_semaphore_t *semaphore, int64_t ms, const char *word) {
  return ac_then(ac_then(ac_acquire(semaphore), note_step, (void *)word), sleep_step, NUMBER(ms));
}

Test(semaphore, permits_go_first_come_first_served) {
  ac_semaphore_t *two = ac_semaphore_new(loop, 2);
  ac_task_t *all = AC_GATHER(loop, 0, hold(two, 10, "a"), hold(two, 15, "b"), hold(two, 10, "c"),
                             hold(two, 1, "d"));
  ac_semaphore_unref(two);
  assert_ends(all, AC_OK, 20);
  assert_trace("a@0 b@0 c@10 d@15");
}

static STEP(release_and_acquire) {
  ac_result_clear(result);
  return ac_acquire(data);
}

Test(semaphore, a_races_loser_does_not_block_the_winners_next_step) {
  ac_semaphore_t *lock = ac_semaphore_new(loop, 1);
  ac_task_t *winner = ac_then(ac_acquire(lock), sleep_step, NUMBER(10));
  assert_ends(ac_then(AC_RACE(loop, winner, ac_acquire(lock)), release_and_acquire, lock), AC_OK,
              10);
  ac_semaphore_unref(lock);
}

static void add_two(void *semaphore) {
  cr_assert_eq(ac_semaphore_add(semaphore, 2), 0);
}

Test(semaphore, one_with_no_permits_waits_until_some_are_added) {
  ac_semaphore_t *permits = ac_semaphore_new(loop, 0);
  cr_assert_eq(ac_try_acquire(permits).error, UV_EAGAIN);
  at_ms(5, add_two, permits);
  ac_task_t *users[3];
  for (int i = 0; i < 3; i++) {
    users[i] = ac_with_permit(noted(ac_sleep_ms(loop, 10), "used"), permits);
  }
  assert_ends(ac_gather(loop, users, 3, 0), AC_OK, 25);
  assert_trace("used@15 used@15 used@25");
  ac_result_t permit = ac_try_acquire(permits);
  cr_assert(permit.status == AC_OK && ac_free_permits(permits) == 1);
  ac_result_clear(&permit);
  cr_assert(ac_free_permits(permits) == 2 && ac_semaphore_add(permits, SIZE_MAX) == UV_EINVAL);
  ac_semaphore_unref(permits);
}

SUITE(channel);

Test(channel, items_arrive_in_order_and_a_full_channel_makes_senders_wait) {
  for (size_t capacity = 0; capacity < 4; capacity++) {
    ac_channel_t *channel = ac_channel_new(loop, capacity);
    ac_task_t *sends[7];
    for (int i = 0; i < 7; i++) sends[i] = ac_spawn(ac_send(channel, ac_ok(i)));
    for (size_t received = 0; received < 7; received++) {
      drain();
      for (size_t i = 0; i < 7; i++) cr_assert_eq(ac_ended(sends[i]), i < received + capacity);
      cr_assert_eq(number_of(ac_receive(channel)), (int64_t)received);
    }
    assert_ends(ac_gather(loop, sends, 7, 0), AC_OK, 0);
    ac_channel_unref(channel);
  }
}

Test(channel, a_close_fails_senders_drops_their_values_and_lets_receivers_finish) {
  ac_channel_t *channel = ac_channel_new(loop, 1);
  number_of(ac_send(channel, ac_ok(1)));
  ac_task_t *waiting = ac_spawn(ac_send(channel, owned("waiting")));
  drain();
  ac_channel_close(channel);
  cr_assert_eq(error_of(waiting), UV_EPIPE);
  cr_assert_eq(error_of(ac_send(channel, owned("late"))), UV_EPIPE);
  assert_trace("waiting@0 late@0");
  cr_assert_eq(number_of(ac_receive(channel)), 1);
  cr_assert_eq(error_of(ac_receive(channel)), UV_EOF);
  ac_channel_unref(channel);
}

Test(channel, a_close_wakes_waiting_receivers) {
  ac_channel_t *channel = ac_channel_new(loop, 1);
  ac_task_t *receive = ac_spawn(ac_receive(channel));
  drain();
  ac_channel_close(channel);
  ac_channel_unref(channel);
  cr_assert_eq(error_of(receive), UV_EOF);
}

Test(channel, try_send_moves_the_item_only_if_it_succeeds_and_what_is_left_is_dropped) {
  ac_channel_t *channel = ac_channel_new(loop, 1);
  ac_result_t items[] = {owned("left"), owned("refused")};
  cr_assert(ac_try_send(channel, &items[0]) == 0 && !items[0].drop);
  cr_assert(ac_try_send(channel, &items[1]) == UV_EAGAIN && items[1].drop);
  ac_unref(ac_send(channel, owned("unsent")));
  ac_channel_unref(channel);
  drain();
  assert_trace("unsent@0 left@0");
}

static STEP(send_step) {
  return ac_send(data, ac_ok(7));
}

Test(channel, an_item_sent_at_a_receives_deadline_is_received_or_stays) {
  for (int sender_first = 0; sender_first < 2; sender_first++) {
    ac_channel_t *channel = ac_channel_new(loop, 1);
    ac_task_t *send = ac_then(ac_sleep_ms(loop, 10), send_step, channel);
    if (sender_first) ac_spawn(send);
    ac_task_t *receive = ac_spawn(ac_wait_for_ms(ac_receive(channel), 10));
    number_of(send);
    ac_result_t got = ac_run(receive);
    if (got.status == AC_TIMEOUT) got = ac_run(ac_wait_for_ms(ac_receive(channel), 0));
    cr_assert_eq(got.num, 7);
    ac_channel_unref(channel);
  }
}

/* ---- A and B wait. One wake-up comes, and A is cancelled, at every pair of turns. ---- */

SUITE(wake_up);

enum { EVENT, SEMAPHORE, RECEIVE, SEND, ROOM, KINDS };

static struct {
  ac_event_t *event;
  ac_semaphore_t *semaphore;
  ac_result_t permit;
  ac_channel_t *channel;
  ac_group_t *group;
  manual_t occupant;
} things;

static void make_things(int kind) {
  things.event = ac_event_new(loop);
  things.semaphore = ac_semaphore_new(loop, 1);
  things.permit = ac_run(ac_acquire(things.semaphore));
  things.channel = ac_channel_new(loop, kind == RECEIVE);
  things.group = ac_group_new(loop, 1, 0);
  ac_group_add(things.group, stoppable(&things.occupant));
}

static STEP(occupy) {
  ac_group_add(things.group, forever());
  return NULL;
}

static ac_task_t *new_waiter(int kind) {
  if (kind == EVENT) return ac_event_wait(things.event);
  if (kind == SEMAPHORE) return ac_acquire(things.semaphore);
  if (kind == RECEIVE) return ac_receive(things.channel);
  if (kind == SEND) return ac_send(things.channel, ac_ok(1));
  return ac_then(ac_group_room(things.group), occupy, NULL);
}

static void wake_one(int kind) {
  if (kind == EVENT) ac_event_set(things.event);
  if (kind == SEMAPHORE) ac_result_clear(&things.permit);
  if (kind == RECEIVE) cr_assert_eq(ac_try_send(things.channel, &(ac_result_t){.num = 1}), 0);
  if (kind == SEND) ac_detach(ac_receive(things.channel), NULL, NULL);
  if (kind == ROOM) settle_manual(&things.occupant);
}

static void free_things(void) {
  ac_event_unref(things.event);
  ac_result_clear(&things.permit);
  ac_semaphore_unref(things.semaphore);
  ac_channel_unref(things.channel);
  ac_group_close(things.group, NULL, NULL);
  drain();
}

static bool was_served(ac_task_t *waiter) {
  return ac_outcome(waiter).status == AC_OK;
}

static void try_order(int kind, int cancel_turn, bool cancel_first) {
  enum { WAKE_TURN = 2, TURNS = 6 };
  make_things(kind);
  ac_task_t *first = ac_spawn(new_waiter(kind));
  ac_task_t *second = ac_spawn(new_waiter(kind));
  for (int turn = 0; turn < TURNS; turn++) {
    if (turn == cancel_turn && cancel_first) ac_cancel(first);
    if (turn == WAKE_TURN) wake_one(kind);
    if (turn == cancel_turn && !cancel_first) ac_cancel(first);
    uv_run(&uv, UV_RUN_NOWAIT);
  }
  bool cancelled_before = cancel_turn < WAKE_TURN || (cancel_turn == WAKE_TURN && cancel_first);
  cr_assert(ac_ended(first) && !(cancelled_before && was_served(first)));
  cr_assert_eq(was_served(second), kind == EVENT || !was_served(first), "kind %d, turn %d", kind,
               cancel_turn);
  ac_unref(first);
  drain();
  if (kind == SEMAPHORE) cr_assert(was_served(second), "the permit was lost");
  ac_cancel(second);
  ac_unref(second);
  free_things();
}

Test(wake_up, a_cancel_at_any_turn_around_it_loses_nothing_and_strands_nobody) {
  for (int kind = 0; kind < KINDS; kind++) {
    for (int order = 0; order < 10; order++) try_order(kind, order / 2, order % 2);
  }
}

Test(channel, one_with_no_limit_grows_and_keeps_the_order) {
  ac_channel_t *channel = ac_channel_new(loop, AC_NO_LIMIT);
  for (int64_t sent = 0, got = 0; got < 5000; got++) {
    for (int i = 0; i < 3 && sent < 5000; i++) {
      cr_assert_eq(ac_try_send(channel, &(ac_result_t){.num = sent++}), 0);
    }
    cr_assert_eq(number_of(ac_receive(channel)), got);
  }
  ac_channel_unref(channel);
}

Test(channel, a_second_handle_keeps_it_for_a_step) {
  ac_channel_t *channel = ac_channel_new(loop, 1);
  ac_task_t *send = ac_then(ac_sleep_ms(loop, 1), send_step, channel);
  send = ac_defer(send, ac_channel_unref, ac_channel_ref(channel));
  ac_channel_unref(channel);
  assert_ends(send, AC_OK, 1);
}

/* Under ASan the memory is really freed, so that the report is ASan's. */
Test(channel, a_use_after_the_last_release_aborts_in_debug_mode, .signal = SIGABRT,
     .disabled = UNDER_ASAN) {
  reopen_loop((ac_loop_options_t){.debug = true});
  ac_channel_t *channel = ac_channel_new(loop, 1);
  ac_channel_unref(channel);
  ac_channel_t *takes_its_place = ac_channel_new(loop, 1);
  ac_channel_close(channel);
  ac_channel_unref(takes_its_place);
}

Test(channel, releasing_it_as_an_io_object_aborts, .signal = SIGABRT) {
  ac_run(ac_defer(ac_yield(loop), ac_io_unref, ac_channel_new(loop, 1)));
}

Test(channel, a_null_one_aborts, .signal = SIGABRT) {
  ac_try_send(NULL, &(ac_result_t){0});
}

Test(event, a_null_one_aborts, .signal = SIGABRT) {
  ac_event_set(NULL);
}

Test(semaphore, with_permit_holds_one_until_its_task_has_ended_and_passes_on_the_outcome) {
  ac_semaphore_t *lock = ac_semaphore_new(loop, 1);
  ac_task_t *holder = ac_spawn(ac_with_permit(cleaned_in(ok_after(10, 7), 5), lock));
  ac_task_t *never = noted(ac_call(loop, note_step, "began"), "cleaned");
  assert_ends(ac_wait_for_ms(ac_with_permit(never, lock), 1), AC_TIMEOUT, 1);
  ac_detach(ac_with_permit(ac_named(fail_after(1, 5), "inside"), lock), NULL, NULL);
  assert_ends(ac_with_permit(ac_yield(loop), lock), AC_OK, 16);
  cr_assert_eq(number_of(holder), 7);
  expect_report(AC_REPORT_ERROR, "inside: returned: nobody handled: error 5");
  assert_trace("cleaned@1");
  ac_semaphore_unref(lock);
}

Test(semaphore, a_permit_that_was_taken_goes_back_with_ac_release) {
  ac_semaphore_t *lock = ac_semaphore_new(loop, 1);
  ac_result_t got = ac_run(ac_acquire(lock));
  at_ms(5, ac_release, ac_take(&got));
  assert_ends(ac_acquire(lock), AC_OK, 5);
  ac_semaphore_unref(lock);
}

Test(channel, a_receive_without_waiting_takes_from_senders_but_not_from_receivers) {
  ac_result_t item;
  ac_channel_t *queue = ac_channel_new(loop, 1);
  cr_assert_eq(ac_try_receive(queue, &item), UV_EAGAIN);
  ac_task_t *sends =
      ac_spawn(AC_GATHER(loop, 0, ac_send(queue, ac_ok(1)), ac_send(queue, ac_ok(2))));
  settle_down();
  for (int i = 1; i <= 2; i++) {
    cr_assert_eq(ac_channel_count(queue), (size_t)(3 - i));
    cr_assert(ac_try_receive(queue, &item) == 0 && item.num == i);
  }
  assert_ends(sends, AC_OK, 0);
  ac_task_t *receive = ac_spawn(ac_receive(queue));
  settle_down();
  item = ac_ok(3);
  cr_assert(ac_try_send(queue, &item) == 0 && ac_try_receive(queue, &item) == UV_EAGAIN);
  cr_assert_eq(number_of(receive), 3);
  ac_channel_close(queue);
  cr_assert(ac_try_receive(queue, &item) == UV_EOF && item.error == UV_EOF);
  ac_channel_unref(queue);
}

static void take_one(void *queue) {
  ac_result_t item;
  cr_assert_eq(ac_try_receive(queue, &item), 0);
}

Test(channel, it_is_empty_once_each_item_has_been_taken_or_its_send_cancelled) {
  ac_channel_t *queue = ac_channel_new(loop, 0);
  assert_ends(ac_until_empty(queue), AC_OK, 0);
  ac_detach(ac_send(queue, ac_ok(1)), NULL, NULL);
  ac_detach(cancelled_at(20, ac_send(queue, ac_ok(2))), NULL, NULL);
  at_ms(10, take_one, queue);
  assert_ends(ac_wait_for_ms(ac_until_empty(queue), 5), AC_TIMEOUT, 5);
  assert_ends(ac_until_empty(queue), AC_OK, 20);
  ac_channel_unref(queue);
}

SUITE(condition);

static int stock;

static bool is_in_stock(void *data) {
  (void)data;
  return stock > 0;
}

static STEP(buy) {
  cr_assert_gt(stock--, 0);
  note(data);
  return NULL;
}

static void restock(void *condition) {
  stock++;
  ac_condition_notify(condition);
}

Test(condition, what_a_waiter_tested_is_still_true_in_its_step) {
  ac_condition_t *condition = ac_condition_new(loop);
  at_ms(10, restock, condition);
  at_ms(20, restock, condition);
  stock = 1;
  ac_task_t *buyers[4];
  char *names[] = {"a", "b", "c", "d"};
  for (int i = 0; i < 4; i++) {
    buyers[i] = ac_then(ac_condition_wait(condition, is_in_stock, NULL), buy, names[i]);
  }
  buyers[1] = ac_wait_for_ms(buyers[1], 5);
  assert_ends(ac_gather(loop, buyers, 4, AC_RETURN_EXCEPTIONS), AC_OK, 20);
  assert_trace("a@0 c@10 d@20");
  cr_assert_eq(error_of(ac_condition_wait(condition, NULL, NULL)), UV_EINVAL);
  ac_condition_unref(condition);
}

Test(condition, an_event_says_whether_it_is_set) {
  ac_event_t *event = ac_event_new(loop);
  cr_assert_not(ac_event_is_set(event));
  ac_event_set(event);
  cr_assert(ac_event_is_set(event));
  ac_event_unref(event);
}
