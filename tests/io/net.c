#include <errno.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/resolver.h"
#include "support/sockets.h"

REAL_TIME_SUITE(net);

static ac_stream_t *stream_of(ac_task_t *task) {
  ac_result_t result = ac_run(task);
  cr_assert_eq(result.status, AC_OK, "error %d", result.error);
  return ac_take(&result);
}

static void check_talks(ac_listener_t *listener, ac_task_t *connect) {
  char got[4];
  ac_stream_t *client = stream_of(connect);
  ac_stream_t *server = stream_of(ac_accept(listener));
  number_of(ac_write(client, "ping", 4));
  cr_assert(number_of(ac_read_exactly(server, got, 4)) == 4 && memcmp(got, "ping", 4) == 0);
  ac_io_unref(client);
  ac_io_unref(server);
}

Test(net, numbers_connect_without_the_resolver) {
  const char *hosts[] = {"127.0.0.1", "::1", "[::1]"};
  for (int i = 0; i < 3; i++) {
    ac_listener_t *listener = NULL;
    int error = ac_tcp_listen(loop, hosts[i], 0, &listener);
    if (i && (error == UV_EADDRNOTAVAIL || error == UV_EAFNOSUPPORT)) {
      cr_skip_test("no IPv6 on loopback");
    }
    check_talks(listener, ac_tcp_connect(loop, hosts[i], ac_io_port(listener)));
    ac_io_unref(listener);
  }
  cr_assert_eq(lookups_begun, 0);
}

Test(net, a_pipe_connects_by_its_path) {
  char path[200];
  ac_listener_t *listener = NULL;
  snprintf(path, sizeof path, "%s/asynccancel-%d", P_tmpdir, (int)getpid());
  cr_assert_eq(ac_pipe_listen(loop, path, &listener), 0);
  check_talks(listener, ac_pipe_connect(loop, path));
  cr_assert_eq(ac_io_port(listener), UV_ENOTSUP);
  number_of(ac_io_close(listener));
  cr_assert_eq(error_of(ac_pipe_connect(loop, path)), UV_ENOENT);

  memset(path, 'x', sizeof path - 1);
  path[sizeof path - 1] = '\0';
  cr_assert_eq(error_of(ac_pipe_connect(loop, path)), UV_ENAMETOOLONG);
  cr_assert_eq(ac_pipe_listen(loop, "", &listener), UV_EINVAL);
}

Test(net, the_programs_own_handle_can_listen) {
  uv_tcp_t tcp = {.data = &uv};
  struct sockaddr_in address;
  ac_listener_t *listener = NULL;
  uv_ip4_addr("127.0.0.1", 0, &address);
  uv_tcp_init(&uv, &tcp);
  uv_tcp_bind(&tcp, (struct sockaddr *)&address, 0);
  cr_assert_eq(ac_listener_wrap(loop, (uv_stream_t *)&tcp, NULL, &listener), 0);
  check_talks(listener, ac_tcp_connect(loop, "127.0.0.1", ac_io_port(listener)));
  number_of(ac_io_close(listener));
  cr_assert(uv_is_closing((uv_handle_t *)&tcp) && tcp.data == &uv);
}

Test(net, bad_addresses_are_refused) {
  ac_listener_t *listener = listen_on_loopback();
  ac_listener_t *second = listener;
  cr_assert_eq(ac_tcp_listen(loop, "127.0.0.1", ac_io_port(listener), &second), UV_EADDRINUSE);
  cr_assert_null(second);
  cr_assert_eq(ac_tcp_listen(loop, "[", 0, &second), UV_EINVAL);
  cr_assert_eq(ac_tcp_listen(loop, "127.0.0.1", 65536, &second), UV_EINVAL);
  cr_assert_eq(error_of(ac_tcp_connect(loop, "", 1)), UV_EINVAL);
  cr_assert_eq(error_of(ac_tcp_connect(loop, "127.0.0.1", -1)), UV_EINVAL);
  cr_assert_eq(error_of(ac_tcp_connect(loop, "nowhere", 1)), UV_EAI_NONAME);
  ac_io_unref(listener);
}

