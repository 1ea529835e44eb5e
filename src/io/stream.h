/* A stream, and what its reading and writing sides tell the rest of it. */
#ifndef AC_IO_STREAM_H
#define AC_IO_STREAM_H

#include "object.h"

struct ac_stream {
  ac__io_t io;

  struct ac__read *reader;
  struct ac__inbox *inbox; /* bytes that have arrived and wait; NULL if there are none */
  int read_error;          /* libuv tells it only once. UV_EOF too. */
  int stolen_error;        /* a socket tells of a reset once, and a write may be the one to hear */
  uint8_t read_doublings;  /* how large recent reads were */
  bool reading;

  bool torn, write_ended, is_plain_pipe;
  bool resets, borrowed, was_referenced;
  ac__waiter_t writers;
  struct ac__room *room; /* while the first writer waits */
};

static inline uv_stream_t *ac__uv_stream(const ac_stream_t *stream) {
  return (uv_stream_t *)stream->io.handle;
}

/* A stream with a new UV_TCP or UV_NAMED_PIPE handle. NULL if there is no memory. */
ac_stream_t *ac__stream_new(ac_loop_t *loop, uv_handle_type type);

/* For a stream that has just been connected. */
ac_result_t ac__stream_connected(ac_stream_t *stream);

/* The two sides' shares of closing. */
void ac__stop_reading(ac_stream_t *stream);
void ac__stop_writing(ac_stream_t *stream);

#endif
