/* A transport that a test scripts, and a layer that only passes bytes on. */
#ifndef TESTS_WIRE_H
#define TESTS_WIRE_H

#include <asynccancel/transport.h>

#include "parts.h"

typedef struct {
  const char *input; /* what is left to read */
  bool has_ended;    /* behind that */
  int read_error, write_error;
  size_t room; /* how many more bytes it takes */
  bool breaks; /* a write that fails makes reads fail too, with no event */

  char sent[64]; /* with '$' for the end */
  bool is_closed, is_complete;
  void *data; /* for ac_transport_ready */
} wire_t;

/* `wire` must outlive the stream. */
ac_stream_t *stream_on_wire(wire_t *wire);

/* Lets it take `room` more bytes, tells the stream, and lets that go on. */
void widen(wire_t *wire, size_t room);

typedef struct {
  bool marks_end;
  bool has_ended;  /* it reads the end, whatever the lower stream has */
  bool is_waiting; /* it leaves the lower stream's bytes alone */
  bool holds;      /* its flush has to wait */
  const char *last_words;

  bool is_closed;
  ac_stream_t *lower;
} layer_t;

/* `lower` is consumed, and `layer` must outlive the stream. */
ac_stream_t *layer_on(ac_stream_t *lower, layer_t *layer);

#endif
