/* Random reads and writes, with cancels at any wait, over a transport that splits, stalls and fails
 * at random. A model says which bytes must arrive. MODEL_RUNS sets how many seeds are run. */
#include <string.h>

#include "support/parts.h"

SUITE(stream_model);

enum { MOST = 1 << 20, OPERATIONS = 60, LONGEST = 3000 };

static uint64_t seed, state;

static unsigned draw(unsigned bound) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(((state >> 32) * bound) >> 32);
}

#define REQUIRE(holds) ((holds) ? (void)0 : fail_with_seed(#holds))

static void fail_with_seed(const char *claim) {
  cr_assert_fail("seed %llu: %s", (unsigned long long)seed, claim);
}

static size_t draw_size(void) {
  return 1 + draw(draw(4) ? 40 : LONGEST);
}

/* ---- The transport. It is read from `input`, and written to `output`. ---- */

static struct {
  void *data;
  char input[MOST], output[MOST];
  size_t input_size, given, taken;
  bool may_fail, read_failed, write_failed, ended, closed_whole;
} wire;

static ssize_t read_wire(void *data, void *buffer, size_t size) {
  (void)data;
  wire.read_failed |= wire.may_fail && !draw(200);
  if (wire.read_failed) return UV_ECONNRESET;
  if (!draw(3)) return UV_EAGAIN;
  size_t most = draw_size();
  size = size < most ? size : most;
  if (size > wire.input_size - wire.given) size = wire.input_size - wire.given;
  memcpy(buffer, wire.input + wire.given, size);
  wire.given += size;
  return (ssize_t)size;
}

static ssize_t write_wire(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)data, (void)flags;
  REQUIRE(!wire.ended && !wire.write_failed);
  wire.write_failed = wire.may_fail && !draw(200);
  if (wire.write_failed) return UV_EPIPE;
  if (!draw(3)) return UV_EAGAIN;
  size_t before = wire.taken;
  for (size_t i = 0, left = draw_size(); i < count && left; i++) {
    size_t size = buffers[i].len < left ? buffers[i].len : left;
    memcpy(wire.output + wire.taken, buffers[i].base, size);
    wire.taken += size;
    left -= size;
  }
  return (ssize_t)(wire.taken - before);
}

static int end_wire(void *data) {
  (void)data;
  if (!draw(3)) return UV_EAGAIN;
  wire.ended = true;
  return 0;
}

static void close_wire(void *data, bool is_whole) {
  wire.closed_whole = is_whole;
  wire.data = NULL;
  ac_transport_closed(data);
}

static void turn(void) {
  if (wire.data && draw(2)) ac_transport_ready(wire.data, UV_READABLE | UV_WRITABLE);
  uv_run(&uv, UV_RUN_NOWAIT);
}

/* ---- Reading ---- */

static struct {
  ac_task_t *task;
  unsigned kind;
  size_t size, position;
  char buffer[LONGEST];
} reading;

enum { SOME, CHUNK, EXACTLY, UNTIL, SKIP, READ_KINDS };

static void begin_read(ac_stream_t *stream) {
  size_t size = reading.size = draw_size() + 1;
  if (size > LONGEST) size = reading.size = LONGEST;
  reading.kind = draw(READ_KINDS);
  reading.task =
      ac_spawn(reading.kind == SOME      ? ac_read(stream, reading.buffer, size)
               : reading.kind == CHUNK   ? ac_read_chunk(stream)
               : reading.kind == EXACTLY ? ac_read_exactly(stream, reading.buffer, size)
               : reading.kind == UNTIL   ? ac_read_until(stream, reading.buffer, size, "ab", 2)
                                         : ac_skip_until(stream, "ab", 2));
}

static void check_read(void) {
  ac_result_t got = ac_outcome(reading.task);
  const char *next = wire.input + reading.position;
  size_t left = wire.input_size - reading.position;
  const char *delimiter = strstr(next, "ab");
  size_t frame = delimiter ? (size_t)(delimiter - next) + 2 : SIZE_MAX;
  const ac_chunk_t *chunk = reading.kind == CHUNK ? got.ptr : NULL;
  size_t size = chunk ? chunk->size : (size_t)got.num;
  if (got.status == AC_OK) {
    REQUIRE(size || !left);
    REQUIRE(reading.kind == SKIP || !memcmp(chunk ? chunk->data : reading.buffer, next, size));
    REQUIRE(reading.kind != EXACTLY || !size || size == reading.size);
    REQUIRE(reading.kind < UNTIL || size == (delimiter ? frame : left));
  } else {
    REQUIRE(reading.kind == SKIP ? size < frame : !size);
    REQUIRE(got.status == AC_CANCELLED || (got.error == UV_ECONNRESET && wire.read_failed) ||
            (got.error == UV_EMSGSIZE && frame > reading.size) ||
            (got.error == UV_EOF && left < reading.size));
  }
  reading.position += size;
  ac_unref(reading.task);
  reading.task = NULL;
}

