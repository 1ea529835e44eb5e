/* A race takes nothing from its losers. */
#include <signal.h>
#include <unistd.h>

#include "support/sockets.h"

SUITE(losers);

static ac_channel_t *channels[3];
static int cleanups;

static void open_channels(size_t capacity) {
  for (int i = 0; i < 3; i++) channels[i] = ac_channel_new(loop, capacity);
}

static void release_channels(void) {
  for (int i = 0; i < 3; i++) ac_channel_unref(channels[i]);
}

static STEP(pass_through) {
  return ac_ready(on, *result);
}

typedef enum { RACE, ANY, WRAPPED, NESTED, WITH_STEPS, SHAPES } shape_t;

static ac_task_t *select_of(shape_t shape, ac_task_t *a, ac_task_t *b, ac_task_t *c) {
  if (shape == ANY) return AC_ANY(loop, 0, a, b, c);
  if (shape == WRAPPED) {
    a = ac_catch(ac_named(ac_wait_for(a, 9), "a"), note_step, "caught");
    b = ac_defer(ac_wait_for_idle_ms(b, 9000), increment, &cleanups);
  }
  if (shape == NESTED) {
    return AC_RACE(loop, ac_wait_for(AC_ANY(loop, 0, a, b, cleaned_in(forever(), 1)), 9), c);
  }
  if (shape == WITH_STEPS) {
    return AC_RACE(loop, ac_then(a, pass_through, NULL), ac_then(b, pass_through, NULL), c);
  }
  return AC_RACE(loop, a, b, c);
}

typedef struct {
  shape_t shape;
  int next[3], left;
} tally_t;

static STEP(select_next) {
  tally_t *tally = data;
  if (result->num) {
    int which = (int)(result->num % 3);
    cr_assert_eq(result->num / 3, ++tally->next[which], "shape %d", tally->shape);
    if (!--tally->left) return NULL;
  }
  return select_of(tally->shape, ac_receive(channels[0]), ac_receive(channels[1]),
                   ac_receive(channels[2]));
}

enum { ITEMS = 3000 };

static STEP(send_next) {
  int *sent = data;
  *sent += 3;
  return *sent / 3 > ITEMS ? NULL : ac_send(channels[*sent % 3], ac_ok(*sent));
}

/* With a large capacity the receiver is one long chain, whose turns and batches end everywhere. */
Test(losers, every_item_of_channels_that_are_fed_together_arrives_in_order) {
  const size_t capacities[] = {0, 1, 64, AC_NO_LIMIT};
  for (int i = 0; i < 4 * SHAPES; i++) {
    open_channels(capacities[i % 4]);
    int sent[] = {0, 1, 2};
    tally_t tally = {.shape = (shape_t)(i / 4), .left = 3 * ITEMS};
    ac_task_t *senders =
        AC_GATHER(loop, 0, ac_repeat(loop, send_next, &sent[0]),
                  ac_repeat(loop, send_next, &sent[1]), ac_repeat(loop, send_next, &sent[2]));
    ac_result_t all = ac_run(AC_GATHER(loop, 0, ac_repeat(loop, select_next, &tally), senders));
    cr_assert(all.status == AC_OK && !tally.left, "case %d", i);
    ac_result_clear(&all);
    release_channels();
  }
}

static void try_send_number(ac_channel_t *channel, int64_t number, int expected) {
  ac_result_t item = ac_ok(number);
  cr_assert_eq(ac_try_send(channel, &item), expected);
}

Test(losers, an_item_that_try_send_gave_to_a_loser_stays_in_a_channel_with_no_capacity) {
  open_channels(0);
  ac_task_t *race = ac_spawn(AC_RACE(loop, ac_receive(channels[0]), ac_receive(channels[1])));
  settle_down();
  for (int i = 0; i < 2; i++) try_send_number(channels[i], 1 + i, 0);
  try_send_number(channels[1], 3, UV_EAGAIN);
  cr_assert_eq(number_of(race), 1);
  try_send_number(channels[1], 3, UV_EAGAIN);
  cr_assert_eq(number_of(ac_receive(channels[1])), 2);
  release_channels();
}

Test(losers, a_losers_item_goes_to_the_next_in_line) {
  open_channels(1);
  ac_task_t *race = ac_spawn(AC_RACE(loop, ac_receive(channels[0]), ac_receive(channels[1])));
  ac_task_t *next = ac_spawn(ac_receive(channels[1]));
  settle_down();
  for (int i = 0; i < 2; i++) try_send_number(channels[i], 1 + i, 0);
  cr_assert(number_of(race) == 1 && number_of(next) == 2);
  release_channels();
}

Test(losers, a_child_that_ended_before_the_race_began_has_won_before_anything_is_taken) {
  open_channels(1);
  ac_task_t *early = ac_spawn(ok_after(1, 1));
  number_of(ac_sleep_ms(loop, 2));
  try_send_number(channels[0], 2, 0);
  cr_assert_eq(number_of(AC_RACE(loop, ac_receive(channels[0]), early)), 1);
  cr_assert_eq(number_of(ac_receive(channels[0])), 2);
  release_channels();
}

Test(losers, a_tie_with_any_other_cancel_still_delivers) {
  open_channels(1);
  ac_task_t *race = ac_spawn(AC_RACE(loop, ac_receive(channels[0]), ac_receive(channels[1])));
  settle_down();
  for (int i = 0; i < 2; i++) try_send_number(channels[i], 1 + i, 0);
  ac_cancel(race);
  cr_assert(number_of(race) == 1 && number_of(ac_receive(channels[1])) == 2);
  release_channels();
}

