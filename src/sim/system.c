/* The library's streams, listeners, lookups, UDP sockets and signals, on the simulated network. */
#include <asynccancel/coroutine.h>
#include <stdlib.h>
#include <string.h>

#include "io/address.h"
#include "io/delivery.h"
#include "stream/queue.h"
#include "tcp.h"

enum { LARGEST_DATAGRAM = 65507 };

/* ---- Streams ---- */

typedef struct {
  ac__socket_t *socket;
  AC__OWN_HANDLE(uv_tcp_t) own; /* once the program has asked for it */
} end_t;

static ssize_t read_end(void *end, void *buffer, size_t size) {
  return ac__read_socket(((end_t *)end)->socket, buffer, size);
}

static ssize_t write_end(void *end, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)flags;
  return ac__write_socket(((end_t *)end)->socket, buffers, count);
}

static int end_writing(void *end) {
  ac__end_socket(((end_t *)end)->socket);
  return 0;
}

static size_t undelivered(void *end) {
  return ac__unacknowledged(((end_t *)end)->socket);
}

static void close_end(void *data, bool is_complete) {
  ac__io_t *io = &ac__stream_of(data)->io;
  ac__close_socket(((end_t *)data)->socket, !is_complete);
  if (io->handle) ac__io_close_handle(io, io->handle);
  ac_transport_closed(data);
}

static const ac__native_t native = {
    .transport = {.read = read_end, .write = write_end, .end = end_writing, .close = close_end},
    .undelivered = undelivered};

static void tell_stream(ac__socket_t *socket, int events) {
  ac_transport_ready(socket->owner, events);
}

static ac_result_t stream_on(ac__socket_t *socket) {
  end_t *end = ac__native_new(socket->process->loop, &native, sizeof *end);
  if (!end) return ac_error(UV_ENOMEM);
  ac_stream_t *stream = ac__stream_of(end);
  struct sockaddr_storage peer =
      ac__address_of(socket->peer->host, socket->host, socket->peer->port);
  ac__keep_peer(stream, &peer);
  stream->owns_socket = true;
  stream->hung_up = socket->got_end || socket->state == AC__DEAD;
  end->socket = socket;
  socket->owner = end;
  socket->tell = tell_stream;
  return ac_ok_ptr(stream, ac_io_unref);
}

bool ac__is_waited_on(const ac__socket_t *socket) {
  if (socket->tell != tell_stream) return false;
  const ac_stream_t *stream = ac__top(ac__stream_of(socket->owner));
  return stream->io.state == AC__IO_OPEN && ac__has_tasks(stream);
}

/* ---- Connecting ---- */

typedef struct {
  ac__socket_t *socket;
  struct sockaddr_storage address;
} attempt_t;

static void conclude_attempt(ac__socket_t *socket, int events) {
  (void)events;
  ac_task_t *promise = socket->owner;
  ac_result_t outcome = socket->state == AC__DEAD ? ac_error(socket->error) : stream_on(socket);
  if (outcome.status != AC_OK) ac__close_socket(socket, true);
  ac_settle(promise, outcome);
}

static void start_attempt(ac_task_t *promise, void *data) {
  attempt_t *attempt = data;
  const struct sockaddr *address = (struct sockaddr *)&attempt->address;
  ac__process_t *process = ac__process_of(ac_task_loop(promise));
  ac__host_t *to = ac__host_at(process->run, process->host, address);
  if (!to || process->killed_by) {
    ac_settle(promise, ac_error(UV_ENETUNREACH));
    return;
  }
  attempt->socket = ac__connect_socket(process, to, ac__port_of(address));
  attempt->socket->tell = conclude_attempt;
  attempt->socket->owner = promise;
}

static void cancel_attempt(ac_task_t *promise, void *attempt) {
  ac__close_socket(((attempt_t *)attempt)->socket, true);
  ac_settle(promise, ac_cancelled());
}

