#include <sys/socket.h>
#include <unistd.h>
#include <existing-server.inc>

#include "support/sockets.h"

SUITE(migration);

static void give_buffer(uv_handle_t *handle, size_t size, uv_buf_t *buffer) {
  static char bytes[1];
  *buffer = uv_buf_init(bytes, 1);
}

/* Each byte is a request, which takes 50 ms for each step that it is past 'a'. */
static void on_read(uv_stream_t *tcp, ssize_t size, const uv_buf_t *buffer) {
  if (size < 0) hang_up((connection_t *)tcp);
  if (size > 0) {
    on_request((connection_t *)tcp, noted(ok_after(50 * (*buffer->base - 'a'), 0), "query"));
  }
}

static connection_t *accept_client(int *peer) {
  ac_listener_t *listener = listen_on_loopback();
  connection_t *connection = calloc(1, sizeof *connection);
  uv_os_fd_t listening = -1;
  *peer = connect_to_port(ac_io_port(listener));
  uv_fileno(ac_io_handle(listener), &listening);
  uv_tcp_init(&uv, &connection->tcp);
  cr_assert_eq(uv_tcp_open(&connection->tcp, accept(listening, NULL, NULL)), 0);
  ac_io_unref(listener);
  return connection;
}

static connection_t *read_by_callbacks(int *peer, const char *requests) {
  connection_t *connection = accept_client(peer);
  uv_read_start((uv_stream_t *)&connection->tcp, give_buffer, on_read);
  cr_assert_eq(on_accepted(loop, connection), 0);
  send_text(*peer, requests);
  settle_down();
  return connection;
}

static void count_report(const ac_report_t *report, void *count) {
  ++*(int *)count;
}

/* The page's code closes its loop, so that is not the fixture's, which this returns. */
static ac_loop_t *swap_loop(int *reports) {
  ac_loop_t *fixtures = loop;
  cr_assert_eq(
      ac_loop_new(
          &uv, &(ac_loop_options_t){.virtual_time = true, .report = count_report, .data = reports},
          &loop),
      0);
  return fixtures;
}

static server_t new_server(void) {
  return (server_t){loop, ac_token_new(loop, NULL), ac_group_new(loop, AC_NO_LIMIT, AC_KEEP_GOING)};
}

static void assert_sent(int peer, const char *expected) {
  char got[64] = "";
  cr_assert_geq(recv(peer, got, sizeof got - 1, MSG_WAITALL), 0);
  cr_assert_str_eq(got, expected);
  close(peer);
}

Test(migration, step_1_answers_in_time_or_not_and_a_hang_up_cancels_the_rest) {
  int peer = -1;
  connection_t *connection = read_by_callbacks(&peer, "bz");
  number_of(ac_sleep_ms(loop, 250));
  send_text(peer, "z");
  settle_down();
  cr_assert(uv_has_ref((uv_handle_t *)&connection->tcp));
  cr_assert_eq(error_of(ac_read(connection->output, &(char){0}, 1)), UV_EBUSY);
  shutdown(peer, SHUT_WR);
  drain();
  assert_trace("query@50 query@200 query@250");
  assert_sent(peer, "done\nfailed\n");
}

Test(migration, steps_2_and_3_finish_requests_before_the_loop_closes) {
  int peers[4];
  int reports = 0;
  ac_loop_t *fixtures = swap_loop(&reports);
  server_t server = new_server();
  enrol(&server, read_by_callbacks(&peers[0], ""));
  enrol(&server, read_by_callbacks(&peers[1], "d"));
  connection_t *leaving = read_by_callbacks(&peers[2], "z");
  enrol(&server, leaving);
  cr_assert_eq(serve_as_task(&server, (uv_stream_t *)&accept_client(&peers[3])->tcp), 0);
  send_text(peers[3], "hello\n");
  shutdown(peers[3], SHUT_WR);
  begin_shutdown(&server);
  hang_up(leaving); /* in the same step as the drain */
  drain();
  loop = fixtures;
  cr_assert_eq(reports, 0);
  const char *const replies[] = {"", "done\n", "", "hello\n"};
  for (int i = 0; i < 4; i++) assert_sent(peers[i], replies[i]);
}

Test(migration, a_close_is_bounded_although_peers_do_not_read) {
  static char large[8 << 20];
  int peers[2];
  int reports = 0;
  int closes = 0;
  ac_loop_t *fixtures = swap_loop(&reports);
  ac_stream_t *streams[] = {paired_stream(&peers[0]), paired_stream(&peers[1])};
  for (int i = 0; i < 2; i++) cr_assert_eq(ac_try_put(streams[i], large, sizeof large), 0);
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = 1000000, .total_ms = 1000000});
  ac_io_unref(streams[0]);
  close_within(loop, 5, increment, &closes);
  drain();
  loop = fixtures;
  cr_assert(closes == 1 && reports == 2);
  ac_io_unref(streams[1]);
  close(peers[0]), close(peers[1]);
}
