/* A stack closes from the top down. Each stream sends what it holds, and then its transport closes.
 * The bottom has the closers and the time limits, and only it lingers. */
#include "close.h"

#include "linger.h"
#include "queue.h"

enum { SCRAP_BYTES = 16 * 1024 };

/* Whether the peer may take the close for the end of complete data. */
static bool is_clean(ac_stream_t *stream) {
  bool is_complete = stream->writing == AC__COMPLETE || stream->writing == AC__ENDING ||
                     stream->writing == AC__WRITE_ENDED;
  return (is_complete || stream->end_is_marked) && ac__bottom(stream)->manner != AC__WITH_RESET;
}

/* A peer that is stuck in sending would never get round to reading, and closing a socket on unread
 * bytes is a reset. A layer that still runs gets them, since it may need them to write. Returns
 * whether there were any. */
static bool discard_input(ac_stream_t *stream) {
  while (stream->lower && stream->reading >= AC__AT_END) stream = stream->lower;
  if (!ac__bottom(stream)->owns_socket) return false;
  char scrap[SCRAP_BYTES];
  bool were_any = stream->input;
  ac__clear_bytes(&stream->input);
  while (ac__receive(stream, scrap, sizeof scrap) > 0) were_any = true;
  return were_any;
}

/* Sends what it can. Returns whether the transport has let go of it all, or never will. */
static bool send_rest(ac_stream_t *stream) {
  ac__send_queue(stream, false);
  if (ac__has_bytes_to_send(stream)) return false;
  ac__push(stream);
  return !stream->has_written || ac__flush_transport(stream) != UV_EAGAIN;
}

/* For a bottom whose kernel has everything. How much of that is worth waiting for. */
static size_t undelivered(ac_stream_t *stream) {
  const ac__native_t *native = ac__native(stream);
  /* Once the peer has ended its side, nothing can make the kernel reset instead of sending on. */
  bool is_safe = stream->reading >= AC__AT_END && is_clean(stream);
  if (is_safe || !native->undelivered) return 0;
  size_t size = native->undelivered(stream->data);
  return size - ac__smaller(stream->unconfirmed, size);
}

/* Returns whether the close of `stream` has to wait, and notes the progress of its stack. */
static bool has_to_wait(ac_stream_t *stream, ac__progress_t *progress) {
  bool is_sent = send_rest(stream);
  /* With no bytes to protect, the socket is left untouched: another process may be serving it. */
  if (is_sent && (stream->lower || !stream->has_written)) return false;
  progress->has_input = discard_input(stream);
  for (const ac_stream_t *at = stream; at; at = at->lower) progress->bytes_left += at->copied;
  if (!is_sent) return true;
  bool may_send = stream->owns_socket && stream->reading < AC__AT_END && is_clean(stream);
  if (may_send && stream->writing == AC__COMPLETE) {
    ac__set_writing(stream, AC__ENDING);
    if (ac__flush_transport(stream) == UV_EAGAIN) return true;
  }
  progress->bytes_left = undelivered(stream);
  /* A peer that is in the middle of sending would meet a reset before it looked for the reply. */
  return progress->bytes_left ||
         (may_send && stream->has_reply && (progress->has_input || ac__peer_is_sending(stream)));
}

static void enter(ac_stream_t *stream, ac__io_state_t state) {
  stream->io.open_parts++;
  ac__io_set_state(&stream->io, state);
}

/* Returns false if the close may not wait. */
static bool wait_for_peer(ac_stream_t *bottom, const ac__progress_t *progress) {
  const ac__native_t *native = ac__native(bottom);
  if (bottom->manner != AC__PATIENTLY || native->is_file) return bottom->manner == AC__PATIENTLY;
  if (!bottom->linger &&
      ((native->may_linger && !native->may_linger(bottom->data)) || !ac__begin_lingering(bottom))) {
    bottom->manner = AC__AT_ONCE;
    return false;
  }
  ac__note_lingering(bottom, progress);
  if (bottom->io.state == AC__IO_FLUSHING && !bottom->upper && bottom->puts == AC__NONE_OWED) {
    enter(bottom, AC__IO_LINGERING);
    ac__io_part_closed(bottom);
  }
  return true;
}

