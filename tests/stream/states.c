/* The states of one stream, reached with a transport that the test scripts. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/links.h"
#include "support/wire.h"

SUITE(states);

static wire_t wire;
static char got[16];

Test(states, reading_a_clean_end_does_not_excuse_the_report_of_lost_puts) {
  wire = (wire_t){.has_ended = true, .write_error = UV_EPIPE};
  ac_stream_t *stream = stream_on_wire(&wire);
  cr_assert(ac_try_put(stream, "a", 1) == 0 && ac_try_read(stream, got, 1) == 0);
  ac_io_unref(stream);
  expect_report(AC_REPORT_ERROR, "have not been sent: EPIPE");
}

Test(states, lost_puts_are_not_reported_once_a_read_has_given_the_error) {
  wire = (wire_t){.read_error = UV_ECONNRESET, .write_error = UV_EPIPE};
  ac_stream_t *stream = stream_on_wire(&wire);
  cr_assert(ac_try_put(stream, "a", 1) == 0 && ac_try_read(stream, got, 1) == UV_ECONNRESET);
  ac_io_unref(stream);
  cr_assert(wire.is_closed && !report_count);
}

Test(states, a_file_can_be_read_again_after_a_read_had_no_memory) {
  count_allocations();
  FILE *empty = tmpfile();
  ac_stream_t *stream = NULL;
  cr_assert_eq(ac_stream_open(loop, dup(fileno(empty)), &stream), 0);
  fclose(empty);
  refuse_allocations(0, 1);
  cr_assert_eq(ac_try_read(stream, got, 1), UV_ENOMEM);
  cr_assert_eq(number_of(ac_read(stream, got, 1)), 0);
  ac_io_unref(stream);
  forget_heap(); /* the thread pool */
}

Test(states, a_read_that_waits_fails_when_a_write_finds_the_transport_broken) {
  wire = (wire_t){.write_error = UV_EIO, .breaks = true};
  ac_stream_t *stream = stream_on_wire(&wire);
  ac_task_t *read = ac_spawn(ac_read(stream, got, 1));
  cr_assert_eq(error_of(ac_write(stream, "a", 1)), UV_EIO);
  cr_assert_eq(error_of(read), UV_EIO);
  ac_io_unref(stream);
}

Test(states, a_higher_limit_lets_a_waiting_put_in) {
  ac_stream_t *stream = stream_on_wire(&wire);
  ac_set_outbox_limit(stream, 1);
  number_of(ac_put(stream, "a", 1));
  ac_task_t *put = ac_spawn(ac_put(stream, "b", 1));
  settle_down();
  cr_assert_not(ac_ended(put));
  ac_set_outbox_limit(stream, 2);
  cr_assert_eq(number_of(put), 1);
  widen(&wire, 2);
  ac_io_unref(stream);
}

Test(states, of_two_writes_that_are_cancelled_together_the_second_sends_nothing) {
  ac_stream_t *stream = stream_on_wire(&wire);
  ac_task_t *all = ac_spawn(AC_GATHER(loop, 0, ac_write(stream, "first", 5),
                                      ac_put(stream, "put", 3), ac_write(stream, "second", 6)));
  settle_down();
  wire.room = 99;
  ac_cancel(all);
  cr_assert_eq(ac_run(all).status, AC_CANCELLED);
  ac_io_unref(stream);
  cr_assert_str_eq(wire.sent, "put");
}

Test(states, a_vector_of_peeked_bytes_is_sent_as_they_were) {
  wire.input = "peeked";
  ac_stream_t *stream = stream_on_wire(&wire);
  number_of(ac_fill(stream, 6));
  char *peeked = ac_peek(stream).data;
  uv_buf_t parts[] = {uv_buf_init(peeked + 4, 2), uv_buf_init("-", 1), uv_buf_init(peeked, 4)};
  ac_task_t *write = ac_spawn(ac_writev(stream, parts, 3));
  ac_consume(stream, 6);
  settle_down();
  wire.input = "others";
  number_of(ac_fill(stream, 6));
  widen(&wire, 99);
  cr_assert_eq(number_of(write), 7);
  cr_assert_str_eq(wire.sent, "ed-peek");
  ac_io_unref(stream);
}

/* ---- Lingering ---- */

/* The write is confirmed to nobody, so its loss is not reported. */
static void linger_on(wire_t *stalled) {
  static layer_t layers[3];
  static size_t used;
  ac_stream_t *stream = layer_on(stream_on_wire(stalled), &layers[used++]);
  cr_assert_eq(ac_run(cancelled_at(1, ac_write(stream, "a", 1))).num, 1);
  number_of(ac_io_close(stream));
}

