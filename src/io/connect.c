/* Only closing its handle ends a connect, so each attempt owns one until it has succeeded. */
#include <string.h>

#include "address.h"
#include "stream.h"

enum { STAGGER_MS = 250 }; /* RFC 8305, section 5 */

typedef struct {
  ac__closer_t closer;
  ac_stream_t *stream; /* until it is handed out */
  uv_connect_t request;
  struct sockaddr_storage address;
  char path[]; /* empty for TCP */
} attempt_t;

static void on_connect(uv_connect_t *request, int status) {
  attempt_t *attempt = request->data;
  if (status == 0 && !ac__io_is_closed(&attempt->stream->io)) {
    ac_settle(ac_promise_of(attempt), ac__stream_connected(attempt->stream));
    attempt->stream = NULL;
  } else {
    ac__io_await_close(&attempt->stream->io, &attempt->closer, status ? status : UV_ECANCELED);
  }
}

static void start(ac_task_t *promise, void *data) {
  attempt_t *attempt = data;
  attempt->stream = ac__stream_new(ac_task_loop(promise), *attempt->path ? UV_NAMED_PIPE : UV_TCP);
  if (!attempt->stream) {
    ac_settle(promise, ac_error(UV_ENOMEM));
    return;
  }
  void *handle = attempt->stream->io.handle;
  attempt->request.data = attempt;
  if (*attempt->path) {
    uv_pipe_connect(&attempt->request, handle, attempt->path, on_connect);
    return;
  }
  int error =
      uv_tcp_connect(&attempt->request, handle, (struct sockaddr *)&attempt->address, on_connect);
  if (error) on_connect(&attempt->request, error);
}

static void cancel(ac_task_t *promise, void *attempt) {
  (void)promise;
  ac_io_stop(&((attempt_t *)attempt)->stream->io);
}

static void release(void *attempt) {
  ac_io_unref(((attempt_t *)attempt)->stream);
}

static ac_task_t *attempt_to(ac_loop_t *loop, const struct sockaddr_storage *address,
                             const char *path) {
  static const ac_promise_type_t type = {"connect", start, cancel, release};
  size_t size = strlen(path) + 1;
  attempt_t *attempt = ac_promise_alloc(loop, &type, sizeof *attempt + size);
  if (!attempt) return ac__failed(loop, UV_ENOMEM);
  attempt->stream = NULL;
  if (address) attempt->address = *address;
  memcpy(attempt->path, path, size);
  return ac_promise_of(attempt);
}

ac_task_t *ac_pipe_connect(ac_loop_t *loop, const char *path) {
  int error = ac__check_pipe_path(path);
  return error ? ac__failed(loop, error) : attempt_to(loop, NULL, path);
}

/* An address that fails is no news while another may work. A step that has seen it stops its
 * report. */
static ac_task_t *overlook(ac_loop_t *loop, ac_result_t *failure, void *data) {
  (void)loop, (void)failure, (void)data;
  return NULL;
}

/* The one that is left is news again. */
static ac_task_t *raise_anew(ac_loop_t *loop, ac_result_t *failure, void *data) {
  (void)data;
  return ac__failed(loop, failure->error);
}

/* Moves the first address from `place` on that is not of `family` to `place`, keeping the order. */
static void bring_other_family(ac_addresses_t *addresses, size_t place, int family) {
  size_t found = place;
  while (found < addresses->count && addresses->at[found].ss_family == family) found++;
  if (found == addresses->count) return;
  struct sockaddr_storage other = addresses->at[found];
  memmove(&addresses->at[place + 1], &addresses->at[place], (found - place) * sizeof other);
  addresses->at[place] = other;
}

static ac_task_t *try_addresses(ac_loop_t *loop, ac_result_t *resolved, void *data) {
  (void)data;
  ac_addresses_t *addresses = resolved->ptr;
  if (addresses->count == 1) return attempt_to(loop, addresses->at, "");
  ac_task_t **attempts = ac_alloc(loop, addresses->count * sizeof(ac_task_t *));
  if (!attempts) return ac__failed(loop, UV_ENOMEM);
  for (size_t i = 0; i < addresses->count; i++) {
    if (i) bring_other_family(addresses, i, addresses->at[i - 1].ss_family);
    attempts[i] = ac_catch(attempt_to(loop, &addresses->at[i], ""), overlook, NULL);
  }
  ac_task_t *first = ac_any(loop, attempts, addresses->count, STAGGER_MS);
  ac_free(attempts);
  return ac_catch(first, raise_anew, NULL);
}

ac_task_t *ac_tcp_connect(ac_loop_t *loop, const char *host, int port) {
  return ac_then(ac_resolve(loop, host, port), try_addresses, NULL);
}
