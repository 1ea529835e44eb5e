/* The life of a stream. Its close has up to three stages: sending the outbox, which closers wait
 * for; waiting in the background until the peer has it all; and closing the transport. */
#include "linger.h"
#include "outbox.h"

enum { DEFAULT_OUTBOX_LIMIT = 64 * 1024, SCRAP_BYTES = 16 * 1024 };
enum { LARGEST_FRAME = 17 * 1024 }; /* of a layer: a TLS record, with room to spare */

/* ---- Closing ---- */

static void shut(ac_stream_t *stream) {
  if (stream->is_shut) return;
  ac__push(stream);
  stream->starved = stream->blocked = false;
  ac__end_lingering(stream);
  ac__update_watch(stream);
  if (stream->is_scheduled) ac_hook_remove(&stream->before_poll);
  const ac_stream_t *carrier = stream->carrier;
  stream->depends_on_carrier =
      carrier && stream->has_written && (carrier->outbox || carrier->io.close_error);
  stream->is_shut = true;
  stream->transport->close(stream->data, !stream->torn && !stream->resets);
}

static void cut(ac__io_t *io) {
  ac_stream_t *stream = (ac_stream_t *)io;
  if (stream->outbox) {
    if (!stream->resets) io->close_error = stream->linger ? UV_ETIMEDOUT : UV_ECANCELED;
    stream->torn = true;
    ac__box_clear(&stream->outbox);
  }
  stream->is_cut = true;
  ac_stream_t *carrier = stream->carrier;
  if (!stream->is_shut) {
    shut(stream);
  } else if (carrier && carrier->is_parting) {
    carrier->io.type->cut(&carrier->io);
  }
}

/* A peer that is stuck in sending would never get round to reading. */
static void discard_input(ac_stream_t *stream) {
  char scrap[SCRAP_BYTES];
  ssize_t got = stream->keeps_input ? UV_EAGAIN : 0;
  for (ssize_t budget = AC__BYTES_IN_A_TURN; budget > 0 && got >= 0; budget -= got) {
    got = ac__receive(stream, scrap, sizeof scrap);
  }
  if (got >= 0) ac__schedule_writers(stream);
}

/* Sends what it can. Returns whether the transport has it all, or never will. */
static bool send_rest(ac_stream_t *stream) {
  if (stream->outbox || stream->wants_end) ac__advance_writers(stream);
  if (stream->outbox) return false;
  ac__push(stream);
  if (stream->write_error || !stream->has_written) return true;
  int error = ac__flush_transport(stream);
  if (error && error != UV_EAGAIN) stream->io.close_error = error;
  return error != UV_EAGAIN;
}

static size_t undelivered(ac_stream_t *stream) {
  const ac__native_t *native = ac__native(stream);
  /* Once the peer has sent its end, nothing can make the kernel reset instead of sending on. */
  bool is_safe = stream->read_error && !stream->torn;
  if (is_safe || !stream->has_written || !native->undelivered) return 0;
  size_t size = native->undelivered(stream->data, !stream->torn && !stream->resets);
  return size - ac__smaller(stream->torn_bytes, size);
}

static bool begin_lingering(ac_stream_t *stream) {
  const ac__native_t *native = ac__native(stream);
  return !stream->is_cut && (!native->may_linger || native->may_linger(stream->data)) &&
         ac__begin_lingering(stream);
}

static void go_on_closing(ac__io_t *io) {
  ac_stream_t *stream = (ac_stream_t *)io;
  if (stream->linger) discard_input(stream);
  bool is_sent = send_rest(stream);
  size_t bytes_left = is_sent ? undelivered(stream) : ac__box_size(stream->outbox) + 1;
  if (!bytes_left) {
    shut(stream);
    return;
  }
  if (!stream->linger) {
    if (!begin_lingering(stream)) {
      cut(io);
      return;
    }
    discard_input(stream);
  }
  ac__note_lingering(stream, bytes_left);
  ac__update_watch(stream);
  io->is_slow = !is_sent;
  if (is_sent && !io->in_background) {
    io->in_background = true;
    ac__io_part_closed(io);
  }
}

static void begin_parting(ac_stream_t *stream) {
  stream->is_parting = true;
  ac__box_clear(&stream->inbox);
  stream->is_cut |= stream->resets || ac_is_aborting(ac__loop_of_stream(stream));
  go_on_closing(&stream->io);
}

static void fail_writers(ac_stream_t *stream) {
  while (!ac__ring_empty(&stream->writers)) {
    ac__writer_t *writer = (ac__writer_t *)ac__waiter_at(stream->writers.next);
    if (writer->kind != AC__PUMP) {
      ac__finish_writer(writer, ac_error(UV_EBADF));
      continue;
    }
    ac__tear(stream, writer->position);
    ac__leave_writers(writer);
    ac__wake_reader(((ac__pump_writer_t *)writer)->from);
  }
}

