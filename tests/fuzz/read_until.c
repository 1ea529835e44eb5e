/* Sends bytes in chunks of any size, cancels reads in between, and compares the frames with those
 * of a plain search. The input is a delimiter size, a limit, a chunk pattern, and the bytes. */
#include <asynccancel.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(holds) ((holds) ? (void)0 : abort())

enum { PATTERN = 4, HEADER = 2 + PATTERN };

typedef struct {
  const uint8_t *pattern, *delimiter, *bytes;
  size_t delimiter_size, limit, size;
  size_t sent, chunks, received;
  int peer;
} script_t;

static void send_chunk(script_t *script) {
  if (script->sent == script->size) {
    shutdown(script->peer, SHUT_WR);
    return;
  }
  size_t root = script->pattern[script->chunks++ % PATTERN] / 2;
  size_t size = 1 + root * root / 8;
  if (size > script->size - script->sent) size = script->size - script->sent;
  REQUIRE(write(script->peer, script->bytes + script->sent, size) == (ssize_t)size);
  script->sent += size;
}

static ac_result_t expected_frame(const script_t *script) {
  size_t left = script->size - script->received;
  for (size_t end = script->delimiter_size; end <= left && end <= script->limit; end++) {
    const uint8_t *candidate = script->bytes + script->received + end - script->delimiter_size;
    if (memcmp(candidate, script->delimiter, script->delimiter_size) == 0) {
      return ac_ok((int64_t)end);
    }
  }
  if (left >= script->limit) return ac_error(UV_EMSGSIZE);
  return left ? ac_error(UV_EOF) : ac_ok(0);
}

static ac_result_t read_frame(ac_stream_t *stream, script_t *script, char *buffer) {
  uv_loop_t *uv = ac_io_handle(stream)->loop;
  for (;;) {
    ac_task_t *read = ac_spawn(
        ac_read_until(stream, buffer, script->limit, script->delimiter, script->delimiter_size));
    for (;;) {
      uv_run(uv, UV_RUN_NOWAIT);
      uv_run(uv, UV_RUN_NOWAIT);
      if (ac_ended(read)) break;
      send_chunk(script);
      if (script->pattern[script->chunks % PATTERN] % 2 && script->sent < script->size) {
        ac_cancel(read);
      }
    }
    ac_result_t result = ac_run(read);
    if (result.status != AC_CANCELLED) return result;
  }
}

static void check_frames(ac_stream_t *stream, script_t *script) {
  char *buffer = malloc(script->limit); /* no larger, so that an overrun is seen */
  for (;;) {
    ac_result_t expected = expected_frame(script);
    ac_result_t got = read_frame(stream, script, buffer);
    REQUIRE(got.error == expected.error && got.num == expected.num);
    if (got.error) got = ac_run(ac_read(stream, buffer, script->limit)); /* the bytes stayed */
    REQUIRE(got.status == AC_OK &&
            memcmp(buffer, script->bytes + script->received, (size_t)got.num) == 0);
    if (!got.num) break;
    script->received += (size_t)got.num;
  }
  REQUIRE(script->received == script->size);
  free(buffer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < HEADER + 4) return 0;
  script_t script = {.delimiter_size = 1 + data[0] % 4U,
                     .limit = 4 + data[1] * (data[0] & 4 ? 16U : 1U),
                     .pattern = data + 2,
                     .delimiter = data + HEADER,
                     .bytes = data + HEADER + 4,
                     .size = size - HEADER - 4};
  uv_loop_t uv;
  uv_pipe_t pipe;
  uv_os_sock_t ends[2];
  ac_loop_t *loop = NULL;
  ac_stream_t *stream = NULL;
  REQUIRE(uv_loop_init(&uv) == 0 && ac_loop_new(&uv, NULL, &loop) == 0);
  REQUIRE(uv_socketpair(SOCK_STREAM, 0, ends, 0, 0) == 0 && uv_pipe_init(&uv, &pipe, 0) == 0);
  REQUIRE(uv_pipe_open(&pipe, ends[0]) == 0 &&
          ac_stream_wrap(loop, (uv_stream_t *)&pipe, NULL, &stream) == 0);
  script.peer = ends[1];
  check_frames(stream, &script);

  ac_io_unref(stream);
  ac_loop_close(loop, NULL, NULL);
  uv_close((uv_handle_t *)&pipe, NULL);
  uv_run(&uv, UV_RUN_DEFAULT);
  REQUIRE(uv_loop_close(&uv) == 0);
  close(ends[1]);
  return 0;
}