static STEP(count_sockets) {
  return ac_ready(on, ac_ok(count_handles(UV_TCP)));
}

Test(net, a_connect_that_times_out_or_is_refused_has_closed_its_handle) {
  black_hole_t hole = open_black_hole("127.0.0.1", 0);
  ac_task_t *connect = ac_tcp_connect(loop, "127.0.0.1+127.0.0.1", hole.port);
  cr_assert_eq(number_of(ac_catch(ac_wait_for_ms(connect, 300), count_sockets, NULL)), 0);
  cr_assert_geq(elapsed_ms(), 300);
  close_black_hole(&hole);
  connect = ac_tcp_connect(loop, "127.0.0.1", hole.port);
  cr_assert_eq(number_of(ac_catch(connect, count_sockets, NULL)), 0);
}

Test(net, the_next_address_is_tried_after_a_refusal_or_a_quarter_second) {
  ac_listener_t *listener = listen_on_loopback();
  int port = ac_io_port(listener);
  black_hole_t hole = open_black_hole("127.0.0.2", port);
  check_talks(listener, ac_tcp_connect(loop, "::1+127.0.0.3+127.0.0.2+127.0.0.1", port));
  cr_assert_geq(elapsed_ms(), 250);
  close_black_hole(&hole);
  number_of(ac_io_close(listener));
  drain();
  cr_assert_eq(count_handles(UV_TCP), 0);

  ac_detach(ac_tcp_connect(loop, "127.0.0.1+127.0.0.2", port), NULL, NULL);
  drain();
  expect_report(AC_REPORT_ERROR, "ECONNREFUSED");
}

Test(net, the_families_take_turns) {
  ac_listener_t *four = NULL;
  ac_listener_t *six = NULL;
  if (ac_tcp_listen(loop, "::1", 0, &six) != 0) cr_skip_test("no IPv6 on loopback");
  cr_assert_eq(ac_tcp_listen(loop, "127.0.0.1", ac_io_port(six), &four), 0);
  check_talks(six, ac_tcp_connect(loop, "127.0.0.2+127.0.0.1+::1", ac_io_port(six)));
  ac_io_unref(four);
  ac_io_unref(six);
}

Test(net, a_lookup_gives_every_address_with_the_port) {
  ac_result_t found = ac_run(ac_resolve(loop, "::1+127.0.0.9", 443));
  const ac_addresses_t *addresses = found.ptr;
  cr_assert(addresses->count == 2 && addresses->at[0].ss_family == AF_INET6);
  cr_assert_eq(ntohs(((struct sockaddr_in *)&addresses->at[1])->sin_port), 443);
  ac_result_clear(&found);
}

Test(net, a_cancelled_accept_loses_no_connection) {
  enum { CLIENTS = 8 };
  int clients[CLIENTS];
  ac_listener_t *listener = listen_on_loopback();
  for (int i = 0; i < CLIENTS; i++) {
    ac_task_t *accept = ac_spawn(ac_accept(listener));
    if (!i) settle_down();
    clients[i] = connect_to_port(ac_io_port(listener));
    ac_cancel(accept);
    cr_assert_eq(ac_run(accept).status, AC_CANCELLED);
  }
  cr_assert_not(uv_loop_alive(&uv));
  for (int i = 0; i < CLIENTS; i++) {
    ac_stream_t *stream = stream_of(ac_accept(listener));
    number_of(ac_write(stream, "x", 1));
    cr_assert_eq(read(clients[i], &(char){0}, 1), 1);
    ac_io_unref(stream);
    close(clients[i]);
  }
  ac_task_t *waiting = ac_spawn(ac_accept(listener));
  number_of(ac_io_close(listener));
  cr_assert_eq(error_of(waiting), UV_EBADF);
}

