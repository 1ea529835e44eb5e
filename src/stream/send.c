/* The one loop that sends a stream's queue. */
#include "queue.h"

enum {
  MOST_BUFFERS = 64,       /* in one write: below every system's IOV_MAX */
  FILLS_PACKETS = 1 << 15, /* a write of this size has no need to share them */
  BULK_DOUBLINGS = 4       /* once reads are this large, the kernel had better do the copying */
};

/* For what a transport has returned. */
static ssize_t note_outcome(ac_stream_t *stream, ssize_t outcome) {
  if (outcome == UV_EAGAIN) {
    bool wants_retry = stream->told_writable;
    if (wants_retry) ac__schedule(stream);
    if (stream->writing != AC__WRITE_FAILED) {
      stream->flow = wants_retry ? AC__CATCHING_UP : AC__BLOCKED;
    }
  } else if (outcome < 0) {
    ac__fail_writing(stream, (int)outcome);
  } else if (outcome > 0) {
    stream->has_written = true;
    if (stream->flow == AC__FLOWING) return outcome;
    stream->flow = AC__CATCHING_UP;
    stream->moved_ms = ac_now_ms(ac__loop_of_stream(stream)) + 1;
  }
  return outcome;
}

/* ---- One write to the transport ---- */

/* A push costs a system call, so a write holds its packet back only if another is likely. */
static unsigned flags_of(ac_stream_t *stream, bool may_hold, size_t last_size) {
  if (stream->io.state != AC__IO_OPEN) return AC_WRITE_LAST;
  if (!may_hold || !stream->transport->push) return 0;
  bool is_likely = stream->writes_now || stream->wrote_twice || ac__top(stream)->input;
  stream->writes_now = stream->writes_now ? 2 : 1;
  ac__schedule(stream);
  return is_likely && last_size < FILLS_PACKETS ? AC_WRITE_MORE : 0;
}

/* Adds what a write or a copy has ready to `buffers`, which has `count`. Returns the new count. */
static size_t gather_writer(const ac__writer_t *writer, uv_buf_t *buffers, size_t count) {
  if (writer->segment.kind == AC__WRITE) {
    for (size_t i = 0; i < writer->count && count < MOST_BUFFERS; i++) {
      buffers[count++] = writer->buffers[i];
    }
    return count;
  }
  ac_stream_t *from = writer->from;
  if (!writer->left || from->io.state != AC__IO_OPEN) return count;
  if (count && !from->input) ac__fill_input(from); /* a head shares its write with the body */
  size_t size = ac__smaller(writer->left, ac__size(from->input));
  if (size) buffers[count++] = ac__uv_buf(from->input->bytes.data, size);
  return count;
}

/* Takes what was sent off the AC__COPIED segments at the front. Returns how much more was sent. */
static size_t use_up_copied(ac_stream_t *stream, size_t size) {
  size_t usual_size = (size_t)AC__SMALLEST_BUFFER << stream->write_doublings;
  if (stream->write_doublings && stream->copied < usual_size / 4) stream->write_doublings--;
  while (size && ac__kind_at(stream, stream->queue.next) == AC__COPIED) {
    ac__buffer_t *first = ac__buffer_at(stream->queue.next);
    size_t part = ac__smaller(size, first->bytes.size);
    if (stream->puts == AC__OWED_BY_QUEUE) ac__set_puts(stream, AC__OWED_BY_TRANSPORT);
    size -= part;
    stream->copied -= part;
    first->bytes = (ac_chunk_t){first->bytes.data + part, first->bytes.size - part};
    if (first->bytes.size) break;
    ac__ring_remove(&first->segment.link);
    ac_free(first);
  }
  return size;
}

static void use_up(ac__writer_t *writer, size_t size) {
  writer->sent += size;
  ac__note_written(writer->stream, writer->interruptions);
  if (writer->segment.kind == AC__COPY) {
    writer->left -= size;
    return;
  }
  for (; writer->count && size >= writer->buffers->len; writer->count--) {
    size -= writer->buffers++->len;
  }
  if (size) {
    *writer->buffers = ac__uv_buf(writer->buffers->base + size, writer->buffers->len - size);
  }
}

/* Whether it had been cancelled, and so has left the queue now. A write that has begun may finish.
 */
static bool is_dismissed(const ac__writer_t *writer) {
  return !(writer->segment.kind == AC__WRITE && writer->sent) && ac_deliver_cancel(writer->promise);
}

