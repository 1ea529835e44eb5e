/* What a stream waits for, and what it can tell of its peer with no read: a hang-up,
 * or progress. */
#include "stream.h"

static int events_of(const ac_stream_t *stream) {
  int above = stream->upper ? stream->upper->watched : 0;
  bool reads = stream->reader || above & (UV_READABLE | UV_WRITABLE) || stream->linger;
  bool listens = stream->hang_up_waiters || above & UV_DISCONNECT;
  return (reads && stream->starved ? UV_READABLE : 0) | (stream->blocked ? UV_WRITABLE : 0) |
         (listens && !stream->hung_up ? UV_DISCONNECT : 0);
}

void ac__update_watch(ac_stream_t *stream) {
  for (; stream && !stream->is_shut; stream = stream->carrier) {
    int events = events_of(stream);
    if (events == stream->watched) continue;
    stream->watched = (uint8_t)events;
    if (stream->transport->watch) stream->transport->watch(stream->data, events);
  }
}

int64_t ac__stream_quiet_ms(ac_stream_t *stream) {
  int64_t least = AC_FOREVER;
  for (; stream && !stream->is_shut; stream = stream->carrier) {
    const ac__native_t *native = ac__native(stream);
    int64_t now = ac_now_ms(ac__loop_of_stream(stream));
    int64_t quiet = native->quiet_ms ? native->quiet_ms(stream->data) : AC_FOREVER;
    /* It is remembered, since the transport tells only once and several tasks may ask. */
    if (quiet <= now && now - quiet >= stream->drained_ms) stream->drained_ms = now - quiet + 1;
    if (stream->drained_ms && now - stream->drained_ms + 1 < least) {
      least = now - stream->drained_ms + 1;
    }
  }
  return least;
}

/* ---- ac_hung_up ---- */

typedef struct {
  ac__link_t link;
  ac_stream_t *stream;
} hang_up_t;

void ac__tell_of_hang_up(ac_stream_t *stream, int error) {
  stream->hung_up = true;
  ac__link_t *oldest_first = NULL;
  ac__chain_pour(&stream->hang_up_waiters, &oldest_first);
  for (ac__link_t *link = oldest_first; link; link = link->next) {
    ac_settle(ac_promise_of(link), ac__ok_unless(error));
  }
}

static void start(ac_task_t *promise, void *data) {
  hang_up_t *wait = data;
  int error = ac__refusal(wait->stream);
  if (error || wait->stream->hung_up) {
    ac_settle(promise, ac__ok_unless(error));
    return;
  }
  ac__chain_push(&wait->stream->hang_up_waiters, &wait->link);
  ac__update_watch(wait->stream);
}

static void cancel(ac_task_t *promise, void *data) {
  hang_up_t *wait = data;
  ac__chain_remove(&wait->link);
  ac_settle(promise, ac_cancelled());
  ac__update_watch(wait->stream);
}

static void release(void *wait) {
  ac_io_unref(((hang_up_t *)wait)->stream);
}

ac_task_t *ac_hung_up(ac_stream_t *stream) {
  static const ac_promise_type_t type = {"hang-up", start, cancel, release};
  AC__REQUIRE(stream, AC__IO);
  hang_up_t *wait = ac_promise_alloc(ac__loop_of_stream(stream), &type, sizeof *wait);
  if (!wait) return ac__failed(ac__loop_of_stream(stream), UV_ENOMEM);
  wait->stream = ac_io_ref(stream);
  return ac_promise_of(wait);
}
