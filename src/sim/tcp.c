/* Packets between sockets, with Linux's rules for ends and resets, and the faults of a connection.
 */
#include "tcp.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A write has a point after each byte. A long one has them at its start, and spread over its rest.
 */
enum { LONG_WRITE = 1024, POINTS_AT_START = 16, POINTS_SPREAD = 16 };

typedef enum { OPEN, ACCEPT, DATA, END, RESET } packet_kind_t;

struct ac__packet {
  ac__packet_t *next;
  packet_kind_t kind;
  size_t size;
  int64_t due_ms;
};

typedef struct ac__connection {
  ac__ring_t link;
  ac__run_t *run;
  const ac_sim_link_t *path;
  bool is_stalled;
  ac__event_t disposal;
  ac__socket_t ends[2]; /* the client's, and the server's */
} connection_t;

static void notify(ac__socket_t *socket, int events) {
  if (socket->tell) socket->tell(socket, events);
}

/* ---- Packets ---- */

static bool has_path(const ac__socket_t *from) {
  const connection_t *connection = from->connection;
  return connection->path->latency_ms != AC_FOREVER && !from->peer->host->is_off &&
         !connection->is_stalled;
}

static void plan_arrival(ac__socket_t *from) {
  ac__run_t *run = from->connection->run;
  if (!from->packets || from->next_arrival.link.next || !has_path(from)) return;
  int64_t in_ms = from->packets->due_ms - run->now_ms;
  ac__schedule_event(run, &from->next_arrival, in_ms > 0 ? in_ms : 0);
}

static void send_packet(ac__socket_t *from, packet_kind_t kind, size_t size) {
  const connection_t *connection = from->connection;
  ac__packet_t *packet = ac__sim_alloc(sizeof *packet);
  int64_t latency_ms = has_path(from) ? connection->path->latency_ms : 0;
  *packet = (ac__packet_t){NULL, kind, size, connection->run->now_ms + latency_ms};
  *from->last_packet = packet;
  from->last_packet = &packet->next;
  plan_arrival(from);
}

static void drop_packets(ac__socket_t *from) {
  for (ac__packet_t *packet = NULL; (packet = from->packets); free(packet)) {
    from->packets = packet->next;
  }
  from->last_packet = &from->packets;
  ac__cancel_event(&from->next_arrival);
}

static void free_connection(void *data) {
  connection_t *connection = data;
  ac__ring_remove(&connection->link);
  ac__cancel_event(&connection->disposal);
  for (int i = 0; i < 2; i++) {
    drop_packets(&connection->ends[i]);
    free(connection->ends[i].bytes);
  }
  free(connection);
}

/* ---- What a packet does ---- */

/* What had arrived can still be read. After the peer's end, Linux calls the reset a broken pipe. */
static void take_reset(ac__socket_t *socket) {
  if (socket->state == AC__DEAD || (socket->got_end && socket->sent_end)) return;
  socket->error = socket->state == AC__OPENING ? UV_ECONNREFUSED
                  : socket->got_end            ? UV_EPIPE
                                               : UV_ECONNRESET;
  socket->state = AC__DEAD;
  drop_packets(socket);
  notify(socket, UV_READABLE | UV_WRITABLE | UV_DISCONNECT);
}

static void take_data(ac__socket_t *socket, size_t size) {
  if (socket->is_closed || socket->state == AC__DEAD) {
    send_packet(socket, RESET, 0);
    return;
  }
  socket->arrived += size;
  notify(socket, UV_READABLE);
}

static void inject_fault(ac__socket_t *from);

static bool is_targeted(const ac__socket_t *socket) {
  return (socket->process && socket->process->is_target) ||
         (socket->peer->process && socket->peer->process->is_target);
}

static void take_opening(ac__socket_t *server) {
  ac__run_t *run = server->connection->run;
  const ac__endpoint_t *endpoint = ac__find_endpoint(run, server->host, AC__LISTENER, server->port);
  server->state = endpoint ? AC__ESTABLISHED : AC__DEAD;
  server->is_closed = !endpoint;
  send_packet(server, endpoint ? ACCEPT : RESET, 0);
  if (!endpoint) return;
  ac__sim_listener_t *listener = (ac__sim_listener_t *)endpoint->io;
  server->process = endpoint->process;
  ac__ring_append(&listener->queue, &server->in_queue);
  listener->queued++;
  ac__source_update(&listener->source);
}

static void take_packet(ac__socket_t *socket, const ac__packet_t *packet) {
  if (packet->kind == OPEN) take_opening(socket);
  if (packet->kind == DATA) take_data(socket, packet->size);
  if (packet->kind == RESET) take_reset(socket);
  if (packet->kind == END && socket->state != AC__DEAD) {
    socket->got_end = true;
    notify(socket, UV_READABLE | UV_DISCONNECT);
  }
  if (packet->kind != ACCEPT || socket->state != AC__OPENING) return;
  socket->state = AC__ESTABLISHED;
  notify(socket, UV_WRITABLE);
  if (is_targeted(socket) && ac__pass_points(socket->connection->run, AC__AT_BYTE, 1)) {
    inject_fault(socket);
  }
}

