/* The invariants of a stream, which builds with assertions check after every operation. */
#include "queue.h"

enum { MOST_SEGMENTS = 64 }; /* so that a long queue does not make a test quadratic */

static bool audit_buffer(const ac__buffer_t *buffer) {
  assert(buffer->bytes.size && buffer->bytes.data >= buffer->room);
  assert(ac__end_of(buffer) <= buffer->room + buffer->capacity);
  return buffer != NULL;
}

static bool audit_writer(const ac_stream_t *stream, const ac__writer_t *writer) {
  assert(writer->stream == stream && writer->outcome == UV_EAGAIN);
  assert(!stream->upper && !ac_ended(writer->promise));
  assert(writer->segment.kind != AC__COPY || writer->from->reader);
  assert(!writer->sent || writer->segment.is_of_copy ||
         stream->queue.next == &writer->segment.link);
  return stream && writer;
}

static bool audit_queue(const ac_stream_t *stream) {
  const ac__ring_t *first_waiting = &stream->queue;
  const ac__ring_t *link = stream->queue.next;
  size_t copied = 0;
  for (int left = MOST_SEGMENTS; left && link != &stream->queue; left--, link = link->next) {
    ac__segment_kind_t kind = ac__kind_at(stream, link);
    assert(link->next->prev == link);
    if (kind == AC__COPIED) {
      assert(audit_buffer(ac__buffer_at(link)) && first_waiting == &stream->queue);
      copied += ac__buffer_at(link)->bytes.size;
      continue;
    }
    assert(audit_writer(stream, ac__writer_at(link)));
    if (first_waiting == &stream->queue && (kind == AC__PUT || kind == AC__END)) {
      first_waiting = link;
    }
  }
  return link != &stream->queue ||
         (copied == stream->copied && first_waiting == stream->first_waiting);
}

bool ac__audit_stream(const ac_stream_t *stream) {
  (void)audit_buffer, (void)audit_writer;
  assert(!stream->input || audit_buffer(stream->input));
  assert((stream->reading >= AC__AT_END) == (stream->read_error != 0));
  assert((stream->writing == AC__WRITE_FAILED) == (stream->write_error != 0));
  assert(stream->writing != AC__WRITE_FAILED || stream->flow != AC__BLOCKED);
  assert(!stream->copied || stream->puts != AC__NONE_OWED || stream->upper ||
         stream->io.state != AC__IO_OPEN);
  assert(stream->puts != AC__OWED_BY_QUEUE || stream->copied ||
         stream->writing == AC__WRITE_FAILED);
  assert(!stream->copied ||
         (stream->writing != AC__WRITE_ENDED && stream->writing != AC__PARTLY_WRITTEN));
  assert(!stream->hang_up_waiters || !stream->hung_up);
  assert(!stream->upper || stream->upper->lower == stream);
  assert(!stream->lower || (!stream->linger && !stream->scheduled.prev));
  assert(stream->io.state != AC__IO_LINGERING || (stream->linger && !stream->upper));
  assert(stream->io.state != AC__IO_OPEN || !stream->linger);
  return audit_queue(stream);
}
