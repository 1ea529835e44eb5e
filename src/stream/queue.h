/* The writing side of a stream: one queue of segments, which one loop sends in order. */
#ifndef AC_STREAM_QUEUE_H
#define AC_STREAM_QUEUE_H

#include <string.h>

#include "stream.h"

/* A segment that a task waits for: any but AC__COPIED. */
typedef struct {
  ac__segment_t segment;
  ac_stream_t *stream;
  ac_task_t *promise;
  ac__take_cb take;
  uint64_t sent;
  uint32_t interruptions; /* of the stream, when its task began */
  int outcome;            /* UV_EAGAIN while it is in the queue */
  union {
    struct { /* a write or a put uses up `buffers` as it goes */
      uv_buf_t *buffers;
      size_t count;
    };
    struct { /* a copy */
      uint64_t left;
      ac_stream_t *from;
    };
  };
} ac__writer_t;

static inline ac__writer_t *ac__writer_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac__writer_t, segment.link);
}

/* The kind of the segment at `link`, which may be the queue's head: then AC__FLUSH. */
static inline ac__segment_kind_t ac__kind_at(const ac_stream_t *stream, const ac__ring_t *link) {
  return link == &stream->queue ? AC__FLUSH : AC__CONTAINER(link, ac__segment_t, link)->kind;
}

static inline bool ac__has_tasks(const ac_stream_t *stream) {
  const ac__ring_t *link = stream->queue.next;
  while (ac__kind_at(stream, link) == AC__COPIED) link = link->next;
  return stream->reader || link != &stream->queue;
}

static inline bool ac__has_room(const ac_stream_t *stream) {
  return stream->first_waiting == &stream->queue && stream->copied < stream->copied_limit;
}

/* Whether the send loop has something to do, if the transport lets it. */
static inline bool ac__has_bytes_to_send(const ac_stream_t *stream) {
  if (ac__ring_empty(&stream->queue)) {
    return stream->writing == AC__ENDING ||
           (stream->puts != AC__NONE_OWED && stream->writing != AC__WRITE_FAILED);
  }
  if (ac__kind_at(stream, stream->queue.next) != AC__COPY) return true;
  const ac_stream_t *from = ac__writer_at(stream->queue.next)->from;
  return from->input || (from->reading != AC__STARVED && from->reading != AC__PAUSED);
}

/* Why the stream takes no more bytes, or 0. An error is told once, and then it is UV_EPIPE. */
int ac__write_refusal(ac_stream_t *stream);

void ac__join_queue(ac__writer_t *writer);
void ac__leave_queue(ac__writer_t *writer);
void ac__drop_copied(ac_stream_t *stream);

/* For bytes that have been given: unless their task began before, they follow an interruption. */
static inline void ac__note_written(ac_stream_t *stream, uint32_t interruptions) {
  if (AC__UNLIKELY(stream->writing == AC__INTERRUPTED) && interruptions == stream->interruptions) {
    ac__set_writing(stream, AC__COMPLETE);
  }
}

/* The buffer that the next put can add to, or NULL. */
static inline ac__buffer_t *ac__last_put_buffer(const ac_stream_t *stream) {
  ac__ring_t *last = stream->first_waiting->prev;
  return ac__kind_at(stream, last) == AC__COPIED ? ac__buffer_at(last) : NULL;
}

/* NULL if there is no memory. */
AC__NOINLINE ac__buffer_t *ac__add_put_buffer(ac_stream_t *stream, size_t least);

/* Confirms a put, for a stream that has room. Returns 0 or a libuv code. */
static AC__INLINE int ac__accept_put(ac_stream_t *stream, const void *bytes, size_t size,
                                     uint32_t interruptions) {
  if (AC__UNLIKELY(stream->writing > AC__INTERRUPTED)) return ac__write_refusal(stream);
  if (!size) return 0;
  ac__buffer_t *last = ac__last_put_buffer(stream);
  if (AC__UNLIKELY(ac__room_in(last) < size)) last = ac__add_put_buffer(stream, size);
  if (AC__UNLIKELY(!last)) return UV_ENOMEM;
  char *end = ac__end_of(last);
  last->bytes.size += size;
  stream->copied += size;
  if (AC__UNLIKELY(stream->puts == AC__NONE_OWED) && !stream->upper) {
    ac__set_puts(stream, AC__OWED_BY_QUEUE);
  }
  ac__note_written(stream, interruptions);
  memcpy(end, bytes, size);
  return 0;
}

/* Takes a writer out of the queue, and ends it with 0 or a libuv code. */
void ac__finish_writer(ac__writer_t *writer, int error);

/* Makes `stream` and those above it fail their writers, and drop their bytes. */
void ac__fail_writing(ac_stream_t *stream, int error);

/* For a transport that has failed to write the last `size` bytes that it took. */
void ac__uncount(ac_stream_t *stream, size_t size);

/* ---- send.c ---- */

/* Returns 0 once the transport has let go of what it took and of the end, or a libuv code. */
int ac__flush_transport(ac_stream_t *stream);

/* Sends what can be sent now, and ends the writers that are done. With `may_hold`, small writes
 * can share a packet with those that follow before the poll. */
void ac__send_queue(ac_stream_t *stream, bool may_hold);

/* Sends what AC_WRITE_MORE has held back. */
static inline void ac__push(ac_stream_t *stream) {
  if (stream->needs_push) stream->transport->push(stream->data);
  stream->needs_push = false;
}

#endif
