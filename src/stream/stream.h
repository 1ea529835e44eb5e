/* A stream: a read buffer and a queue of things to send, over a transport. Streams that are layered
 * on one another form a *stack*. docs/architecture.md draws the states. */
#ifndef AC_STREAM_STREAM_H
#define AC_STREAM_STREAM_H

#include "buffer.h"

/* A transport of the library's own, which can do more than the public table says. */
typedef struct {
  ac_transport_t transport;
  bool is_file; /* it has no peer, so its close has no time limit */
  /* The rest are optional. How long ago the peer took bytes from the kernel, or AC_FOREVER. */
  int64_t (*quiet_ms)(void *data);
  /* How many of the bytes that the kernel has taken the peer is yet to get. */
  size_t (*undelivered)(void *data);
  /* The close is going to wait for the peer. Returns false if it may not. */
  bool (*may_linger)(void *data);
  /* The stream has stopped, and a layer keeps the transport open: a borrowed handle goes back. */
  void (*give_back)(void *data);
  /* Sends bytes straight from `from`, whose read buffer is empty, and which is native too. Any that
   * it took and could not send are in that buffer. Returns as `write`, or 0 if it cannot. */
  ssize_t (*transfer)(void *data, ac_stream_t *from, size_t most);
} ac__native_t;

typedef enum {
  AC__READY,      /* the transport may have bytes */
  AC__STARVED,    /* it had none, and will say when it has */
  AC__PAUSED,     /* the stream has done its share of work in this loop iteration */
  AC__AT_END,     /* the peer has ended its side */
  AC__READ_FAILED /* with `read_error` */
} ac__reading_t;

typedef enum {
  AC__COMPLETE,       /* the peer has been given complete messages only */
  AC__INTERRUPTED,    /* a copy stopped early, and nothing has been written since */
  AC__ENDING,         /* the end follows what is in the queue */
  AC__WRITE_ENDED,    /* the transport has taken the end */
  AC__PARTLY_WRITTEN, /* a write stopped in the middle, so nothing may follow */
  AC__WRITE_FAILED    /* with `write_error` */
} ac__writing_t;

/* How the queue moves. While it catches up after being blocked, each send shows a live peer. */
typedef enum { AC__FLOWING, AC__BLOCKED, AC__CATCHING_UP } ac__flow_t;

/* Where the program's oldest put is that may not have reached the kernel. */
typedef enum {
  AC__NONE_OWED,
  AC__OWED_BY_QUEUE,    /* in the queue, unless a failure has dropped it */
  AC__OWED_BY_TRANSPORT /* taken from the queue, and the stack has not drained since */
} ac__puts_t;

/* How a stack closes. It only ever moves down this list. */
typedef enum { AC__PATIENTLY, AC__AT_ONCE, AC__WITH_RESET } ac__manner_t;

/* Lets a promise go on in its own turn: see ac_offer(). */
typedef void (*ac__take_cb)(ac_task_t *promise, void *data);

/* What the streams of one loop share. */
typedef struct {
  ac_loop_t *loop;
  ac_hook_t before_poll;
  bool is_hooked;
  ac__link_t *scheduled; /* the bottoms of the stacks that have work to do before the poll */
  ac__pins_t pins;
  ac_linger_options_t linger_options;
  struct ac__lingerers *lingerers; /* while there are any */
} ac__streams_t;

struct ac_stream {
  ac__io_t io; /* which has the state of the close */
  const ac_transport_t *transport;
  ac__streams_t *shared;
  ac_stream_t *lower, *upper; /* `upper` only until its transport has closed */

  void *reader;        /* the data of a promise, which begins with its ac__take_cb */
  ac__buffer_t *input; /* NULL if it is empty */
  ac__link_t *hang_up_waiters;

  ac__ring_t queue;          /* of segments */
  ac__ring_t *first_waiting; /* the first put or end that has yet to be accepted, or `&queue` */
  size_t copied;             /* the bytes of the queue's AC__COPIED segments */
  int64_t moved_ms;          /* when the peer last made progress that no task saw, plus 1 */

