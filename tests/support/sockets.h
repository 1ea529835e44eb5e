/* Streams for the library, whose other ends the test works with plain system calls. */
#ifndef TESTS_SOCKETS_H
#define TESTS_SOCKETS_H

#include "parts.h"

/* A stream on `descriptor`, which it takes over. */
ac_stream_t *stream_on(ac_loop_t *on, int descriptor);

/* One end of a socket pair. The test must close `*peer`. */
ac_stream_t *paired_stream(int *peer);

void send_text(int descriptor, const char *text);

/* Runs the loop until something arrives, which must be `text`. An empty one is the end. */
void assert_gets(int descriptor, const char *text);

/* Closes a TCP socket with a reset. */
void reset_socket(int descriptor);

/* Reads what has arrived, without waiting, and returns how much that was. */
size_t discard_arrived(int descriptor);

ac_listener_t *listen_on_loopback(void);

/* A blocking socket that is connected to a port of 127.0.0.1. */
int connect_to_port(int port);

/* A port of `ip` at which a connect stays pending: its backlog is full. */
typedef struct {
  int port;
  int descriptors[3];
} black_hole_t;

black_hole_t open_black_hole(const char *ip, int port);
void close_black_hole(const black_hole_t *hole);

/* How many handles of a type the uv loop has, closing ones too. */
int count_handles(uv_handle_type type);

/* Uses up every descriptor, or gives them back. */
void exhaust_descriptors(void);
void restore_descriptors(void);

#endif
