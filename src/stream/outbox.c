/* Sending: the outbox and the line of writers, in their order, and the waking of a stream. */
#include "outbox.h"

#include <string.h>

enum {
  MOST_BUFFERS = 64,      /* in one write: below every system's IOV_MAX */
  FILLS_PACKETS = 1 << 15 /* a write of this size has no need to share them */
};

static ac__writer_t *writer_at(const ac__ring_t *link) {
  return (ac__writer_t *)ac__waiter_at(link);
}

static ac__writer_t *first_writer(const ac_stream_t *stream) {
  return ac__ring_empty(&stream->writers) ? NULL : writer_at(stream->writers.next);
}

static uint64_t end_of_outbox(const ac_stream_t *stream) {
  return stream->outbox_sent + ac__box_size(stream->outbox);
}

/* ---- Errors ---- */

int ac__write_refusal(ac_stream_t *stream) {
  int error = stream->write_error;
  if (!error) return stream->takes_no_more ? UV_EPIPE : 0;
  stream->write_error = UV_EPIPE;
  stream->io.close_error = 0;
  return error;
}

static int note_outcome(ac_stream_t *stream, int error) {
  stream->blocked = error == UV_EAGAIN;
  stream->had_backlog |= stream->blocked;
  if (!error || stream->blocked) return error;
  stream->write_error = error;
  if (error == UV_ECONNRESET || error == UV_ETIMEDOUT) stream->stolen_error = (int16_t)error;
  if (stream->outbox && !stream->told_of_read_error) stream->io.close_error = error;
  stream->torn |= stream->outbox != NULL;
  ac__box_clear(&stream->outbox);
  if (stream->starved) {
    ac__wake_reader(stream); /* no reply will come, and the transport may say so */
  }
  return error;
}

void ac__tear(ac_stream_t *stream, uint64_t position) {
  stream->torn = stream->takes_no_more = true;
  if (position >= end_of_outbox(stream) || !stream->outbox) return;
  stream->outbox->bytes.size = (size_t)(position - stream->outbox_sent);
  ac__box_consume(&stream->outbox, 0);
  ac_loop_report(ac__loop_of_stream(stream),
                 &(ac_report_t){AC_REPORT_ERROR, UV_EPIPE, "put",
                                "bytes that were put behind half a message have been dropped"});
}

/* ---- The transport ---- */

ssize_t ac__send(ac_stream_t *stream, const uv_buf_t *buffers, size_t count, unsigned flags) {
  ssize_t sent = stream->transport->write(stream->data, buffers, count, flags);
  if (sent <= 0) return note_outcome(stream, sent ? (int)sent : UV_EAGAIN);
  if (stream->had_backlog) stream->drained_ms = ac_now_ms(ac__loop_of_stream(stream)) + 1;
  stream->blocked = false;
  stream->has_written = true;
  stream->needs_push = flags & AC_WRITE_MORE;
  return sent;
}

void ac__push(ac_stream_t *stream) {
  if (stream->needs_push) stream->transport->push(stream->data);
  stream->needs_push = false;
}

int ac__flush_transport(ac_stream_t *stream) {
  return note_outcome(stream,
                      stream->transport->flush ? stream->transport->flush(stream->data) : 0);
}

int ac__end_transport(ac_stream_t *stream) {
  int error = ac__flush_transport(stream);
  if (!error && !stream->transport_ended) {
    error = note_outcome(stream, stream->transport->end(stream->data));
  }
  if (error) return error;
  stream->transport_ended = stream->takes_no_more = true;
  stream->needs_push = stream->wants_end = false;
  if (stream->carrier) {
    stream->carrier->wants_end = true;
    ac__schedule_writers(stream->carrier);
  }
  return 0;
}

/* A stream's flush is done only when the streams under it have sent what it gave them. */
static int flush_all(ac_stream_t *stream) {
  int error = ac__flush_transport(stream);
  ac__push(stream);
  for (ac_stream_t *under = stream->carrier; under && !error; under = under->carrier) {
    error = under->outbox        ? UV_EAGAIN
            : under->write_error ? ac__write_refusal(under)
                                 : ac__flush_transport(under);
    note_outcome(stream, error);
    ac__update_watch(under);
  }
  return error;
}

