/* Closing a connection, and the peers that make that hard. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "support/links.h"

REAL_TIME_SUITE(linger);

enum { REPLY = 1 << 20, LARGE = 32 << 20 };

static char bytes[LARGE];
static int peer;

static ac_stream_t *accepted(int *client) {
  ac_listener_t *listener = listen_on_loopback();
  *client = connect_to_port(ac_io_port(listener));
  ac_result_t got = ac_run(ac_defer(ac_accept(listener), ac_io_unref, listener));
  return ac_take(&got);
}

/* Reads to the end while the loop runs. `*error` is the errno that it ended with, or 0. */
static size_t read_all(int client, int *error) {
  size_t total = 0;
  for (ssize_t size = 1; size > 0 || (size < 0 && *error == EAGAIN); total += size > 0 ? size : 0) {
    uv_run(&uv, UV_RUN_NOWAIT);
    size = recv(client, bytes, 1 << 16, MSG_DONTWAIT);
    *error = size < 0 ? errno : 0;
  }
  close(client);
  return total;
}

static void assert_receives(int client, size_t size, int error) {
  int ended_with = 0;
  cr_assert_eq(read_all(client, &ended_with), size);
  cr_assert_eq(ended_with, error);
}

static size_t put_until_full(ac_stream_t *stream) {
  size_t total = 0;
  for (int calm = 0; calm < 3; calm++) {
    for (; ac_try_put(stream, bytes, 4096) == 0; calm = 0) total += 4096;
    uv_sleep(25);
  }
  return total;
}

Test(linger, confirmed_bytes_arrive_although_the_peer_reads_late_and_sends_on) {
  ac_stream_t *stream = accepted(&peer);
  number_of(ac_write(stream, bytes, REPLY));
  send_text(peer, "unread");
  number_of(ac_io_close(stream));
  send_text(peer, "and one more");
  number_of(ac_sleep_ms(loop, 20));
  assert_receives(peer, REPLY, 0);
}

Test(linger, after_half_a_message_the_confirmed_bytes_arrive_and_then_a_reset) {
  ac_stream_t *stream = accepted(&peer);
  number_of(ac_write(stream, bytes, REPLY));
  cr_assert_gt(ac_run(ac_wait_for_ms(ac_write(stream, bytes, LARGE), 1)).num, 0);
  ac_io_unref(stream);
  int error = 0;
  cr_assert(read_all(peer, &error) >= REPLY && error == ECONNRESET);
}

Test(linger, half_a_message_alone_is_not_waited_for) {
  ac_stream_t *stream = accepted(&peer);
  ac_run(ac_wait_for_ms(ac_write(stream, bytes, LARGE), 1));
  number_of(ac_io_close(stream));
  cr_assert_not(uv_loop_alive(&uv));
  close(peer);
}

Test(linger, at_the_limit_it_closes_plainly_if_the_kernel_has_all_and_else_resets_and_tells) {
  cr_assert_eq(ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = 30}), 0);
  ac_stream_t *stream = accepted(&peer);
  number_of(ac_write(stream, bytes, REPLY));
  ac_io_unref(stream);
  drain();
  assert_receives(peer, REPLY, 0);
  for (int awaited = 0; awaited < 2; awaited++) {
    size_t total = put_until_full(stream = accepted(&peer));
    if (awaited) cr_assert_eq(error_of(ac_io_close(ac_io_ref(stream))), UV_ETIMEDOUT);
    ac_io_unref(stream);
    drain();
    if (!awaited) expect_report(AC_REPORT_ERROR, "have not been sent: ETIMEDOUT");
    int error = 0;
    cr_assert(read_all(peer, &error) < total && error == ECONNRESET);
  }
}

