/* Writing a stream. Writers stand in line, and only the first one writes. */
#include <string.h>

#include "send.h"

typedef struct {
  ac__waiter_t waiter;
  bool is_end;
  const char *bytes;
  size_t size, sent;
} write_t;

typedef struct {
  write_t write;
  bool submitted;
  uv_shutdown_t request;
} end_t;

static void finish(write_t *write, ac_result_t result) {
  ac_stream_t *stream = write->waiter.object;
  if (write->sent && write->sent < write->size) stream->torn = true;
  ac__serve(&write->waiter, ac__counted(result, write->sent));
}

static void on_shutdown(uv_shutdown_t *request, int status) {
  /* The peer has gone, which a reader may well learn next. Nobody is left to tell of the end. */
  if (status == UV_ENOTCONN) status = 0;
  if (status == UV_ECANCELED) status = UV_EBADF; /* only a close cancels it */
  if (status < 0) ((ac_stream_t *)((ac__waiter_t *)request->data)->object)->write_ended = false;
  ac_settle(ac_promise_of(request->data), status < 0 ? ac_error(status) : ac_ok(0));
}

static void submit_end(ac_stream_t *stream, end_t *end) {
  end->request.data = end;
  int error = stream->torn ? UV_EPIPE : 0;
  if (!error && !stream->write_ended) {
    error = uv_shutdown(&end->request, ac__uv_stream(stream), on_shutdown);
  }
  if (error || stream->write_ended) {
    finish(&end->write, error ? ac_error(error) : ac_ok(0));
    return;
  }
  stream->write_ended = end->submitted = true;
  ac__step_out(&end->write.waiter);
}

/* Returns 0 once all is written, or a libuv code. */
static int push(ac_stream_t *stream, write_t *write) {
  if (stream->torn || stream->write_ended) return UV_EPIPE;
  if (write->sent == write->size) return 0;
  ssize_t sent = ac__send(stream, write->bytes + write->sent, write->size - write->sent);
  if (sent == UV_ECONNRESET || sent == UV_ETIMEDOUT) stream->stolen_error = (int)sent;
  if (sent < 0) return (int)sent;
  ac_progress(ac_promise_of(write));
  write->sent += (size_t)sent;
  return write->sent < write->size ? UV_EAGAIN : 0;
}

static void serve_writers(ac_stream_t *stream) {
  while (!ac__line_is_empty(&stream->writers)) {
    write_t *write = (write_t *)stream->writers.next;
    if (ac_cancel_requested(ac_promise_of(write)) && !write->sent) {
      finish(write, ac_cancelled());
    } else if (write->is_end) {
      submit_end(stream, (end_t *)write);
    } else {
      int error = push(stream, write);
      if (error == UV_EAGAIN) {
        error = ac__watch_room(stream, serve_writers);
        if (!error) return;
      }
      finish(write, error ? ac_error(error) : ac_ok(0));
    }
  }
  ac__stop_watching_room(stream);
}

static void start(ac_task_t *promise, void *data) {
  write_t *write = data;
  ac_stream_t *stream = write->waiter.object;
  if (!ac__io_join_line(promise, &stream->writers, &write->waiter)) return;
  if (stream->writers.next == &write->waiter) serve_writers(stream);
}

static void cancel(ac_task_t *promise, void *data) {
  write_t *write = data;
  ac_stream_t *stream = write->waiter.object;
  if (write->is_end && ((end_t *)write)->submitted) {
    ac_abandon(promise);
    return;
  }
  bool was_first = stream->writers.next == &write->waiter;
  finish(write, ac_cancelled());
  if (was_first) serve_writers(stream);
}

void ac__stop_writing(ac_stream_t *stream) {
  while (!ac__line_is_empty(&stream->writers)) {
    finish((write_t *)stream->writers.next, ac_error(UV_EBADF));
  }
  ac__stop_watching_room(stream);
}

ac_task_t *ac_write(ac_stream_t *stream, const void *buffer, size_t size) {
  static const ac_promise_type_t type = {"write", start, cancel, ac__io_release_operation};
  AC__REQUIRE_OBJECT(stream);
  if (size && !buffer) return ac__failed(stream->io.loop, UV_EINVAL);
  write_t *write = ac__io_operation(&stream->io, &type, sizeof *write);
  if (!write) return ac__failed(stream->io.loop, UV_ENOMEM);
  *write = (write_t){.waiter = write->waiter, .bytes = buffer, .size = size};
  return ac_promise_of(write);
}

ac_task_t *ac_write_copy(ac_stream_t *stream, const void *buffer, size_t size) {
  AC__REQUIRE_OBJECT(stream);
  if (!size || !buffer) return ac_write(stream, buffer, size);
  void *copy = ac_alloc(stream->io.loop, size);
  if (!copy) return ac__failed(stream->io.loop, UV_ENOMEM);
  return ac_defer(ac_write(stream, memcpy(copy, buffer, size), size), ac_free, copy);
}

ac_task_t *ac_write_end(ac_stream_t *stream) {
  static const ac_promise_type_t type = {"write end", start, cancel, ac__io_release_operation};
  AC__REQUIRE_OBJECT(stream);
  end_t *end = ac__io_operation(&stream->io, &type, sizeof *end);
  if (!end) return ac__failed(stream->io.loop, UV_ENOMEM);
  end->write = (write_t){.waiter = end->write.waiter, .is_end = true};
  end->submitted = false;
  return ac_promise_of(end);
}
