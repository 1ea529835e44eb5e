/* A listener's file, its keep-alive, a denied accept, and its queue at a drain. */
#include <asynccancel/tls.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/certificates.h"
#include "support/sockets.h"

SUITE(listening);

static struct sockaddr_un address = {.sun_family = AF_UNIX};

static const char *fresh_path(void) {
  snprintf(address.sun_path, sizeof address.sun_path, "/tmp/asynccancel-%d.sock", (int)getpid());
  unlink(address.sun_path);
  return address.sun_path;
}

static int bound_socket(void) {
  int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  cr_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 0) == 0);
  return fd;
}

Test(listening, only_the_socket_file_of_a_server_that_has_gone_is_taken_over) {
  ac_listener_t *listener = NULL;
  const char *path = fresh_path();
  fclose(fopen(path, "w"));
  cr_assert(ac_pipe_listen(loop, path, &listener) == UV_EADDRINUSE && unlink(path) == 0);
  int other = bound_socket();
  for (int i = 0; i < 3; i++) {
    cr_assert_eq(ac_pipe_listen(loop, path, &listener), UV_EADDRINUSE); /* its backlog fills */
  }
  close(other);
  cr_assert_eq(ac_pipe_listen(loop, path, &listener), 0);
  number_of(ac_io_close(listener));
  cr_assert_neq(access(path, F_OK), 0);
}

Test(listening, a_wrapped_listener_removes_its_own_file_and_no_other) {
  for (int is_replaced = 0; is_replaced < 2; is_replaced++) {
    uv_pipe_t pipe;
    ac_listener_t *listener = NULL;
    cr_assert(uv_pipe_init(&uv, &pipe, 0) == 0 && uv_pipe_bind(&pipe, fresh_path()) == 0);
    cr_assert_eq(ac_listener_wrap(loop, (uv_stream_t *)&pipe, NULL, &listener), 0);
    if (is_replaced) fresh_path(), close(bound_socket());
    number_of(ac_io_close(listener));
    cr_assert_eq(unlink(address.sun_path) == 0, is_replaced);
  }
}

static int option_of(ac_stream_t *stream, int level, int name) {
  uv_os_fd_t fd = -1;
  int value = -1;
  uv_fileno(ac_io_handle(stream), &fd);
  getsockopt(fd, level, name, &value, &(socklen_t){sizeof value});
  return value;
}

Test(listening, connections_have_keep_alive_until_it_is_turned_off) {
  ac_listener_t *listener = listen_on_loopback();
  for (int is_on = 1; is_on >= 0; is_on--) {
    int peer = connect_to_port(ac_io_port(listener));
    ac_stream_t *stream = ac_run(ac_accept(listener)).ptr;
    cr_assert_eq(option_of(stream, SOL_SOCKET, SO_KEEPALIVE), is_on);
    cr_assert(option_of(stream, IPPROTO_TCP, TCP_KEEPIDLE) == 15 &&
              option_of(stream, IPPROTO_TCP, TCP_KEEPINTVL) == 15 &&
              option_of(stream, IPPROTO_TCP, TCP_KEEPCNT) == 9);
    uv_tcp_keepalive((uv_tcp_t *)ac_io_handle(listener), 0, 0);
    ac_io_unref(stream), close(peer);
  }
  ac_io_unref(listener);
}

Test(listening, an_accept_that_is_denied_backs_off_and_is_reported) {
  struct sock_filter deny[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_accept4, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  ac_listener_t *listener = listen_on_loopback();
  int peer = connect_to_port(ac_io_port(listener));
  cr_assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, deny}) == 0);
  assert_ends(ac_wait_for_ms(ac_accept(listener), 100), AC_TIMEOUT, 100);
  expect_report(AC_REPORT_ERROR, "accept: operation not permitted");
  ac_io_unref(listener), close(peer);
}

static ac_task_t *answer_slowly(const ac_client_t *client) {
  return ac_after(
      ac_next_request(client->stream, client->draining),
      ac_after(noted(ok_after(10, 0), "done"), ac_copy(client->stream, client->stream, 2)));
}

Test(listening, a_drain_closes_the_port_and_serves_its_queue_within_the_limit) {
  int peers[5];
  ac_listener_t *listener = listen_on_loopback();
  int port = ac_io_port(listener);
  ac_serve_options_t options = {.max_connections = 2, .draining = ac_token_new(loop, NULL)};
  for (int i = 0; i < 5; i++) send_text(peers[i] = connect_to_port(port), "hi");
  ac_task_t *server = ac_spawn(ac_serve(listener, answer_slowly, NULL, &options));
  number_of(ac_sleep_ms(loop, 1));
  ac_token_cancel(options.draining);
  number_of(ac_sleep_ms(loop, 1));
  cr_assert_eq(error_of(ac_tcp_connect(loop, "127.0.0.1", port)), UV_ECONNREFUSED);
  number_of(server);
  assert_trace("done@10 done@10 done@20 done@20 done@30");
  for (int i = 0; i < 5; i++) assert_gets(peers[i], "hi"), close(peers[i]);
  ac_token_unref(options.draining);
}

static ac_task_t *note_most_open(const ac_client_t *client) {
  size_t *most = client->data;
  if (ac_io_count(loop) > most[0]) most[0] = ac_io_count(loop);
  most[1]++;
  return ok_after(1, 0);
}

Test(listening, a_drain_holds_only_a_part_of_a_long_queue_at_a_time) {
  int peers[300];
  size_t most[2] = {0, 0};
  ac_listener_t *listener = listen_on_loopback();
  ac_serve_options_t options = {.max_connections = 2, .draining = ac_token_new(loop, NULL)};
  for (int i = 0; i < 300; i++) peers[i] = connect_to_port(ac_io_port(listener));
  ac_token_cancel(options.draining);
  number_of(ac_serve(listener, note_most_open, most, &options));
  cr_assert(most[0] < 140 && most[1] == 300, "%zu at once, and %zu in all", most[0], most[1]);
  for (int i = 0; i < 300; i++) close(peers[i]);
  ac_token_unref(options.draining);
}

static ac_task_t *shake_hands(const ac_client_t *client) {
  return ac_tls_accept(client->stream, client->data);
}

Test(listening, a_silent_client_of_tls_delays_no_drain_and_a_health_check_is_not_reported) {
  SSL_CTX *context = server_context();
  SSL_free(SSL_new(context));
  forget_heap();
  ac_listener_t *listener = listen_on_loopback();
  int silent = connect_to_port(ac_io_port(listener));
  close(connect_to_port(ac_io_port(listener)));
  ac_serve_options_t options = {.draining = ac_token_new(loop, NULL)};
  at_ms(5, (ac_cleanup_cb)ac_token_cancel, options.draining);
  assert_ends(ac_serve_until_signal(listener, shake_hands, context, 10000, &options), AC_OK, 5);
  ac_token_unref(options.draining);
  close(silent);
}
