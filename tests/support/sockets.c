#include "sockets.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void free_handle(uv_handle_t *handle) {
  free(handle);
}

ac_stream_t *stream_on(ac_loop_t *on, int descriptor) {
  ac_stream_t *stream = NULL;
  uv_pipe_t *pipe = malloc(sizeof *pipe);
  uv_pipe_init(ac_loop_uv(on), pipe, 0);
  cr_assert_eq(uv_pipe_open(pipe, descriptor), 0);
  if (ac_stream_wrap(on, (uv_stream_t *)pipe, free_handle, &stream) != 0) {
    uv_close((uv_handle_t *)pipe, free_handle);
  }
  return stream;
}

ac_stream_t *paired_stream(int *peer) {
  int ends[2];
  cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  *peer = ends[1];
  return stream_on(loop, ends[0]);
}

void send_text(int descriptor, const char *text) {
  cr_assert_eq(write(descriptor, text, strlen(text)), (ssize_t)strlen(text));
}

size_t discard_arrived(int descriptor) {
  static char bytes[65536];
  size_t total = 0;
  for (ssize_t size = 0; (size = recv(descriptor, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;) {
    total += size;
  }
  return total;
}

ac_listener_t *listen_on_loopback(void) {
  ac_listener_t *listener = NULL;
  cr_assert_eq(ac_tcp_listen(loop, "127.0.0.1", 0, &listener), 0);
  return listener;
}

static struct sockaddr_in address_of(const char *ip, int port) {
  struct sockaddr_in address;
  cr_assert_eq(uv_ip4_addr(ip, port, &address), 0);
  return address;
}

int connect_to_port(int port) {
  struct sockaddr_in address = address_of("127.0.0.1", port);
  int client = socket(AF_INET, SOCK_STREAM, 0);
  cr_assert_eq(connect(client, (struct sockaddr *)&address, sizeof address), 0);
  return client;
}

black_hole_t open_black_hole(const char *ip, int port) {
  struct sockaddr_in address = address_of(ip, port);
  socklen_t size = sizeof address;
  black_hole_t hole;
  for (int i = 0; i < 3; i++) {
    hole.descriptors[i] = socket(AF_INET, SOCK_STREAM | (i == 2 ? SOCK_NONBLOCK : 0), 0);
  }
  cr_assert_eq(bind(hole.descriptors[0], (struct sockaddr *)&address, size), 0);
  cr_assert_eq(listen(hole.descriptors[0], 0), 0);
  getsockname(hole.descriptors[0], (struct sockaddr *)&address, &size);
  cr_assert_eq(connect(hole.descriptors[1], (struct sockaddr *)&address, size), 0);
  cr_assert_eq(connect(hole.descriptors[2], (struct sockaddr *)&address, size), -1);
  hole.port = ntohs(address.sin_port);
  return hole;
}

void close_black_hole(const black_hole_t *hole) {
  for (int i = 0; i < 3; i++) close(hole->descriptors[i]);
}

static void count_handle(uv_handle_t *handle, void *counts) {
  ((int *)counts)[handle->type]++;
}

int count_handles(uv_handle_type type) {
  int counts[UV_HANDLE_TYPE_MAX] = {0};
  uv_walk(&uv, count_handle, counts);
  return counts[type];
}

static struct rlimit limit_before;

void exhaust_descriptors(void) {
  getrlimit(RLIMIT_NOFILE, &limit_before);
  int lowest_free = dup(STDERR_FILENO);
  close(lowest_free);
  cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest_free, limit_before.rlim_max}), 0);
}

void restore_descriptors(void) {
  setrlimit(RLIMIT_NOFILE, &limit_before);
}

void assert_gets(int descriptor, const char *text) {
  char got[64];
  ssize_t size = 0;
  while ((size = recv(descriptor, got, sizeof got - 1, MSG_DONTWAIT)) < 0) {
    cr_assert_eq(errno, EAGAIN);
    number_of(ac_sleep_ms(loop, 1));
  }
  got[size] = '\0';
  cr_assert_str_eq(got, text);
}

void reset_socket(int descriptor) {
  setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
  close(descriptor);
}