/* ---- The line ---- */

int ac__add_to_outbox(ac_stream_t *stream, const void *bytes, size_t size) {
  if (!size) return 0;
  bool grows = stream->outbox;
  const ac__box_t *before = stream->outbox;
  uv_buf_t room = ac__box_room(ac__loop_of_stream(stream), &stream->outbox, size,
                               (size_t)AC__SMALLEST_BOX << stream->outbox_doublings);
  if (!room.len) return UV_ENOMEM;
  if (grows && stream->outbox != before && stream->outbox_doublings <= AC__MAX_DOUBLINGS) {
    stream->outbox_doublings++;
  }
  memcpy(room.base, bytes, size);
  stream->outbox->bytes.size += size;
  if (!stream->is_scheduled && !stream->blocked) ac__schedule_writers(stream);
  return 0;
}

void ac__join_writers(ac_stream_t *stream, ac__writer_t *writer) {
  ac__join_line(&stream->writers, &writer->waiter);
  writer->position = stream->unplaced == &stream->writers ? end_of_outbox(stream) : UINT64_MAX;
  bool has_to_wait = writer->kind == AC__PUT || writer->kind == AC__END;
  if (has_to_wait && stream->unplaced == &stream->writers) stream->unplaced = &writer->waiter.link;
}

void ac__leave_writers(ac__writer_t *writer) {
  ac_stream_t *stream = writer->waiter.object;
  if (stream->unplaced == &writer->waiter.link) stream->unplaced = writer->waiter.link.next;
  ac__ring_remove(&writer->waiter.link);
  ac__ring_init(&writer->waiter.link);
}

/* How much of the outbox may go now. */
static size_t bytes_ahead(const ac_stream_t *stream) {
  if (stream->writers.next == stream->unplaced || !stream->outbox) {
    return ac__box_size(stream->outbox);
  }
  return ac__smaller(first_writer(stream)->position - stream->outbox_sent,
                     stream->outbox->bytes.size);
}

bool ac__is_first_writer(const ac__writer_t *writer) {
  const ac_stream_t *stream = writer->waiter.object;
  return first_writer(stream) == writer && stream->unplaced != &writer->waiter.link &&
         !bytes_ahead(stream);
}

void ac__finish_writer(ac__writer_t *writer, ac_result_t result) {
  const ac__message_t *message = (ac__message_t *)writer;
  uint64_t sent = writer->kind <= AC__PUT ? message->sent : 0;
  if (sent && message->count) {
    ac__tear(writer->waiter.object, writer->position);
    ((ac_stream_t *)writer->waiter.object)->torn_bytes = (uint32_t)ac__smaller(sent, UINT32_MAX);
  }
  ac__leave_writers(writer);
  ac_settle(ac_promise_of(writer), ac__counted(result, sent));
}

/* It has been cancelled, and has yet to be told. */
static bool is_dismissed(ac__writer_t *writer) {
  if (writer->kind == AC__PUMP || !ac_cancel_requested(ac_promise_of(writer))) return false;
  if (writer->kind == AC__WRITE && ((ac__message_t *)writer)->sent) return false;
  ac__finish_writer(writer, ac_cancelled());
  return true;
}

static void place_writers(ac_stream_t *stream) {
  while (stream->unplaced != &stream->writers) {
    ac__writer_t *writer = writer_at(stream->unplaced);
    ac__message_t *put = (ac__message_t *)writer;
    if (is_dismissed(writer)) continue;
    if (writer->kind == AC__END) return;
    if (writer->kind != AC__PUT) {
      writer->position = end_of_outbox(stream);
      stream->unplaced = stream->unplaced->next;
      continue;
    }
    int error = ac__write_refusal(stream);
    if (!error && ac__box_size(stream->outbox) >= stream->outbox_limit) return;
    if (!error) error = ac__add_to_outbox(stream, put->buffers->base, put->buffers->len);
    if (!error) ac_progress(ac_promise_of(put));
    put->sent = error ? 0 : put->buffers->len;
    put->count = 0;
    ac__finish_writer(writer, ac__ok_unless(error));
  }
}

