#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/sockets.h"

SUITE(write);

enum { LARGE = 16 << 20 };

static char large[LARGE];
static int peer;

Test(write, one_that_times_out_frees_the_buffer_counts_exactly_and_blocks_later_ones) {
  ac_stream_t *stream = paired_stream(&peer);
  char *bytes = calloc(1, LARGE);
  ac_result_t outcome =
      ac_run(ac_wait_for_ms(ac_defer(ac_write(stream, bytes, LARGE), free, bytes), 100));
  cr_assert(outcome.status == AC_TIMEOUT && outcome.num > 0 && outcome.num < LARGE);
  cr_assert_eq(discard_arrived(peer), (size_t)outcome.num);
  cr_assert_eq(error_of(ac_write(stream, "next", 4)), UV_EPIPE);
  drain();
  cr_assert_eq(discard_arrived(peer), 0);
  send_text(peer, "r");
  cr_assert_eq(number_of(ac_read(stream, large, 9)), 1);
  ac_io_unref(stream);
  close(peer);
}

static size_t fill(ac_stream_t *stream) {
  uv_os_fd_t descriptor = -1;
  size_t total = 0;
  uv_fileno(ac_io_handle(stream), &descriptor);
  for (ssize_t size = 0; (size = write(descriptor, large, 4096)) > 0;) total += size;
  return total;
}

Test(write, one_that_had_sent_nothing_leaves_the_stream_usable) {
  ac_stream_t *stream = paired_stream(&peer);
  size_t filled = fill(stream);
  ac_task_t *first = ac_spawn(ac_wait_for_ms(ac_write(stream, "lost", 4), 10));
  ac_task_t *second = ac_spawn(ac_wait_for_ms(ac_write_end(stream), 5));
  ac_task_t *third = ac_spawn(ac_write(stream, "kept", 4));
  assert_ends(second, AC_TIMEOUT, 5);
  assert_ends(first, AC_TIMEOUT, 10);
  cr_assert_eq(discard_arrived(peer), filled);
  cr_assert_eq(number_of(third), 4);
  cr_assert_eq(discard_arrived(peer), 4);
  ac_io_unref(stream);
  close(peer);
}

static void check_writes_keep_their_order(bool without_descriptors) {
  static char got[LARGE + 9];
  ac_stream_t *writer = paired_stream(&peer);
  ac_stream_t *reader = stream_on(loop, peer);
  size_t size = without_descriptors ? LARGE / 16 : LARGE;
  memset(large, 'a', size);
  if (without_descriptors) exhaust_descriptors();
  ac_task_t *writes =
      AC_GATHER(loop, 0, ac_write(writer, large, size), ac_write(writer, "", 0),
                ac_write(writer, "b", 1), ac_write_end(writer), ac_write_end(writer));
  assert_ends(AC_GATHER(loop, 0, writes, ac_read_exactly(reader, got, size + 1)), AC_OK, 0);
  if (without_descriptors) restore_descriptors();
  cr_assert(memcmp(got, large, size) == 0 && got[size] == 'b');
  cr_assert_eq(number_of(ac_read(reader, got, 9)), 0);
  cr_assert_eq(error_of(ac_write(writer, "c", 1)), UV_EPIPE);
  number_of(ac_write(reader, "back", 4));
  cr_assert_eq(number_of(ac_read(writer, got, 9)), 4);
  ac_io_unref(reader);
  ac_io_unref(writer);
}

Test(write, several_keep_their_order_and_the_end_follows_them) {
  check_writes_keep_their_order(false);
}

Test(write, it_still_waits_for_room_when_descriptors_have_run_out) {
  check_writes_keep_their_order(true);
}

