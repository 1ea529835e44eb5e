/* Streams on libuv's handles. unix/ and win/ each have these functions. */
#ifndef AC_IO_TRANSPORT_H
#define AC_IO_TRANSPORT_H

#include "stream/stream.h"

/* A stream with a new UV_TCP or UV_NAMED_PIPE handle, to connect. Returns 0 or a libuv code. */
int ac__stream_new(ac_loop_t *loop, uv_handle_type type, ac_stream_t **stream);

/* For such a stream, once its handle has been connected. */
void ac__stream_connected(ac_stream_t *stream);

/* A stream on a descriptor that can be polled, which it takes over unless it fails. One that
 * `is_private` is non-blocking, and nobody else has it. Returns 0 or a libuv code. */
int ac__stream_on(ac_loop_t *loop, uv_file descriptor, uv_handle_type type, bool is_private,
                  ac_stream_t **stream);

/* ac_stream_wrap, once its arguments have been checked. */
int ac__stream_around(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed, bool only_writes,
                      ac_stream_t **stream);

/* Whether a stream's handle goes back to the program, open, when the stream closes. */
static inline bool ac__is_borrowed(const ac__handle_t *handle) {
  return handle->is_wrapped && !handle->closed_for_program;
}

/* The type of handle for a descriptor: UV_FILE if it cannot be polled. */
uv_handle_type ac__type_of_descriptor(uv_file descriptor);

/* Reads what the system has cached, at `offset` or -1. Returns how many bytes, or UV_EAGAIN if it
 * would have to wait, or cannot tell. */
ssize_t ac__read_cached(uv_file file, void *buffer, size_t size, int64_t offset);

/* Opens a regular file of a local disk for reading, if the system's caches are enough for that.
 * Returns its descriptor, or UV_EAGAIN. */
uv_file ac__open_cached(const char *path, int flags);

/* uv_udp_try_send() of one buffer, or something faster. */
int ac__try_send_datagram(uv_udp_t *udp, uv_buf_t bytes, const struct sockaddr *to);

/* Returns 0 if a handle of the program's can become an object on `loop`, and else a libuv code. */
static inline int ac__check_wrap(const ac_loop_t *loop, const uv_stream_t *uv) {
  if (!uv || uv->loop != ac_loop_uv(loop) || uv_is_closing((const uv_handle_t *)uv)) {
    return UV_EINVAL;
  }
  return uv_is_active((const uv_handle_t *)uv) ? UV_EBUSY : 0;
}

static inline void ac__close_file(uv_file file) {
  uv_fs_t request;
  uv_fs_close(NULL, &request, file, NULL);
}

#endif
