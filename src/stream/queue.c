/* How segments join a stream's queue and leave it. send.c sends them. */
#include "queue.h"

int ac__write_refusal(ac_stream_t *stream) {
  if (AC__LIKELY(stream->writing <= AC__INTERRUPTED)) return 0;
  if (stream->writing != AC__WRITE_FAILED || stream->gave_write_error) return UV_EPIPE;
  stream->gave_write_error = true;
  return stream->write_error;
}

ac__buffer_t *ac__add_put_buffer(ac_stream_t *stream, size_t least) {
  if (ac__last_put_buffer(stream) && stream->write_doublings <= AC__MAX_DOUBLINGS) {
    stream->write_doublings++;
  }
  ac__buffer_t *added = NULL;
  size_t want = (size_t)AC__SMALLEST_BUFFER << stream->write_doublings;
  if (!ac__make_room(ac__loop_of_stream(stream), &added, least, want).len) return NULL;
  ac__ring_append(stream->first_waiting, &added->segment.link);
  if (stream->flow != AC__BLOCKED) ac__schedule(stream);
  return added;
}

static bool has_to_be_accepted(ac__segment_kind_t kind) {
  return kind == AC__PUT || kind == AC__END;
}

void ac__join_queue(ac__writer_t *writer) {
  ac_stream_t *stream = writer->stream;
  writer->outcome = UV_EAGAIN;
  ac__ring_append(&stream->queue, &writer->segment.link);
  if (stream->first_waiting == &stream->queue && has_to_be_accepted(writer->segment.kind)) {
    stream->first_waiting = &writer->segment.link;
  }
}

void ac__leave_queue(ac__writer_t *writer) {
  ac_stream_t *stream = writer->stream;
  ac__ring_t *link = &writer->segment.link;
  if (stream->first_waiting == link) {
    ac__ring_t *next = link->next;
    while (next != &stream->queue && !has_to_be_accepted(ac__kind_at(stream, next))) {
      next = next->next;
    }
    stream->first_waiting = next;
  }
  ac__ring_remove(link);
}

void ac__drop_copied(ac_stream_t *stream) {
  for (ac__ring_t *link = stream->queue.next, *next = NULL; stream->copied; link = next) {
    next = link->next;
    if (ac__kind_at(stream, link) != AC__COPIED) continue;
    stream->copied -= ac__buffer_at(link)->bytes.size;
    ac__ring_remove(link);
    ac_free(ac__buffer_at(link));
  }
}

static void note_partial_write(ac_stream_t *stream, uint64_t sent) {
  ac__set_writing(stream, AC__PARTLY_WRITTEN);
  stream->unconfirmed = (uint32_t)ac__smaller(sent, UINT32_MAX);
  if (!stream->copied) return;
  ac__drop_copied(stream);
  if (stream->puts == AC__OWED_BY_QUEUE) ac__set_puts(stream, AC__NONE_OWED);
  ac_loop_report(
      ac__loop_of_stream(stream),
      &(ac_report_t){
          AC_REPORT_ERROR, UV_EPIPE, "put",
          "a write stopped halfway, so the bytes that were put after it have been dropped"});
}

void ac__finish_writer(ac__writer_t *writer, int error) {
  ac_stream_t *stream = writer->stream;
  ac__leave_queue(writer);
  if (error && stream->writing <= AC__INTERRUPTED) {
    if (writer->segment.kind == AC__COPY) {
      stream->interruptions++;
      if (stream->writing == AC__COMPLETE) ac__set_writing(stream, AC__INTERRUPTED);
    } else if (writer->segment.kind == AC__WRITE && writer->sent && writer->count) {
      note_partial_write(stream, writer->sent);
    }
  }
  writer->outcome = error;
  if (writer->segment.is_of_copy) {
    ac_offer(writer->promise, writer->take);
  } else {
    ac_settle(writer->promise, ac__counted(ac__ok_unless(error), writer->sent));
  }
}

/* It frees nothing, since a layer above may be in the middle of a write. */
void ac__fail_writing(ac_stream_t *stream, int error) {
  for (; stream && ac__has_transport(stream); stream = stream->upper) {
    if (stream->writing == AC__WRITE_FAILED) continue;
    stream->write_error = error;
    ac__set_writing(stream, AC__WRITE_FAILED);
    ac__wake_writers(stream);
    ac__wake_reader(stream); /* no reply will come, and the transport may say so */
  }
}

void ac__uncount(ac_stream_t *stream, size_t size) {
  ac__segment_kind_t kind = ac__kind_at(stream, stream->queue.next);
  if (ac__ring_empty(&stream->queue) || kind == AC__COPIED) return;
  ac__writer_t *writer = ac__writer_at(stream->queue.next);
  writer->sent -= ac__smaller(writer->sent, size);
}
