#include <string.h>

#include "support/sockets.h"

REAL_TIME_SUITE(udp);

static ac_udp_t *open_udp(struct sockaddr_in *address) {
  ac_udp_t *udp = NULL;
  cr_assert_eq(ac_udp_open(loop, "127.0.0.1", 0, &udp), 0);
  uv_ip4_addr("127.0.0.1", ac_io_port(udp), address);
  return udp;
}

Test(udp, datagrams_wait_through_a_cancel_and_come_one_by_one) {
  char got[4];
  struct sockaddr_in to;
  struct sockaddr_in own;
  struct sockaddr_storage from;
  ac_udp_t *receiver = open_udp(&to);
  ac_udp_t *sender = open_udp(&own);
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_udp_receive(receiver, got, 4, NULL), 1)).status,
               AC_TIMEOUT);
  cr_assert_not(uv_loop_alive(&uv));
  for (int size = 0; size <= 5; size++) {
    cr_assert_eq(number_of(ac_udp_send(sender, "abcde", size, (struct sockaddr *)&to)), size);
  }
  for (int size = 0; size < 5; size++) {
    cr_assert_eq(number_of(ac_udp_receive(receiver, got, 4, &from)), size);
  }
  cr_assert(memcmp(got, "abcd", 4) == 0 && ((struct sockaddr_in *)&from)->sin_port == own.sin_port);
  cr_assert_eq(error_of(ac_udp_receive(receiver, got, 4, NULL)), UV_EMSGSIZE);
  ac_io_unref(receiver);
  ac_io_unref(sender);
}

static STEP(ask) {
  static char reply[8];
  return AC_GATHER(on, 0, ac_catch(ac_udp_send(data, "?", 1, NULL), ok_step, NULL),
                   ac_wait_for_ms(ac_udp_receive(data, reply, sizeof reply, NULL), 20));
}

Test(udp, a_retry_loop_survives_a_port_that_refuses) {
  struct sockaddr_in dead;
  struct sockaddr_in own;
  ac_udp_t *udp = open_udp(&own);
  number_of(ac_io_close(open_udp(&dead)));
  cr_assert_eq(uv_udp_connect((uv_udp_t *)ac_io_handle(udp), (struct sockaddr *)&dead), 0);
  ac_retry_options_t options = {.attempts = 10, .delay_ms = 1, .max_delay_ms = 1};
  /* On Windows, libuv ignores a refusal. */
  cr_assert_eq(ac_run(ac_retry(loop, ask, udp, &options)).error,
               ON_WINDOWS ? UV_ETIMEDOUT : UV_ECONNREFUSED);
  ac_io_unref(udp);
}

Test(udp, bad_arguments_and_a_closed_socket_are_refused) {
  char got[4];
  struct sockaddr_in own;
  ac_udp_t *udp = open_udp(&own);
  ac_udp_t *second = NULL;
  cr_assert_eq(ac_udp_open(loop, "127.0.0.1", ac_io_port(udp), &second), UV_EADDRINUSE);
  cr_assert_eq(ac_udp_open(loop, "name", 0, &second), UV_EINVAL);
  cr_assert_eq(error_of(ac_udp_receive(udp, got, 0, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_udp_send(udp, "x", 1, &(struct sockaddr){.sa_family = AF_UNIX})),
               UV_EINVAL);
  cr_assert_eq(error_of(ac_udp_send(udp, "x", 1, NULL)), UV_EDESTADDRREQ);
  ac_task_t *waiting = ac_spawn(ac_udp_receive(udp, got, 4, NULL));
  number_of(ac_io_close(ac_io_ref(udp)));
  cr_assert_eq(error_of(waiting), UV_EBADF);
  cr_assert_eq(error_of(ac_udp_send(udp, "x", 1, (struct sockaddr *)&own)), UV_EBADF);
  ac_io_unref(udp);
}

static void count_turn(uv_check_t *check) {
  increment(check->data);
}

static STEP(receive_next) {
  static int got = -1;
  static int expected;
  if (result->num) cr_assert_eq(got, expected++);
  return expected < 200 ? ac_udp_receive(data, &got, sizeof got, NULL) : NULL;
}

Test(udp, a_burst_goes_and_comes_in_order_in_few_turns) {
  static int numbers[200];
  ac_task_t *sends[200];
  struct sockaddr_in to;
  ac_udp_t *udp = open_udp(&to);
  for (int i = 0; i < 200; i++) {
    numbers[i] = i;
    sends[i] = ac_udp_send(udp, &numbers[i], sizeof(int), (struct sockaddr *)&to);
  }
  int turns = 0;
  uv_check_t check = {.data = &turns};
  uv_check_init(&uv, &check);
  uv_check_start(&check, count_turn);
  number_of(ac_then(ac_gather(loop, sends, 200, 0), task_step, ac_repeat(loop, receive_next, udp)));
  cr_assert_lt(turns, 25);
  uv_close((uv_handle_t *)&check, NULL);
  ac_io_unref(udp);
  drain();
}