/* ---- Sending ---- */

static void use_up(ac__message_t *message, size_t size) {
  message->sent += size;
  for (; message->count && size >= message->buffers->len; message->count--) {
    size -= message->buffers++->len;
  }
  if (message->count) {
    *message->buffers = ac__buffer(message->buffers->base + size, message->buffers->len - size);
  }
}

/* A push costs a system call, so a write holds its packet back only if another is likely. */
static unsigned flags_of_write(ac_stream_t *stream, const ac__message_t *write) {
  if (!stream->transport->push) return 0;
  bool is_likely = stream->wrote_once || stream->writes_often || stream->inbox;
  stream->wrote_twice |= stream->wrote_once;
  stream->wrote_once = true;
  if (!stream->is_scheduled) ac__schedule_writers(stream);
  return is_likely && write->buffers[write->count - 1].len < FILLS_PACKETS ? AC_WRITE_MORE : 0;
}

/* The head of a reply shares its packet with the body that a copy is about to send. */
static unsigned flags_of_outbox(ac_stream_t *stream) {
  if (stream->is_parting) return AC_WRITE_LAST;
  const ac__writer_t *next = first_writer(stream);
  if (!next || next->kind != AC__PUMP || !stream->transport->push) return 0;
  ac__schedule_writers(stream);
  return AC_WRITE_MORE;
}

/* Sends `ahead` bytes of the outbox, and `write` behind them if that is set. Returns
 * as ac__send. */
static ssize_t send_next(ac_stream_t *stream, size_t ahead, ac__message_t *write) {
  uv_buf_t buffers[MOST_BUFFERS];
  size_t count = 0;
  if (ahead) buffers[count++] = ac__buffer(stream->outbox->bytes.data, ahead);
  if (ahead && buffers[0].len < ahead) write = NULL;
  for (size_t i = 0; write && i < write->count && count < MOST_BUFFERS; i++) {
    buffers[count++] = write->buffers[i];
  }
  unsigned flags = write ? flags_of_write(stream, write) : flags_of_outbox(stream);
  ssize_t sent = ac__send(stream, buffers, count, flags);
  if (sent < 0) return sent;
  size_t of_outbox = ac__smaller((size_t)sent, ahead);
  if (of_outbox && stream->outbox_doublings &&
      stream->outbox->capacity / 4 > stream->outbox->bytes.size) {
    stream->outbox_doublings--;
  }
  stream->outbox_sent += of_outbox;
  ac__box_consume(&stream->outbox, of_outbox);
  if (!write) return sent;
  use_up(write, (size_t)sent - of_outbox);
  ac_progress(ac_promise_of(write));
  return sent;
}

/* For the first writer, when it has no bytes left to send. Returns 0 or a libuv code. */
static int conclude(ac_stream_t *stream, const ac__writer_t *writer) {
  if (writer->kind == AC__WRITE) return ac__flush_transport(stream);
  int error = writer->kind == AC__END ? ac__end_transport(stream) : 0;
  return error ? error : flush_all(stream);
}

static bool is_refused(const ac_stream_t *stream, const ac__writer_t *writer) {
  bool needs_no_room = writer->kind == AC__FLUSH || writer->kind == AC__END;
  return stream->write_error || (needs_no_room ? stream->torn : stream->takes_no_more);
}