  /* These three are used at the bottom of a stack only. */
  ac__link_t scheduled;
  struct ac__linger *linger;
  union {
    struct {
      uint32_t ip;
      uint16_t port; /* 0 if the address is not known */
    } four;
    struct sockaddr_in6 *six; /* apart, since an idle connection's size counts */
  } peer;

  uint32_t copied_limit;
  uint32_t work;          /* done in reading since the last pause: see input.c */
  uint32_t unconfirmed;   /* the size of the part that made it AC__PARTLY_WRITTEN */
  uint32_t interruptions; /* counts copies that stopped early, to tell which writers came later */
  int read_error, write_error;
  uint8_t read_doublings, write_doublings; /* how large recent buffers were */
  uint8_t writes_now;                      /* in this loop iteration, up to 2 */
  uint8_t watched;                         /* the events that the transport was last told of */

  /* The bit fields stand together, so that they share one word. */
  ac__reading_t reading : 4;
  ac__writing_t writing : 4;
  ac__flow_t flow : 3;
  ac__manner_t manner : 3;
  ac__puts_t puts : 3;

  /* These are set when it is made, or layered. */
  bool is_native : 1;
  bool owns_socket : 1;   /* nobody else uses its socket, so its close may end that and drain it */
  bool end_is_marked : 1; /* by a layer above, so its own close need not tell of a cut */

  /* These record what has happened. None is a stage of a life cycle. */
  bool has_written : 1, hung_up : 1;
  bool has_reply : 1;   /* at the stop, the program had given bytes to the top of this stack */
  bool needs_push : 1;  /* the last write had AC_WRITE_MORE */
  bool took_input : 1;  /* a layer has read from below since it last gave bytes */
  bool wrote_twice : 1; /* in the last loop iteration */
  bool told_readable : 1, told_writable : 1; /* by its transport, during the last call of that */
  bool has_peer_six : 1;
  bool gave_read_error : 1, gave_write_error : 1;
  max_align_t data[];
};

static inline void ac__set_reading(ac_stream_t *stream, ac__reading_t to) {
  assert(stream->reading < AC__AT_END);
  stream->reading = to;
}

static inline void ac__set_writing(ac_stream_t *stream, ac__writing_t to) {
  assert(to == AC__WRITE_FAILED  ? stream->writing != AC__WRITE_FAILED
         : to == AC__WRITE_ENDED ? stream->writing == AC__ENDING
                                 : stream->writing <= AC__INTERRUPTED && stream->writing != to);
  stream->writing = to;
}

static inline void ac__set_puts(ac_stream_t *stream, ac__puts_t to) {
  assert(to != stream->puts && (to != AC__OWED_BY_TRANSPORT || stream->puts == AC__OWED_BY_QUEUE));
  assert(to != AC__NONE_OWED || !stream->copied);
  stream->puts = to;
}

static inline ac_loop_t *ac__loop_of_stream(const ac_stream_t *stream) {
  return stream->io.object.loop;
}

static inline ac_stream_t *ac__stream_of(void *data) {
  return AC__CONTAINER(data, ac_stream_t, data);
}

static inline ac_stream_t *ac__bottom(ac_stream_t *stream) {
  while (stream->lower) stream = stream->lower;
  return stream;
}

static inline ac_stream_t *ac__top(ac_stream_t *stream) {
  while (stream->upper) stream = stream->upper;
  return stream;
}

static inline const ac__native_t *ac__native(const ac_stream_t *stream) {
  static const ac__native_t none;
  return stream->is_native ? (const ac__native_t *)stream->transport : &none;
}

static inline bool ac__has_transport(const ac_stream_t *stream) {
  return stream->io.state < AC__IO_CLOSING;
}

static inline ac_stream_t *ac__ref_stream(ac_stream_t *stream) {
  stream->io.object.refs++;
  return stream;
}

