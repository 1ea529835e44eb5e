/* The writing side of a stream.
 *
 * Put bytes are in the outbox, and everything else stands in the line of writers. A writer's
 * `position` says how much of the outbox goes before it. A put that waits for room, an end, and all
 * that are behind those, have no position yet. */
#ifndef AC_STREAM_OUTBOX_H
#define AC_STREAM_OUTBOX_H

#include "stream.h"

typedef enum { AC__WRITE, AC__PUT, AC__FLUSH, AC__END, AC__PUMP } ac__writer_kind_t;

typedef struct {
  ac__waiter_t waiter;
  uint64_t position;
  ac__writer_kind_t kind;
} ac__writer_t;

/* A write or a put. It uses up `buffers` as it goes. */
typedef struct {
  ac__writer_t writer;
  uv_buf_t *buffers;
  size_t count;
  uint64_t sent;
} ac__message_t;

/* A copy writes by itself, once it is first in line: it is only woken. Its promise's data is the
 * reader of the stream that it copies from. */
typedef struct {
  ac__writer_t writer;
  ac_stream_t *from;
} ac__pump_writer_t;

/* Why the stream takes no more bytes, or 0. An error is told once, and after that it
 * is UV_EPIPE. */
int ac__write_refusal(ac_stream_t *stream);

static inline bool ac__has_room(const ac_stream_t *stream) {
  return stream->unplaced == &stream->writers &&
         ac__box_size(stream->outbox) < stream->outbox_limit;
}

/* Adds to an outbox that has room. Returns 0 or UV_ENOMEM. */
int ac__add_to_outbox(ac_stream_t *stream, const void *bytes, size_t size);

void ac__join_writers(ac_stream_t *stream, ac__writer_t *writer);
void ac__leave_writers(ac__writer_t *writer);

/* Whether nothing is left to go before `writer`. */
bool ac__is_first_writer(const ac__writer_t *writer);

/* Ends a writer that is no pump. Half a message tears the stream. */
void ac__finish_writer(ac__writer_t *writer, ac_result_t result);

/* Makes sure that nothing follows `position`, and that the close tells the peer so. */
void ac__tear(ac_stream_t *stream, uint64_t position);

/* One write to the transport. Returns how many bytes, or a libuv code. */
ssize_t ac__send(ac_stream_t *stream, const uv_buf_t *buffers, size_t count, unsigned flags);

/* Returns 0 once the transport has let go of what it took, or a libuv code. */
int ac__flush_transport(ac_stream_t *stream);

/* Ends the writing side, and that of the streams under it. Returns 0 or a libuv code. */
int ac__end_transport(ac_stream_t *stream);

/* Sends what can be sent now, and ends the writers that are done. */
void ac__advance_writers(ac_stream_t *stream);

/* Does that before the next poll. */
void ac__schedule_writers(ac_stream_t *stream);

/* Sends what AC_WRITE_MORE has held back. */
void ac__push(ac_stream_t *stream);

#endif
