/* A stream: an inbox, an outbox and a line of writers, over a transport. */
#ifndef AC_STREAM_STREAM_H
#define AC_STREAM_STREAM_H

#include "handle/object.h"

/* A transport of the library's own, which can do more than the public table says. */
typedef struct {
  ac_transport_t transport;
  /* The rest are optional. How long ago the peer took bytes that had been left waiting in the
   * kernel, or AC_FOREVER. */
  int64_t (*quiet_ms)(void *data);
  /* The stream is closing, and has no more to write. Returns how much the peer is yet to get. */
  size_t (*undelivered)(void *data, bool is_whole);
  /* The close is going to linger. Returns false if it may not. */
  bool (*may_linger)(void *data);
  /* Sends bytes straight from `from`, whose inbox is empty, and which is native too. Returns how
   * many went. Any that it took and could not send are in that inbox. If none went, the plain way
   * finds out why. */
  size_t (*transfer)(void *data, ac_stream_t *from, size_t most);
} ac__native_t;

/* What the one reader of a stream is woken and dismissed with. Both are given its promise. */
typedef struct {
  void (*take)(ac_task_t *promise, void *data);
  void (*cancel)(ac_task_t *promise, void *data);
} ac__reader_type_t;

/* Bytes that wait. The first member is what ac_read_chunk hands out. */
typedef struct {
  ac_chunk_t bytes;
  size_t capacity;
  char room[];
} ac__box_t;

struct ac_stream {
  ac__io_t io;
  const ac_transport_t *transport;
  ac_stream_t *carrier, *upper; /* the streams under it and on it */

  /* inbox.c and read.c */
  void *reader; /* the data of a promise */
  const ac__reader_type_t *reader_type;
  ac__box_t *inbox; /* NULL if it is empty */
  ac__link_t *hang_up_waiters;
  int read_error;       /* UV_EOF too */
  int16_t stolen_error; /* a socket tells of a reset once, and a write may be the one to hear */
  uint8_t read_doublings, outbox_doublings; /* how large recent reads and outboxes were */

  /* outbox.c and write.c */
  ac__box_t *outbox;    /* NULL if it is empty */
  uint64_t outbox_sent; /* bytes, ever. A writer's `position` is on this scale. */
  ac__line_t writers;
  ac__ring_t *unplaced; /* the first writer that has no position yet, or `&writers` */
  int64_t drained_ms;   /* when a backlog last moved, plus 1 */
  union {
    ac_hook_t before_poll;
    ac__closer_t on_carrier; /* once the transport has closed */
  };
  struct ac__linger *linger;
  uint32_t outbox_limit;
  uint32_t torn_bytes; /* so many of the last that were written are worth nothing to the peer */
  int write_error;

  uint8_t watched; /* the events that the transport was last told of */
  bool is_native : 1;
  bool keeps_input : 1; /* closing does not discard it: others may read it, or it has no peer */
  bool starved : 1;     /* the last read found nothing */
  bool blocked : 1;     /* the last write found no room */
  bool has_written : 1, had_backlog : 1;
  bool hung_up : 1, told_of_read_error : 1;
  bool is_scheduled : 1, needs_push : 1;
  bool wrote_once : 1, wrote_twice : 1, writes_often : 1; /* in this turn, and twice in the last */
  bool takes_no_more : 1;                                 /* writes: it has ended, or is torn */
  bool transport_ended : 1, wants_end : 1, torn : 1, resets : 1;
  bool is_parting : 1;         /* it is closing, and no stream stands on it any more */
  bool is_cut : 1;             /* its close does not linger */
  bool depends_on_carrier : 1; /* to send bytes of the program's, and not just its own last words */
  bool is_shut : 1;            /* the transport has been closed */
  max_align_t data[];
};

static inline ac_loop_t *ac__loop_of_stream(const ac_stream_t *stream) {
  return stream->io.object.loop;
}

static inline const ac__native_t *ac__native(const ac_stream_t *stream) {
  static const ac__native_t none;
  return stream->is_native ? (const ac__native_t *)stream->transport : &none;
}

static inline size_t ac__box_size(const ac__box_t *box) {
  return box ? box->bytes.size : 0;
}

/* Why a task cannot use the stream, or 0. */
static inline int ac__refusal(const ac_stream_t *stream) {
  return ac__io_is_closed(&stream->io) ? UV_EBADF : stream->upper ? UV_EBUSY : 0;
}

/* ---- box.c ---- */

/* Makes `*box` have room for `least` more bytes, and for `want` if it has to move. Returns that
 * room, which is empty if there is no memory. */
uv_buf_t ac__box_room(ac_loop_t *loop, ac__box_t **box, size_t least, size_t want);

/* Adds the first `most` bytes of some buffers. Returns how many, or UV_ENOMEM. */
ssize_t ac__box_gather(ac_loop_t *loop, ac__box_t **box, const uv_buf_t *buffers, size_t count,
                       size_t most);

/* Moves bytes from the front of a box that is not empty to `buffer`. Returns how many. */
size_t ac__box_take(ac__box_t **box, void *buffer, size_t size);

/* Takes bytes off the front, and frees a box that is then empty. */
static inline void ac__box_consume(ac__box_t **box, size_t size) {
  if (!*box) return;
  (*box)->bytes.data += size;
  (*box)->bytes.size -= size;
  if ((*box)->bytes.size) return;
  ac_free(*box);
  *box = NULL;
}

static inline void ac__box_clear(ac__box_t **box) {
  ac__box_consume(box, ac__box_size(*box));
}

/* ---- watch.c ---- */

/* Tells the transport, and those under it, what is waited for now. */
void ac__update_watch(ac_stream_t *stream);

/* For ac_on_idle: how long ago the peer last took some of a backlog. */
int64_t ac__stream_quiet_ms(ac_stream_t *stream);

/* Ends the waits of ac_hung_up. */
void ac__tell_of_hang_up(ac_stream_t *stream, int error);

/* ---- inbox.c ---- */

/* The smallest box. With its header, it still comes from the pool. */
enum { AC__SMALLEST_BOX = 960, AC__MAX_DOUBLINGS = 6 };

/* So that one stream cannot hold up the rest, it moves this much at a time. */
enum { AC__BYTES_IN_A_TURN = 1 << 20 };

/* Reads from the transport. Returns how many bytes, or a libuv code: UV_EOF at the end. */
ssize_t ac__receive(ac_stream_t *stream, void *buffer, size_t size);

/* That, into the inbox. */
ssize_t ac__fill_inbox(ac_stream_t *stream);

/* Makes `reader` the one reader. Returns 0 or a libuv code. */
int ac__become_reader(ac_stream_t *stream, void *reader, const ac__reader_type_t *type);
void ac__stop_being_reader(ac_stream_t *stream);

static inline void ac__wake_reader(const ac_stream_t *stream) {
  if (stream->reader) ac_offer(ac_promise_of(stream->reader), stream->reader_type->take);
}

/* ---- stream.c ---- */

/* As ac_transport_new. */
void *ac__native_new(ac_loop_t *loop, const ac__native_t *native, size_t size);

/* Frees a new stream whose transport could not be set up. */
void ac__abandon_stream(ac_stream_t *stream);

static inline ac_stream_t *ac__stream_of(void *data) {
  return AC__CONTAINER(data, ac_stream_t, data);
}

#endif