static void on_arrival(void *data) {
  ac__socket_t *from = data;
  if (!has_path(from)) return;
  ac__packet_t *packet = from->packets;
  from->packets = packet->next;
  if (!from->packets) from->last_packet = &from->packets;
  plan_arrival(from);
  take_packet(from->peer, packet);
  free(packet);
}

/* ---- Faults ---- */

/* As far as the target can tell, its peer has done it. The peer itself finds its connection reset.
 */
static void inject_fault(ac__socket_t *from) {
  ac__run_t *run = from->connection->run;
  bool hits_receiver = from->peer->process && from->peer->process->is_target;
  ac__socket_t *victim = hits_receiver ? from->peer : from;
  ac__socket_t *culprit = victim->peer;
  snprintf(run->where, sizeof run->where, "after byte %" PRIu64 " from %s to %s", from->written,
           from->host->name, from->peer->host->name);
  if (run->key.fault == AC__BY_STALL) {
    run->stalled = victim;
    from->connection->is_stalled = true;
    return;
  }
  send_packet(culprit, run->key.fault == AC__BY_EOF ? END : RESET, 0);
  culprit->state = AC__DEAD;
  culprit->error = UV_ECONNRESET;
  notify(culprit, UV_READABLE | UV_WRITABLE | UV_DISCONNECT);
}

/* Returns after how many bytes of a write the fault comes, or 0. */
static size_t pass_write(ac__run_t *run, size_t size) {
  if (size <= LONG_WRITE) return (size_t)ac__pass_points(run, AC__AT_BYTE, size);
  size_t which = (size_t)ac__pass_points(run, AC__AT_BYTE, POINTS_AT_START + POINTS_SPREAD);
  return which <= POINTS_AT_START ? which : size * (which - POINTS_AT_START) / POINTS_SPREAD;
}

/* ---- The calls ---- */

ac__socket_t *ac__connect_socket(ac__process_t *process, ac__host_t *to, int port) {
  ac__run_t *run = process->run;
  connection_t *connection = ac__sim_alloc(sizeof *connection);
  connection->run = run;
  connection->path = ac__link_between(run, process->host, to);
  connection->disposal = (ac__event_t){.happen = free_connection, .data = connection};
  ac__ring_append(&run->connections, &connection->link);
  for (int i = 0; i < 2; i++) {
    ac__socket_t *socket = &connection->ends[i];
    socket->connection = connection;
    socket->peer = &connection->ends[!i];
    socket->host = i ? to : process->host;
    socket->port = i ? port : ac__free_port(run, process->host);
    socket->last_packet = &socket->packets;
    socket->next_arrival = (ac__event_t){.happen = on_arrival, .data = socket};
  }
  connection->ends->process = process;
  send_packet(connection->ends, OPEN, 0);
  return connection->ends;
}

static int take_error(ac__socket_t *socket, int otherwise) {
  int error = socket->error ? socket->error : otherwise;
  socket->error = 0;
  return error;
}

/* With a seed, a call often moves only a part of what it could. */
static size_t split(ac__run_t *run, size_t size) {
  return run->key.seed && ac__draw(run, 2) ? 1 + (size_t)ac__draw(run, size) : size;
}

ssize_t ac__read_socket(ac__socket_t *socket, void *buffer, size_t size) {
  const connection_t *connection = socket->connection;
  if (socket->first == socket->arrived) {
    return socket->got_end ? 0 : socket->state == AC__DEAD ? take_error(socket, 0) : UV_EAGAIN;
  }
  size = split(connection->run, ac__smaller(size, socket->arrived - socket->first));
  memcpy(buffer, socket->bytes + socket->first, size);
  socket->first += size;
  if (socket->first == socket->end) socket->first = socket->arrived = socket->end = 0;
  /* Waking a writer for less would have it send a trickle. */
  if (socket->peer->wants_room && socket->end - socket->first <= connection->path->window / 2 &&
      has_path(socket)) {
    socket->peer->wants_room = false;
    notify(socket->peer, UV_WRITABLE);
  }
  return (ssize_t)size;
}

static void make_room(ac__socket_t *to, size_t size) {
  if (to->end + size <= to->capacity) return;
  size_t have = to->end - to->first;
  to->capacity = 2 * (have + size);
  char *larger = ac__sim_alloc(to->capacity);
  if (have) memcpy(larger, to->bytes + to->first, have);
  free(to->bytes);
  to->bytes = larger;
  to->arrived -= to->first;
  to->end = have;
  to->first = 0;
}

