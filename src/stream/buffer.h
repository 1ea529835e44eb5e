/* Bytes that wait: to be read, or to be sent. */
#ifndef AC_STREAM_BUFFER_H
#define AC_STREAM_BUFFER_H

#include <string.h>

#include "handle/object.h"

typedef enum {
  AC__COPIED, /* bytes of puts that have been confirmed: an ac__buffer_t */
  AC__WRITE,  /* borrowed buffers */
  AC__PUT,    /* a put that waits for room */
  AC__COPY,   /* the bytes of another stream */
  AC__FLUSH,
  AC__END
} ac__segment_kind_t;

/* A member of a stream's queue. */
typedef struct {
  ac__ring_t link;
  ac__segment_kind_t kind;
  bool is_of_copy; /* a copy settles its own promise, also once it has become a flush or an end */
  bool passes_end; /* when the copy's source ends, this stream is ended too */
} ac__segment_t;

/* The first member is what ac_read_chunk hands out. */
typedef struct {
  ac_chunk_t bytes;
  size_t capacity;
  ac__segment_t segment; /* its place in a queue or among the pins; else `link.next` is NULL */
  char room[];
} ac__buffer_t;

/* With its header, the smallest buffer still comes from the pool. */
enum { AC__SMALLEST_BUFFER = 960, AC__MAX_DOUBLINGS = 6 };

/* The buffers that ac_peek has shown to one step. One that is emptied stays until it is unpinned.
 */
typedef struct {
  ac__ring_t buffers;
  const ac_task_t *step;
} ac__pins_t;

static inline size_t ac__size(const ac__buffer_t *buffer) {
  return buffer ? buffer->bytes.size : 0;
}

static inline char *ac__end_of(const ac__buffer_t *buffer) {
  assert(buffer);
  return buffer->bytes.data + buffer->bytes.size;
}

static inline size_t ac__room_in(const ac__buffer_t *buffer) {
  return buffer ? (size_t)(buffer->room + buffer->capacity - ac__end_of(buffer)) : 0;
}

static inline ac__buffer_t *ac__buffer_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac__buffer_t, segment.link);
}

/* Takes bytes off the front, and lets go of a buffer that is then empty. */
static inline void ac__consume_bytes(ac__buffer_t **buffer, size_t size) {
  if (!*buffer) return;
  (*buffer)->bytes.data += size;
  (*buffer)->bytes.size -= size;
  if ((*buffer)->bytes.size) return;
  if (!(*buffer)->segment.link.next) ac_free(*buffer);
  *buffer = NULL;
}

static inline void ac__clear_bytes(ac__buffer_t **buffer) {
  ac__consume_bytes(buffer, ac__size(*buffer));
}

/* Makes `*buffer` have room for `least` more bytes, and for `want` if it has to move. Returns that
 * room, which is empty if there is no memory. */
uv_buf_t ac__make_room(ac_loop_t *loop, ac__buffer_t **buffer, size_t least, size_t want);

/* Adds the first `most` bytes of some parts. Returns how many, or UV_ENOMEM. */
ssize_t ac__gather_bytes(ac_loop_t *loop, ac__buffer_t **buffer, const uv_buf_t *parts,
                         size_t count, size_t most);

/* Moves bytes from the front of a buffer that is not empty. Returns how many. */
static inline size_t ac__take_bytes(ac__buffer_t **buffer, void *to, size_t size) {
  size = ac__smaller((*buffer)->bytes.size, size);
  memcpy(to, (*buffer)->bytes.data, size);
  ac__consume_bytes(buffer, size);
  return size;
}

bool ac__is_pinned(const ac__pins_t *pins, const void *bytes);
void ac__unpin_all(ac__pins_t *pins);

#endif
