/* Making a stream, and the work that its stack does before a poll. */
#include <string.h>

#include "close.h"
#include "queue.h"

enum { DEFAULT_COPIED_LIMIT = 64 * 1024 };

static void look_for_end(ac_stream_t *stream) {
  while (stream->reading == AC__READY && ac__looks_for_end(stream)) {
    if (ac__fill_input(stream) == UV_ENOMEM) ac__tell_of_hang_up(stream, UV_ENOMEM);
  }
}

static void go_on(ac__io_t *io) {
  ac_stream_t *bottom = (ac_stream_t *)io;
  for (ac_stream_t *stream = ac__top(bottom); stream; stream = stream->lower) {
    if (!ac__has_transport(stream)) continue;
    look_for_end(stream);
    if (stream->flow != AC__BLOCKED && ac__has_bytes_to_send(stream)) ac__send_queue(stream, false);
    ac__push(stream);
    stream->wrote_twice = stream->writes_now > 1;
    stream->writes_now = 0;
    stream->work = 0;
    if (stream->reading == AC__PAUSED) ac__wake(stream, UV_READABLE);
  }
  if (io->state != AC__IO_OPEN) ac__go_on_closing(bottom);
}

static ac__io_t *base(ac__io_t *io) {
  return &ac__bottom((ac_stream_t *)io)->io;
}

static void destroy(ac__io_t *io) {
  ac_stream_t *stream = (ac_stream_t *)io;
  if (stream->has_peer_six) ac_free(stream->peer.six);
  ac_io_unref(stream->lower);
}

void ac__keep_peer(ac_stream_t *stream, const void *address) {
  struct sockaddr_in four;
  memcpy(&four, address, sizeof four);
  if (four.sin_family == AF_INET) {
    stream->peer.four.ip = four.sin_addr.s_addr;
    stream->peer.four.port = four.sin_port;
  } else if (four.sin_family == AF_INET6) {
    stream->peer.six = ac_alloc(ac__loop_of_stream(stream), sizeof *stream->peer.six);
    stream->has_peer_six = stream->peer.six;
    if (stream->peer.six) memcpy(stream->peer.six, address, sizeof *stream->peer.six);
  }
}

bool ac__kept_peer(const ac_stream_t *stream, struct sockaddr_storage *address) {
  *address = (struct sockaddr_storage){0};
  if (stream->has_peer_six) return memcpy(address, stream->peer.six, sizeof *stream->peer.six);
  struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = stream->peer.four.port};
  four.sin_addr.s_addr = stream->peer.four.ip;
  if (four.sin_port) memcpy(address, &four, sizeof four);
  return four.sin_port;
}

static bool is_complete(const ac_transport_t *transport) {
  return transport && transport->read && transport->write && transport->end && transport->close;
}

void *ac_transport_new(ac_loop_t *loop, const ac_transport_t *transport, size_t size) {
  static const ac__io_type_t type = {ac__stop_stream, destroy, go_on, ac__cut_stream, base};
  ac__streams_t *shared = ac__streams_of(loop);
  if (!shared || !is_complete(transport) || size > PTRDIFF_MAX) return NULL;
  ac_stream_t *stream = ac__io_new(loop, &type, sizeof *stream + size);
  if (!stream) return NULL;
  stream->transport = transport;
  stream->shared = shared;
  stream->copied_limit = DEFAULT_COPIED_LIMIT;
  ac__ring_init(&stream->queue);
  stream->first_waiting = &stream->queue;
  ac__io_open(&stream->io);
  return stream->data;
}

void *ac__native_new(ac_loop_t *loop, const ac__native_t *native, size_t size) {
  void *data = ac_transport_new(loop, &native->transport, size);
  if (data) ac__stream_of(data)->is_native = true;
  return data;
}

void ac__abandon_stream(ac_stream_t *stream) {
  ac__io_closed(&stream->io);
  ac_free(stream);
}

int ac_transport_layer(ac_stream_t *lower, const ac_transport_t *transport, size_t size,
                       void **data) {
  AC__REQUIRE(lower, AC__IO);
  if (data) *data = NULL;
  if (!data || !is_complete(transport)) return UV_EINVAL;
  int error = ac__refusal(lower);
  if (error || ac__has_tasks(lower)) return error ? error : UV_EBUSY;
  *data = ac_transport_new(ac__loop_of_stream(lower), transport, size);
  if (!*data) return UV_ENOMEM;
  ac_stream_t *stream = ac__stream_of(*data);
  stream->lower = ac_io_ref(lower);
  stream->io.handle = lower->io.handle;
  stream->hung_up = lower->hung_up;
  lower->upper = stream;
  for (; lower && transport->marks_end; lower = lower->lower) lower->end_is_marked = true;
  return 0;
}

ac_stream_t *ac_transport_stream(void *data) {
  return ac__stream_of(data);
}

void *ac_transport_data(ac_stream_t *stream, const ac_transport_t *transport) {
  AC__REQUIRE(stream, AC__IO);
  return stream->transport == transport ? stream->data : NULL;
}