static ac_task_t *connect_to(ac_loop_t *loop, const struct sockaddr_storage *address) {
  static const ac_promise_type_t type = {"connect", start_attempt, cancel_attempt, NULL};
  attempt_t *attempt = ac_promise_alloc(loop, &type, sizeof *attempt);
  if (attempt) attempt->address = *address;
  return ac__task_of(loop, attempt);
}

/* ---- Listening ---- */

static size_t count_queued(void *listener, bool is_waiting) {
  (void)is_waiting;
  return ((ac__sim_listener_t *)listener)->queued;
}

static ac__socket_t *first_queued(const ac__sim_listener_t *listener) {
  return AC__CONTAINER(listener->queue.next, ac__socket_t, in_queue);
}

static ac__socket_t *dequeue(ac__sim_listener_t *listener) {
  ac__socket_t *socket = first_queued(listener);
  ac__ring_remove(&socket->in_queue);
  listener->queued--;
  return socket;
}

static bool accept_one(void *data, ac__taker_t *taker, ac_result_t *result) {
  (void)taker;
  ac__sim_listener_t *listener = data;
  if (!listener->queued) return false;
  *result = stream_on(first_queued(listener));
  if (result->status == AC_OK) dequeue(listener);
  return true;
}

static void stop_listening(ac__io_t *io) {
  while (((ac__sim_listener_t *)io)->queued) {
    ac__close_socket(dequeue((ac__sim_listener_t *)io), true);
  }
  ac__source_stop(io);
}

static const ac__source_type_t listener_type = {{.stop = stop_listening}, count_queued, accept_one};

static int listen_on(ac_loop_t *loop, const struct sockaddr_storage *address, bool is_shared,
                     ac_listener_t **listener) {
  ac__sim_listener_t *made = ac__source_new(loop, &listener_type, sizeof *made);
  if (!made) return UV_ENOMEM;
  ac__ring_init(&made->queue);
  ac__io_open(&made->source.io);
  ac__endpoint_t endpoint = {.kind = AC__LISTENER, .is_shared = is_shared, .address = *address};
  return ac__io_hand_out(made, ac__add_endpoint(&made->source.io, endpoint), listener);
}

/* ---- Names ---- */

typedef struct {
  const ac__host_t *host;
  int port;
} lookup_t;

AC_COROUTINE(look_up, lookup_t) {
  char ip[INET_ADDRSTRLEN];
  AC_BEGIN(co);
  AC_AWAIT(co, ac_sleep_ms(co->loop, self->host->lookup_ms));
  if (!self->host->exists) AC_RETURN(co, ac_error(UV_EAI_NONAME));
  bool is_own = self->host == ac__process_of(co->loop)->run->script->host;
  struct sockaddr_storage address = ac__address_of(self->host, is_own ? self->host : NULL, 0);
  uv_ip4_name((struct sockaddr_in *)&address, ip, sizeof ip);
  AC_RETURN_FROM(co, ac_resolve(co->loop, ip, self->port));
  AC_END(co);
}

static ac_task_t *resolve(ac_loop_t *loop, const char *name, int port) {
  const ac__host_t *host = ac__host_named(ac__process_of(loop)->run, name);
  if (!host) return ac__failed(loop, UV_EAI_NONAME);
  return ac_named(AC_TASK(loop, look_up, host, port), "resolve");
}

/* ---- Datagrams ---- */

typedef struct {
  ac__event_t arrival;
  ac__run_t *run;
  const ac__host_t *to;
  int port;
  struct sockaddr_storage from;
  size_t size;
  char bytes[];
} datagram_t;

static int bind_udp(ac_udp_t *udp, const struct sockaddr_storage *address) {
  return ac__add_endpoint((ac__io_t *)udp, (ac__endpoint_t){.kind = AC__UDP, .address = *address});
}