/* Does one thing. Returns how many bytes that sent, or UV_EAGAIN if there is nothing to do now. */
static ssize_t step(ac_stream_t *stream) {
  if (stream->unplaced != &stream->writers) place_writers(stream);
  ac__writer_t *writer = first_writer(stream);
  if (writer && is_dismissed(writer)) return 0;
  if (writer && writer->kind != AC__PUMP && is_refused(stream, writer)) {
    ac__finish_writer(writer, ac_error(ac__write_refusal(stream)));
    return 0;
  }
  ac__message_t *write = (ac__message_t *)writer;
  if (!writer || writer->kind != AC__WRITE || !write->count) write = NULL;
  size_t ahead = bytes_ahead(stream);
  ssize_t outcome = UV_EAGAIN;
  if (ahead || write) {
    outcome = send_next(stream, ahead, write);
  } else if (!writer) {
    stream->blocked = stream->had_backlog = false;
    if (stream->wants_end && !stream->write_error) ac__end_transport(stream);
  } else if (writer->kind == AC__PUMP) {
    if (!stream->blocked) ac__wake_reader(((ac__pump_writer_t *)writer)->from);
  } else {
    outcome = conclude(stream, writer);
    if (!outcome) ac__finish_writer(writer, ac_ok(0));
  }
  return outcome < 0 && outcome != UV_EAGAIN ? 0 : outcome; /* the next step tells of an error */
}

static void wake(ac_stream_t *stream, int events);

void ac__advance_writers(ac_stream_t *stream) {
  uint64_t sent_before = stream->outbox_sent;
  ssize_t sent = 0;
  for (ssize_t budget = AC__BYTES_IN_A_TURN; budget > 0 && sent >= 0; budget -= sent) {
    sent = step(stream);
  }
  if (sent >= 0 && !stream->is_scheduled) ac__schedule_writers(stream);
  if (stream->upper && (stream->outbox_sent != sent_before || stream->write_error)) {
    wake(stream->upper, UV_READABLE | UV_WRITABLE);
  }
  ac__update_watch(stream);
}

static void before_poll(void *data) {
  ac_stream_t *stream = data;
  stream->is_scheduled = false;
  if (stream->is_parting) {
    stream->io.type->go_on_closing(&stream->io);
    return;
  }
  if (!stream->blocked &&
      (stream->outbox || stream->wants_end || !ac__ring_empty(&stream->writers))) {
    ac__advance_writers(stream);
  }
  ac__push(stream);
  ac__update_watch(stream);
  stream->writes_often = stream->wrote_twice;
  stream->wrote_once = stream->wrote_twice = false;
}

void ac__schedule_writers(ac_stream_t *stream) {
  if (stream->is_scheduled || stream->is_shut) return;
  stream->is_scheduled = true;
  ac_before_poll(ac__loop_of_stream(stream), &stream->before_poll, before_poll, stream);
}

/* ---- Waking ---- */

static void advance_in_turn(ac_task_t *promise, void *writer) {
  (void)promise;
  ac__advance_writers(((ac__waiter_t *)writer)->object);
}

/* A writer goes on in its own turn, which comes before that of a deadline. */
static void wake_writers(ac_stream_t *stream) {
  ac__writer_t *writer = first_writer(stream);
  stream->blocked = false;
  if (writer && writer->kind != AC__PUMP) {
    ac_offer(ac_promise_of(writer), advance_in_turn);
  } else if (writer && ac__is_first_writer(writer)) {
    ac__wake_reader(((ac__pump_writer_t *)writer)->from);
  } else {
    ac__schedule_writers(stream);
  }
}

static void wake(ac_stream_t *stream, int events) {
  for (; stream && !stream->is_shut; stream = stream->upper) {
    if (events & UV_DISCONNECT) ac__tell_of_hang_up(stream, 0);
    if (events & UV_READABLE && stream->starved) {
      ac__wake_reader(stream);
      if (stream->is_parting) ac__schedule_writers(stream);
    }
    if (events & UV_WRITABLE && stream->blocked) wake_writers(stream);
    if (events & UV_READABLE) stream->starved = false;
    if (events & UV_DISCONNECT) ac__update_watch(stream);
    /* A layer may have to read in order to write, and the other way round. */
    if (events & (UV_READABLE | UV_WRITABLE)) events |= UV_READABLE | UV_WRITABLE;
  }
}

void ac_transport_ready(void *data, int events) {
  wake(ac__stream_of(data), events);
}