Test(net, a_reset_tells_the_peer_that_the_transfer_broke) {
  ac_listener_t *listener = listen_on_loopback();
  int client = connect_to_port(ac_io_port(listener));
  ac_stream_t *stream = stream_of(ac_accept(listener));
  ac_reset_on_close(stream);
  number_of(ac_io_close(stream));
  cr_assert(read(client, &(char){0}, 1) == -1 && errno == ECONNRESET);
  close(client);
  ac_io_unref(listener);
}

Test(net, closing_the_loop_closes_objects_that_are_still_held) {
  ac_listener_t *listener = listen_on_loopback();
  ac_stream_t *stream = stream_of(ac_tcp_connect(loop, "127.0.0.1", ac_io_port(listener)));
  begin_closing();
  drain();
  cr_assert(loop_closed && count_handles(UV_TCP) == 0);
  ac_io_unref(stream);
  ac_io_unref(listener);
}

static ac_stream_t *reset_after(const char *last_words) {
  ac_listener_t *listener = listen_on_loopback();
  int client = connect_to_port(ac_io_port(listener));
  ac_stream_t *stream = stream_of(ac_accept(listener));
  send_text(client, last_words);
  reset_socket(client);
  ac_io_unref(listener);
  return stream;
}

Test(net, a_reset_never_reads_as_a_clean_end) {
  char got[16];
  for (int writes_first = 0; writes_first < 2; writes_first++) {
    ac_stream_t *stream = reset_after("half");
    if (writes_first) cr_assert_eq(error_of(ac_write(stream, "x", 1)), UV_ECONNRESET);
    cr_assert_eq(number_of(ac_read(stream, got, sizeof got)), 4);
    cr_assert_eq(error_of(ac_read(stream, got, sizeof got)), UV_ECONNRESET);
    ac_io_unref(stream);
  }
}

static const char *socket_path(void) {
  static char path[64];
  snprintf(path, sizeof path, "%s/asynccancel-%d.sock", P_tmpdir, (int)getpid());
  return path;
}

Test(net, a_busy_unix_socket_is_waited_for) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path());
  int server = socket(AF_UNIX, SOCK_STREAM, 0);
  cr_assert(bind(server, (struct sockaddr *)&address, sizeof address) == 0 && !listen(server, 0));
  ac_stream_t *first = stream_of(ac_pipe_connect(loop, socket_path()));
  ac_task_t *second = ac_spawn(ac_pipe_connect(loop, socket_path()));
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_pipe_connect(loop, socket_path()), 20)).status, AC_TIMEOUT);
  close(accept(server, NULL, NULL));
  ac_io_unref(stream_of(second));
  ac_io_unref(first);
  close(server);
  unlink(socket_path());
}

Test(net, a_closing_listener_leaves_the_socket_file_of_its_successor) {
  ac_listener_t *old = NULL;
  ac_listener_t *next = NULL;
  cr_assert_eq(ac_pipe_listen(loop, socket_path(), &old), 0);
  unlink(socket_path());
  cr_assert_eq(ac_pipe_listen(loop, socket_path(), &next), 0);
  number_of(ac_io_close(old));
  check_talks(next, ac_pipe_connect(loop, socket_path()));
  number_of(ac_io_close(next));
  cr_assert_eq(access(socket_path(), F_OK), -1);
}

Test(net, of_several_failures_a_refusal_tells_most) {
  ac_listener_t *listener = listen_on_loopback();
  int port = ac_io_port(listener);
  number_of(ac_io_close(listener));
  /* Loopback has no route to a link-local address, so that fails in the call. */
  cr_assert_neq(error_of(ac_tcp_connect(loop, "fe80::1%lo", port)), UV_ECONNREFUSED);
  cr_assert_eq(error_of(ac_tcp_connect(loop, "+fe80::1%lo+127.0.0.1", port)), UV_ECONNREFUSED);
  cr_assert_eq(error_of(ac_tcp_connect(loop, "127.0.0.1+fe80::1%lo", port)), UV_ECONNREFUSED);
}