ssize_t ac__write_socket(ac__socket_t *socket, const uv_buf_t *buffers, size_t count) {
  ac__run_t *run = socket->connection->run;
  const ac_sim_link_t *path = socket->connection->path;
  ac__socket_t *to = socket->peer;
  if (socket->state == AC__DEAD || socket->sent_end) return take_error(socket, UV_EPIPE);
  socket->wants_room = to->end - to->first >= path->window;
  if (socket->wants_room) return UV_EAGAIN;
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += buffers[i].len;
  size = split(run, ac__smaller(size, path->window - (to->end - to->first)));
  size_t cut_at = is_targeted(socket) ? pass_write(run, size) : 0;
  if (cut_at) size = cut_at;
  make_room(to, size);
  for (size_t left = size, part = 0; left; left -= part, to->end += part, buffers++) {
    part = ac__smaller(buffers->len, left);
    memcpy(to->bytes + to->end, buffers->base, part);
  }
  socket->written += size;
  run->bytes_moved += size;
  /* The bytes before a fault always arrive. */
  if (cut_at || (!socket->packets && !path->latency_ms && has_path(socket))) {
    while (cut_at && socket->packets && socket->packets->kind != OPEN && has_path(socket)) {
      on_arrival(socket);
    }
    take_data(to, size);
  } else {
    send_packet(socket, DATA, size);
  }
  if (cut_at) inject_fault(socket);
  return (ssize_t)size;
}

void ac__end_socket(ac__socket_t *socket) {
  if (socket->state != AC__DEAD && !socket->sent_end) send_packet(socket, END, 0);
  socket->sent_end = true;
}

size_t ac__unacknowledged(const ac__socket_t *socket) {
  return socket->state == AC__DEAD ? 0 : socket->peer->end - socket->peer->arrived;
}

static void reset(ac__socket_t *socket) {
  if (socket->state == AC__DEAD) return;
  bool is_unheard_of = socket->packets && socket->packets->kind == OPEN;
  bool is_answer_due = socket->packets && socket->packets->kind == ACCEPT;
  drop_packets(socket);
  if (is_answer_due) send_packet(socket, ACCEPT, 0);
  if (!is_unheard_of) send_packet(socket, RESET, 0);
  socket->peer->is_closed |= is_unheard_of;
  socket->state = AC__DEAD;
}

/* Closing on unread bytes is a reset. */
static void hang_up(ac__socket_t *socket, bool resets) {
  if (resets || socket->state == AC__OPENING || socket->first != socket->arrived) {
    reset(socket);
  } else {
    ac__end_socket(socket);
  }
}

void ac__close_socket(ac__socket_t *socket, bool resets) {
  connection_t *connection = socket->connection;
  ac__run_t *run = connection->run;
  socket->tell = NULL;
  socket->is_closed = true;
  hang_up(socket, resets);
  if (run->stalled && run->stalled->connection == connection && run->stalled->is_closed) {
    run->stalled = NULL; /* the target has given up, so its peer need wait no more */
    take_reset(socket->peer);
  }
  if (socket->peer->is_closed) ac__schedule_event(run, &connection->disposal, 0);
}

/* ---- All of a run's connections ---- */

void ac__cut_sockets(const ac__process_t *process, bool is_silent) {
  const ac__ring_t *all = &process->run->connections;
  for (ac__ring_t *at = all->next; at != all; at = at->next) {
    for (int i = 0; i < 2; i++) {
      ac__socket_t *socket = &((connection_t *)at)->ends[i];
      if (socket->process != process) continue;
      if (is_silent) drop_packets(socket);
      if (!is_silent && !socket->is_closed) hang_up(socket, !socket->tell);
      socket->state = AC__DEAD;
      socket->got_end = false;
      socket->first = socket->arrived;
      socket->error = UV_ECONNRESET;
      notify(socket, UV_READABLE | UV_WRITABLE | UV_DISCONNECT);
    }
  }
}

void ac__notice_paths(ac__run_t *run, const ac__host_t *a, const ac__host_t *b) {
  for (ac__ring_t *at = run->connections.next; at != &run->connections; at = at->next) {
    connection_t *connection = (connection_t *)at;
    bool is_reset = a && connection->path == ac__link_between(run, a, b) &&
                    connection->ends[1].state != AC__OPENING;
    for (ac__socket_t *socket = connection->ends; socket < connection->ends + 2; socket++) {
      if (is_reset) take_reset(socket);
      if (!has_path(socket)) continue;
      if (socket->packets && !socket->next_arrival.link.next) {
        socket->packets->due_ms = run->now_ms + connection->path->latency_ms;
      }
      plan_arrival(socket);
      if (socket->wants_room) notify(socket, UV_WRITABLE);
    }
  }
}

void ac__free_connections(ac__run_t *run) {
  for (ac__ring_t *at = run->connections.next, *next = NULL; at != &run->connections; at = next) {
    next = at->next;
    free_connection(at);
  }
}
