/* The same servers as the manual would have them, with a deadline on every wait. */
#include <asynccancel/coroutine.h>
#include <fcntl.h>

#include "servers.h"

static bool is_plain;
static ac_stream_t *streams[MAX_CLIENTS];
static int stream_count;
static double longest_sleep_ms;

typedef struct {
  ac_client_t client;
  int next;
  char request[256];
} session_t;

static ac_task_t *reply_to(ac_stream_t *stream) {
  bool writes = is_plain || settings.workload == LARGE;
  return ac_wait_for_ms((writes ? ac_write : ac_put)(stream, pattern, settings.reply_size),
                        DEADLINE_MS);
}

static ac_task_t *send_file(const ac_client_t *client) {
  ac_stream_t *file = NULL;
  CHECK(ac_stream_open(client->loop, open(settings.path, O_RDONLY), &file) == 0);
  CHECK(is_plain || ac_allow_sendfile(file) == 0);
  return ac_defer(ac_wait_for_idle_ms(ac_copy(file, client->stream, AC_TO_END), DEADLINE_MS),
                  ac_io_unref, file);
}

static ac_task_t *respond(ac_co_t *co, void *state) {
  session_t *self = state;
  ac_stream_t *stream = self->client.stream;
  AC_BEGIN(co);
  for (;;) {
    AC_TRY(co,
           ac_wait_for_ms(ac_read_until(stream, self->request, sizeof self->request, "\r\n\r\n", 4),
                          DEADLINE_MS));
    if (co->result.status != AC_OK || !co->result.num) break;
    if (*self->request == '?') {
      AC_AWAIT(co, ac_put(stream, &longest_sleep_ms, sizeof longest_sleep_ms));
    } else if (settings.workload == SENDFILE) {
      AC_AWAIT(co, send_file(&self->client));
    } else if (settings.workload != BROADCAST) {
      AC_AWAIT(co, reply_to(stream));
    } else if (is_plain) {
      for (self->next = 0; self->next < stream_count; self->next++) {
        AC_AWAIT(co, reply_to(streams[self->next]));
      }
    } else {
      for (int i = 0; i < stream_count; i++) {
        CHECK(ac_try_put(streams[i], pattern, settings.reply_size) == 0);
      }
    }
  }
  AC_END(co);
}

static ac_task_t *pump(ac_co_t *co, void *state) {
  (void)state;
  const ac_chunk_t *chunk = co->result.ptr;
  AC_BEGIN(co);
  if (!is_plain) AC_RETURN_FROM(co, ac_copy(streams[0], streams[1], AC_TO_END));
  for (;;) {
    AC_AWAIT(co, ac_read_chunk(streams[0]));
    if (!chunk->size) break;
    AC_AWAIT(co, ac_write(streams[1], chunk->data, chunk->size));
  }
  AC_END(co);
}

static ac_task_t *handle(const ac_client_t *client) {
  if (stream_count < MAX_CLIENTS) streams[stream_count++] = client->stream;
  if (settings.workload != RELAY) {
    return ac_coroutine(client->loop, respond, &(session_t){.client = *client}, sizeof(session_t));
  }
  if (stream_count == 1) return ac_sleep_ms(client->loop, AC_FOREVER);
  return ac_wait_for_idle_ms(ac_coroutine(client->loop, pump, NULL, 0), DEADLINE_MS);
}

static ac_task_t *echo(ac_co_t *co, void *state) {
  static struct sockaddr_storage from;
  static char bytes[1500];
  ac_udp_t *udp = *(ac_udp_t **)state;
  AC_BEGIN(co);
  for (;;) {
    AC_AWAIT(co, ac_wait_for_ms(ac_udp_receive(udp, bytes, sizeof bytes, &from), DEADLINE_MS));
    AC_AWAIT(co, ac_udp_send(udp, bytes, co->result.num, (struct sockaddr *)&from));
  }
  AC_END(co);
}

static ac_task_t *time_sleep(ac_loop_t *loop, ac_result_t *slept, void *data) {
  (void)slept, (void)data;
  static uint64_t began;
  uint64_t now = uv_hrtime();
  double ms = began ? (double)(now - began) / 1e6 : 0;
  if (ms > longest_sleep_ms) longest_sleep_ms = ms;
  began = now;
  return ac_sleep_ms(loop, 10);
}

void serve_with_tasks(int told, bool plain) {
  ac_loop_t *loop = NULL;
  ac_listener_t *listener = NULL;
  ac_udp_t *udp = NULL;
  is_plain = plain;
  CHECK(ac_loop_new(uv_default_loop(), NULL, &loop) == 0);
  if (settings.workload == FAIR) ac_detach(ac_repeat(loop, time_sleep, NULL), NULL, NULL);
  if (settings.workload == UDP) {
    CHECK(ac_udp_open(loop, "localhost", 0, &udp) == 0);
    tell_port(told, ac_io_port(udp));
    ac_run(ac_coroutine(loop, echo, &udp, sizeof(ac_udp_t *)));
  } else {
    CHECK(ac_tcp_listen(loop, "localhost", 0, &listener) == 0);
    tell_port(told, ac_io_port(listener));
    ac_run(ac_serve(listener, handle, NULL, NULL));
  }
}

/* ---- Reading a file ---- */

static int read_file;
static long reads_left, reads_done;

static ac_task_t *read_next(ac_loop_t *loop, ac_result_t *last, void *buffer) {
  reads_done += last->num == 4096;
  if (reads_left-- <= 0) return NULL;
  return ac_wait_for_ms(ac_fs_read(loop, read_file, buffer, 4096, reads_left % 256 * 4096),
                        DEADLINE_MS);
}

void read_with_tasks(int file, long count) {
  static char buffers[MAX_CLIENTS][4096];
  ac_loop_t *loop = NULL;
  CHECK(ac_loop_new(uv_default_loop(), NULL, &loop) == 0);
  read_file = file;
  reads_left = count;
  for (int i = 0; i < settings.clients; i++) {
    ac_detach(ac_repeat(loop, read_next, buffers[i]), NULL, NULL);
  }
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  CHECK(reads_done == count);
}