/* A native transport finishes by itself what it has taken, and tells if that fails. */
static void give_up(ac_stream_t *stream, const ac_stream_t *bottom) {
  if (stream->is_native && !stream->copied && stream->writing != AC__ENDING) return;
  ac__fail_writing(stream, bottom->linger ? UV_ETIMEDOUT : UV_ECANCELED);
  ac__drop_copied(stream);
}

static void close_transport(ac_stream_t *stream) {
  ac_stream_t *bottom = ac__bottom(stream);
  bool was_told = stream->gave_read_error || stream->gave_write_error;
  if (stream->puts != AC__NONE_OWED && !was_told && bottom->manner != AC__WITH_RESET) {
    bottom->io.close_error = stream->write_error;
  }
  if (stream->lower) stream->lower->copied_limit = UINT32_MAX; /* for the layer's last words */
  if (stream->scheduled.prev) ac__chain_remove(&stream->scheduled);
  ac__end_lingering(stream);
  ac__clear_bytes(&stream->input);
  enter(stream, AC__IO_CLOSING);
  if (stream->watched && stream->transport->watch) stream->transport->watch(stream->data, 0);
  stream->watched = 0;
  stream->transport->close(stream->data, is_clean(stream));
}

void ac__go_on_closing(ac_stream_t *bottom) {
  ac_io_ref(bottom);
  for (ac_stream_t *top = NULL; ac__has_transport(top = ac__top(bottom));) {
    ac__progress_t progress = {0};
    if (has_to_wait(top, &progress)) {
      if (wait_for_peer(bottom, &progress)) break;
      give_up(top, bottom);
    }
    close_transport(top);
  }
  ac__update(ac__top(bottom));
  ac_io_unref(bottom);
}

void ac_transport_closed(void *data) {
  ac_stream_t *stream = ac__stream_of(data);
  ac_stream_t *lower = stream->lower;
  if (lower) {
    lower->upper = NULL;
    bool tells_of_cut = !is_clean(stream) && !lower->end_is_marked;
    if (tells_of_cut && lower->writing == AC__COMPLETE) ac__set_writing(lower, AC__INTERRUPTED);
    ac__schedule(lower);
  }
  ac__io_part_closed(stream);
}

void ac__cut_stream(ac__io_t *bottom) {
  ac_stream_t *stream = (ac_stream_t *)bottom;
  if (stream->manner == AC__PATIENTLY) stream->manner = AC__AT_ONCE;
  ac__go_on_closing(stream);
}

void ac__stop_stream(ac__io_t *io) {
  ac_stream_t *stream = (ac_stream_t *)io;
  ac__wake_reader(stream);
  ac__tell_of_hang_up(stream, UV_EBADF);
  /* From the back, since ending a partial write drops the bytes behind it. */
  for (ac__ring_t *link = stream->queue.prev, *before = NULL; link != &stream->queue;
       link = before) {
    before = link->prev;
    if (ac__kind_at(stream, link) != AC__COPIED) ac__finish_writer(ac__writer_at(link), UV_EBADF);
  }
  stream->work = 0;
  if (!stream->upper) ac__bottom(stream)->has_reply = stream->has_written || stream->copied;
  ac_io_stop(stream->upper);
  ac_io_stop(stream->lower);
  if (stream->lower) return;
  if (ac_is_aborting(io->object.loop) && stream->manner == AC__PATIENTLY) {
    stream->manner = AC__AT_ONCE;
  }
  ac__go_on_closing(stream);
  if (ac__has_transport(stream) && ac__native(stream)->give_back) {
    ac__native(stream)->give_back(stream->data);
  }
}

void ac_reset_on_close(ac_stream_t *stream) {
  AC__REQUIRE(stream, AC__IO);
  ac__bottom(stream)->manner = AC__WITH_RESET;
}
