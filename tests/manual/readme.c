#include <signal.h>
#include <unistd.h>
#include <readme.inc>

#include "echo.h"
#include "support/hosts.h"
#include "support/sockets.h"

REAL_TIME_SUITE(readme);

ac_task_t *echo(const ac_client_t *client) {
  return handle(client);
}

Test(readme, the_server_outlives_bad_clients_and_loses_no_reply_at_a_signal) {
  enum { LINES = 10000 };
  static char lines[2 * LINES + 1];
  ac_listener_t *listener = listen_on_loopback();
  int port = ac_io_port(listener);
  ac_token_t *draining = ac_token_new(loop, NULL);
  ac_task_t *server = ac_serve(listener, echo, NULL, &(ac_serve_options_t){.draining = draining});
  server = ac_spawn(ac_with_shutdown(
      server, draining, &(ac_shutdown_options_t){.drain_ms = 10000, .on_signals = true}));
  ac_token_unref(draining);
  int clients[3];
  for (int i = 0; i < 3; i++) {
    clients[i] = connect_to_port(port);
    send_text(clients[i], "hi\nha");
    assert_gets(clients[i], "hi\n");
  }
  reset_socket(clients[0]);
  while (!report_count) number_of(ac_sleep_ms(loop, 1));
  expect_report(AC_REPORT_ERROR, "ECONNRESET");
  raise(SIGTERM);
  number_of(ac_sleep_ms(loop, 5));
  send_text(clients[1], "lf\n");
  assert_gets(clients[1], "half\n");
  assert_gets(clients[1], "");
  for (int i = 0; i < 2 * LINES; i++) lines[i] = "x\n"[i % 2];
  send_text(clients[2], lines);
  number_of(server);
  cr_assert_eq(recv(clients[2], lines, 2, MSG_WAITALL), 2);
  cr_assert_eq(recv(clients[2], lines, sizeof lines, MSG_WAITALL), 2 * LINES);
  close(clients[1]), close(clients[2]);
}

SIMULATED_SUITE(simulated_readme);

static ac_task_t *two_lines(ac_loop_t *on, void *service) {
  static const turn_t turns[] = {{"one\n", "one\n"}, {"two\n", "two\n"}, {0}};
  ac_detach(ac_sim_host(on, "web", run_service, service), NULL, NULL);
  return talk(on, &(talk_t){.host = "web", .turns = turns});
}

Test(simulated_readme, the_server_survives_every_fault) {
  ac_sim_options_t options = {.seeds = 50, .faults = AC_SIM_ALL, .host = "web"};
  cr_assert_gt(assert_clean(two_lines, &(service_t){.handler = handle}, &options), 150);
}