Test(linger, the_oldest_makes_room_and_a_peers_reset_ends_it) {
  int peers[2];
  ac_set_lingering(loop, &(ac_linger_options_t){
                             .idle_ms = AC_FOREVER, .total_ms = AC_FOREVER, .max_streams = 1});
  for (int i = 0; i < 2; i++) {
    ac_stream_t *stream = accepted(&peers[i]);
    number_of(ac_write(stream, bytes, REPLY));
    number_of(ac_io_close(stream));
  }
  settle_down();
  cr_assert_eq(count_handles(UV_TCP), 1);
  for (int i = 0; i < 2; i++) close(peers[i]);
  drain();
}

static ac_stream_t *stalled(void) {
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = AC_FOREVER, .total_ms = AC_FOREVER});
  ac_stream_t *stream = accepted(&peer);
  put_until_full(stream);
  return stream;
}

Test(linger, an_abort_a_reset_and_a_shutdowns_limit_cut_it_short) {
  for (int way = 0; way < 4; way++) {
    ac_stream_t *stream = stalled();
    ac_token_t *draining = ac_token_new(loop, NULL);
    ac_token_cancel(draining);
    if (way == 0) ac_reset_on_close(stream);
    ac_task_t *task = way == 1 ? ac_io_close(stream)
                               : ac_defer(way ? forever() : ac_yield(loop), ac_io_unref, stream);
    if (way == 3) {
      task = ac_with_shutdown(task, draining, &(ac_shutdown_options_t){.cleanup_ms = 20});
    }
    ac_run(way == 1 || way == 2 ? aborted_at(5, task) : task);
    ac_token_unref(draining);
    drain();
    if (way) expect_report(AC_REPORT_ERROR, "have not been sent");
    close(peer);
  }
}

static void note_closed(uv_handle_t *handle) {
  (void)handle;
  note("closed");
}

Test(linger, a_wrapped_handle_is_closed_at_once_and_a_borrowed_one_is_left_with_a_report) {
  for (int borrowed = 0; borrowed < 2; borrowed++) {
    uv_tcp_t tcp;
    uv_os_fd_t descriptor = -1;
    ac_stream_t *stream = accepted(&peer);
    uv_fileno(ac_io_handle(stream), &descriptor);
    uv_tcp_init(&uv, &tcp);
    cr_assert_eq(uv_tcp_open(&tcp, dup(descriptor)), 0);
    ac_stream_t *wrapped = NULL;
    cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)&tcp, borrowed ? NULL : note_closed, &wrapped),
                 0);
    size_t total = put_until_full(wrapped);
    ac_io_unref(wrapped);
    settle_down();
    cr_assert_eq(strncmp(trace(), "closed", 6), 0);
    if (borrowed) {
      expect_report(AC_REPORT_ERROR, "have not been sent");
      uv_close((uv_handle_t *)&tcp, NULL);
      close(peer);
    } else {
      assert_receives(peer, total, 0);
    }
    number_of(ac_io_close(stream));
    drain();
  }
}

Test(linger, a_descriptor_that_others_share_is_not_shut_down) {
  ac_stream_t *stream = accepted(&peer);
  ac_stream_t *shared = NULL;
  cr_assert_eq(ac_stream_open(loop, dup(peer), &shared), 0);
  number_of(ac_put(shared, "a", 1));
  number_of(ac_io_close(shared));
  drain();
  send_text(peer, "b");
  cr_assert_eq(number_of(ac_read_exactly(stream, bytes, 2)), 2);
  ac_io_unref(stream);
  close(peer);
}

Test(linger, a_stop_with_a_copy_behind_waiting_puts_sends_just_what_was_confirmed) {
  ac_stream_t *source[2];
  ac_stream_t *stream = accepted(&peer);
  cr_assert_eq(ac_stream_pair(loop, source), 0);
  size_t confirmed = put_until_full(stream);
  ac_task_t *large = ac_spawn(ac_put(stream, bytes, LARGE));
  ac_task_t *behind = ac_spawn(AC_GATHER(loop, AC_RETURN_EXCEPTIONS, ac_put(stream, "a", 1),
                                         ac_copy(source[0], stream, AC_TO_END)));
  size_t received = 0;
  for (ssize_t size = 0; received<confirmed + REPLY; received += size> 0 ? size : 0) {
    uv_run(&uv, UV_RUN_NOWAIT);
    size = recv(peer, bytes, 1 << 16, MSG_DONTWAIT);
  }
  confirmed += (size_t)number_of(large);
  ac_io_stop(stream);
  assert_receives(peer, confirmed - received, ECONNRESET);
  ac_result_t refused = ac_run(behind);
  ac_result_clear(&refused);
  ac_io_unref(stream);
  release_both(source);
}

