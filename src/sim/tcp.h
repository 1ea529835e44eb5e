/* The model of TCP: sockets, which outlive their streams as a kernel's do. tests/simulator compares
 * it with real loopback. */
#ifndef AC_SIM_TCP_H
#define AC_SIM_TCP_H

#include "io/source.h"
#include "sim.h"

typedef enum {
  AC__OPENING, /* a client's, until the server answers; a server's, until the client is heard of */
  AC__ESTABLISHED, /* either side may have ended */
  AC__DEAD         /* it has been refused or reset, or its process has been killed */
} ac__socket_state_t;

typedef struct ac__packet ac__packet_t;

struct ac__socket {
  struct ac__connection *connection;
  ac__socket_t *peer;
  ac__host_t *host;
  ac__process_t *process; /* NULL until it has one */
  int port;
  ac__socket_state_t state;
  bool got_end, sent_end, is_closed, wants_room;
  int error; /* it is told once */

  /* Its owner is told of events: a connect, a listener's queue or a stream. */
  void (*tell)(ac__socket_t *socket, int events);
  void *owner;
  ac__ring_t in_queue;

  /* All that the peer has written and it has not read. Those before `arrived` can be read. */
  char *bytes;
  size_t first, arrived, end, capacity;

  uint64_t written;
  ac__packet_t *packets, **last_packet; /* on their way to the peer */
  ac__event_t next_arrival;
};

/* Begins to connect. The caller sets `tell` and `owner`. */
ac__socket_t *ac__connect_socket(ac__process_t *process, ac__host_t *to, int port);

/* As the system calls, with libuv's codes. */
ssize_t ac__read_socket(ac__socket_t *socket, void *buffer, size_t size);
ssize_t ac__write_socket(ac__socket_t *socket, const uv_buf_t *buffers, size_t count);
void ac__end_socket(ac__socket_t *socket);
void ac__close_socket(ac__socket_t *socket, bool resets);
size_t ac__unacknowledged(const ac__socket_t *socket);

/* For a process that is killed. Their owners find them reset. With `is_silent` their peers hear
 * nothing until they send. */
void ac__cut_sockets(const ac__process_t *process, bool is_silent);

/* Sends what was waiting for a link or a host. If `a` is set, resets what is between it and `b`. */
void ac__notice_paths(ac__run_t *run, const ac__host_t *a, const ac__host_t *b);

void ac__free_connections(ac__run_t *run);

/* What the endpoint of a listener leads to. */
typedef struct {
  ac__source_t source;
  ac__ring_t queue;
  size_t queued;
  AC__OWN_HANDLE(uv_tcp_t) own; /* once the program has asked for it */
} ac__sim_listener_t;

#endif
