/* The operations that write, and the promises that the peer's view is held against. */
#include <stdio.h>

#include "model.h"

typedef enum { TRY_PUT, PUT, WRITE, WRITEV, COPY, COPY_FILE, RELAY, FLUSH, END } kind_t;

typedef struct {
  kind_t kind;
  int last;        /* of a copy's source */
  ac_task_t *task; /* until it has ended */
  ac_result_t outcome;
  size_t size, sent, input_before;
  FILE *file;
  unsigned began, last_seen_running;
  char bytes[LARGEST];
} message_t;

static message_t messages[64];
static size_t count;

static ac_stream_t *file_source(message_t *message) {
  ac_stream_t *source = NULL;
#ifndef _WIN32
  message->file = tmpfile();
  int descriptor = dup(fileno(message->file));
  REQUIRE(pwrite(descriptor, message->bytes, message->size, 0) == (ssize_t)message->size);
  if (ac_stream_open(loop, descriptor, &source) != 0) close(descriptor);
#endif
  message->last = 0;
  return source;
}

static ac_task_t *new_copy(ac_stream_t *stream, message_t *message) {
  message->last = draw(4) ? 0 : draw(2) ? UV_EAGAIN : UV_EIO;
  ac_stream_t *source = message->kind == COPY_FILE
                            ? file_source(message)
                            : source_of(message->bytes, message->size, message->last);
  if (!source) return ac_ready(loop, ac_error(UV_ENOMEM));
  ac_task_t *copy = message->kind == RELAY ? ac_wait_for_idle_ms(ac_relay(stream, source), IDLE_MS)
                                           : ac_copy(source, stream, AC_TO_END);
  ac_io_unref(source);
  return copy;
}

static ac_task_t *new_task(ac_stream_t *stream, message_t *message) {
  unsigned half = (unsigned)message->size / 2;
  uv_buf_t halves[] = {uv_buf_init(message->bytes, half),
                       uv_buf_init(message->bytes + half, (unsigned)message->size - half)};
  switch (message->kind) {
    case PUT:
      return maybe_in_coroutine(ac_put(stream, message->bytes, message->size));
    case WRITE:
      return ac_write(stream, message->bytes, message->size);
    case WRITEV:
      return ac_writev(stream, halves, 2);
    case FLUSH:
      return ac_flush(stream);
    case END:
      return ac_write_end(stream);
    default:
      return new_copy(stream, message);
  }
}

static kind_t draw_kind(void) {
  static const unsigned char weights[] = {
      [TRY_PUT] = 10,  [PUT] = 24,  [WRITE] = 10, [WRITEV] = 6, [COPY] = 8,
      [COPY_FILE] = 1, [RELAY] = 1, [FLUSH] = 4,  [END] = 1};
  kind_t kind = TRY_PUT;
  for (unsigned at = draw(65); at >= weights[kind]; kind++) at -= weights[kind];
  bool cannot_be = (kind == RELAY && (scene.bottom == A_FILE || is_relaying())) ||
                   (kind == COPY_FILE && ON_WINDOWS);
  return cannot_be ? COPY : kind;
}

void begin_write(ac_stream_t *stream) {
  kind_t kind = draw_kind();
  if (kind == RELAY) stop_reading();
  message_t *message = &messages[count++];
  memset(message, 0, offsetof(message_t, bytes));
  message->kind = kind;
  message->size = kind >= FLUSH ? 0 : draw(8) ? draw_size() : 1 + draw(LARGEST);
  message->began = message->last_seen_running = turns;
  message->input_before = scene.input_read;
  for (size_t i = 0; i < message->size; i++) message->bytes[i] = (char)draw(256);
  if (kind != TRY_PUT) {
    message->task = ac_spawn(new_task(stream, message));
    turn(); /* so that it has its place before the next */
    return;
  }
  int error = ac_try_put(stream, message->bytes, message->size);
  scene.was_told |= error && error != UV_EAGAIN;
  message->sent = message->size;
  if (error) count--;
}

void cancel_a_write(void) {
  if (count) ac_cancel(messages[count - 1 - draw(count < 6 ? (unsigned)count : 6)].task);
}

/* Once a copy has ended, its file is the program's to use again. */
static void reuse_file(FILE *file) {
  static const char zeros[LARGEST];
  rewind(file);
  fwrite(zeros, 1, sizeof zeros, file);
  fclose(file);
}

void note_ended_writes(void) {
  for (message_t *message = messages; message < messages + count; message++) {
    if (!message->task) continue;
    if (!ac_ended(message->task)) {
      message->last_seen_running = turns;
      continue;
    }
    message->outcome = ac_outcome(message->task);
    message->sent = (size_t)message->outcome.num;
    if (message->kind == RELAY) message->sent -= scene.input_read - message->input_before;
    scene.was_told |= message->outcome.status == AC_ERROR && message->outcome.error != UV_EBADF &&
                      message->outcome.error != UV_EIO;
    if (message->file) reuse_file(message->file);
    ac_unref(message->task);
    message->task = NULL;
  }
}

