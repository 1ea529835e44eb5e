#include <asynccancel/coroutine.h>
#include <string.h>
#include <unistd.h>

#include "support/sockets.h"

SUITE(read);

static char buffer[1 << 20];
static int peer;

#define assert_reads(task, text)                          \
  do {                                                    \
    cr_assert_eq(number_of(task), (int64_t)strlen(text)); \
    cr_assert_eq(memcmp(buffer, text, strlen(text)), 0);  \
  } while (0)

static ac_task_t *read_line(ac_stream_t *stream, size_t limit) {
  return ac_read_until(stream, buffer, limit, "\r\n", 2);
}

Test(read, it_gives_what_has_come_and_then_zero_at_the_end) {
  const size_t sizes[] = {5, sizeof buffer};
  for (int i = 0; i < 2; i++) {
    ac_stream_t *stream = paired_stream(&peer);
    send_text(peer, "hello");
    assert_reads(ac_read(stream, buffer, sizes[i]), "hello");
    send_text(peer, "again");
    close(peer);
    assert_reads(ac_read(stream, buffer, 2), "ag");
    assert_reads(ac_read(stream, buffer, sizes[i]), "ain");
    assert_reads(ac_read(stream, buffer, sizes[i]), "");
    cr_assert_eq(error_of(ac_read_exactly(stream, buffer, 1)), UV_EOF);
    assert_reads(read_line(stream, 9), "");
    ac_io_unref(stream);
  }
}

Test(read, half_a_frame_waits_for_the_read_after_the_one_that_timed_out) {
  ac_stream_t *stream = paired_stream(&peer);
  send_text(peer, "one\r");
  assert_ends(ac_wait_for_ms(read_line(stream, 99), 10), AC_TIMEOUT, 10);
  assert_ends(ac_wait_for_ms(ac_read_exactly(stream, buffer, 6), 10), AC_TIMEOUT, 20);
  memset(buffer, 0, 99);
  send_text(peer, "\ntwo\r\r\nthree");
  assert_reads(read_line(stream, 99), "one\r\n");
  assert_reads(read_line(stream, 6), "two\r\r\n");
  assert_reads(ac_read_exactly(stream, buffer, 5), "three");
  close(peer);
  ac_io_unref(stream);
}

Test(read, a_frame_over_the_limit_or_cut_short_fails_and_stays) {
  ac_stream_t *stream = paired_stream(&peer);
  send_text(peer, "12345\r\n67");
  close(peer);
  cr_assert_eq(error_of(read_line(stream, 6)), UV_EMSGSIZE);
  assert_reads(read_line(stream, 7), "12345\r\n");
  cr_assert_eq(error_of(read_line(stream, 7)), UV_EOF);
  cr_assert_eq(error_of(ac_read_exactly(stream, buffer, 3)), UV_EOF);
  assert_reads(ac_read(stream, buffer, 9), "67");
  ac_io_unref(stream);
}

Test(read, a_large_frame_arrives_whole) {
  static char sent[sizeof buffer];
  for (size_t i = 0; i < sizeof sent; i++) sent[i] = (char)(i * 31 % 251);
  ac_stream_t *reader = paired_stream(&peer);
  ac_stream_t *writer = stream_on(loop, peer);
  assert_ends(AC_GATHER(loop, 0, ac_write(writer, sent, sizeof sent),
                        ac_read_exactly(reader, buffer, sizeof buffer)),
              AC_OK, 0);
  cr_assert_eq(memcmp(buffer, sent, sizeof sent), 0);
  ac_io_unref(reader);
  ac_io_unref(writer);
}

Test(read, a_chunk_is_owned_and_a_waiting_read_holds_no_buffer) {
  count_allocations();
  ac_stream_t *stream = paired_stream(&peer);
  size_t before = bytes_out;
  ac_task_t *read = ac_spawn(ac_read_chunk(stream));
  settle_down();
  cr_assert_lt(bytes_out - before, 256);
  send_text(peer, "bytes");
  close(peer);
  for (int i = 0; i < 2; i++) {
    ac_result_t got = ac_run(i ? ac_read_chunk(stream) : read);
    const ac_chunk_t *chunk = got.ptr;
    cr_assert(chunk->size == (i ? 0 : 5) && memcmp(chunk->data, "bytes", chunk->size) == 0);
    ac_result_clear(&got);
  }
  ac_io_unref(stream);
}

