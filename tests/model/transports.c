#include "model.h"

enum { SLOTS = 128 };

/* The transports that are open, so that they can be woken at random. */
static struct {
  void *data;
  bool is_closing;
} open_ones[SLOTS];

static int slot_of(const void *data) {
  int slot = 0;
  while (open_ones[slot].data != data) REQUIRE(++slot < SLOTS);
  return slot;
}

static void close_now(void *data, bool is_complete) {
  (void)is_complete;
  open_ones[slot_of(data)].data = NULL;
  ac_transport_closed(data);
}

void stir_transports(void) {
  for (int i = 0; i < SLOTS; i++) {
    if (!open_ones[i].data || draw(2)) continue;
    if (open_ones[i].is_closing) {
      open_ones[i].is_closing = false;
      close_now(open_ones[i].data, true);
    } else {
      ac_transport_ready(open_ones[i].data, UV_READABLE | UV_WRITABLE);
    }
  }
}

/* ---- The wire ---- */

typedef struct {
  char bytes[MOST];
  size_t written, read;
  bool has_ended, was_reset;
} direction_t;

static direction_t directions[2]; /* from each end */
static size_t window;
static int untold_error; /* a socket tells of it once */
static bool is_broken;
int64_t wire_read_at_ms;

void break_wire(int error) {
  if (is_broken) return;
  untold_error = error;
  is_broken = directions[0].was_reset = true;
}

static int take_error(int otherwise) {
  int error = untold_error ? untold_error : otherwise;
  untold_error = 0;
  return error;
}

static ssize_t read_wire(void *data, void *buffer, size_t size) {
  int end = *(int *)data;
  direction_t *from = &directions[!end];
  if (!end && is_broken) return take_error(0);
  if (from->read == from->written && (from->has_ended || from->was_reset)) {
    return from->has_ended ? 0 : UV_ECONNRESET;
  }
  if (from->read == from->written || (!end && !draw(3))) return UV_EAGAIN;
  size_t most = end ? SIZE_MAX : draw_size();
  if (size > most) size = most;
  if (size > from->written - from->read) size = from->written - from->read;
  memcpy(buffer, from->bytes + from->read, size);
  from->read += size;
  if (!end) wire_read_at_ms = ac_now_ms(loop);
  return (ssize_t)size;
}

static ssize_t write_wire(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)flags;
  int end = *(int *)data;
  direction_t *to = &directions[end];
  if (!end && is_broken) return take_error(UV_EPIPE);
  REQUIRE(!to->has_ended);
  size_t before = to->written;
  size_t left = end ? MOST - before : draw(3) ? 8 * draw_size() : 0;
  if (!end && left > window - (before - to->read)) left = window - (before - to->read);
  for (size_t i = 0; i < count && left; i++) {
    size_t size = buffers[i].len < left ? buffers[i].len : left;
    memcpy(to->bytes + to->written, buffers[i].base, size);
    to->written += size;
    left -= size;
  }
  return to->written > before ? (ssize_t)(to->written - before) : UV_EAGAIN;
}

static int end_wire(void *data) {
  direction_t *to = &directions[*(int *)data];
  if (!draw(3)) return UV_EAGAIN;
  /* Many a TLS peer sends its close_notify, and leaves the socket open. */
  to->has_ended = !to->was_reset && !(*(int *)data && scene.has_tls && scene.layers == 1);
  return 0;
}

static void close_wire(void *data, bool is_complete) {
  direction_t *to = &directions[*(int *)data];
  to->has_ended |= is_complete && !to->was_reset;
  to->was_reset = true;
  close_now(data, is_complete);
}

void open_wire(ac_loop_t *peers_loop, ac_stream_t *ends[2]) {
  static const ac_transport_t transport = {
      .read = read_wire, .write = write_wire, .end = end_wire, .close = close_wire};
  window = draw(2) ? 4096 + draw(LARGEST) : MOST;
  untold_error = is_broken = false;
  for (int i = 0; i < 2; i++) {
    directions[i].written = directions[i].read = 0;
    directions[i].has_ended = directions[i].was_reset = false;
    int *end = ac_transport_new(i ? peers_loop : loop, &transport, sizeof *end);
    *end = i;
    open_ones[slot_of(NULL)].data = end;
    ends[i] = ac_transport_stream(end);
  }
}

/* ---- A layer ---- */

static void scramble(char *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) bytes[i] ^= 0x55;
}

static ssize_t read_scrambled(void *lower, void *buffer, size_t size) {
  ssize_t got = ac_try_read(*(ac_stream_t **)lower, buffer, size);
  if (got > 0) scramble(buffer, (size_t)got);
  return got;
}

static ssize_t write_scrambled(void *lower, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)count, (void)flags;
  char bytes[LONGEST];
  while (!buffers->len) buffers++;
  size_t size = buffers->len < sizeof bytes ? buffers->len : sizeof bytes;
  scramble(memcpy(bytes, buffers->base, size), size);
  int error = ac_try_put(*(ac_stream_t **)lower, bytes, size);
  return error ? error : (ssize_t)size;
}

static int end_at_once(void *data) {
  (void)data;
  return 0;
}

static void close_scrambled(void *data, bool is_complete) {
  int slot = slot_of(NULL);
  open_ones[slot].data = data;
  open_ones[slot].is_closing = !draw(4);
  if (!open_ones[slot].is_closing) close_now(data, is_complete);
}

ac_stream_t *scrambled(ac_stream_t *lower) {
  static const ac_transport_t transport = {.read = read_scrambled,
                                           .write = write_scrambled,
                                           .end = end_at_once,
                                           .close = close_scrambled};
  void *data = NULL;
  REQUIRE(ac_transport_layer(lower, &transport, sizeof(ac_stream_t *), &data) == 0);
  *(ac_stream_t **)data = lower;
  ac_set_outbox_limit(lower, draw(LARGEST));
  return ac_transport_stream(data);
}

/* ---- The other side of a copy or a relay ---- */

typedef struct {
  const char *bytes;
  size_t left;
  int last;
} source_t;

static ssize_t read_source(void *data, void *buffer, size_t size) {
  source_t *source = data;
  if (!source->left) return source->last;
  size_t most = draw(3) ? 8 * draw_size() : 0;
  if (most > source->left) most = source->left;
  if (size > most) size = most;
  memcpy(buffer, source->bytes, size);
  source->bytes += size;
  source->left -= size;
  return size ? (ssize_t)size : UV_EAGAIN;
}

static ssize_t write_source(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)data, (void)count, (void)flags;
  if (!draw(3)) return UV_EAGAIN;
  REQUIRE(!memcmp(buffers->base, scene.input + scene.input_read, buffers->len));
  scene.input_read += buffers->len;
  return (ssize_t)buffers->len;
}

static int end_source(void *data) {
  (void)data;
  REQUIRE(scene.peer_has_ended && scene.input_read == scene.input_size);
  return 0;
}

ac_stream_t *source_of(const char *bytes, size_t size, int last) {
  static const ac_transport_t transport = {
      .read = read_source, .write = write_source, .end = end_source, .close = close_now};
  source_t *source = ac_transport_new(loop, &transport, sizeof *source);
  if (!source) return NULL;
  *source = (source_t){bytes, size, last};
  open_ones[slot_of(NULL)].data = source;
  return ac_transport_stream(source);
}