static void stop(ac__io_t *io) {
  ac_stream_t *stream = (ac_stream_t *)io;
  ac__wake_reader(stream);
  ac__tell_of_hang_up(stream, UV_EBADF);
  fail_writers(stream);
  if (!stream->upper) {
    begin_parting(stream);
    return;
  }
  stream->upper->resets |= stream->resets;
  ac_io_stop(stream->upper);
  if (stream->upper) io->is_slow = true;
}

static void on_carrier_closed(ac__closer_t *closer, int error) {
  ac_stream_t *stream = (ac_stream_t *)closer->io;
  bool matters = stream->depends_on_carrier && !stream->told_of_read_error;
  if (matters && !stream->io.close_error) stream->io.close_error = error;
  ac__io_part_closed(stream);
}

/* What the carrier holds of a torn message need not be sent, but for a frame that it may share with
 * the message before. */
static void pass_tear_down(const ac_stream_t *stream, ac_stream_t *carrier) {
  size_t worthless = stream->torn_bytes - ac__smaller(LARGEST_FRAME, stream->torn_bytes);
  size_t dropped = ac__smaller(worthless, ac__box_size(carrier->outbox));
  if (dropped) carrier->outbox->bytes.size -= dropped;
  ac__box_consume(&carrier->outbox, 0);
  carrier->torn_bytes = (uint32_t)(worthless - dropped);
  carrier->torn = true;
}

void ac_transport_closed(void *data) {
  ac_stream_t *stream = ac__stream_of(data);
  ac_stream_t *carrier = stream->carrier;
  if (carrier) {
    bool was_waiting = carrier->io.closing;
    carrier->upper = NULL;
    if (stream->torn) pass_tear_down(stream, carrier);
    carrier->resets |= stream->resets;
    carrier->is_cut |= stream->is_cut;
    stream->io.open_parts += 2; /* for the carrier, and to outlive its close */
    stream->on_carrier = (ac__closer_t){.io = &stream->io, .closed = on_carrier_closed};
    ac__io_await_close(&carrier->io, &stream->on_carrier);
    if (was_waiting) begin_parting(carrier);
    stream->io.is_slow = carrier->io.is_slow;
    ac__io_part_closed(stream);
  }
  if (stream->io.in_background) {
    ac__io_leave_background(&stream->io);
  } else {
    ac__io_part_closed(stream);
  }
}

void ac_reset_on_close(ac_stream_t *stream) {
  AC__REQUIRE(stream, AC__IO);
  stream->resets = true;
}

/* ---- Making one ---- */

static void destroy(ac__io_t *io) {
  ac_io_unref(((ac_stream_t *)io)->carrier);
}

static bool is_complete(const ac_transport_t *transport) {
  return transport && transport->read && transport->write && transport->end && transport->close;
}

void *ac_transport_new(ac_loop_t *loop, const ac_transport_t *transport, size_t size) {
  static const ac__io_type_t type = {stop, destroy, go_on_closing, cut};
  if (!is_complete(transport) || size > PTRDIFF_MAX) return NULL;
  ac_stream_t *stream = ac__io_new(loop, &type, sizeof *stream + size);
  if (!stream) return NULL;
  stream->transport = transport;
  stream->outbox_limit = DEFAULT_OUTBOX_LIMIT;
  ac__ring_init(&stream->writers);
  stream->unplaced = &stream->writers;
  stream->io.open_parts = 1; /* the transport */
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

int ac_transport_layer(ac_stream_t *carrier, const ac_transport_t *transport, size_t size,
                       void **data) {
  AC__REQUIRE(carrier, AC__IO);
  if (data) *data = NULL;
  if (!data || !is_complete(transport)) return UV_EINVAL;
  int error = ac__refusal(carrier);
  if (!error && (carrier->reader || !ac__ring_empty(&carrier->writers))) error = UV_EBUSY;
  if (error) return error;
  *data = ac_transport_new(ac__loop_of_stream(carrier), transport, size);
  if (!*data) return UV_ENOMEM;
  ac_stream_t *stream = ac__stream_of(*data);
  stream->carrier = ac_io_ref(carrier);
  stream->io.handle = carrier->io.handle;
  stream->hung_up = carrier->hung_up;
  carrier->upper = stream;
  return 0;
}

ac_stream_t *ac_transport_stream(void *data) {
  return ac__stream_of(data);
}

void *ac_transport_data(ac_stream_t *stream, const ac_transport_t *transport) {
  AC__REQUIRE(stream, AC__IO);
  return stream->transport == transport ? stream->data : NULL;
}
