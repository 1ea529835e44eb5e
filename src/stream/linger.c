/* The limits of lingering. No event says that a peer has got the last byte, so each stream is
 * looked at soon after its close, and then less and less often. */
#include "linger.h"

#include "handle/system.h"

enum { DEFAULT_IDLE_MS = 10000, DEFAULT_TOTAL_MS = 30000, DEFAULT_MAX_STREAMS = 1024 };
enum { SHORTEST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 250, STILL_SENDING_MS = 1000 };

typedef struct ac__lingerers {
  ac__service_t service;
  AC__OWN_HANDLE(uv_timer_t) timer;
  const ac__system_t *system; /* whose clock it follows, if that is not the real one */
  ac__ring_t all;             /* oldest first */
  ac__ring_t *unseen;         /* where a look goes on: closing one stream can close others */
  size_t count;
  uint64_t next_look;
} lingerers_t;

typedef struct ac__linger {
  ac__ring_t link;
  ac_stream_t *stream;
  lingerers_t *lingerers;
  size_t bytes_left;
  uint64_t began, moved, sends_until, next_look, deadline, idle_ms; /* on the scale of now_of */
} linger_t;

static uint64_t now_of(const lingerers_t *lingerers) {
  if (lingerers->system) return (uint64_t)ac_now_ms(lingerers->service.io.object.loop);
  uv_update_time(lingerers->timer.uv.loop);
  return uv_now(lingerers->timer.uv.loop);
}

static void look(void *data);

static void on_timer(uv_timer_t *timer) {
  look(ac__owner_of(timer));
}

static void look_by(lingerers_t *lingerers, uint64_t when) {
  if (when >= lingerers->next_look) return;
  uint64_t now = now_of(lingerers);
  uint64_t pause = when > now ? when - now : 1;
  lingerers->next_look = when;
  if (lingerers->system) {
    lingerers->system->set_alarm(lingerers->service.io.object.loop, (int64_t)pause, look,
                                 lingerers);
  } else {
    uv_timer_start(&lingerers->timer.uv, on_timer, pause, 0);
  }
}

static uint64_t limit_of(const linger_t *linger) {
  uint64_t if_idle = linger->moved + linger->idle_ms;
  return if_idle < linger->deadline ? if_idle : linger->deadline;
}

static void plan_next_look(linger_t *linger, uint64_t now) {
  uint64_t pause = ac__smaller(SHORTEST_PAUSE_MS + (now - linger->began) / 4, LONGEST_PAUSE_MS);
  linger->next_look = now + pause < limit_of(linger) ? now + pause : limit_of(linger);
}

/* A layer may take its time to close, so the limits end here. */
static void cut(ac_stream_t *stream) {
  ac_io_ref(stream);
  stream->io.type->cut(&stream->io);
  ac__end_lingering(stream);
  ac_io_unref(stream);
}

static void look(void *data) {
  lingerers_t *lingerers = ac_io_ref(data);
  uint64_t now = now_of(lingerers);
  uint64_t soonest = lingerers->next_look = UINT64_MAX;
  for (lingerers->unseen = lingerers->all.next; lingerers->unseen != &lingerers->all;) {
    ac_stream_t *stream = ac_io_ref(((linger_t *)lingerers->unseen)->stream);
    lingerers->unseen = lingerers->unseen->next;
    if (stream->linger->next_look <= now) {
      plan_next_look(stream->linger, now);
      stream->io.type->go_on(&stream->io);
      if (stream->linger && limit_of(stream->linger) <= now) cut(stream);
    }
    if (stream->linger && stream->linger->next_look < soonest) soonest = stream->linger->next_look;
    ac_io_unref(stream);
  }
  if (lingerers->count) {
    look_by(lingerers, soonest > now + SHORTEST_PAUSE_MS ? soonest : now + SHORTEST_PAUSE_MS);
  }
  ac_io_unref(data);
}

static int open_timer(void *service) {
  lingerers_t *lingerers = service;
  uv_timer_init(ac_loop_uv(lingerers->service.io.object.loop), &lingerers->timer.uv);
  ac__io_add_handle(service, &lingerers->timer.handle);
  uv_ref(lingerers->timer.handle.uv);
  ac__ring_init(&lingerers->all);
  lingerers->system = ac__system(lingerers->service.io.object.loop);
  lingerers->next_look = UINT64_MAX;
  return 0;
}

static void close_timer(ac__io_t *io) {
  ac__io_close_handle(io, io->handle);
}