Test(read, bytes_that_nobody_waits_for_neither_spin_nor_keep_the_loop_alive) {
  ac_stream_t *stream = paired_stream(&peer);
  assert_ends(ac_wait_for_ms(ac_read(stream, buffer, 9), 0), AC_TIMEOUT, 0);
  cr_assert_not(uv_loop_alive(&uv));
  send_text(peer, "later");
  number_of(ac_yield(loop));
  cr_assert_not(uv_is_active(ac_io_handle(stream)));
  assert_reads(ac_wait_for_ms(ac_read(stream, buffer, 9), 0), "later");
  close(peer);
  ac_io_unref(stream);
}

static STEP(send_and_block) {
  uv_sleep(20);
  send_text(peer, "just in time");
  return NULL;
}

Test(read, data_that_arrived_while_the_loop_was_blocked_beats_the_deadline) {
  reopen_loop((ac_loop_options_t){0});
  ac_stream_t *stream = paired_stream(&peer);
  ac_detach(ac_then(ac_yield(loop), send_and_block, NULL), NULL, NULL);
  assert_reads(ac_wait_for_ms(ac_read(stream, buffer, 99), 10), "just in time");
  close(peer);
  ac_io_unref(stream);
}

static void send_and_block_after_the_poll(uv_check_t *check) {
  send_and_block(loop, NULL, NULL);
  uv_close((uv_handle_t *)check, NULL);
}

Test(read, a_deadline_that_passes_after_the_poll_waits_for_the_next) {
  reopen_loop((ac_loop_options_t){0});
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *read = ac_spawn(ac_wait_for_ms(ac_read(stream, buffer, 99), 10));
  uv_run(&uv, UV_RUN_NOWAIT);
  uv_check_t check; /* the newest runs first, so this comes between the poll and the library */
  uv_check_init(&uv, &check);
  uv_check_start(&check, send_and_block_after_the_poll);
  uv_run(&uv, UV_RUN_NOWAIT);
  assert_reads(read, "just in time");
  close(peer);
  ac_io_unref(stream);
}

Test(read, an_error_is_told_to_every_later_read) {
  ac_stream_t *stream = paired_stream(&peer);
  number_of(ac_write(stream, "unread", 6));
  close(peer);
  for (int i = 0; i < 2; i++) cr_assert_eq(error_of(ac_read(stream, buffer, 9)), UV_ECONNRESET);
  cr_assert_eq(error_of(ac_write(stream, "x", 1)), UV_EPIPE);
  ac_io_unref(stream);
}

Test(read, with_no_memory_for_the_bytes_it_fails_and_they_stay) {
  count_allocations();
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *read = ac_spawn(read_line(stream, 99));
  send_text(peer, "kept\r\n");
  refuse_allocations(1, 1);
  cr_assert_eq(error_of(read), UV_ENOMEM);
  assert_reads(read_line(stream, 99), "kept\r\n");
  close(peer);
  ac_io_unref(stream);
}

Test(read, bad_arguments_and_a_second_reader_are_refused) {
  ac_stream_t *stream = paired_stream(&peer);
  cr_assert_eq(error_of(ac_read(stream, buffer, 0)), UV_EINVAL);
  cr_assert_eq(error_of(ac_read(stream, NULL, 1)), UV_EINVAL);
  cr_assert_eq(error_of(ac_read_until(stream, buffer, 9, "", 0)), UV_EINVAL);
  cr_assert_eq(error_of(read_line(stream, 1)), UV_EINVAL);
  cr_assert_eq(number_of(ac_read_exactly(stream, NULL, 0)), 0);
  ac_task_t *first = ac_spawn(ac_read(stream, buffer, 9));
  cr_assert_eq(error_of(ac_read(stream, buffer, 9)), UV_EALREADY);
  number_of(ac_io_close(ac_io_ref(stream)));
  cr_assert_eq(error_of(first), UV_EBADF);
  cr_assert_eq(error_of(ac_read(stream, buffer, 9)), UV_EBADF);
  cr_assert_eq(ac_io_port(stream), UV_EBADF);
  number_of(ac_io_close(stream));
  close(peer);
}

