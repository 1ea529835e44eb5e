/* Streams that stand on one another, and how such a stack closes. */
#include <string.h>
#include <unistd.h>

#include "support/sockets.h"
#include "support/wire.h"

SUITE(layers);

static wire_t wire;
static layer_t layer;
static char bytes[1 << 17];

static ac_stream_t *layered(void) {
  return layer_on(stream_on_wire(&wire), &layer);
}

Test(layers, a_put_is_refused_once_the_lower_has_failed) {
  ac_stream_t *stream = layered();
  cr_assert_eq(ac_run(cancelled_at(1, ac_write(stream, "taken", 5))).num, 5);
  wire.write_error = UV_EIO;
  widen(&wire, 0);
  cr_assert_eq(ac_try_put(stream, "a", 1), UV_EIO);
  ac_io_unref(stream);
}

Test(layers, a_close_fails_if_puts_on_the_layer_are_lost) {
  ac_stream_t *stream = layered();
  wire.write_error = UV_EIO;
  cr_assert_eq(ac_try_put(stream, "a", 1), 0);
  cr_assert_eq(error_of(ac_io_close(stream)), UV_EIO);
}

/* Half of a write is left in the lower stream, and a put behind that write is dropped. */
static void stop_a_write_halfway(ac_stream_t *stream) {
  ac_set_outbox_limit(layer.lower, 4);
  uv_buf_t halves[] = {uv_buf_init(bytes, 4), uv_buf_init(bytes, 4)};
  ac_task_t *write = ac_spawn(ac_writev(stream, halves, 2));
  settle_down();
  widen(&wire, 0);
  cr_assert_eq(ac_try_put(stream, "behind", 6), 0);
  ac_cancel(write);
  cr_assert_eq(ac_run(write).status, AC_CANCELLED);
  expect_report(AC_REPORT_ERROR, "a write stopped halfway");
}

Test(layers, a_close_does_not_tell_again_of_puts_that_a_half_write_has_dropped) {
  ac_stream_t *stream = layered();
  stop_a_write_halfway(stream);
  wire.write_error = UV_EIO;
  number_of(ac_io_close(stream));
}

Test(layers, a_close_tells_of_lost_puts_that_came_before_a_half_write) {
  ac_stream_t *stream = layered();
  cr_assert_eq(ac_try_put(stream, "a", 1), 0);
  stop_a_write_halfway(stream);
  wire.write_error = UV_EIO;
  cr_assert_eq(error_of(ac_io_close(stream)), UV_EIO);
}

Test(layers, no_stream_under_a_layer_that_marks_its_end_resets) {
  static layer_t top = {.marks_end = true};
  ac_stream_t *stream = layer_on(layered(), &top);
  cr_assert_eq(ac_try_put(stream, "a", 1), 0);
  ac_io_unref(stream);
  ac_hurry_lingering(loop, 0);
  drain();
  expect_report(AC_REPORT_ERROR, "have not been sent");
  cr_assert(wire.is_closed && wire.is_complete);
}

Test(layers, a_full_lower_still_takes_the_last_words) {
  layer.last_words = "bye";
  ac_stream_t *stream = layered();
  ac_set_outbox_limit(layer.lower, 4);
  cr_assert_eq(ac_run(cancelled_at(1, ac_write(stream, "full", 4))).num, 4);
  ac_io_unref(stream);
  widen(&wire, 99);
  cr_assert_str_eq(wire.sent, "fullbye");
}

Test(layers, a_close_waits_until_the_layer_has_let_go_of_a_cancelled_write) {
  wire.room = 99;
  layer.holds = true;
  ac_stream_t *stream = layered();
  cr_assert_eq(ac_run(cancelled_at(1, ac_write(stream, "held", 4))).num, 4);
  ac_io_unref(stream);
  settle_down();
  cr_assert_not(layer.is_closed);
  layer.holds = false;
  widen(&wire, 0);
  cr_assert(layer.is_closed && wire.is_complete);
}

Test(layers, a_close_does_not_linger_for_a_greeting_of_the_layer_alone) {
  int peer = -1;
  ac_stream_t *stream = layer_on(paired_stream(&peer), &layer);
  cr_assert_eq(ac_try_put(layer.lower, "hello", 5), 0);
  assert_gets(peer, "hello");
  send_text(peer, "unread");
  ac_io_unref(stream);
  settle_down();
  cr_assert_eq(ac_io_count(loop), 0);
  close(peer);
}

Test(layers, a_peer_that_sends_on_behind_the_layers_end_is_not_left_stuck) {
  int peer = -1;
  layer.has_ended = true;
  ac_stream_t *stream = layer_on(paired_stream(&peer), &layer);
  size_t confirmed = 0;
  while (ac_try_put(stream, bytes, sizeof bytes) == 0) confirmed += sizeof bytes;
  ac_io_unref(stream);
  for (int i = 0; i < 40; i++) {
    cr_assert_gt(send(peer, bytes, sizeof bytes, MSG_DONTWAIT), 0);
    settle_down();
  }
  for (; confirmed; settle_down()) confirmed -= discard_arrived(peer);
  close(peer);
}

Test(layers, consuming_lets_a_wait_for_the_hang_up_see_further) {
  memset(bytes, 'x', sizeof bytes - 1);
  wire = (wire_t){.input = bytes, .has_ended = true};
  ac_stream_t *stream = layered();
  ac_task_t *hung_up = ac_spawn(ac_hung_up(stream));
  settle_down();
  cr_assert_not(ac_ended(hung_up));
  ac_consume(stream, ac_peek(stream).size);
  number_of(hung_up);
  ac_io_unref(stream);
}

Test(layers, bytes_that_wait_in_the_lower_are_a_request_that_has_begun) {
  wire.input = "request";
  layer.is_waiting = true;
  ac_stream_t *lower = stream_on_wire(&wire);
  number_of(ac_readable(lower));
  ac_stream_t *stream = layer_on(lower, &layer);
  ac_token_t *draining = ac_token_new(loop, NULL);
  ac_token_cancel(draining);
  assert_ends(ac_wait_for_ms(ac_next_request(stream, draining), 5), AC_TIMEOUT, 5);
  ac_token_unref(draining);
  ac_io_unref(stream);
}
