/* The tasks that write: writes, puts, flushes and ends. */
#include <string.h>

#include "outbox.h"

static int64_t quiet_ms(void *writer) {
  return ac__stream_quiet_ms(((ac__waiter_t *)writer)->object);
}

static void start(ac_task_t *promise, void *data) {
  ac__writer_t *writer = data;
  ac_stream_t *stream = writer->waiter.object;
  int error = ac__refusal(stream);
  if (error) {
    ac_settle(promise, ac_error(error));
    return;
  }
  ac_on_idle(promise, quiet_ms);
  ac__join_writers(stream, writer);
  if (!stream->blocked || stream->writers.next == &writer->waiter.link) ac__advance_writers(stream);
}

static void start_put(ac_task_t *promise, void *data) {
  const ac__message_t *put = data;
  ac_stream_t *stream = put->writer.waiter.object;
  if (!ac__has_room(stream) || ac__refusal(stream)) {
    start(promise, data);
    return;
  }
  int error = ac__write_refusal(stream);
  if (!error) error = ac__add_to_outbox(stream, put->buffers->base, put->buffers->len);
  if (!error) ac_progress(promise);
  ac_settle(promise, error ? ac_error(error) : ac_ok((int64_t)put->buffers->len));
}

static void cancel(ac_task_t *promise, void *data) {
  (void)promise;
  const ac__message_t *write = data;
  ac_stream_t *stream = write->writer.waiter.object;
  bool is_committed = write->writer.kind == AC__WRITE && write->sent && !write->count;
  ac__finish_writer(data, is_committed ? ac_ok(0) : ac_cancelled());
  ac__advance_writers(stream);
}

static const ac_promise_type_t write_type = {"write", start, cancel, ac__io_release_operation};

/* NULL if there is no memory. */
static void *new_writer(ac_stream_t *stream, const ac_promise_type_t *type, ac__writer_kind_t kind,
                        size_t size) {
  ac__writer_t *writer = ac__alloc_waiter(&stream->io.object, type, size);
  if (writer) writer->kind = kind;
  return writer;
}

/* A message with no buffers yet, and room for `most` and then for `copied` bytes. */
static ac__message_t *new_message(ac_stream_t *stream, const ac_promise_type_t *type,
                                  ac__writer_kind_t kind, size_t most, size_t copied) {
  if (most > PTRDIFF_MAX / 4 / sizeof(uv_buf_t) || copied > PTRDIFF_MAX / 2) return NULL;
  ac__message_t *message =
      new_writer(stream, type, kind, sizeof *message + most * sizeof(uv_buf_t) + copied);
  if (!message) return NULL;
  message->buffers = (uv_buf_t *)(void *)(message + 1);
  message->count = 0;
  message->sent = 0;
  return message;
}

/* A buffer has a limit, so a very large span is several. */
static size_t buffers_for(size_t size) {
  return size / ac__buffer(NULL, SIZE_MAX).len + 1;
}

static void add_span(ac__message_t *message, const char *bytes, size_t size) {
  for (size_t done = 0; done < size; done += message->buffers[message->count++].len) {
    message->buffers[message->count] = ac__buffer(bytes + done, size - done);
  }
}

ac_task_t *ac_write(ac_stream_t *stream, const void *buffer, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  if (size && !buffer) return ac__failed(ac__loop_of_stream(stream), UV_EINVAL);
  ac__message_t *write = new_message(stream, &write_type, AC__WRITE, buffers_for(size), 0);
  if (write) add_span(write, buffer, size);
  return ac__task_of(ac__loop_of_stream(stream), write);
}

ac_task_t *ac_writev(ac_stream_t *stream, const uv_buf_t *buffers, size_t count) {
  AC__REQUIRE(stream, AC__IO);
  size_t most = 0;
  for (size_t i = 0; i < count; i++) {
    if (!buffers || (buffers[i].len && !buffers[i].base)) {
      return ac__failed(ac__loop_of_stream(stream), UV_EINVAL);
    }
    most += buffers_for(buffers[i].len);
  }
  ac__message_t *write = new_message(stream, &write_type, AC__WRITE, most, 0);
  for (size_t i = 0; write && i < count; i++) add_span(write, buffers[i].base, buffers[i].len);
  return ac__task_of(ac__loop_of_stream(stream), write);
}

ac_task_t *ac_write_copy(ac_stream_t *stream, const void *buffer, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  if (!size || !buffer) return ac_write(stream, buffer, size);
  ac__message_t *write = new_message(stream, &write_type, AC__WRITE, buffers_for(size), size);
  if (write) add_span(write, memcpy(write->buffers + buffers_for(size), buffer, size), size);
  return ac__task_of(ac__loop_of_stream(stream), write);
}

/* Why these bytes cannot be put, or 0. */
static int check_put(const void *bytes, size_t size) {
  return size && !bytes ? UV_EINVAL : ac__buffer(bytes, size).len < size ? UV_EMSGSIZE : 0;
}

ac_task_t *ac_put(ac_stream_t *stream, const void *bytes, size_t size) {
  static const ac_promise_type_t type = {"put", start_put, cancel, ac__io_release_operation};
  AC__REQUIRE(stream, AC__IO);
  int error = check_put(bytes, size);
  if (error) return ac__failed(ac__loop_of_stream(stream), error);
  ac__message_t *put = new_message(stream, &type, AC__PUT, 1, size);
  if (put) put->buffers[put->count++] = ac__buffer(put->buffers + 1, size);
  if (put && size) memcpy(put->buffers->base, bytes, size);
  return ac__task_of(ac__loop_of_stream(stream), put);
}

int ac_try_put(ac_stream_t *stream, const void *bytes, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  int error = stream->is_parting ? UV_EBADF : check_put(bytes, size);
  if (error) return error;
  if (AC__UNLIKELY(!ac__has_room(stream))) ac__advance_writers(stream);
  error = ac__write_refusal(stream);
  if (error) return error;
  return ac__has_room(stream) ? ac__add_to_outbox(stream, bytes, size) : UV_EAGAIN;
}

ac_task_t *ac_flush(ac_stream_t *stream) {
  static const ac_promise_type_t type = {"flush", start, cancel, ac__io_release_operation};
  AC__REQUIRE(stream, AC__IO);
  return ac__task_of(ac__loop_of_stream(stream),
                     new_writer(stream, &type, AC__FLUSH, sizeof(ac__writer_t)));
}

ac_task_t *ac_write_end(ac_stream_t *stream) {
  static const ac_promise_type_t type = {"write end", start, cancel, ac__io_release_operation};
  AC__REQUIRE(stream, AC__IO);
  return ac__task_of(ac__loop_of_stream(stream),
                     new_writer(stream, &type, AC__END, sizeof(ac__writer_t)));
}

void ac_set_outbox_limit(ac_stream_t *stream, size_t bytes) {
  AC__REQUIRE(stream, AC__IO);
  stream->outbox_limit = bytes ? (uint32_t)ac__smaller(UINT32_MAX, bytes) : 1;
  if (stream->unplaced != &stream->writers) ac__advance_writers(stream);
}