Test(write, a_peer_that_has_gone_gives_an_error_and_no_sigpipe) {
  signal(SIGPIPE, SIG_DFL);
  for (int way = 0; way < 4; way++) {
    int ends[2];
    cr_assert_eq(way % 2 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    ac_stream_t *stream = stream_on(loop, ends[1]);
    ac_task_t *write = ac_spawn(ac_write(stream, large, LARGE));
    if (way >= 2) settle_down();
    close(ends[0]);
    int error = error_of(write);
    cr_assert(error == UV_EPIPE || error == UV_ECONNRESET, "error %d", error);
    ac_io_unref(stream);
  }
  cr_assert_eq(signal(SIGPIPE, SIG_DFL), SIG_DFL);
}

Test(write, a_close_fails_it_with_its_count_and_the_peer_sees_the_end) {
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *write = ac_spawn(ac_write(stream, large, LARGE));
  cr_assert_eq(error_of(ac_write(stream, NULL, 1)), UV_EINVAL);
  number_of(ac_io_close(ac_io_ref(stream)));
  ac_result_t outcome = ac_run(write);
  cr_assert(outcome.error == UV_EBADF && (size_t)outcome.num == discard_arrived(peer));
  cr_assert_eq(recv(peer, large, 1, MSG_DONTWAIT), 0);
  cr_assert_eq(error_of(ac_write(stream, "x", 1)), UV_EBADF);
  ac_io_unref(stream);
  close(peer);
}

static STEP(close_connection) {
  note("closing");
  return ac_io_close(data);
}

static STEP(read_reply) {
  return ac_read(data, large, 99);
}

Test(write, a_request_that_is_cancelled_before_its_reply_closes_the_connection) {
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *exchange = ac_then(ac_write(stream, "GET", 3), read_reply, stream);
  assert_ends(ac_wait_for_ms(ac_on_cancel(exchange, close_connection, stream), 10), AC_TIMEOUT, 10);
  cr_assert(discard_arrived(peer) == 3 && count_handles(UV_NAMED_PIPE) == 0);
  close(peer);
}

Test(write, the_programs_own_writes_go_first) {
  static char got[LARGE + 1];
  uv_write_t request;
  ac_stream_t *writer = paired_stream(&peer);
  ac_stream_t *reader = stream_on(loop, peer);
  uv_buf_t own = uv_buf_init(large, LARGE);
  cr_assert_eq(uv_write(&request, (uv_stream_t *)ac_io_handle(writer), &own, 1, NULL), 0);
  assert_ends(AC_GATHER(loop, 0, ac_write(writer, "b", 1), ac_read_exactly(reader, got, LARGE + 1)),
              AC_OK, 0);
  cr_assert_eq(got[LARGE], 'b');
  ac_io_unref(reader);
  ac_io_unref(writer);
}

Test(write, the_end_of_a_one_way_pipe_reaches_its_reader) {
  int ends[2];
  cr_assert_eq(pipe(ends), 0);
  ac_stream_t *one_way = stream_on(loop, ends[1]);
  ac_stream_t *reader = stream_on(loop, ends[0]);
  number_of(ac_put(one_way, "last", 4));
  for (int i = 0; i < 2; i++) number_of(ac_write_end(one_way));
  cr_assert_eq(error_of(ac_write(one_way, "x", 1)), UV_EPIPE);
  for (int i = 0; i < 3; i++) cr_assert_eq(number_of(ac_read(reader, large, 9)), i ? 0 : 4);
  cr_assert_not(uv_loop_alive(&uv));
  ac_io_unref(one_way);
  ac_io_unref(reader);
}

Test(write, an_end_after_half_a_message_fails) {
  ac_stream_t *torn = paired_stream(&peer);
  assert_ends(ac_wait_for_ms(ac_write(torn, large, LARGE), 1), AC_TIMEOUT, 1);
  cr_assert_eq(error_of(ac_write_end(torn)), UV_EPIPE);
  ac_io_unref(torn);
  close(peer);
}

Test(write, a_copy_is_of_the_bytes_as_they_were) {
  char bytes[] = "old";
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *write = ac_write_copy(stream, bytes, 3);
  bytes[0] = 'x';
  cr_assert_eq(number_of(write), 3);
  cr_assert(read(peer, bytes, 3) == 3 && strcmp(bytes, "old") == 0);
  cr_assert_eq(error_of(ac_write_copy(stream, NULL, 1)), UV_EINVAL);
  ac_io_unref(stream);
  close(peer);
}

Test(write, a_null_stream_aborts, .signal = SIGABRT) {
  ac_unref(ac_write(NULL, "x", 1));
}
