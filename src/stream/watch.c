/* What a stream waits for, and who is woken when that comes. */
#include "queue.h"

ac__streams_t *ac__streams_of(ac_loop_t *loop) {
  static const char key = 0;
  ac__streams_t *shared = ac_loop_local(loop, &key, sizeof *shared);
  if (shared && !shared->loop) {
    shared->loop = loop;
    ac__ring_init(&shared->pins.buffers);
  }
  return shared;
}

/* ---- Before the poll ---- */

static void before_poll(void *data) {
  ac__streams_t *shared = data;
  ac__link_t *due = NULL;
  shared->is_hooked = false;
  ac__unpin_all(&shared->pins);
  ac__chain_pour(&shared->scheduled, &due);
  while (due) {
    /* It stays in the list meanwhile, so that it is not scheduled for what it is just doing. */
    ac_stream_t *bottom = ac_io_ref(AC__CONTAINER(due, ac_stream_t, scheduled));
    bottom->io.type->go_on(&bottom->io);
    if (bottom->scheduled.prev) ac__chain_remove(&bottom->scheduled);
    ac__update(ac__top(bottom));
    ac_io_unref(bottom);
  }
}

void ac__hook_poll(ac__streams_t *shared) {
  if (!shared->is_hooked) ac_before_poll(shared->loop, &shared->before_poll, before_poll, shared);
  shared->is_hooked = true;
}

void ac__schedule(ac_stream_t *stream) {
  ac_stream_t *bottom = ac__bottom(stream);
  if (bottom->scheduled.prev || !ac__has_transport(bottom)) return;
  ac__chain_push(&bottom->shared->scheduled, &bottom->scheduled);
  ac__hook_poll(bottom->shared);
}

/* ---- Waiting ---- */

static int events_of(const ac_stream_t *stream) {
  int above = stream->upper ? stream->upper->watched : 0;
  bool reads = stream->reader || above & (UV_READABLE | UV_WRITABLE) ||
               (stream->linger && stream->owns_socket) || ac__looks_for_end(stream);
  bool listens = stream->hang_up_waiters || above & UV_DISCONNECT;
  return (reads && stream->reading == AC__STARVED ? UV_READABLE : 0) |
         (stream->flow == AC__BLOCKED ? UV_WRITABLE : 0) |
         (listens && !stream->hung_up ? UV_DISCONNECT : 0);
}

static bool has_work(const ac_stream_t *stream) {
  return (stream->flow != AC__BLOCKED && ac__has_bytes_to_send(stream)) ||
         stream->work >= AC__WORK_LIMIT / 2 ||
         (stream->reading == AC__READY && ac__looks_for_end(stream));
}

void ac__update(ac_stream_t *stream) {
  for (; stream; stream = stream->lower) {
    if (!ac__has_transport(stream)) continue;
    assert(ac__audit_stream(stream));
    if (has_work(stream)) ac__schedule(stream);
    int events = events_of(stream);
    if (events == stream->watched) continue;
    stream->watched = (uint8_t)events;
    if (stream->transport->watch) stream->transport->watch(stream->data, events);
  }
}

int64_t ac__stream_quiet_ms(ac_stream_t *stream) {
  int64_t now = ac_now_ms(ac__loop_of_stream(stream));
  int64_t latest = 0;
  for (; stream && ac__has_transport(stream); stream = stream->lower) {
    const ac__native_t *native = ac__native(stream);
    int64_t quiet = native->quiet_ms ? native->quiet_ms(stream->data) : AC_FOREVER;
    /* It is remembered, since the transport tells only once and several tasks may ask. */
    if (quiet <= now && now - quiet >= stream->moved_ms) stream->moved_ms = now - quiet + 1;
    if (stream->moved_ms > latest) latest = stream->moved_ms;
  }
  return latest ? now - latest + 1 : AC_FOREVER;
}

/* ---- Waking ---- */

/* A writer goes on in its own turn, which comes before that of a deadline. */
void ac__wake_writers(ac_stream_t *stream) {
  if (stream->flow == AC__BLOCKED) stream->flow = AC__CATCHING_UP;
  if (ac__ring_empty(&stream->queue) || ac__kind_at(stream, stream->queue.next) == AC__COPIED) {
    ac__schedule(stream);
  } else {
    ac_offer(ac__writer_at(stream->queue.next)->promise, ac__writer_at(stream->queue.next)->take);
  }
}

void ac__tell_of_hang_up(ac_stream_t *stream, int error) {
  ac__link_t *oldest_first = NULL;
  ac__chain_pour(&stream->hang_up_waiters, &oldest_first);
  for (ac__link_t *link = oldest_first; link; link = link->next) {
    ac_settle(ac_promise_of(link), ac__ok_unless(error));
  }
}

void ac__wake(ac_stream_t *stream, int events) {
  for (; stream && ac__has_transport(stream); stream = stream->upper) {
    if (events & UV_READABLE && (stream->reading == AC__STARVED || stream->reading == AC__PAUSED)) {
      ac__set_reading(stream, AC__READY);
      ac__wake_reader(stream);
      if (stream->io.state != AC__IO_OPEN || ac__looks_for_end(stream)) ac__schedule(stream);
    }
    if (events & UV_WRITABLE && stream->flow == AC__BLOCKED) ac__wake_writers(stream);
    if (events & UV_DISCONNECT && !stream->hung_up) {
      stream->hung_up = true;
      ac__tell_of_hang_up(stream, 0);
      if (stream->watched & UV_DISCONNECT) ac__schedule(stream); /* to stop watching for it */
    }
    /* A layer may have to read in order to write, and the other way round. */
    if (events & (UV_READABLE | UV_WRITABLE)) events |= UV_READABLE | UV_WRITABLE;
  }
}

void ac_transport_ready(void *data, int events) {
  if (events & UV_READABLE) ac__stream_of(data)->told_readable = true;
  if (events & UV_WRITABLE) ac__stream_of(data)->told_writable = true;
  ac__wake(ac__stream_of(data), events);
}
