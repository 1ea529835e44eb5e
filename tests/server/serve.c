#include <unistd.h>

#include "manual/echo.h"
#include "support/sockets.h"

REAL_TIME_SUITE(serve);

static int served, serving;

static void leave(void *data) {
  (void)data;
  serving--;
}

static ac_task_t *counted_echo(const ac_client_t *client) {
  served++, serving++;
  return ac_defer(echo(client), leave, NULL);
}

static int port;

static ac_task_t *start(ac_serve_options_t options) {
  ac_listener_t *listener = listen_on_loopback();
  port = ac_io_port(listener);
  return ac_spawn(ac_serve(listener, counted_echo, NULL, &options));
}

static void stop(ac_task_t *server) {
  ac_cancel(server);
  cr_assert_eq(ac_run(server).status, AC_CANCELLED);
}

static int greeted_client(void) {
  int client = connect_to_port(port);
  send_text(client, "hi\n");
  assert_gets(client, "hi\n");
  return client;
}

Test(serve, at_a_drain_the_idle_leave_and_a_begun_request_is_finished) {
  ac_token_t *draining = ac_token_new(loop, NULL);
  ac_task_t *server = start((ac_serve_options_t){.draining = draining});
  int idle = greeted_client();
  int busy = greeted_client();
  send_text(busy, "ha");
  ac_token_cancel(draining);
  ac_token_unref(draining);
  assert_gets(idle, "");
  cr_assert_eq(error_of(ac_tcp_connect(loop, "127.0.0.1", port)), UV_ECONNREFUSED);
  cr_assert_not(ac_ended(server));
  send_text(busy, "lf\n");
  assert_gets(busy, "half\n");
  assert_gets(busy, "");
  number_of(server);
  close(idle), close(busy);
}

Test(serve, connections_beyond_the_limit_wait_for_a_place) {
  ac_task_t *server = start((ac_serve_options_t){.max_connections = 1});
  int first = greeted_client();
  int second = connect_to_port(port);
  send_text(second, "next\n");
  number_of(ac_sleep_ms(loop, 20));
  cr_assert_eq(served, 1);
  close(first);
  assert_gets(second, "next\n");
  stop(server);
  cr_assert_eq(serving, 0);
  close(second);
}

Test(serve, a_failed_handler_is_reported_and_the_others_go_on) {
  ac_task_t *server = start((ac_serve_options_t){0});
  int good = greeted_client();
  int bad = connect_to_port(port);
  for (int i = 0; i < 30; i++) send_text(bad, "too long, ");
  assert_gets(bad, "");
  expect_report(AC_REPORT_ERROR, "EMSGSIZE");
  send_text(good, "still\n");
  assert_gets(good, "still\n");
  stop(server);
  close(good), close(bad);
}

Test(serve, out_of_descriptors_it_reports_once_serves_its_clients_and_recovers) {
  ac_task_t *server = start((ac_serve_options_t){0});
  int early = greeted_client();
  int late = connect_to_port(port);
  send_text(late, "late\n");
  exhaust_descriptors();
  number_of(ac_sleep_ms(loop, 150));
  send_text(early, "early\n");
  assert_gets(early, "early\n");
  cr_assert(served == 1 && report_count == 1);
  forget_reports();
  restore_descriptors();
  assert_gets(late, "late\n");
  stop(server);
  close(early), close(late);
}

Test(serve, only_shared_listeners_share_a_port) {
  ac_listener_t *listeners[3] = {0};
  cr_assert_eq(ac_tcp_listen_shared(loop, "localhost", 0, &listeners[0]), 0);
  port = ac_io_port(listeners[0]);
  cr_assert_eq(ac_tcp_listen_shared(loop, "localhost", port, &listeners[1]), 0);
  cr_assert_eq(ac_tcp_listen(loop, "localhost", port, &listeners[2]), UV_EADDRINUSE);
  ac_task_t *both = ac_spawn(AC_GATHER(loop, 0, ac_serve(listeners[0], counted_echo, NULL, NULL),
                                       ac_serve(listeners[1], counted_echo, NULL, NULL)));
  for (int i = 0; i < 20; i++) close(greeted_client());
  stop(both);
}

Test(serve, bad_arguments_fail_and_close_the_listener) {
  ac_listener_t *listener = listen_on_loopback();
  port = ac_io_port(listener);
  cr_assert_eq(error_of(ac_serve(listener, NULL, NULL, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_tcp_connect(loop, "127.0.0.1", port)), UV_ECONNREFUSED);
}