Test(net, a_zone_is_a_number_or_a_name_that_exists) {
  const char *hosts[] = {"::1%1", "::1%lo"};
  for (int i = 0; i < 2; i++) {
    ac_result_t found = ac_run(ac_resolve(loop, hosts[i], 80));
    cr_assert_eq(((struct sockaddr_in6 *)((ac_addresses_t *)found.ptr)->at)->sin6_scope_id, 1);
    ac_result_clear(&found);
  }
  cr_assert_eq(error_of(ac_resolve(loop, "::1%no-such-zone", 80)), UV_ENODEV);
}

Test(net, a_poll_on_a_refused_connect_is_ready_and_leaves_the_cause) {
  struct sockaddr_in address;
  ac_listener_t *listener = listen_on_loopback();
  uv_ip4_addr("127.0.0.1", ac_io_port(listener), &address);
  number_of(ac_io_close(listener));
  int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  ac_poll_t *poll = NULL;
  cr_assert_eq(ac_poll_open(loop, descriptor, &poll), 0);
  cr_assert(connect(descriptor, (struct sockaddr *)&address, sizeof address) == -1 &&
            errno == EINPROGRESS);
  cr_assert_eq(number_of(ac_poll_wait(poll, UV_WRITABLE)), UV_WRITABLE);
  int cause = 0;
  getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
  cr_assert_eq(cause, ECONNREFUSED);
  number_of(ac_io_close(poll));
  close(descriptor);
}

static void assert_address(const struct sockaddr_storage *address, const char *ip, int port) {
  char name[INET6_ADDRSTRLEN];
  cr_assert_eq(uv_ip_name((const struct sockaddr *)address, name, sizeof name), 0);
  cr_assert_str_eq(name, ip);
  cr_assert_eq(ntohs(((const struct sockaddr_in *)address)->sin_port), port);
}

Test(net, it_connects_to_resolved_addresses_from_a_chosen_one_which_outlasts_a_reset) {
  struct sockaddr_storage to[3];
  struct sockaddr_storage from;
  struct sockaddr_storage seen;
  ac_listener_t *listener = listen_on_loopback();
  int port = ac_io_port(listener);
  uv_ip6_addr("::1", port, (struct sockaddr_in6 *)&to[0]);
  uv_ip4_addr("127.0.0.3", port, (struct sockaddr_in *)&to[1]);
  uv_ip4_addr("127.0.0.1", port, (struct sockaddr_in *)&to[2]);
  uv_ip4_addr("127.0.0.2", 0, (struct sockaddr_in *)&from);
  const struct sockaddr *source = (struct sockaddr *)&from;
  cr_assert_eq(error_of(ac_tcp_connect_to(loop, &(ac_addresses_t){0, to}, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_tcp_connect_to(loop, &(ac_addresses_t){1, to}, source)),
               UV_EAFNOSUPPORT);
  cr_assert_eq(error_of(ac_tcp_connect_to(loop, &(ac_addresses_t){2, to}, source)),
               UV_ECONNREFUSED);
  ac_task_t *connect = ac_tcp_connect_to(loop, &(ac_addresses_t){3, to}, source);
  memset(to, 0, sizeof to);
  cr_assert_eq(error_of(ac_tcp_connect_to(loop, &(ac_addresses_t){1, to}, NULL)), UV_EINVAL);
  ac_result_t client = ac_run(connect);
  int client_port = ac_io_port(client.ptr);
  cr_assert_eq(ac_io_peer_address(client.ptr, &seen), 0);
  assert_address(&seen, "127.0.0.1", port);
  ac_reset_on_close(client.ptr);
  ac_result_clear(&client);
  ac_result_t accepted = ac_run(ac_accept(listener));
  cr_assert_eq(ac_io_peer_address(accepted.ptr, &seen), 0);
  assert_address(&seen, "127.0.0.2", client_port);
  cr_assert_eq(ac_io_local_address(listener, &seen), 0);
  assert_address(&seen, "127.0.0.1", port);
  cr_assert_eq(ac_io_peer_address(listener, &seen), UV_ENOTCONN);
  ac_result_clear(&accepted);
  ac_io_unref(listener);
}