static inline void ac__unref_stream(ac_stream_t *stream) {
  if (AC__LIKELY(stream->io.object.refs > 1)) {
    stream->io.object.refs--;
  } else {
    ac_io_unref(stream);
  }
}

static inline bool ac__is_usable(const ac_stream_t *stream) {
  return !stream->upper && !ac__io_is_closed(&stream->io);
}

/* Why a task cannot use the stream, or 0. */
static inline int ac__refusal(const ac_stream_t *stream) {
  if (ac__is_usable(stream)) return 0;
  return ac__io_is_closed(&stream->io) ? ac__io_closed_error(&stream->io) : UV_EBUSY;
}

/* Whether the calls that do not wait are refused. A layer uses them while its stack closes. */
static inline bool ac__is_stopped(const ac_stream_t *stream) {
  return stream->io.state != AC__IO_OPEN && !stream->upper;
}

static inline void ac__wake_reader(const ac_stream_t *stream) {
  if (stream->reader) ac_offer(ac_promise_of(stream->reader), *(ac__take_cb *)stream->reader);
}

/* So that one stream cannot hold up the rest, it moves this much at a time. */
enum { AC__WORK_LIMIT = 1 << 20 };

/* Bytes that no read has asked for are buffered up to here. */
enum { AC__READ_AHEAD = 64 * 1024 };

/* ---- watch.c ---- */

/* NULL if there is no memory. */
ac__streams_t *ac__streams_of(ac_loop_t *loop);

/* Ends every operation that changes what is waited for. It tells the transports of `stream` and
 * below what is waited for now, and schedules any work that no event will announce. */
void ac__update(ac_stream_t *stream);

/* Has the stack's `go_on` called before the next poll. */
void ac__schedule(ac_stream_t *stream);
void ac__hook_poll(ac__streams_t *shared);

/* Passes events to the tasks that wait on `stream`, which may be NULL, and on those above it. */
void ac__wake(ac_stream_t *stream, int events);
void ac__wake_writers(ac_stream_t *stream);

/* Ends the waits of ac_hung_up. */
void ac__tell_of_hang_up(ac_stream_t *stream, int error);

/* A layer's end is among its bytes, so only reading finds it. */
static inline bool ac__looks_for_end(const ac_stream_t *stream) {
  return stream->lower && stream->hang_up_waiters && ac__size(stream->input) < AC__READ_AHEAD;
}

/* For ac_on_idle: how long ago the peer last made progress that no task saw. */
int64_t ac__stream_quiet_ms(ac_stream_t *stream);

/* ---- input.c ---- */

/* Reads from the transport. Returns how many bytes, or a libuv code: UV_EOF at the end. */
ssize_t ac__receive(ac_stream_t *stream, void *buffer, size_t size);

/* That, into the read buffer. */
ssize_t ac__fill_input(ac_stream_t *stream);

/* Counts bytes that were read against the limit for one loop iteration. */
void ac__count_work(ac_stream_t *stream, size_t size);

/* Makes `reader` the one reader. Returns 0 or a libuv code. */
int ac__become_reader(ac_stream_t *stream, void *reader, ac__take_cb take);

/* ---- stream.c ---- */

/* Keeps an IPv4 or IPv6 address, which a socket forgets at a reset, unless there is no memory. */
void ac__keep_peer(ac_stream_t *stream, const void *address);

/* False if none is kept. */
bool ac__kept_peer(const ac_stream_t *stream, struct sockaddr_storage *address);

/* As ac_transport_new. */
void *ac__native_new(ac_loop_t *loop, const ac__native_t *native, size_t size);

/* Frees a new stream whose transport could not be set up. */
void ac__abandon_stream(ac_stream_t *stream);

/* ---- audit.c ---- */

/* Checks every invariant of one stream. Builds with NDEBUG do not call it. */
bool ac__audit_stream(const ac_stream_t *stream);

#endif