Test(losers, first_completed_tells_who_won) {
  open_channels(1);
  ac_task_t *first = ac_spawn(AC_GATHER(loop, AC_FIRST_COMPLETED, ac_receive(channels[0]),
                                        ac_receive(channels[1]), cleaned_in(forever(), 5)));
  settle_down();
  for (int i = 2; i--;) try_send_number(channels[i], 1 + i, 0);
  ac_result_t all = ac_run(cancelled_at(1, first));
  const ac_result_t *at = ((ac_outcomes_t *)all.ptr)->at;
  cr_assert(at[0].status == AC_CANCELLED && at[1].num == 2 && at[2].status == AC_CANCELLED);
  ac_result_clear(&all);
  cr_assert_eq(number_of(ac_receive(channels[0])), 1);
  assert_ends(cancelled_at(1, AC_GATHER(loop, AC_FIRST_COMPLETED, forever())), AC_CANCELLED, 6);
  cr_assert_eq(error_of(ac_gather(loop, NULL, 0, AC_FIRST_COMPLETED)), UV_EINVAL);
  release_channels();
}

/* Both waits begin, `feed` makes both ready in one turn, and the loser's item is
 * there afterwards. */
static void check_both_arrive(ac_task_t *(*wait)(int which), void (*feed)(int which)) {
  ac_task_t *race = ac_spawn(AC_GATHER(loop, AC_FIRST_COMPLETED, wait(0), wait(1)));
  settle_down();
  for (int i = 0; i < 2; i++) feed(i);
  ac_result_t all = ac_run(race);
  const ac_result_t *at = ((ac_outcomes_t *)all.ptr)->at;
  cr_assert((at[0].status == AC_OK) != (at[1].status == AC_OK));
  assert_ends(ac_wait_for_ms(wait(at[0].status == AC_OK), 0), AC_OK, 0);
  ac_result_clear(&all);
}

#ifndef _WIN32 /* where the peers would need other calls */

static void *objects[2];
static int peers[2];
static char bytes[8192];

static void release_objects(void) {
  for (int i = 0; i < 2; i++) {
    ac_io_unref(objects[i]);
    if (peers[i]) close(peers[i]);
  }
}

static ac_task_t *read_of(int which) {
  return ac_read(objects[which], bytes, sizeof bytes);
}

static void send_to(int which) {
  send_text(peers[which], "x");
}

Test(losers, bytes_stay_in_their_stream) {
  for (int i = 0; i < 2; i++) objects[i] = paired_stream(&peers[i]);
  check_both_arrive(read_of, send_to);
  release_objects();
}

static ac_task_t *accept_of(int which) {
  return ac_accept(objects[which]);
}

static void connect_to(int which) {
  peers[which] = connect_to_port(ac_io_port(objects[which]));
}

Test(losers, a_connection_stays_with_its_listener) {
  for (int i = 0; i < 2; i++) objects[i] = listen_on_loopback();
  check_both_arrive(accept_of, connect_to);
  release_objects();
}

static ac_task_t *datagram_of(int which) {
  return ac_udp_receive(objects[which], bytes, sizeof bytes, NULL);
}

static void send_datagram(int which) {
  struct sockaddr_in to;
  uv_ip4_addr("127.0.0.1", ac_io_port(objects[which]), &to);
  peers[which] = socket(AF_INET, SOCK_DGRAM, 0);
  cr_assert_eq(sendto(peers[which], "x", 1, 0, (struct sockaddr *)&to, sizeof to), 1);
}

Test(losers, a_datagram_stays_with_its_socket) {
  for (int i = 0; i < 2; i++) {
    cr_assert_eq(ac_udp_open(loop, "localhost", 0, (ac_udp_t **)&objects[i]), 0);
  }
  check_both_arrive(datagram_of, send_datagram);
  release_objects();
}

static ac_task_t *signal_of(int which) {
  return ac_signal_wait(objects[which]);
}

static void raise_signal(int which) {
  raise(which ? SIGUSR2 : SIGUSR1);
}

Test(losers, a_signal_stays_with_its_catcher) {
  for (int i = 0; i < 2; i++) {
    cr_assert_eq(ac_signal_open(loop, i ? SIGUSR2 : SIGUSR1, (ac_signal_t **)&objects[i]), 0);
  }
  check_both_arrive(signal_of, raise_signal);
  release_objects();
}

#endif

static manual_t sources[2];
static int in_stock[2];

static void take_from_stock(ac_task_t *promise, void *source) {
  int *stock = &in_stock[(manual_t *)source - sources];
  if (*stock) ac_settle(promise, ac_ok((*stock)--));
}

static void offer_stock(int which) {
  in_stock[which]++;
  ac_offer(sources[which].promise, take_from_stock);
}

Test(losers, a_promise_of_the_programs_can_be_offered_an_item) {
  ac_task_t *race = ac_spawn(AC_RACE(loop, stoppable(&sources[0]), stoppable(&sources[1])));
  settle_down();
  ac_offer(sources[1].promise, take_from_stock); /* it finds nothing, and waits on */
  settle_down();
  for (int i = 0; i < 2; i++) offer_stock(i);
  cr_assert(number_of(race) == 1 && !in_stock[0] && in_stock[1] && sources[1].cancels == 1);
}
