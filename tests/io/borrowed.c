/* A handle that a stream only borrows is still the program's. */
#include <unistd.h>

#include "support/sockets.h"

REAL_TIME_SUITE(borrowed);

static uv_tcp_t tcp;
static int peer;

static ac_stream_t *borrow_connection(void) {
  uv_os_fd_t listening = -1;
  ac_listener_t *listener = listen_on_loopback();
  uv_fileno(ac_io_handle(listener), &listening);
  uv_tcp_init(&uv, &tcp);
  cr_assert_eq(uv_tcp_open(&tcp, connect_to_port(ac_io_port(listener))), 0);
  while ((peer = accept(listening, NULL, NULL)) < 0) uv_sleep(1);
  ac_io_unref(listener);
  ac_stream_t *stream = NULL;
  cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)&tcp, NULL, &stream), 0);
  return stream;
}

Test(borrowed, it_is_not_left_set_to_reset) {
  ac_stream_t *stream = borrow_connection();
  ac_reset_on_close(stream);
  number_of(ac_io_close(stream));
  uv_close((uv_handle_t *)&tcp, NULL);
  assert_gets(peer, "");
  close(peer);
}

Test(borrowed, the_end_follows_what_the_program_has_queued_with_uv_write) {
  static char bytes[32 << 20];
  uv_write_t request;
  uv_buf_t all = uv_buf_init(bytes, sizeof bytes);
  ac_stream_t *stream = borrow_connection();
  cr_assert_eq(uv_write(&request, (uv_stream_t *)&tcp, &all, 1, NULL), 0);
  ac_task_t *end = ac_spawn(ac_write_end(stream));
  size_t total = 0;
  while (recv(peer, &(char){0}, 1, MSG_DONTWAIT | MSG_PEEK) != 0) {
    uv_run(&uv, UV_RUN_NOWAIT);
    total += discard_arrived(peer);
  }
  cr_assert_eq(total, sizeof bytes);
  number_of(end);
  number_of(ac_io_close(stream));
  uv_close((uv_handle_t *)&tcp, NULL);
  close(peer);
}
