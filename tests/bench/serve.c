/* The workloads on streams. */
#include <asynccancel/coroutine.h>
#include <string.h>

#include "bench.h"

enum { DEADLINE_MS = 30000 };

typedef struct {
  ac_stream_t *stream;
  char request[512];
} connection_t;

static ac_task_t *respond(ac_co_t *co, void *state) {
  static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
  connection_t *self = state;
  AC_BEGIN(co);
  for (;;) {
    AC_TRY(co, ac_wait_for_ms(
                   ac_read_until(self->stream, self->request, sizeof self->request, "\r\n\r\n", 4),
                   DEADLINE_MS));
    if (co->result.status != AC_OK || !co->result.num) break;
    AC_TRY(co, ac_wait_for_ms(ac_write(self->stream, reply, sizeof reply - 1), DEADLINE_MS));
    if (co->result.status != AC_OK) break;
  }
  AC_FINALLY(co);
  ac_io_unref(self->stream);
  AC_END(co);
}

static ac_task_t *accept_next(ac_loop_t *on, ac_result_t *last, void *listener) {
  connection_t connection = {.stream = ac_take(last)};
  if (connection.stream) {
    ac_detach(ac_coroutine(on, respond, &connection, sizeof connection), NULL, NULL);
  }
  return ac_accept(listener);
}

static void run_serve(void) {
  ac_listener_t *listener = NULL;
  CHECK(ac_tcp_listen(loop, "127.0.0.1", 0, &listener) == 0);
  printf("port %d\n", ac_io_port(listener));
  fflush(stdout);
  CHECK(ac_run(ac_repeat(loop, accept_next, listener)).status == AC_OK);
}

/* ---- Frames of `n` bytes through a socket pair, per frame ---- */

typedef struct {
  uv_pipe_t pipe;
  ac_stream_t *stream;
  char *buffer;
  size_t size;
} end_t;

static size_t frame_size;
static ac_task_t *(*read_frame)(const end_t *end);

static ac_task_t *write_next(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)on, (void)last;
  const end_t *end = data;
  return ac_write(end->stream, end->buffer, end->size);
}

static ac_task_t *read_next(ac_loop_t *on, ac_result_t *last, void *end) {
  (void)on;
  CHECK(last->num == (operations || last->num ? (int64_t)frame_size : 0));
  return last->num && !again() ? NULL : ac_wait_for_ms(read_frame(end), DEADLINE_MS);
}

static void run_frames(void) {
  enum { WRITE_SIZE = 65536 };

  static end_t ends[2];
  uv_os_sock_t sockets[2];
  frame_size = n;
  left_in_round = n = 1 + WRITE_SIZE / frame_size;
  CHECK(uv_socketpair(SOCK_STREAM, 0, sockets, 0, 0) == 0);
  for (int i = 0; i < 2; i++) {
    ends[i].size = n * frame_size;
    ends[i].buffer = calloc(n, frame_size);
    uv_pipe_init(ac_loop_uv(loop), &ends[i].pipe, 0);
    CHECK(ends[i].buffer && uv_pipe_open(&ends[i].pipe, sockets[i]) == 0);
    CHECK(ac_stream_wrap(loop, (uv_stream_t *)&ends[i].pipe, NULL, &ends[i].stream) == 0);
  }
  for (size_t i = 1; i <= n; i++) ends[0].buffer[i * frame_size - 1] = '\n';
  ac_task_t *both =
      AC_RACE(loop, ac_repeat(loop, write_next, &ends[0]), ac_repeat(loop, read_next, &ends[1]));
  CHECK(ac_run(both).status == AC_OK);
  for (int i = 0; i < 2; i++) {
    ac_io_unref(ends[i].stream);
    uv_close((uv_handle_t *)&ends[i].pipe, NULL);
  }
}

static ac_task_t *read_line(const end_t *end) {
  return ac_read_until(end->stream, end->buffer, end->size, "\n", 1);
}

static void run_lines(void) {
  read_frame = read_line;
  run_frames();
}

static ac_task_t *read_record(const end_t *end) {
  return ac_read_exactly(end->stream, end->buffer, frame_size);
}

static void run_records(void) {
  read_frame = read_record;
  run_frames();
}

/* ---- The same, in memory ---- */

static ac_task_t *put_next(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)on, (void)last;
  const end_t *end = data;
  return ac_put(end->stream, end->buffer, frame_size);
}

static void run_in_memory(bool through_copy) {
  ac_stream_t *in[2];
  ac_stream_t *out[2];
  CHECK(ac_stream_pair(loop, in) == 0 && ac_stream_pair(loop, out) == 0);
  frame_size = n;
  left_in_round = n = 1 + 65536 / frame_size;
  char *buffer = calloc(2, frame_size);
  CHECK(buffer);
  end_t writer = {.stream = in[0], .buffer = buffer};
  end_t reader = {.stream = through_copy ? out[1] : in[1], .buffer = buffer + frame_size};
  read_frame = read_record;
  ac_task_t *all =
      AC_RACE(loop, ac_repeat(loop, read_next, &reader), ac_repeat(loop, put_next, &writer),
              through_copy ? ac_copy(in[1], out[0], AC_TO_END) : forever());
  CHECK(ac_run(all).status == AC_OK);
  for (int i = 0; i < 2; i++) {
    ac_reset_on_close(in[i]);
    ac_io_unref(in[i]);
    ac_io_unref(out[i]);
  }
  free(buffer);
}

static void run_put(void) {
  run_in_memory(false);
}

static void run_copy(void) {
  run_in_memory(true);
}

const workload_t stream_workloads[] = {{"serve", run_serve},     {"lines", run_lines},
                                       {"records", run_records}, {"put", run_put},
                                       {"copy", run_copy},       {NULL, NULL}};