bool is_relaying(void) {
  for (size_t i = 0; i < count; i++) {
    if (messages[i].kind == RELAY && messages[i].task) return true;
  }
  return false;
}

/* ---- The promises ---- */

static bool is_copy(const message_t *message) {
  return message->kind >= COPY && message->kind <= RELAY;
}

/* Whether something may have been written, or the stream ended on purpose, after `copy` stopped. */
static bool is_followed(const message_t *copy) {
  for (const message_t *later = copy + 1; later < messages + count; later++) {
    bool acts = later->sent || later->kind == END || later->kind == RELAY;
    if (acts && later->began >= copy->last_seen_running) return true;
  }
  return false;
}

typedef struct {
  size_t size;
  size_t confirmed, in_kernel; /* up to the last put, and up to the last write or flush */
  bool is_partial, is_interrupted, had_failed_copy, drops_puts, may_have_ended;
} expected_t;

static void add(expected_t *expected, const message_t *message) {
  bool succeeded = message->outcome.status == AC_OK;
  bool is_put = message->kind <= PUT;
  REQUIRE(!message->task && message->sent <= message->size);
  REQUIRE(succeeded ? message->sent == message->size : !is_put || !message->sent);
  if (expected->is_partial) {
    REQUIRE(is_put || !message->sent);
    expected->drops_puts |= message->sent != 0;
    return;
  }
  size_t got = scene.output_size > expected->size ? scene.output_size - expected->size : 0;
  REQUIRE(!memcmp(scene.output + expected->size, message->bytes,
                  got < message->sent ? got : message->sent));
  expected->size += message->sent;
  if (succeeded) *(is_put ? &expected->confirmed : &expected->in_kernel) = expected->size;
  expected->may_have_ended |= message->kind == END || (message->kind == RELAY && !message->last);
  if (succeeded) return;
  expected->is_partial = !is_copy(message) && message->sent && message->sent < message->size;
  expected->had_failed_copy |= is_copy(message);
  bool has_begun = message->sent ||
                   message->outcome.status == (message->kind == RELAY ? AC_TIMEOUT : AC_CANCELLED);
  expected->is_interrupted |= is_copy(message) && has_begun && !is_followed(message) &&
                              (message->sent < message->size || message->last) &&
                              (message->sent || !expected->may_have_ended);
  /* A write that failed counts what the kernel took. */
  REQUIRE(message->outcome.error != UV_EFBIG || !message->sent ||
          expected->size <= scene.output_size);
}

void check_output(bool loss_was_told) {
  expected_t expected = {0};
  for (size_t i = 0; i < count && getenv("MODEL_SEED"); i++) {
    const message_t *message = &messages[i];
    fprintf(stderr, "kind %d, turns %u to %u: %zu of %zu bytes, error %d, source's end %d\n",
            message->kind, message->began, message->last_seen_running, message->sent, message->size,
            message->outcome.error, message->last);
  }
  for (size_t i = 0; i < count; i++) add(&expected, &messages[i]);
  count = 0;
  bool is_waived = scene.closing == BY_RESET || scene.closing == BY_ABORT || scene.had_fault;
  bool is_complete = !expected.is_partial && !expected.had_failed_copy;

  /* 1. The peer gets only what the program gave. */
  REQUIRE(scene.output_size <= expected.size);

  /* 2. What was confirmed arrives. Only puts can be lost, at a limit, and never in silence. */
  bool may_reset = scene.bottom == LOOPBACK && !scene.has_tls && scene.closing == AT_THE_LIMIT;
  REQUIRE(is_waived || may_reset || scene.output_size >= expected.in_kernel);
  REQUIRE(is_waived || scene.closing == AT_THE_LIMIT || scene.output_size >= expected.confirmed);
  if (scene.output_size < expected.confirmed && scene.bottom != LOOPBACK) {
    REQUIRE(loss_was_told || scene.was_told || scene.closing == BY_RESET);
  }
  REQUIRE(!loss_was_told || expected.confirmed > expected.in_kernel || scene.bottom == A_FILE);
  REQUIRE(!expected.drops_puts || report_count || scene.had_fault);
  if (!is_waived && scene.closing != AT_THE_LIMIT) {
    REQUIRE(!loss_was_told);
    REQUIRE(scene.output_size == expected.size || (scene.bottom == LOOPBACK && !scene.has_tls));
    /* A socket that was never written to closes as any does: unread input makes that a reset. */
    bool refuses_input = scene.bottom == LOOPBACK && !scene.has_tls && !expected.size &&
                         scene.input_read < scene.input_sent && scene.peers_end == UV_ECONNRESET;
    REQUIRE(!is_complete || !scene.peers_end || refuses_input);
  }

  /* 3. A clean end means complete. */
  if (scene.peers_end || scene.bottom == A_FILE) return;
  REQUIRE(scene.output_size == expected.size && !expected.is_partial && !expected.is_interrupted);
  REQUIRE(scene.closing != BY_RESET || expected.may_have_ended);
}