Test(linger, no_end_goes_before_a_reset_that_was_asked_for) {
  for (int round = 0; round < 20; round++) {
    ac_stream_t *stream = accepted(&peer);
    for (int i = 0; i < 3; i++) { /* after an exchange, the peer delays its acknowledgements */
      send_text(peer, "ask");
      number_of(ac_read(stream, bytes, 3));
      number_of(ac_write(stream, "half", 4));
      assert_gets(peer, "half");
    }
    ac_reset_on_close(stream);
    ac_io_unref(stream);
    assert_receives(peer, 0, ECONNRESET);
  }
}

Test(linger, an_early_reply_reaches_a_client_that_is_still_sending) {
  ac_stream_t *stream = accepted(&peer);
  send_text(peer, "POST and the start of its body");
  number_of(ac_read_exactly(stream, bytes, 4));
  number_of(ac_put(stream, "413", 3));
  number_of(ac_io_close(stream));
  for (size_t sent = 0; sent < LARGE; uv_run(&uv, UV_RUN_NOWAIT)) {
    ssize_t size = send(peer, bytes, REPLY, MSG_DONTWAIT | MSG_NOSIGNAL);
    cr_assert(size > 0 || errno == EAGAIN, "errno %d after %zu bytes", errno, sent);
    sent += size > 0 ? size : 0;
    if (sent < 4 * REPLY) number_of(ac_sleep_ms(loop, 10));
  }
  assert_receives(peer, 3, 0);
}

Test(linger, a_peer_that_has_stopped_sending_is_not_waited_for) {
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = AC_FOREVER, .total_ms = AC_FOREVER});
  ac_stream_t *stream = accepted(&peer);
  send_text(peer, "unread");
  number_of(ac_write(stream, "bye", 3));
  ac_io_unref(stream);
  drain();
  assert_receives(peer, 3, 0);
}

/* As a server does that forks for each connection, or passes it to a worker. */
Test(linger, a_socket_that_was_never_written_to_stays_whole_for_its_other_holder) {
  ac_stream_t *stream = accepted(&peer);
  uv_os_fd_t ours = -1;
  uv_fileno(ac_io_handle(stream), &ours);
  int worker = dup(ours);
  send_text(peer, "request");
  number_of(ac_io_close(stream));
  cr_assert_eq(recv(worker, bytes, REPLY, MSG_DONTWAIT), 7);
  cr_assert_eq(send(worker, "reply", 5, MSG_NOSIGNAL), 5);
  close(worker);
  assert_receives(peer, 5, 0);
}

Test(linger, a_cleanups_close_under_an_abort_reports_what_it_loses) {
  ac_run(aborted_at(1, ac_finally(forever(), task_step, ac_io_close(stalled()))));
  expect_report(AC_REPORT_ERROR, "have not been sent: ECANCELED");
  close(peer);
}

Test(linger, a_copy_that_stopped_early_resets_unless_more_is_written) {
  for (int goes_on = 0; goes_on < 3; goes_on++) {
    ac_stream_t *source[2];
    ac_stream_t *stream = accepted(&peer);
    cr_assert(ac_stream_pair(loop, source) == 0 && ac_try_put(source[0], "part", 4) == 0);
    ac_task_t *copy = ac_spawn(ac_wait_for_ms(ac_copy(source[1], stream, AC_TO_END), 5));
    cr_assert_eq(error_of(ac_write_end(stream)), UV_EPIPE);
    cr_assert_eq(ac_run(copy).num, 4);
    if (goes_on) number_of(goes_on == 1 ? ac_put(stream, "!", 1) : ac_write_end(stream));
    ac_io_unref(stream);
    assert_receives(peer, 4 + (goes_on == 1), goes_on ? 0 : ECONNRESET);
    release_both(source);
  }
}

