/* Giving a wrapped handle back to callback code. */
#include <asynccancel/coroutine.h>
#include <string.h>

#include "stream/queue.h"
#include "transport.h"

typedef struct {
  ac_stream_t *stream;
} unwrap_t;

static int refusal_of(ac_stream_t *stream) {
#ifdef _WIN32 /* where a read that has begun cannot be handed over */
  return (void)stream, UV_ENOTSUP;
#else
  int error = ac__refusal(stream);
  if (error) return error;
  if (stream->lower || !stream->io.handle || !stream->io.handle->is_wrapped) return UV_EINVAL;
  return ac__has_tasks(stream) ? UV_EBUSY : 0;
#endif
}

static ac_result_t hand_back(ac_loop_t *loop, ac_stream_t *stream) {
  int error = refusal_of(stream);
  if (error || stream->copied) return ac_error(error ? error : UV_EBUSY);
  ac_chunk_t unread = ac_peek(stream);
  ac_chunk_t *copy = ac_alloc(loop, sizeof *copy + unread.size);
  if (!copy) return ac_error(UV_ENOMEM);
  *copy = (ac_chunk_t){memcpy(copy + 1, unread.data, unread.size), unread.size};
  stream->io.handle->closed_for_program = NULL; /* which makes it a borrowed one */
  stream->owns_socket = false;
  ac_io_stop(stream);
  return ac_ok_ptr(copy, ac_free);
}

AC_COROUTINE(unwrap, unwrap_t) {
  AC_BEGIN(co);
  int error = refusal_of(self->stream);
  if (error) AC_RETURN(co, ac_error(error));
  AC_AWAIT(co, ac_flush(self->stream));
  AC_RETURN(co, hand_back(co->loop, self->stream));
  AC_FINALLY(co);
  ac_io_unref(self->stream);
  AC_END(co);
}

ac_task_t *ac_stream_unwrap(ac_stream_t *stream) {
  return AC_TASK(ac_io_loop(stream), unwrap, ac_io_ref(stream));
}
