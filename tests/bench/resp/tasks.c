/* The server on this library. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>

#include "protocol.h"

static settings_t settings;

/* ---- The ordinary way: a read for each part of a request ---- */

typedef struct {
  ac_stream_t *stream;
  command_t command;
  int next;
  char header[MAX_HEADER], words[MAX_WORDS][MAX_WORD + 2];
} session_t;

static ac_task_t *read_header(session_t *self) {
  return ac_read_until(self->stream, self->header, sizeof self->header, "\n", 1);
}

AC_COROUTINE(answer_one, session_t) {
  AC_BEGIN(co);
  AC_AWAIT(co, read_header(self));
  self->command.count = header_value(self->header, co->result.num, '*');
  if (self->command.count < 0) AC_RETURN(co, ac_error(UV_EPROTO));
  for (self->next = 0; self->next < self->command.count; self->next++) {
    AC_AWAIT(co, read_header(self));
    int size = header_value(self->header, co->result.num, '$');
    if (size < 0) AC_RETURN(co, ac_error(UV_EPROTO));
    self->command.words[self->next] = (word_t){self->words[self->next], size};
    AC_AWAIT(co, ac_read_exactly(self->stream, self->words[self->next], size + 2));
  }
  word_t reply = run_command(&self->command);
  AC_RETURN_FROM(co, ac_put(self->stream, reply.bytes, reply.size));
  AC_END(co);
}

AC_COROUTINE(ordinary, session_t) {
  AC_BEGIN(co);
  do {
    AC_TRY(co, ac_wait_for_ms(ac_next_request(self->stream, NULL), settings.idle_ms));
    if (co->result.error || !co->result.num) break;
    AC_TRY(co, ac_wait_for_ms(AC_TASK_ON(co->loop, answer_one, self), settings.request_ms));
  } while (!co->result.error);
  AC_END(co);
}

/* ---- In place: one await for all that has come ---- */

typedef struct {
  ac_stream_t *stream;
  size_t left;         /* the bytes of a request that is not all there */
  int64_t deadline_ms; /* of that request */
} reader_t;

/* Answers the complete requests. Returns false if the connection has to end. */
static bool answer_buffered(reader_t *self) {
  ac_chunk_t input = ac_peek(self->stream);
  size_t done = 0;
  ptrdiff_t used = 0;
  command_t command;
  for (; (used = parse_request(input.data + done, input.size - done, &command)) > 0; done += used) {
    word_t reply = run_command(&command);
    if (ac_try_put(self->stream, reply.bytes, reply.size) != 0) return false;
  }
  ac_consume(self->stream, done);
  self->left = input.size - done;
  if (self->left && (done || !self->deadline_ms)) {
    self->deadline_ms = ac_now_ms(ac_io_loop(self->stream)) + settings.request_ms;
  }
  if (!self->left) self->deadline_ms = 0;
  return !used;
}

AC_COROUTINE(in_place, reader_t) {
  AC_BEGIN(co);
  ac_set_outbox_limit(self->stream, 4 << 20); /* more than the replies to one read */
  for (;;) {
    ac_task_t *more = ac_fill(self->stream, self->left + 1);
    AC_TRY(co, self->deadline_ms ? ac_wait_until(more, self->deadline_ms)
                                 : ac_wait_for_ms(more, settings.idle_ms));
    if (co->result.error || !answer_buffered(self)) break;
    if (ac_try_put(self->stream, NULL, 0) == 0) continue;
    AC_AWAIT(co, ac_wait_for_ms(ac_flush(self->stream), settings.request_ms));
  }
  AC_END(co);
}

static ac_task_t *welcome(const ac_client_t *client) {
  return settings.is_in_place ? AC_TASK(client->loop, in_place, .stream = client->stream)
                              : AC_TASK(client->loop, ordinary, .stream = client->stream);
}

int main(int argc, char **argv) {
  settings = read_settings(argc, argv);
  ac_loop_t *loop = NULL;
  ac_listener_t *listener = NULL;
  if (ac_loop_new(uv_default_loop(), NULL, &loop) != 0 ||
      ac_tcp_listen(loop, "127.0.0.1", settings.port, &listener) != 0) {
    return 1;
  }
  ac_serve_options_t options = {.max_connections = AC_NO_LIMIT};
  return ac_run(ac_serve(listener, welcome, NULL, &options)).status != AC_OK;
}