/* ---- Relays ---- */

/* Enough for the relay to begin splicing. */
static void pass_bulk(int from, int to) {
  for (size_t sent = 0, got = 0; got < REPLY; got += discard_arrived(to)) {
    if (sent == got) sent += send(from, bytes, 1 << 16, 0);
    uv_run(&uv, UV_RUN_NOWAIT);
  }
}

Test(linger, a_bulk_relay_gets_past_an_urgent_byte_and_tells_of_a_reset) {
  int upstream = -1;
  ac_stream_t *ends[] = {accepted(&peer), accepted(&upstream)};
  ac_task_t *relay = ac_spawn(ac_relay(ends[0], ends[1]));
  pass_bulk(peer, upstream);
  cr_assert_eq(send(peer, "!", 1, MSG_OOB), 1);
  send_text(peer, "hello");
  assert_gets(upstream, "hello");
  pass_bulk(peer, upstream);
  reset_socket(peer);
  cr_assert_eq(error_of(relay), UV_ECONNRESET);
  release_both(ends);
  assert_receives(upstream, 0, ECONNRESET);
}

Test(linger, a_relay_passes_on_an_early_refusal_and_then_the_reset) {
  int upstream = -1;
  ac_stream_t *ends[] = {accepted(&peer), accepted(&upstream)};
  ac_task_t *relay = ac_spawn(ac_relay(ends[0], ends[1]));
  send_text(peer, "the start of an upload");
  number_of(ac_sleep_ms(loop, 20));
  send_text(peer, "more of it");
  send_text(upstream, "too large");
  close(upstream);
  cr_assert_eq(error_of(relay), UV_ECONNRESET);
  release_both(ends);
  assert_receives(peer, 9, ECONNRESET);
}

Test(linger, a_relay_that_any_deadline_stops_is_reset) {
  for (int idle = 0; idle < 2; idle++) {
    int upstream = -1;
    ac_stream_t *ends[] = {accepted(&peer), accepted(&upstream)};
    send_text(upstream, "part");
    ac_result_t cut =
        ac_run((idle ? ac_wait_for_idle_ms : ac_wait_for_ms)(ac_relay(ends[0], ends[1]), 50));
    cr_assert(cut.status == AC_TIMEOUT && cut.num == 4);
    release_both(ends);
    assert_receives(peer, 4, ECONNRESET);
    close(upstream);
  }
}

/* ---- A slow peer is not an idle one ---- */

static STEP(sip) {
  if (++*(int *)data > 40) return NULL;
  cr_assert_eq(recv(peer, bytes, 1 << 16, MSG_WAITALL), 1 << 16);
  return ac_sleep_ms(on, 25);
}

Test(linger, the_kernels_queue_draining_is_progress_for_a_write_and_for_the_read_after_it) {
  for (int reads = 0; reads < 2; reads++) {
    int sips = 0;
    ac_stream_t *stream = accepted(&peer);
    if (reads) number_of(ac_write(stream, bytes, 2 * REPLY + REPLY / 2 + (1 << 16)));
    ac_task_t *wait = reads ? ac_readable(stream) : ac_write(stream, bytes, LARGE);
    wait = ac_spawn(ac_wait_for_idle_ms(wait, 400));
    number_of(ac_then(ac_repeat(loop, sip, &sips), ok_step, NULL));
    cr_assert_not(ac_ended(wait));
    cr_assert_eq(ac_run(wait).status, AC_TIMEOUT);
    ac_io_unref(stream);
    close(peer);
  }
}
