/* Each read must give the next bytes of the peer's input, and the end only if the peer sent one. */
#include "model.h"

typedef enum { SOME, CHUNK, EXACTLY, FILL, UNTIL, SKIP, KINDS } kind_t;

static struct {
  ac_task_t *task;
  ac_stream_t *stream;
  kind_t kind;
  size_t size;
  int64_t began_ms;
  char buffer[2 * LONGEST];
} reading;

static ac_task_t *new_read(ac_stream_t *stream, kind_t kind, size_t size) {
  return kind == SOME      ? ac_read(stream, reading.buffer, size)
         : kind == CHUNK   ? ac_read_chunk(stream)
         : kind == EXACTLY ? ac_read_exactly(stream, reading.buffer, size)
         : kind == FILL    ? ac_fill(stream, size)
         : kind == UNTIL   ? ac_read_until(stream, reading.buffer, size, "ab", 2)
                           : ac_skip_until(stream, "ab", 2);
}

/* Returns how many bytes it consumed. */
static size_t check_peek(size_t size) {
  ac_chunk_t peeked = ac_peek(reading.stream);
  if (!peeked.size) return 0; /* it has been stopped meanwhile */
  REQUIRE(size >= reading.size && peeked.size >= size);
  size_t consumed = draw(2) ? peeked.size : draw((unsigned)peeked.size);
  ac_consume(reading.stream, consumed);
  REQUIRE(!memcmp(peeked.data, scene.input + scene.input_read, peeked.size));
  return consumed;
}

static size_t check_success(const ac_result_t *got, size_t frame) {
  size_t left = scene.input_size - scene.input_read;
  const ac_chunk_t *chunk = reading.kind == CHUNK ? got->ptr : NULL;
  size_t size = chunk ? chunk->size : (size_t)got->num;
  if (reading.kind == FILL) return check_peek(size);
  REQUIRE(size || (!left && scene.peer_has_ended));
  REQUIRE(reading.kind == SKIP ||
          !memcmp(chunk ? chunk->data : reading.buffer, scene.input + scene.input_read, size));
  REQUIRE(reading.kind != EXACTLY || size == reading.size);
  REQUIRE(reading.kind < UNTIL || size == frame || (size == left && scene.peer_has_ended));
  return size;
}

static size_t check_failure(const ac_result_t *got, size_t frame) {
  size_t left = scene.input_size - scene.input_read;
  size_t size = (size_t)got->num;
  REQUIRE(reading.kind == SKIP ? size < frame : !size);
  if (got->error == UV_EMSGSIZE) {
    REQUIRE(frame > reading.size);
  } else if (got->error == UV_EOF) {
    REQUIRE(left < reading.size && scene.peer_has_ended);
  } else if (got->status == AC_TIMEOUT) {
    /* It ended in the last turn, and bytes on the wire are progress whatever a layer does. */
    REQUIRE(scene.bottom != FAKE || wire_read_at_ms <= reading.began_ms ||
            wire_read_at_ms >= ac_now_ms(loop) - 1 || ac_now_ms(loop) - wire_read_at_ms >= IDLE_MS);
  } else if (got->status != AC_CANCELLED && got->error != UV_EBADF) {
    REQUIRE(scene.had_fault || allocations_refused);
    scene.was_told = true;
  }
  return size;
}

static void check_read(void) {
  ac_result_t got = ac_outcome(reading.task);
  const char *next = scene.input + scene.input_read;
  const char *delimiter = strstr(next, "ab");
  size_t frame = delimiter ? (size_t)(delimiter - next) + 2 : SIZE_MAX;
  scene.input_read += (got.status == AC_OK ? check_success : check_failure)(&got, frame);
  ac_unref(reading.task);
  reading.task = NULL;
}

void go_on_reading(ac_stream_t *stream) {
  if (reading.task && ac_ended(reading.task)) check_read();
  if (reading.task || !stream || is_relaying() || scene.bottom == A_FILE) return;
  reading.stream = stream;
  reading.size = draw(16) ? draw_size() + 1 : sizeof reading.buffer;
  reading.kind = (kind_t)draw(KINDS);
  reading.began_ms = ac_now_ms(loop) + 1;
  reading.task = ac_spawn(maybe_in_coroutine(
      ac_wait_for_idle_ms(new_read(stream, reading.kind, reading.size), IDLE_MS)));
}

void cancel_read(void) {
  ac_cancel(reading.task);
}

void stop_reading(void) {
  cancel_read();
  while (reading.task) turn();
}