static void cut_oldest(lingerers_t *lingerers, size_t keep) {
  (ac_io_ref)(lingerers);
  while (lingerers->count > keep) cut(((linger_t *)lingerers->all.next)->stream);
  (ac_io_unref)(lingerers);
}

/* If the program has closed the timer, with uv_walk, nothing would ever end them. */
static void check_timer(ac__io_t *io) {
  if (ac__io_is_closed(io)) cut_oldest((lingerers_t *)io, 0);
}

bool ac__begin_lingering(ac_stream_t *stream) {
  static const ac__io_type_t type = {.stop = close_timer, .go_on = check_timer};
  ac_loop_t *loop = ac__loop_of_stream(stream);
  lingerers_t *lingerers = NULL;
  linger_t *linger = ac_alloc(loop, sizeof *linger);
  if (!linger || ac__use_service(loop, &type, sizeof *lingerers, open_timer, &lingerers) != 0) {
    ac_free(linger);
    return false;
  }
  const ac_linger_options_t *chosen = &stream->shared->linger_options;
  cut_oldest(lingerers, (chosen->max_streams ? chosen->max_streams : DEFAULT_MAX_STREAMS) - 1);
  stream->shared->lingerers = lingerers;
  uint64_t now = now_of(lingerers);
  *linger = (linger_t){.stream = stream, .lingerers = lingerers, .began = now, .moved = now};
  linger->idle_ms = (uint64_t)(chosen->idle_ms ? chosen->idle_ms : DEFAULT_IDLE_MS);
  linger->deadline = now + (uint64_t)(chosen->total_ms ? chosen->total_ms : DEFAULT_TOTAL_MS);
  ac__ring_append(&lingerers->all, &linger->link);
  lingerers->count++;
  stream->linger = linger;
  plan_next_look(linger, now);
  look_by(lingerers, linger->next_look);
  return true;
}

void ac__note_lingering(ac_stream_t *stream, const ac__progress_t *progress) {
  linger_t *linger = stream->linger;
  uint64_t now = now_of(linger->lingerers);
  int64_t moved_ms = stream->moved_ms;
  if (stream->copied) ac__stream_quiet_ms(stream); /* the kernel may drain, and yet have no room */
  if (progress->bytes_left != linger->bytes_left || stream->moved_ms != moved_ms ||
      (progress->has_input && !progress->bytes_left)) {
    linger->moved = now;
  }
  if (progress->has_input) linger->sends_until = now + STILL_SENDING_MS;
  linger->bytes_left = progress->bytes_left;
}

bool ac__peer_is_sending(const ac_stream_t *stream) {
  return stream->linger && now_of(stream->linger->lingerers) < stream->linger->sends_until;
}

void ac__end_lingering(ac_stream_t *stream) {
  linger_t *linger = stream->linger;
  if (!linger) return;
  lingerers_t *lingerers = linger->lingerers;
  stream->linger = NULL;
  if (lingerers->unseen == &linger->link) lingerers->unseen = linger->link.next;
  ac__ring_remove(&linger->link);
  ac_free(linger);
  if (!--lingerers->count) {
    uv_timer_stop(&lingerers->timer.uv);
    if (lingerers->system) lingerers->system->set_alarm(ac__loop_of_stream(stream), -1, NULL, NULL);
    lingerers->next_look = UINT64_MAX;
    if (stream->shared->lingerers == lingerers) stream->shared->lingerers = NULL;
  }
  (ac_io_unref)(lingerers);
}

int ac_set_lingering(ac_loop_t *loop, const ac_linger_options_t *options) {
  if (!options || options->idle_ms < 0 || options->total_ms < 0) return UV_EINVAL;
  ac__streams_t *shared = ac__streams_of(loop);
  if (shared) shared->linger_options = *options;
  return shared ? 0 : UV_ENOMEM;
}

void ac_hurry_lingering(ac_loop_t *loop, int64_t ms) {
  const ac__streams_t *shared = ac__streams_of(loop);
  lingerers_t *lingerers = shared ? shared->lingerers : NULL;
  if (!lingerers) return;
  uint64_t deadline = now_of(lingerers) + (uint64_t)(ms > 0 ? ms : 0);
  for (ac__ring_t *link = lingerers->all.next; link != &lingerers->all; link = link->next) {
    linger_t *linger = (linger_t *)link;
    if (deadline < linger->deadline) linger->deadline = deadline;
    if (deadline < linger->next_look) linger->next_look = deadline;
  }
  look_by(lingerers, deadline);
}
