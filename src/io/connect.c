/* Connecting. Only closing its handle ends a connect, so each attempt owns one until it has
 * succeeded. */
#include <string.h>

#include "address.h"
#include "handle/system.h"
#include "transport.h"

enum { STAGGER_MS = 250 }; /* RFC 8305, section 5 */
enum { LONGEST_PAUSE_MS = 64 };

/* ---- One attempt ---- */

typedef struct {
  ac__closer_t closer;
  ac_stream_t *stream; /* until it is handed out */
  int error;
  const char *path;                    /* NULL for TCP */
  struct sockaddr_in6 address, source; /* the second may be all zero */
  uv_connect_t request;
} attempt_t;

static void on_closed(ac__closer_t *closer, int error) {
  (void)error;
  ac_settle(ac_promise_of(closer), ac_error(((attempt_t *)closer)->error));
}

static void on_connect(uv_connect_t *request, int status) {
  attempt_t *attempt = AC__CONTAINER(request, attempt_t, request);
  if (status == 0 && !ac__io_is_closed(&attempt->stream->io)) {
    ac__stream_connected(attempt->stream);
    ac_settle(ac_promise_of(attempt), ac_ok_ptr(attempt->stream, ac_io_unref));
    attempt->stream = NULL;
  } else {
    attempt->error = status ? status : UV_ECANCELED;
    attempt->closer.closed = on_closed;
    ac__io_await_close(&attempt->stream->io, &attempt->closer);
  }
}

static void start(ac_task_t *promise, void *data) {
  attempt_t *attempt = data;
  int error = ac__stream_new(ac_task_loop(promise), attempt->path ? UV_NAMED_PIPE : UV_TCP,
                             &attempt->stream);
  if (error) {
    ac_settle(promise, ac_error(error));
    return;
  }
  void *uv = attempt->stream->io.handle->uv;
  if (attempt->path) {
    uv_pipe_connect(&attempt->request, uv, attempt->path, on_connect);
    return;
  }
  ac__keep_peer(attempt->stream, &attempt->address);
  if (attempt->source.sin6_family) error = uv_tcp_bind(uv, (struct sockaddr *)&attempt->source, 0);
  if (!error) {
    error = uv_tcp_connect(&attempt->request, uv, (struct sockaddr *)&attempt->address, on_connect);
  }
  if (error) on_connect(&attempt->request, error);
}

static void cancel(ac_task_t *promise, void *attempt) {
  (void)promise;
  ac_io_stop(((attempt_t *)attempt)->stream);
}

static void release(void *attempt) {
  ac_io_unref(((attempt_t *)attempt)->stream);
}

/* The addresses are copied, and `path` is borrowed. */
static ac_task_t *attempt_to(ac_loop_t *loop, const struct sockaddr_storage *address,
                             const struct sockaddr_storage *source, const char *path) {
  static const ac_promise_type_t type = {"connect", start, cancel, release};
  if (source && source->ss_family != address->ss_family) return ac__failed(loop, UV_EAFNOSUPPORT);
  if (ac__system(loop)) return ac__system(loop)->connect(loop, address);
  attempt_t *attempt = ac_promise_alloc(loop, &type, sizeof *attempt);
  if (!attempt) return ac__failed(loop, UV_ENOMEM);
  attempt->stream = NULL;
  attempt->path = path;
  attempt->source.sin6_family = 0;
  if (source) memcpy(&attempt->source, source, sizeof attempt->source);
  if (address) memcpy(&attempt->address, address, sizeof attempt->address);
  return ac_promise_of(attempt);
}

/* ---- A Unix socket whose backlog is full refuses at once, and gives no word of room ---- */

typedef struct {
  int64_t pause_ms;
  char path[];
} dial_t;

static ac_task_t *dial(ac_loop_t *loop, ac_result_t *slept, void *data);

static ac_task_t *pause_if_busy(ac_loop_t *loop, ac_result_t *failure, void *data) {
  dial_t *self = data;
  if (failure->error != UV_EAGAIN) return ac__failed(loop, failure->error);
  if (self->pause_ms < LONGEST_PAUSE_MS) self->pause_ms = 2 * self->pause_ms + 1;
  return ac_then(ac_sleep_ms(loop, self->pause_ms), dial, self);
}

static ac_task_t *dial(ac_loop_t *loop, ac_result_t *slept, void *data) {
  (void)slept;
  return ac_catch(attempt_to(loop, NULL, NULL, ((dial_t *)data)->path), pause_if_busy, data);
}

