#include "links.h"

#include <unistd.h>

#ifndef WITHOUT_TLS
#include "certificates.h"
#endif

static ac_task_t *both_or_error(ac_loop_t *on, int error, ac_stream_t *ends[2]) {
  if (!error) {
    return AC_GATHER(on, 0, ac_ready(on, ac_ok_ptr(ends[0], ac_io_unref)),
                     ac_ready(on, ac_ok_ptr(ends[1], ac_io_unref)));
  }
  release_both(ends);
  return ac_ready(on, ac_error(error));
}

static ac_task_t *over_descriptors(ac_loop_t *on, const uv_file descriptors[2]) {
  ac_stream_t *ends[2];
  int error = 0;
  for (int i = 0; i < 2; i++) {
    int failure = ac_stream_open(on, descriptors[!i], &ends[i]);
    if (failure) close(descriptors[!i]);
    if (failure) error = failure;
  }
  return both_or_error(on, error, ends);
}

static ac_task_t *over_pipe(ac_loop_t *on) {
  uv_file descriptors[2];
  cr_assert_eq(uv_pipe(descriptors, 0, ON_WINDOWS ? UV_NONBLOCK_PIPE : 0), 0);
  return over_descriptors(on, descriptors);
}

static ac_task_t *through(ac_listener_t *listener, ac_task_t *connect) {
  ac_task_t *both = AC_GATHER(ac_io_loop(listener), 0, connect, ac_accept(listener));
  ac_io_unref(listener);
  return both;
}

static ac_task_t *over_local_socket(ac_loop_t *on) {
#ifdef _WIN32
  static int count;
  char name[64];
  snprintf(name, sizeof name, "\\\\.\\pipe\\link-%d-%d", uv_os_getpid(), count++);
  ac_listener_t *listener = NULL;
  int error = ac_pipe_listen(on, name, &listener);
  return error ? ac_ready(on, ac_error(error)) : through(listener, ac_pipe_connect(on, name));
#else
  int descriptors[2];
  cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, descriptors), 0);
  return over_descriptors(on, descriptors);
#endif
}

static ac_task_t *over_tcp(ac_loop_t *on) {
  ac_listener_t *listener = NULL;
  int error = ac_tcp_listen(on, "localhost", 0, &listener);
  if (error) return ac_ready(on, ac_error(error));
  return through(listener, ac_tcp_connect(on, "127.0.0.1", ac_io_port(listener)));
}

#ifndef WITHOUT_TLS
static STEP(secure_both) {
  const ac_result_t *plain = ((ac_outcomes_t *)result->ptr)->at;
  return AC_GATHER(on, 0, ac_tls_connect(plain[0].ptr, "localhost", client_context()),
                   ac_tls_accept(plain[1].ptr, server_context()));
}
#endif

ac_task_t *open_link(ac_loop_t *on, link_t link) {
  if (link == OVER_LOCAL_SOCKET) return over_local_socket(on);
  if (link == OVER_PIPE) return over_pipe(on);
  ac_stream_t *ends[2];
  ac_task_t *both = link == OVER_TCP || link == OVER_TLS
                        ? over_tcp(on)
                        : both_or_error(on, ac_stream_pair(on, ends), ends);
#ifndef WITHOUT_TLS
  if (link >= OVER_TLS) both = ac_then(both, secure_both, NULL);
#endif
  return both;
}

void link_streams(link_t link, ac_stream_t *ends[2]) {
  ac_result_t both = ac_run(open_link(loop, link));
  cr_assert_eq(both.status, AC_OK, "link %d: error %d", link, both.error);
  for (int i = 0; i < 2; i++) ends[i] = ac_take(&((ac_outcomes_t *)both.ptr)->at[i]);
  ac_result_clear(&both);
}

void release_both(ac_stream_t *ends[2]) {
  for (int i = 0; i < 2; i++) ac_io_unref(ends[i]);
}

void open_loop_for_tls(void) {
  ac_stream_t *ends[2];
  open_loop();
  link_streams(LINKS - 1, ends);
  release_both(ends);
  forget_heap();
  reopen_loop((ac_loop_options_t){.virtual_time = true});
}