/* ---- Writing ---- */

typedef struct {
  ac_task_t *task; /* NULL for an ac_try_put */
  bool is_put, is_end;
  size_t size;
  char bytes[LONGEST];
} message_t;

static message_t messages[OPERATIONS];
static size_t message_count;

static void begin_write(ac_stream_t *stream) {
  message_t *message = &messages[message_count++];
  unsigned kind = draw(40);
  size_t size = draw_size();
  *message = (message_t){.is_put = kind < 20, .is_end = kind >= 36, .size = size};
  for (size_t i = 0; i < size; i++) message->bytes[i] = (char)draw(256);
  uv_buf_t halves[] = {uv_buf_init(message->bytes, size / 2),
                       uv_buf_init(message->bytes + size / 2, size - size / 2)};
  if (kind < 8) {
    if (ac_try_put(stream, message->bytes, size) != 0) message_count--;
    return;
  }
  message->task = ac_spawn(kind < 20   ? ac_put(stream, message->bytes, size)
                           : kind < 28 ? ac_write(stream, message->bytes, size)
                           : kind < 36 ? ac_writev(stream, halves, 2)
                           : kind < 39 ? ac_flush(stream)
                                       : ac_write_end(stream));
  uv_run(&uv, UV_RUN_NOWAIT); /* so that it has its place before the next */
}

/* What was confirmed went out in order, up to a tear or a failure, and nothing else did. */
static void check_output(void) {
  size_t at = 0;
  bool is_torn = false;
  bool lost_puts = false;
  for (message_t *message = messages; message < messages + message_count; message++) {
    ac_result_t outcome = message->task ? ac_outcome(message->task) : ac_ok((int64_t)message->size);
    ac_unref(message->task);
    size_t size = (size_t)outcome.num;
    REQUIRE(message->is_end ? !size : outcome.status != AC_OK || size == message->size);
    REQUIRE(!message->is_put || outcome.status == AC_OK || !size);
    if (message->is_put && size > wire.taken - at) {
      REQUIRE(is_torn || wire.write_failed);
      lost_puts = true;
      size = wire.taken - at;
    }
    REQUIRE(size <= wire.taken - at && !memcmp(wire.output + at, message->bytes, size));
    REQUIRE(!is_torn || !size);
    is_torn |= !message->is_put && size && size < message->size;
    at += size;
  }
  REQUIRE(at == wire.taken && wire.closed_whole == !(is_torn || lost_puts));
  REQUIRE(wire.write_failed || !!report_count == lost_puts);
  forget_reports();
}

static void run_seed(void) {
  static const ac_transport_t transport = {
      .read = read_wire, .write = write_wire, .end = end_wire, .close = close_wire};
  state = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
  wire.given = wire.taken = reading.position = message_count = 0;
  wire.read_failed = wire.write_failed = wire.ended = false;
  wire.may_fail = !draw(4);
  wire.input_size = draw(20000);
  for (size_t i = 0; i < wire.input_size; i++) wire.input[i] = (char)('a' + draw(8));
  wire.input[wire.input_size] = '\0';
  wire.data = ac_transport_new(loop, &transport, 0);
  ac_stream_t *stream = ac_transport_stream(wire.data);
  ac_set_outbox_limit(stream, draw(2 * LONGEST));
  for (int left = OPERATIONS; left; left--) {
    if (reading.task && ac_ended(reading.task)) check_read();
    if (!reading.task) begin_read(stream);
    if (draw(2)) begin_write(stream);
    if (!draw(6)) ac_cancel(reading.task);
    if (message_count && !draw(12)) {
      ac_cancel(messages[message_count - 1 - draw(message_count < 3 ? message_count : 3)].task);
    }
    for (unsigned turns = draw(6); turns; turns--) turn();
  }
  ac_cancel(reading.task);
  while (!ac_ended(reading.task)) turn();
  check_read();
  ac_io_stop(stream);
  while (wire.data) turn();
  turn();
  ac_io_unref(stream);
  check_output();
}

Test(stream_model, no_byte_is_lost_doubled_or_out_of_order_and_every_count_is_exact) {
  const char *runs = getenv("MODEL_RUNS");
  for (seed = 0; seed < (runs ? strtoull(runs, NULL, 10) : 1500); seed++) run_seed();
}
