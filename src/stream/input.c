/* Getting bytes from the transport, and the ways to read that do not wait. Bytes are fetched only
 * for a task that waits, so a peer that sends without end is held back by the kernel. */
#include "stream.h"

/* A byte that goes into a layer counts as this much work, and each that comes out gives nearly all
 * of it back. So a peer gains nothing from records that cost time and carry no data. */
enum { LAYER_WEIGHT = 32 };

/* The count starts again before the poll once it is half used, so no iteration begins with less. */
void ac__count_work(ac_stream_t *stream, size_t size) {
  stream->work += (uint32_t)ac__smaller(size, AC__WORK_LIMIT);
  if (stream->work >= AC__WORK_LIMIT / 2) ac__schedule(stream);
}

static void note_bytes(ac_stream_t *stream, size_t size) {
  ac_stream_t *lower = stream->lower;
  stream->took_input = false;
  if (lower) lower->work -= (uint32_t)ac__smaller((uint64_t)size * (LAYER_WEIGHT - 1), lower->work);
  if (stream->upper) stream->moved_ms = ac_now_ms(ac__loop_of_stream(stream)) + 1;
  ac__count_work(stream, stream->upper ? ac__smaller(size, AC__WORK_LIMIT) * LAYER_WEIGHT : size);
}

/* A socket tells of an error once, and a write may be the one to hear. The read that follows then
 * finds what looks like a clean end. These errors say nothing of how the peer's side ended. */
static int end_or_stolen_error(const ac_stream_t *stream) {
  int error = stream->write_error;
  bool is_local = error == UV_EPIPE || error == UV_ENOMEM || error == UV_EBUSY ||
                  error == UV_ENOTSUP || stream->lower || ac__native(stream)->is_file;
  return error && !is_local ? error : UV_EOF;
}

ssize_t ac__receive(ac_stream_t *stream, void *buffer, size_t size) {
  if (stream->reading >= AC__AT_END) return stream->read_error;
  if (stream->work >= AC__WORK_LIMIT) {
    ac__set_reading(stream, AC__PAUSED);
    return UV_EAGAIN;
  }
  stream->told_readable = false;
  ssize_t got = stream->transport->read(stream->data, buffer, size);
  if (got == UV_EAGAIN && stream->told_readable) { /* it asks to be tried again */
    ac__count_work(stream, AC__WORK_LIMIT);
    ac__set_reading(stream, AC__PAUSED);
    return got;
  }
  if (got > 0) note_bytes(stream, (size_t)got);
  if (got > 0 || got == UV_EAGAIN || got == UV_ENOMEM) {
    ac__set_reading(stream, got == UV_EAGAIN ? AC__STARVED : AC__READY);
    return got;
  }
  stream->read_error = got ? (int)got : end_or_stolen_error(stream);
  ac__set_reading(stream, stream->read_error == UV_EOF ? AC__AT_END : AC__READ_FAILED);
  ac__wake(stream, UV_DISCONNECT);
  return stream->read_error;
}

ssize_t ac__fill_input(ac_stream_t *stream) {
  size_t want = (size_t)AC__SMALLEST_BUFFER << stream->read_doublings;
  uv_buf_t room = ac__make_room(ac__loop_of_stream(stream), &stream->input, want / 2, want);
  if (!room.len) return UV_ENOMEM;
  size_t size = ac__smaller(room.len, 2 * AC__READ_AHEAD);
  ssize_t got = ac__receive(stream, room.base, size);
  if (got <= 0) {
    ac__consume_bytes(&stream->input, 0);
    return got;
  }
  stream->input->bytes.size += (size_t)got;
  if ((size_t)got == size && stream->read_doublings < AC__MAX_DOUBLINGS) stream->read_doublings++;
  if ((size_t)got < size / 4 && stream->read_doublings) stream->read_doublings--;
  return got;
}

int ac__become_reader(ac_stream_t *stream, void *reader, ac__take_cb take) {
  if (stream->reader) ac_deliver_cancel(ac_promise_of(stream->reader));
  int error = ac__refusal(stream);
  if (error || stream->reader) return error ? error : UV_EALREADY;
  stream->reader = reader;
  *(ac__take_cb *)reader = take;
  return 0;
}

ssize_t ac_try_read(ac_stream_t *stream, void *buffer, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  if (!buffer || !size) return UV_EINVAL;
  if (ac__is_stopped(stream)) return ac__io_closed_error(&stream->io);
  if (stream->reader) return UV_EALREADY;
  if (!stream->upper) stream->work = 0; /* the program paces its own calls */
  ssize_t got = stream->input ? (ssize_t)ac__take_bytes(&stream->input, buffer, size)
                              : ac__receive(stream, buffer, ac__uv_buf(buffer, size).len);
  if (stream->upper && got > 0) stream->upper->took_input = true;
  stream->gave_read_error |= got < 0 && stream->reading == AC__READ_FAILED;
  if (!stream->upper) ac__update(stream);
  return got == UV_EOF ? 0 : got;
}

ac_chunk_t ac_peek(const ac_stream_t *stream) {
  AC__REQUIRE(stream, AC__IO);
  if (!stream->input || ac__refusal(stream)) return (ac_chunk_t){"", 0};
  ac__pins_t *pins = &stream->shared->pins;
  const ac_task_t *step = ac_current(ac__loop_of_stream(stream));
  if (pins->step != step) ac__unpin_all(pins);
  pins->step = step;
  ac__ring_t *link = &stream->input->segment.link;
  if (!link->next) ac__ring_append(&pins->buffers, link);
  ac__hook_poll(stream->shared);
  return stream->input->bytes;
}

void ac_consume(ac_stream_t *stream, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  if (!size || ac__io_is_closed(&stream->io)) return;
  const char *misuse = stream->reader || stream->upper ? "a read or a layer is using the stream"
                       : size > ac__size(stream->input)
                           ? "it was given more bytes than the read buffer holds"
                           : NULL;
  if (misuse) {
    ac_loop_report(ac__loop_of_stream(stream),
                   &(ac_report_t){AC_REPORT_MISUSE, UV_EINVAL, "ac_consume", misuse});
    return;
  }
  ac__consume_bytes(&stream->input, size);
  if (stream->hang_up_waiters) ac__update(stream);
}