Test(read, a_borrowed_handle_is_left_as_it_was_found) {
  int ends[2];
  uv_pipe_t pipe = {.data = &peer};
  ac_stream_t *stream = NULL;
  cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  uv_pipe_init(&uv, &pipe, 0);
  uv_pipe_open(&pipe, ends[0]);
  cr_assert_eq(ac_stream_wrap(loop, NULL, NULL, &stream), UV_EINVAL);
  cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)&pipe, NULL, &stream), 0);
  send_text(ends[1], "hi");
  assert_reads(ac_read(stream, buffer, 9), "hi");
  cr_assert_eq(pipe.data, &peer);
  number_of(ac_io_close(stream));
  uv_handle_t *handle = (uv_handle_t *)&pipe;
  cr_assert(uv_has_ref(handle) && !uv_is_active(handle) && !uv_is_closing(handle));
  uv_close(handle, NULL);
  drain();
  close(ends[1]);
}

static STEP(read_instead) {
  ac_task_t *old = result->ptr;
  ac_task_t *read = ac_read(data, buffer, 9);
  ac_cancel(old);
  ac_unref(old);
  send_text(peer, "new");
  return read;
}

Test(read, a_read_may_follow_a_cancelled_one_at_once) {
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *old = ac_spawn(ac_read(stream, buffer, 9));
  assert_reads(ac_then(ac_ready(loop, ac_ok_ptr(old, NULL)), read_instead, stream), "new");
  ac_io_unref(stream);
  close(peer);
}

static void send_a_byte(void *data) {
  (void)data;
  send_text(peer, "x");
}

static void take_some(void *data) {
  (void)data;
  discard_arrived(peer);
}

Test(read, part_of_a_frame_in_either_direction_pushes_an_idle_deadline_back) {
  ac_stream_t *stream = paired_stream(&peer);
  for (int ms = 8; ms <= 16; ms += 8) at_ms(ms, send_a_byte, NULL);
  assert_ends(ac_wait_for_idle_ms(ac_read_exactly(stream, buffer, 99), 10), AC_TIMEOUT, 26);
  at_ms(8, take_some, NULL);
  assert_ends(ac_wait_for_idle_ms(ac_write(stream, buffer, sizeof buffer), 10), AC_TIMEOUT, 44);
  ac_io_unref(stream);
  close(peer);
}

/* ---- From a coroutine, a read that the buffer answers takes the short path ---- */

typedef struct {
  ac_stream_t *stream;
  int64_t pause_ms, count;
  char line[8];
} lines_t;

AC_COROUTINE(count_lines, lines_t) {
  AC_BEGIN(co);
  for (;; self->count++) {
    AC_AWAIT(co, ac_read_until(self->stream, self->line, sizeof self->line, "\n", 1));
    if (!co->result.num) AC_RETURN(co, ac_ok(self->count));
    AC_AWAIT(co, ac_sleep_ms(loop, self->pause_ms));
  }
  AC_END(co);
}

static ac_stream_t *stream_that_holds(const char *text, bool ends) {
  static ac_stream_t *pair[2];
  cr_assert_eq(ac_stream_pair(loop, pair), 0);
  number_of(ac_write(pair[0], text, strlen(text)));
  number_of(ac_fill(pair[1], strlen(text)));
  ac_detach(ac_defer(ac_sleep_ms(loop, ends ? 0 : 100), ac_io_unref, pair[0]), NULL, NULL);
  return pair[1];
}

Test(read, taking_buffered_lines_counts_as_progress) {
  ac_stream_t *lines = stream_that_holds("a\nb\nc\n", true);
  cr_assert_eq(
      number_of(ac_wait_for_idle_ms(AC_TASK(loop, count_lines, .stream = lines, .pause_ms = 4), 5)),
      3);
  ac_io_unref(lines);
}

Test(read, a_buffered_line_is_refused_as_any_other_is) {
  ac_stream_t *lines = stream_that_holds("a\nmuch too long\n", false);
  ac_task_t *earlier = ac_spawn(ac_fill(lines, 99));
  cr_assert_eq(error_of(AC_TASK(loop, count_lines, .stream = lines, .pause_ms = 0)), UV_EALREADY);
  ac_cancel(earlier);
  assert_ends(earlier, AC_CANCELLED, 0);
  cr_assert_eq(ac_peek(lines).size, 16);
  cr_assert_eq(error_of(AC_TASK(loop, count_lines, .stream = lines, .pause_ms = 0)), UV_EMSGSIZE);
  ac_io_unref(lines);
}
