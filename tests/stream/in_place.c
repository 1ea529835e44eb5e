/* Reading in place: ac_fill, ac_peek and ac_consume. */
#include <string.h>

#include "support/links.h"

SUITE(in_place);

static char got[1 << 22];
static ac_stream_t *ends[2];

static void assert_peeks(const char *text) {
  ac_chunk_t bytes = ac_peek(ends[1]);
  cr_assert(bytes.size == strlen(text) && !memcmp(bytes.data, text, bytes.size));
}

Test(in_place, a_timeout_or_the_end_between_a_prefix_and_its_body_loses_nothing) {
  link_streams(IN_MEMORY, ends);
  cr_assert_eq(number_of(ac_fill(ends[1], 0)), 0);
  number_of(ac_put(ends[0], "4:bo", 4));
  cr_assert_eq(number_of(ac_fill(ends[1], 2)), 4);
  assert_ends(ac_wait_for_ms(ac_fill(ends[1], 6), 5), AC_TIMEOUT, 5);
  number_of(ac_put(ends[0], "dy9:", 4));
  cr_assert_eq(number_of(ac_fill(ends[1], 6)), 8);
  assert_peeks("4:body9:");
  ac_consume(ends[1], 6);
  number_of(ac_write_end(ends[0]));
  cr_assert_eq(error_of(ac_fill(ends[1], 11)), UV_EOF);
  assert_peeks("9:");
  ac_consume(ends[1], 2);
  cr_assert_eq(error_of(ac_fill(ends[1], 1)), UV_EOF);
  cr_assert_eq(error_of(ac_read_exactly(ends[1], got, 9)), UV_EOF);
  release_both(ends);
}

Test(in_place, it_is_the_one_read_and_a_wrong_consume_is_reported) {
  link_streams(IN_MEMORY, ends);
  number_of(ac_put(ends[0], "ab", 2));
  number_of(ac_fill(ends[1], 1));
  ac_consume(ends[1], 3);
  expect_report(AC_REPORT_MISUSE, "more bytes than");
  ac_task_t *fill = ac_spawn(ac_fill(ends[1], 3));
  cr_assert_eq(error_of(ac_read(ends[1], got, 1)), UV_EALREADY);
  ac_consume(ends[1], 1);
  expect_report(AC_REPORT_MISUSE, "a read");
  assert_peeks("ab");
  ac_io_stop(ends[1]);
  cr_assert_eq(error_of(fill), UV_EBADF);
  assert_peeks("");
  release_both(ends);
}

Test(in_place, the_buffer_grows_with_what_comes_and_an_idle_stream_has_none) {
  count_allocations();
  link_streams(IN_MEMORY, ends);
  size_t before = bytes_out;
  number_of(ac_put(ends[0], "ab", 2));
  assert_ends(ac_wait_for_ms(ac_fill(ends[1], SIZE_MAX), 1), AC_TIMEOUT, 1);
  cr_assert_lt(bytes_out - before, 4096);
  ac_consume(ends[1], ac_peek(ends[1]).size);
  settle_down();
  cr_assert_eq(bytes_out, before);
  release_both(ends);
}

/* The bytes outlive their consume and their stream, and the write outlives the step. */
static STEP(write_what_was_peeked) {
  ac_chunk_t bytes = ac_peek(ends[1]);
  ac_consume(ends[1], bytes.size);
  release_both(ends);
  uv_buf_t parts[] = {uv_buf_init(bytes.data, 2), uv_buf_init("-", 1),
                      uv_buf_init(bytes.data + 2, 1)};
  ac_task_t *both = ac_after(ac_write(data, bytes.data, bytes.size), ac_writev(data, parts, 3));
  return ac_after(ac_sleep_ms(on, 1), both);
}

static STEP(soil_freed_memory) {
  ac_free(memset(ac_alloc(on, 1008), 'x', 1008));
  return NULL;
}

Test(in_place, a_write_of_peeked_bytes_sends_them_as_they_were) {
  ac_stream_t *onward[2];
  link_streams(IN_MEMORY, ends);
  link_streams(IN_MEMORY, onward);
  number_of(ac_put(ends[0], "abc", 3));
  ac_task_t *write = ac_spawn(ac_then(ac_fill(ends[1], 3), write_what_was_peeked, onward[0]));
  settle_down();
  number_of(ac_after(ac_call(loop, soil_freed_memory, NULL), write));
  cr_assert(number_of(ac_read_exactly(onward[1], got, 7)) && !memcmp(got, "abcab-c", 7));
  release_both(onward);
}

static ssize_t read_for_ever(void *data, void *buffer, size_t size) {
  (void)buffer;
  *(size_t *)data += size;
  return (ssize_t)size;
}

static ssize_t fail_to_write(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)data, (void)buffers, (void)count, (void)flags;
  return UV_EPIPE;
}

static int end_at_once(void *data) {
  (void)data;
  return 0;
}

static void close_at_once(void *data, bool is_complete) {
  (void)is_complete;
  ac_transport_closed(data);
}

static const ac_transport_t flood = {
    .read = read_for_ever, .write = fail_to_write, .end = end_at_once, .close = close_at_once};

Test(in_place, a_flood_is_read_little_past_the_frame_and_only_so_much_in_one_iteration) {
  enum { FRAME = 2100000 };
  size_t *given = ac_transport_new(loop, &flood, sizeof *given);
  ac_stream_t *stream = ac_transport_stream(given);
  for (size_t frames = 1; frames < 9; frames++) {
    ac_task_t *read = ac_spawn(ac_read_exactly(stream, got, FRAME));
    while (!ac_ended(read)) {
      size_t before = *given;
      uv_run(&uv, UV_RUN_NOWAIT);
      cr_assert_leq(*given - before, (1 << 20) + (1 << 18));
    }
    cr_assert_eq(number_of(read), FRAME);
    cr_assert_leq(*given - frames * FRAME, 256 * 1024);
  }
  ac_io_unref(stream);
}
