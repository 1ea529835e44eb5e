/* The tasks that write: writes, puts, flushes and ends. */
#include <string.h>

#include "queue.h"

static int64_t quiet_ms(void *writer) {
  return ac__stream_quiet_ms(((ac__writer_t *)writer)->stream);
}

static void take(ac_task_t *promise, void *writer) {
  (void)promise;
  ac__send_queue(((ac__writer_t *)writer)->stream, false);
}

static void start(ac_task_t *promise, void *data) {
  ac__writer_t *writer = data;
  ac_stream_t *stream = writer->stream;
  int error = ac__refusal(stream);
  if (!error && writer->segment.kind == AC__WRITE && stream->writing == AC__PARTLY_WRITTEN) {
    error = UV_EPIPE;
  }
  if (error) {
    ac_settle(promise, ac_error(error));
    return;
  }
  ac_on_idle(promise, quiet_ms);
  writer->promise = promise;
  writer->take = take;
  writer->interruptions = stream->interruptions;
  ac__join_queue(writer);
  if (stream->flow != AC__BLOCKED) ac__send_queue(stream, false);
}

/* On a handle of its own, the program may call uv_write next, and that must not overtake. A large
 * put gains little from a batch, and is sent while it is still in the processor's cache. */
static AC__INLINE int put_now(ac_stream_t *stream, const void *bytes, size_t size) {
  enum { LARGE_PUT = 8 * 1024 };
  int error = ac__accept_put(stream, bytes, size, stream->interruptions);
  bool is_urgent = size >= LARGE_PUT || (stream->io.handle && stream->io.handle->is_wrapped);
  if (AC__UNLIKELY(is_urgent) && !error && !stream->upper && !stream->lower &&
      stream->flow != AC__BLOCKED) {
    ac__send_queue(stream, size < LARGE_PUT);
  }
  assert(ac__audit_stream(stream));
  return error;
}

/* For a put that finds room. Returns its size, or a libuv code. */
static AC__INLINE int64_t confirm(ac__writer_t *put) {
  int error = put_now(put->stream, put->buffers->base, put->buffers->len);
  if (error) return error;
  ac_progress(ac_promise_of(put));
  return (int64_t)put->buffers->len;
}

static int64_t try_put_now(void *put) {
  const ac_stream_t *stream = ((ac__writer_t *)put)->stream;
  bool is_plain =
      ac__has_room(stream) && stream->writing <= AC__INTERRUPTED && ac__is_usable(stream);
  return is_plain ? confirm(put) : UV_EAGAIN;
}

static void start_put(ac_task_t *promise, void *data) {
  ac__writer_t *put = data;
  if (!ac__has_room(put->stream) || !ac__is_usable(put->stream)) {
    start(promise, put);
    return;
  }
  int64_t size = confirm(put);
  ac_settle(promise, size < 0 ? ac_error((int)size) : ac_ok(size));
}

static void cancel(ac_task_t *promise, void *data) {
  (void)promise;
  ac__writer_t *writer = data;
  ac__finish_writer(writer, UV_ECANCELED);
  ac__wake_writers(writer->stream);
}

static void release(void *writer) {
  ac__unref_stream(((ac__writer_t *)writer)->stream);
}

/* A writer with room behind it for `most` buffers, and then for `copied` bytes. NULL if there is no
 * memory. */
static AC__INLINE ac__writer_t *new_writer(ac_stream_t *stream, ac__segment_kind_t kind,
                                           size_t most, size_t copied) {
  static const ac_promise_type_t types[] = {[AC__WRITE] = {"write", start, cancel, release},
                                            [AC__PUT] = {"put", start_put, cancel, release},
                                            [AC__FLUSH] = {"flush", start, cancel, release},
                                            [AC__END] = {"write end", start, cancel, release}};
  if (most > PTRDIFF_MAX / 4 / sizeof(uv_buf_t) || copied > PTRDIFF_MAX / 2) return NULL;
  ac__writer_t *writer = ac_promise_alloc(ac__loop_of_stream(stream), &types[kind],
                                          sizeof *writer + most * sizeof(uv_buf_t) + copied);
  if (!writer) return NULL;
  writer->segment.kind = kind;
  writer->stream = ac__ref_stream(stream);
  writer->segment.is_of_copy = false;
  writer->buffers = (uv_buf_t *)(void *)(writer + 1);
  writer->sent = writer->count = 0;
  return writer;
}

/* A uv_buf_t has a limit, so a very large span is several. */
static size_t buffers_for(size_t size) {
  return size / ac__uv_buf(NULL, SIZE_MAX).len + 1;
}

