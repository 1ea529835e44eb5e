/* Getting bytes from the transport. That happens only for a reader, and in its own turn, so a peer
 * that sends without end is held back by the kernel. */
#include "stream.h"

ssize_t ac__receive(ac_stream_t *stream, void *buffer, size_t size) {
  if (!stream->read_error) {
    ssize_t got = stream->transport->read(stream->data, buffer, size);
    stream->starved = got == UV_EAGAIN;
    if (got > 0 || got == UV_EAGAIN || got == UV_ENOMEM) return got;
    stream->read_error = got ? (int)got : UV_EOF;
    ac__tell_of_hang_up(stream, 0);
  }
  return stream->read_error == UV_EOF && stream->stolen_error ? stream->stolen_error
                                                              : stream->read_error;
}

ssize_t ac__fill_inbox(ac_stream_t *stream) {
  size_t want = (size_t)AC__SMALLEST_BOX << stream->read_doublings;
  uv_buf_t room = ac__box_room(ac__loop_of_stream(stream), &stream->inbox, want / 2, want);
  if (!room.len) return UV_ENOMEM;
  ssize_t got = ac__receive(stream, room.base, room.len);
  if (got <= 0) {
    ac__box_consume(&stream->inbox, 0);
    return got;
  }
  stream->inbox->bytes.size += (size_t)got;
  if ((size_t)got == room.len && stream->read_doublings < AC__MAX_DOUBLINGS) {
    stream->read_doublings++;
  }
  if ((size_t)got < room.len / 4 && stream->read_doublings) stream->read_doublings--;
  return got;
}

int ac__become_reader(ac_stream_t *stream, void *reader, const ac__reader_type_t *type) {
  if (stream->reader && ac_cancel_requested(ac_promise_of(stream->reader))) {
    stream->reader_type->cancel(ac_promise_of(stream->reader), stream->reader);
  }
  int error = ac__refusal(stream);
  if (error || stream->reader) return error ? error : UV_EALREADY;
  stream->reader = reader;
  stream->reader_type = type;
  return 0;
}

void ac__stop_being_reader(ac_stream_t *stream) {
  stream->reader = NULL;
  if (stream->watched) ac__update_watch(stream);
}

ssize_t ac_try_read(ac_stream_t *stream, void *buffer, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  if (!buffer || !size) return UV_EINVAL;
  if (stream->is_parting) return UV_EBADF;
  if (stream->reader) return UV_EALREADY;
  if (stream->inbox) return (ssize_t)ac__box_take(&stream->inbox, buffer, size);
  ssize_t got = ac__receive(stream, buffer, ac__buffer(buffer, size).len);
  stream->told_of_read_error |= got == stream->read_error && got != UV_EOF;
  return got == UV_EOF ? 0 : got;
}