static void on_datagram(void *data) {
  datagram_t *datagram = data;
  const ac__endpoint_t *to =
      ac__find_endpoint(datagram->run, datagram->to, AC__UDP, datagram->port);
  if (to) {
    ac__deliver_datagram((ac_udp_t *)to->io, datagram->bytes, (ssize_t)datagram->size,
                         (struct sockaddr *)&datagram->from);
  }
  free(datagram);
}

static int send_datagram(ac_udp_t *udp, uv_buf_t bytes, const struct sockaddr *address) {
  const ac__endpoint_t *from = ac__endpoint_of((ac__io_t *)udp);
  ac__run_t *run = from->process->run;
  if (!address) return UV_EDESTADDRREQ;
  if (bytes.len > LARGEST_DATAGRAM) return UV_EMSGSIZE;
  const ac__host_t *to = ac__host_at(run, from->process->host, address);
  if (!to || from->process->killed_by) return UV_ENETUNREACH;
  int64_t latency_ms = ac__link_between(run, from->process->host, to)->latency_ms;
  if (latency_ms == AC_FOREVER) return 0;
  datagram_t *datagram = ac__sim_alloc(sizeof *datagram + bytes.len);
  *datagram = (datagram_t){{.happen = on_datagram, .data = datagram},
                           run,
                           to,
                           ac__port_of(address),
                           ac__address_of(from->process->host, to, from->number),
                           bytes.len};
  if (bytes.len) memcpy(datagram->bytes, bytes.base, bytes.len);
  run->bytes_moved++;
  ac__schedule_event(run, &datagram->arrival, latency_ms);
  return 0;
}

/* ---- The rest ---- */

static int catch_signal(ac_signal_t *catcher, int number) {
  if (number <= 0 || number == SIGKILL) return UV_EINVAL;
  return ac__add_endpoint((ac__io_t *)catcher,
                          (ac__endpoint_t){.kind = AC__CATCHER, .number = number});
}

static void forget(const ac__io_t *io) {
  ac__endpoint_t *endpoint = ac__endpoint_of(io);
  if (endpoint) ac__ring_remove(&endpoint->link);
  free(endpoint);
}

static end_t *end_of(const ac__io_t *io) {
  return io->type->base ? ac_transport_data((ac_stream_t *)io, &native.transport) : NULL;
}

static int local_address(const ac__io_t *io, struct sockaddr_storage *address) {
  const ac__socket_t *socket = end_of(io) ? end_of(io)->socket : NULL;
  const ac__endpoint_t *endpoint = socket ? NULL : ac__endpoint_of(io);
  if (!socket && (!endpoint || endpoint->kind == AC__CATCHER)) return UV_ENOTSUP;
  *address =
      socket ? ac__address_of(socket->host, socket->peer->host, socket->port) : endpoint->address;
  return 0;
}

/* It has a real socket, so that options can be set, but that is never bound or connected. */
static void make_handle(ac__io_t *io) {
  ac__handle_t *handle = end_of(io)                      ? &end_of(io)->own.handle
                         : io->type == &listener_type.io ? &((ac__sim_listener_t *)io)->own.handle
                                                         : NULL;
  if (!handle) return;
  uv_tcp_t *tcp = (uv_tcp_t *)(void *)(handle + 1);
  if (uv_tcp_init_ex(ac_loop_uv(io->object.loop), tcp, AF_INET) == 0) ac__io_add_handle(io, handle);
}

static void set_alarm(ac_loop_t *loop, int64_t ms, ac_cleanup_cb ring, void *data) {
  ac__process_t *process = ac__process_of(loop);
  ac__cancel_event(&process->alarm);
  process->alarm = (ac__event_t){.happen = ring, .data = data};
  if (ms >= 0) ac__schedule_event(process->run, &process->alarm, ms);
}

const ac__system_t ac__simulated_system = {listen_on,     connect_to,   resolve, bind_udp,
                                           send_datagram, catch_signal, forget,  local_address,
                                           make_handle,   set_alarm};
