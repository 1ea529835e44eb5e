/* Transports and layers that use all the freedom that transport.h gives them. */
#include <asynccancel/transport.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/wire.h"

SUITE(transports);

typedef struct {
  int calls;
  ac_stream_t *held[2];
} own_t;

static ssize_t read_at_second_try(void *data, void *buffer, size_t size) {
  (void)size;
  if (((own_t *)data)->calls++) return *(char *)buffer = 'x', 1;
  ac_transport_ready(data, UV_READABLE);
  return UV_EAGAIN;
}

static ssize_t write_at_second_try(void *data, const uv_buf_t *buffers, size_t count,
                                   unsigned flags) {
  (void)count, (void)flags;
  if (((own_t *)data)->calls++) return (ssize_t)buffers->len;
  ac_transport_ready(data, UV_WRITABLE);
  return UV_EAGAIN;
}

static ssize_t never_write(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)data, (void)buffers, (void)count, (void)flags;
  return UV_EAGAIN;
}

static int end(void *data) {
  (void)data;
  return 0;
}

static void release_held(void *data, bool is_complete) {
  (void)is_complete;
  for (int i = 0; i < 2; i++) ac_io_unref(((own_t *)data)->held[i]);
  ac_transport_closed(data);
}

static void close_later(void *data, bool is_complete) {
  (void)data, (void)is_complete;
}

Test(transports, an_event_from_inside_a_read_or_a_write_is_not_lost) {
  static const ac_transport_t hesitant = {
      .read = read_at_second_try, .write = write_at_second_try, .end = end, .close = release_held};
  char byte = 'a';
  for (int writes = 0; writes < 2; writes++) {
    ac_stream_t *stream = ac_transport_stream(ac_transport_new(loop, &hesitant, sizeof(own_t)));
    cr_assert_eq(number_of(ac_wait_for_ms(
                     (writes ? ac_write(stream, &byte, 1) : ac_read(stream, &byte, 1)), 9)),
                 1);
    ac_io_unref(stream);
  }
}

static own_t *stalled(void) {
  static const ac_transport_t full = {
      .read = read_at_second_try, .write = never_write, .end = end, .close = release_held};
  own_t *own = ac_transport_new(loop, &full, sizeof *own);
  cr_assert_eq(ac_try_put(ac_transport_stream(own), "a", 1), 0);
  return own;
}

Test(transports, a_close_that_makes_other_streams_linger_can_cut_off_the_next_in_line) {
  count_allocations();
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = 20, .max_streams = 2});
  own_t *first = stalled();
  for (int i = 0; i < 2; i++) first->held[i] = ac_transport_stream(stalled());
  ac_io_unref(ac_transport_stream(first));
  ac_io_unref(ac_transport_stream(stalled()));
  drain();
  cr_assert(ac_io_count(loop) == 0 && report_count == 4);
  forget_reports();
}

static void free_handle(uv_handle_t *handle) {
  free(handle);
}

Test(transports, a_borrowed_handle_goes_back_at_the_stop_although_its_layer_closes_later) {
  static const ac_transport_t slow = {
      .read = read_at_second_try, .write = never_write, .end = end, .close = close_later};
  int ends[2];
  ac_stream_t *lower = NULL;
  void *layer = NULL;
  uv_pipe_t *pipe = malloc(sizeof *pipe);
  cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && uv_pipe_init(&uv, pipe, 0) == 0 &&
            uv_pipe_open(pipe, ends[0]) == 0);
  cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)pipe, NULL, &lower), 0);
  cr_assert_eq(ac_transport_layer(lower, &slow, sizeof(own_t), &layer), 0);
  ac_io_stop(lower);
  cr_assert(uv_has_ref((uv_handle_t *)pipe));
  uv_close((uv_handle_t *)pipe, free_handle);
  settle_down();
  ac_transport_closed(layer);
  ac_io_unref(ac_transport_stream(layer));
  ac_io_unref(lower);
  close(ends[1]);
}

Test(transports, a_write_behind_half_a_message_fails_at_once_although_a_put_is_still_owed) {
  static char large[1 << 20];
  wire_t wire = {0};
  layer_t layer = {0};
  ac_stream_t *stream = layer_on(stream_on_wire(&wire), &layer);
  static const uv_buf_t part = {.base = large, .len = 8192};
  uv_buf_t parts[64];
  for (size_t i = 0; i < 64; i++) parts[i] = part;
  assert_ends(ac_wait_for_ms(ac_after(ac_put(stream, "head", 4), ac_writev(stream, parts, 64)), 5),
              AC_TIMEOUT, 5);
  cr_assert_eq(error_of(ac_wait_for_ms(ac_write(stream, "x", 1), 5)), UV_EPIPE);
  ac_reset_on_close(stream);
  ac_io_unref(stream);
  drain();
}