/* Sends the copied bytes at the front, and a write or a copy behind them. Returns how many bytes,
 * or a libuv code. */
static ssize_t send_front(ac_stream_t *stream, bool may_hold) {
  uv_buf_t buffers[MOST_BUFFERS];
  size_t count = 0;
  ac__ring_t *link = stream->queue.next;
  for (; ac__kind_at(stream, link) == AC__COPIED && count < MOST_BUFFERS - 1; link = link->next) {
    buffers[count++] = ac__uv_buf(ac__buffer_at(link)->bytes.data, ac__buffer_at(link)->bytes.size);
  }
  ac__segment_kind_t kind = ac__kind_at(stream, link);
  ac__writer_t *writer = kind == AC__WRITE || kind == AC__COPY ? ac__writer_at(link) : NULL;
  if (writer && count && is_dismissed(writer)) writer = NULL;
  if (writer) count = gather_writer(writer, buffers, count);
  assert(count);
  unsigned flags = flags_of(stream, may_hold || kind == AC__WRITE, buffers[count - 1].len);
  stream->told_writable = false;
  ssize_t sent = stream->transport->write(stream->data, buffers, count, flags);
  if (sent <= 0) return note_outcome(stream, sent ? sent : UV_EAGAIN);
  stream->needs_push = flags & AC_WRITE_MORE;
  size_t rest = use_up_copied(stream, (size_t)note_outcome(stream, sent));
  if (!writer) return sent;
  ac_progress(writer->promise);
  if (rest) use_up(writer, rest);
  if (rest && kind == AC__COPY) ac__consume_bytes(&writer->from->input, rest);
  return sent;
}

/* ---- Getting bytes to the kernel ---- */

int ac__flush_transport(ac_stream_t *stream) {
  if (stream->writing == AC__WRITE_FAILED) return stream->write_error;
  stream->told_writable = false;
  int error = stream->transport->flush ? stream->transport->flush(stream->data) : 0;
  if (!error && stream->writing == AC__ENDING) error = stream->transport->end(stream->data);
  if (note_outcome(stream, error) || stream->writing != AC__ENDING) return error;
  ac__set_writing(stream, AC__WRITE_ENDED);
  stream->needs_push = false;
  ac_stream_t *lower = stream->lower;
  if (lower && lower->writing <= AC__INTERRUPTED) ac__set_writing(lower, AC__ENDING);
  return 0;
}

/* Returns 0 once all that the transport has taken has left the whole stack, or a libuv code. */
static int drain(ac_stream_t *stream, bool may_hold) {
  ssize_t outcome = ac__flush_transport(stream);
  for (ac_stream_t *lower = stream->lower; lower && !outcome; lower = lower->lower) {
    while (lower->copied && lower->writing != AC__WRITE_FAILED && outcome >= 0) {
      outcome = send_front(lower, may_hold);
    }
    if (outcome >= 0) outcome = ac__flush_transport(lower);
  }
  if (!outcome && stream->puts == AC__OWED_BY_TRANSPORT) {
    ac__set_puts(stream, stream->copied ? AC__OWED_BY_QUEUE : AC__NONE_OWED);
  }
  if (!outcome && !may_hold) ac__push(ac__bottom(stream));
  return (int)note_outcome(stream, outcome);
}

/* ---- The segment at the front. Each of these returns how many bytes it sent, or a libuv code.
 * ---- */

static ssize_t finish(ac__writer_t *writer, int error) {
  ac__finish_writer(writer, error);
  return 0;
}

static ssize_t finish_once_drained(ac__writer_t *writer) {
  int error = drain(writer->stream, writer->segment.kind == AC__WRITE);
  return error ? error : finish(writer, 0);
}

static ssize_t transfer(ac__writer_t *copy) {
  ac_stream_t *to = copy->stream;
  ac_stream_t *from = copy->from;
  if (from->read_doublings < BULK_DOUBLINGS || !from->is_native || from->reading >= AC__AT_END ||
      from->work >= AC__WORK_LIMIT || !ac__native(to)->transfer) {
    return 0;
  }
  size_t most = ac__smaller(copy->left, AC__WORK_LIMIT);
  ssize_t sent = note_outcome(to, ac__native(to)->transfer(to->data, from, most));
  if (sent <= 0) return sent;
  to->needs_push = false;
  ac__count_work(from, (size_t)sent);
  use_up(copy, (size_t)sent);
  ac_progress(copy->promise);
  return sent;
}

