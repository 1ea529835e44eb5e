#include "wire.h"

#include <string.h>

static ssize_t read_wire(void *data, void *buffer, size_t size) {
  wire_t *wire = *(wire_t **)data;
  size_t got = wire->input ? strnlen(wire->input, size) : 0;
  if (!got) return wire->read_error ? wire->read_error : wire->has_ended ? 0 : UV_EAGAIN;
  memcpy(buffer, wire->input, got);
  wire->input += got;
  return (ssize_t)got;
}

static void record(wire_t *wire, const char *bytes, size_t size) {
  size_t used = strlen(wire->sent);
  cr_assert_lt(used + size, sizeof wire->sent);
  memcpy(wire->sent + used, bytes, size);
}

static ssize_t write_wire(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)flags;
  wire_t *wire = *(wire_t **)data;
  if (wire->breaks) wire->read_error = wire->write_error;
  if (wire->write_error) return wire->write_error;
  size_t before = wire->room;
  for (size_t i = 0; i < count; i++) {
    size_t size = buffers[i].len < wire->room ? buffers[i].len : wire->room;
    record(wire, buffers[i].base, size);
    wire->room -= size;
  }
  return before ? (ssize_t)(before - wire->room) : UV_EAGAIN;
}

static int end_wire(void *data) {
  record(*(wire_t **)data, "$", 1);
  return 0;
}

static void close_wire(void *data, bool is_complete) {
  wire_t *wire = *(wire_t **)data;
  wire->is_closed = true;
  wire->is_complete = is_complete;
  ac_transport_closed(data);
}

ac_stream_t *stream_on_wire(wire_t *wire) {
  static const ac_transport_t transport = {
      .read = read_wire, .write = write_wire, .end = end_wire, .close = close_wire};
  wire->data = ac_transport_new(loop, &transport, sizeof(wire_t *));
  *(wire_t **)wire->data = wire;
  return ac_transport_stream(wire->data);
}

void widen(wire_t *wire, size_t room) {
  wire->room += room;
  ac_transport_ready(wire->data, UV_WRITABLE);
  settle_down();
}

static ssize_t read_layer(void *data, void *buffer, size_t size) {
  const layer_t *layer = *(layer_t **)data;
  if (layer->is_waiting) return UV_EAGAIN;
  return layer->has_ended ? 0 : ac_try_read(layer->lower, buffer, size);
}

static ssize_t write_layer(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)count, (void)flags;
  int error = ac_try_put((*(layer_t **)data)->lower, buffers->base, buffers->len);
  return error ? error : (ssize_t)buffers->len;
}

static int flush_layer(void *data) {
  return (*(layer_t **)data)->holds ? UV_EAGAIN : 0;
}

static void close_layer(void *data, bool is_complete) {
  (void)is_complete;
  layer_t *layer = *(layer_t **)data;
  if (layer->last_words) ac_try_put(layer->lower, layer->last_words, strlen(layer->last_words));
  layer->is_closed = true;
  ac_transport_closed(data);
}

ac_stream_t *layer_on(ac_stream_t *lower, layer_t *layer) {
  static ac_transport_t transports[2];
  ac_transport_t *transport = &transports[layer->marks_end];
  *transport = (ac_transport_t){.read = read_layer,
                                .write = write_layer,
                                .end = flush_layer,
                                .close = close_layer,
                                .flush = flush_layer,
                                .marks_end = layer->marks_end};
  void *data = NULL;
  cr_assert_eq(ac_transport_layer(lower, transport, sizeof(layer_t *), &data), 0);
  *(layer_t **)data = layer;
  layer->lower = lower;
  ac_io_unref(lower);
  return ac_transport_stream(data);
}