Test(states, a_stream_that_lingers_counts_as_open) {
  linger_on(&wire);
  cr_assert_eq(ac_io_count(loop), 1);
  widen(&wire, 1);
  cr_assert_eq(ac_io_count(loop), 0);
}

Test(states, the_oldest_that_lingers_makes_room) {
  static wire_t wires[3];
  ac_set_lingering(loop, &(ac_linger_options_t){.max_streams = 2});
  for (int i = 0; i < 3; i++) linger_on(&wires[i]);
  cr_assert(wires[0].is_closed && !wires[1].is_closed && !wires[2].is_closed);
  ac_hurry_lingering(loop, 0);
}

Test(states, a_hurry_never_puts_a_limit_off) {
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = AC_FOREVER, .total_ms = AC_FOREVER});
  linger_on(&wire);
  ac_hurry_lingering(loop, 0);
  ac_hurry_lingering(loop, AC_FOREVER);
  drain();
  cr_assert(wire.is_closed && !wire.is_complete);
}

Test(states, a_peer_that_sends_and_never_reads_meets_the_idle_limit) {
  static char bytes[1 << 16];
  int peer = -1;
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = 300, .total_ms = AC_FOREVER});
  ac_stream_t *stream = paired_stream(&peer);
  while (ac_try_put(stream, bytes, sizeof bytes) == 0) continue;
  ac_io_unref(stream);
  while (ac_io_count(loop)) {
    send(peer, "x", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    uv_run(&uv, UV_RUN_ONCE);
  }
  expect_report(AC_REPORT_ERROR, "have not been sent: ETIMEDOUT");
  close(peer);
}

Test(states, a_close_that_is_not_clean_stops_lingering_at_the_peers_reset) {
  static char bytes[1 << 20];
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = AC_FOREVER, .total_ms = AC_FOREVER});
  ac_listener_t *listener = listen_on_loopback();
  int peer = connect_to_port(ac_io_port(listener));
  ac_result_t accepted = ac_run(ac_defer(ac_accept(listener), ac_io_unref, listener));
  ac_stream_t *stream = ac_take(&accepted);
  ac_stream_t *source = stream_on_wire(&wire);
  number_of(ac_write(stream, bytes, sizeof bytes));
  ac_run(cancelled_at(1, ac_defer(ac_copy(source, stream, AC_TO_END), ac_io_unref, source)));
  number_of(ac_io_close(stream));
  cr_assert_eq(ac_io_count(loop), 1);
  reset_socket(peer);
  drain();
  cr_assert_eq(ac_io_count(loop), 0);
}

Test(states, nothing_can_follow_half_a_write_that_had_waited_behind_a_stopped_copy) {
  ac_stream_t *silent[2];
  cr_assert_eq(ac_stream_pair(loop, silent), 0);
  ac_stream_t *stream = stream_on_wire(&wire);
  ac_task_t *copy = ac_spawn(ac_copy(silent[0], stream, AC_TO_END));
  ac_task_t *write = ac_spawn(ac_write(stream, "abcd", 4));
  widen(&wire, 2);
  ac_cancel(copy);
  cr_assert_eq(ac_run(copy).status, AC_CANCELLED);
  settle_down();
  ac_cancel(write);
  cr_assert_eq(ac_run(write).num, 2);
  widen(&wire, 9);
  cr_assert_eq(error_of(ac_write(stream, "x", 1)), UV_EPIPE);
  cr_assert_str_eq(wire.sent, "ab");
  ac_io_unref(stream);
  release_both(silent);
}

Test(states, a_write_that_has_just_been_cancelled_is_not_sent_with_the_puts_before_it) {
  ac_stream_t *stream = stream_on_wire(&wire);
  ac_set_outbox_limit(stream, 1);
  number_of(ac_put(stream, "a", 1));
  ac_task_t *write = ac_spawn(ac_write(stream, "b", 1));
  settle_down();
  ac_cancel(write);
  wire.room = 9;
  cr_assert_eq(ac_try_put(stream, "c", 1), 0); /* which has to send first, to make room */
  cr_assert_eq(ac_run(write).status, AC_CANCELLED);
  number_of(ac_flush(stream));
  cr_assert_str_eq(wire.sent, "ac");
  ac_io_unref(stream);
}