/* It sends straight from the read buffer and takes out only what went, so a cancel loses nothing.
 */
static ssize_t step_copy(ac__writer_t *copy) {
  ac_stream_t *from = copy->from;
  if (from->io.state != AC__IO_OPEN) return finish(copy, UV_EBADF);
  ssize_t outcome = !copy->left ? UV_EOF : from->input ? 0 : transfer(copy);
  if (!outcome && !from->input) outcome = ac__fill_input(from);
  if (from->input && outcome >= 0) return send_front(copy->stream, false);
  if (outcome > 0 || outcome == UV_EAGAIN || copy->stream->writing == AC__WRITE_FAILED) {
    return outcome;
  }
  from->gave_read_error |= outcome != UV_EOF && outcome != UV_ENOMEM;
  if (outcome != UV_EOF) return finish(copy, (int)outcome);
  if (copy->segment.passes_end) {
    ac__leave_queue(copy); /* the end goes behind what has been put meanwhile */
  }
  copy->segment.kind = copy->segment.passes_end ? AC__END : AC__FLUSH;
  if (copy->segment.passes_end) ac__join_queue(copy);
  return 0;
}

/* An end that was waiting behind a copy must not make a part of that look complete. */
static ssize_t step_end(ac__writer_t *end) {
  ac_stream_t *stream = end->stream;
  if (stream->writing == AC__INTERRUPTED && end->interruptions != stream->interruptions) {
    return finish(end, UV_EPIPE);
  }
  if (stream->writing <= AC__INTERRUPTED) ac__set_writing(stream, AC__ENDING);
  ac__leave_queue(end);
  end->segment.kind = AC__FLUSH;
  ac__ring_append(stream->queue.next, &end->segment.link);
  return 0;
}

static void accept_waiting_puts(ac_stream_t *stream) {
  while (ac__kind_at(stream, stream->first_waiting) == AC__PUT &&
         stream->copied < stream->copied_limit) {
    ac__writer_t *put = ac__writer_at(stream->first_waiting);
    if (is_dismissed(put)) continue;
    int error = ac__accept_put(stream, put->buffers->base, put->buffers->len, put->interruptions);
    if (!error) ac_progress(put->promise);
    put->sent = error ? 0 : put->buffers->len;
    ac__finish_writer(put, error);
  }
}

static ssize_t step(ac_stream_t *stream, bool may_hold) {
  stream->told_writable = false;
  if (stream->writing == AC__WRITE_FAILED) ac__drop_copied(stream);
  accept_waiting_puts(stream);
  if (ac__ring_empty(&stream->queue)) {
    if (!ac__has_bytes_to_send(stream) || drain(stream, may_hold) != UV_EAGAIN) {
      stream->flow = AC__FLOWING;
    }
    return UV_EAGAIN;
  }
  ac__segment_kind_t kind = ac__kind_at(stream, stream->queue.next);
  if (kind == AC__COPIED) return send_front(stream, may_hold);
  ac__writer_t *writer = ac__writer_at(stream->queue.next);
  bool has_bytes = kind == AC__WRITE || kind == AC__COPY;
  if (is_dismissed(writer)) return 0;
  if (stream->writing > (has_bytes ? AC__INTERRUPTED : AC__WRITE_ENDED)) {
    return finish(writer, ac__write_refusal(stream));
  }
  if (kind == AC__COPY) return step_copy(writer);
  if (kind == AC__END) return step_end(writer);
  return kind == AC__WRITE && writer->count ? send_front(stream, true)
                                            : finish_once_drained(writer);
}

void ac__send_queue(ac_stream_t *stream, bool may_hold) {
  bool was_full = stream->flow == AC__BLOCKED || !ac__has_room(stream);
  size_t total = 0;
  for (ssize_t sent = 0; sent != UV_EAGAIN && total < AC__WORK_LIMIT;) {
    sent = step(stream, may_hold); /* after an error, the next step tells the writers */
    total += sent > 0 ? (size_t)sent : 0;
  }
  if (was_full && total) ac__wake(stream->upper, UV_READABLE | UV_WRITABLE);
  if (ac__kind_at(stream, stream->queue.next) == AC__COPY) {
    ac__update(ac__writer_at(stream->queue.next)->from);
  }
  ac__update(stream);
}