ac_task_t *ac_pipe_connect(ac_loop_t *loop, const char *path) {
  int error = ac__system(loop) ? UV_ENOTSUP : ac__check_pipe_path(path);
  if (error) return ac__failed(loop, error);
  size_t size = strlen(path) + 1;
  dial_t *self = ac_alloc(loop, sizeof *self + size);
  if (!self) return ac__failed(loop, UV_ENOMEM);
  self->pause_ms = 0;
  memcpy(self->path, path, size);
  return ac_defer(dial(loop, NULL, self), ac_free, self);
}

/* ---- Several addresses ---- */

/* An answer from the host tells more than a missing route, and that more than an
 * unusable address. */
static int how_telling(int error) {
  if (!error) return 0;
  if (error == UV_EAFNOSUPPORT || error == UV_EADDRNOTAVAIL || error == UV_EPROTONOSUPPORT ||
      error == UV_EINVAL) {
    return 1;
  }
  if (error == UV_ENETUNREACH || error == UV_EHOSTUNREACH || error == UV_ENETDOWN) return 2;
  return error == UV_ETIMEDOUT ? 3 : 4;
}

/* A step that has seen a failure stops its report. */
static ac_task_t *note_failure(ac_loop_t *loop, ac_result_t *failure, void *best) {
  (void)loop;
  if (how_telling(failure->error) > how_telling(*(int *)best)) *(int *)best = failure->error;
  return NULL;
}

static ac_task_t *raise_best(ac_loop_t *loop, ac_result_t *failure, void *best) {
  return ac__failed(loop, *(int *)best ? *(int *)best : failure->error);
}

/* The addresses of one family, in their order. */
typedef struct {
  const struct sockaddr_storage *next, *end;
  bool is_six;
} cursor_t;

static const struct sockaddr_storage *next_address(cursor_t *cursor) {
  while (cursor->next < cursor->end && (cursor->next->ss_family == AF_INET6) != cursor->is_six) {
    cursor->next++;
  }
  return cursor->next < cursor->end ? cursor->next++ : NULL;
}

static ac_task_t *try_in_turn(ac_loop_t *loop, const ac_addresses_t *addresses,
                              const struct sockaddr_storage *source) {
  if (addresses->count == 1) return attempt_to(loop, addresses->at, source, NULL);
  struct {
    int best_error;
    ac_task_t *at[];
  } *attempts = ac_alloc(loop, sizeof *attempts + addresses->count * sizeof(ac_task_t *));
  if (!attempts) return ac__failed(loop, UV_ENOMEM);
  attempts->best_error = 0;
  const struct sockaddr_storage *end = addresses->at + addresses->count;
  bool six_is_first = addresses->at->ss_family == AF_INET6;
  cursor_t families[] = {{addresses->at, end, six_is_first}, {addresses->at, end, !six_is_first}};
  for (size_t made = 0, turn = 0; made < addresses->count; turn++) {
    const struct sockaddr_storage *address = next_address(&families[turn % 2]);
    if (!address) continue;
    attempts->at[made++] =
        ac_catch(attempt_to(loop, address, source, NULL), note_failure, attempts);
  }
  ac_task_t *first = ac_any(loop, attempts->at, addresses->count, STAGGER_MS);
  return ac_defer(ac_catch(first, raise_best, attempts), ac_free, attempts);
}

ac_task_t *ac_tcp_connect_to(ac_loop_t *loop, const ac_addresses_t *addresses,
                             const struct sockaddr *source) {
  struct sockaddr_storage from;
  bool is_valid = addresses && addresses->count && addresses->at &&
                  (!source || ac__copy_address(source, &from) == 0);
  for (size_t i = 0; is_valid && i < addresses->count; i++) {
    is_valid = ac__address_size((const struct sockaddr *)&addresses->at[i]);
  }
  return is_valid ? try_in_turn(loop, addresses, source ? &from : NULL)
                  : ac__failed(loop, UV_EINVAL);
}

static ac_task_t *try_resolved(ac_loop_t *loop, ac_result_t *resolved, void *data) {
  (void)data;
  return try_in_turn(loop, resolved->ptr, NULL);
}

ac_task_t *ac_tcp_connect(ac_loop_t *loop, const char *host, int port) {
  struct sockaddr_storage number;
  if (ac__parse_address(host, port, &number) == 0) return attempt_to(loop, &number, NULL, NULL);
  return ac_then(ac_resolve(loop, host, port), try_resolved, NULL);
}