static void add_span(ac__writer_t *write, const char *bytes, size_t size) {
  for (size_t done = 0; done < size; done += write->buffers[write->count++].len) {
    write->buffers[write->count] = ac__uv_buf(bytes + done, size - done);
  }
}

/* What ac_peek has shown would be gone before the write is, so that is copied. */
static bool is_peeked(const ac_stream_t *stream, const void *bytes) {
  return stream->io.state == AC__IO_OPEN && ac__is_pinned(&stream->shared->pins, bytes);
}

static ac_task_t *write_span(ac_stream_t *stream, const void *bytes, size_t size, bool copies) {
  if (size && !bytes) return ac__failed(ac__loop_of_stream(stream), UV_EINVAL);
  size_t most = buffers_for(size);
  ac__writer_t *write = new_writer(stream, AC__WRITE, most, copies ? size : 0);
  if (write && size) {
    add_span(write, copies ? memcpy(write->buffers + most, bytes, size) : bytes, size);
  }
  return ac__task_of(ac__loop_of_stream(stream), write);
}

ac_task_t *ac_write(ac_stream_t *stream, const void *buffer, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  return write_span(stream, buffer, size, is_peeked(stream, buffer));
}

ac_task_t *ac_write_copy(ac_stream_t *stream, const void *buffer, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  return write_span(stream, buffer, size, true);
}

ac_task_t *ac_writev(ac_stream_t *stream, const uv_buf_t *buffers, size_t count) {
  AC__REQUIRE(stream, AC__IO);
  size_t most = 0;
  size_t copied = 0;
  for (size_t i = 0; i < count; i++) {
    if (!buffers || (buffers[i].len && !buffers[i].base)) {
      return ac__failed(ac__loop_of_stream(stream), UV_EINVAL);
    }
    most += buffers_for(buffers[i].len);
    copied += is_peeked(stream, buffers[i].base) ? buffers[i].len : 0;
  }
  ac__writer_t *write = new_writer(stream, AC__WRITE, most, copied);
  for (size_t i = 0; write && i < count; i++) {
    const char *bytes = buffers[i].base;
    if (is_peeked(stream, bytes)) {
      copied -= buffers[i].len;
      bytes = memcpy((char *)(write->buffers + most) + copied, bytes, buffers[i].len);
    }
    add_span(write, bytes, buffers[i].len);
  }
  return ac__task_of(ac__loop_of_stream(stream), write);
}

/* Why these bytes cannot be put, or 0. */
static int check_put(const void *bytes, size_t size) {
  return size && !bytes ? UV_EINVAL : ac__uv_buf(bytes, size).len < size ? UV_EMSGSIZE : 0;
}

ac_task_t *ac_put(ac_stream_t *stream, const void *bytes, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  int error = check_put(bytes, size);
  if (error) return ac__failed(ac__loop_of_stream(stream), error);
  ac__writer_t *put = new_writer(stream, AC__PUT, 1, size);
  if (!put) return ac__failed(ac__loop_of_stream(stream), UV_ENOMEM);
  *put->buffers = ac__uv_buf(put->buffers + 1, size);
  if (size) memcpy(put->buffers->base, bytes, size);
  ac_on_await(ac_promise_of(put), try_put_now);
  return ac_promise_of(put);
}

int ac_try_put(ac_stream_t *stream, const void *bytes, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  int error = ac__is_stopped(stream) ? ac__io_closed_error(&stream->io) : check_put(bytes, size);
  if (error) return error;
  if (AC__UNLIKELY(!ac__has_room(stream))) ac__send_queue(stream, false);
  if (AC__LIKELY(ac__has_room(stream))) return put_now(stream, bytes, size);
  error = ac__write_refusal(stream);
  return error ? error : UV_EAGAIN;
}

ac_task_t *ac_flush(ac_stream_t *stream) {
  AC__REQUIRE(stream, AC__IO);
  return ac__task_of(ac__loop_of_stream(stream), new_writer(stream, AC__FLUSH, 0, 0));
}

ac_task_t *ac_write_end(ac_stream_t *stream) {
  AC__REQUIRE(stream, AC__IO);
  return ac__task_of(ac__loop_of_stream(stream), new_writer(stream, AC__END, 0, 0));
}

void ac_set_outbox_limit(ac_stream_t *stream, size_t bytes) {
  AC__REQUIRE(stream, AC__IO);
  stream->copied_limit = bytes ? (uint32_t)ac__smaller(UINT32_MAX, bytes) : 1;
  if (stream->first_waiting != &stream->queue) ac__send_queue(stream, false);
}
