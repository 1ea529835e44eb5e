/**
 * @file
 * Making a stream of anything that moves bytes: a device, a codec, a fake for tests.
 *
 * A *transport* only moves what it can move now, and says when it can move more. Framing,
 * buffering, cancels, idle deadlines and lingering are the stream's.
 */
#ifndef ASYNCCANCEL_TRANSPORT_H
#define ASYNCCANCEL_TRANSPORT_H

#include "stream.h"

AC_BEGIN_DECLS

/** A flag of a transport's `write`: more is likely in this turn, and then a `push`. */
#define AC_WRITE_MORE 1U
/** A flag of a transport's `write`: the stream is closing, so these bytes are all that is left. */
#define AC_WRITE_LAST 2U

/**
 * A kind of transport. It must outlive its streams, so it is usually a static constant. Fill it by
 * name. Each function is given the transport's data, and none may wait. One that returns UV_EAGAIN
 * is called again after ac_transport_ready(), and maybe sooner. Any other error is final.
 */
typedef struct {
  /** Reads what there is. Returns how many bytes, 0 at the end, or a libuv code. */
  ssize_t (*read)(void *data, void *buffer, size_t size);
  /** Commits some bytes, from buffers that are not all empty. Returns how many, or a libuv code. */
  ssize_t (*write)(void *data, const uv_buf_t *buffers, size_t count, unsigned flags);
  /** Ends the writing side. Returns 0 or a libuv code. */
  int (*end)(void *data);
  /**
   * Closes it, which must lead to ac_transport_closed(), now or later. If `is_whole` is false, the
   * peer should not take what it got for everything. No other function is called afterwards.
   */
  void (*close)(void *data, bool is_whole);

  /**
   * Optional. Tells which of UV_READABLE, UV_WRITABLE and UV_DISCONNECT the stream waits for now.
   * The transport should keep the loop alive just for those.
   */
  void (*watch)(void *data, int events);
  /** Optional. Returns 0 once what it has committed is out of its hands, or a libuv code. */
  int (*flush)(void *data);
  /** Optional. Sends what AC_WRITE_MORE let it hold back. Without it, that flag is never set. */
  void (*push)(void *data);
  /**
   * Optional, for a layer. Whether it holds bytes from below that it has yet to pass up, such as
   * half a record. Without it, a layer is taken to hold some if its last read fetched bytes and
   * gave none.
   */
  bool (*holds_input)(void *data);
  /**
   * For a layer whose peer can tell a cut from an end by itself, as with TLS's close_notify. The
   * streams under it then close without a reset, which could destroy bytes that are on their way.
   */
  bool marks_end;
  /** Leave zero. */
  void *reserved[2];
} ac_transport_t;

/**
 * Makes a stream whose transport's data lives inside it: `size` bytes, cleared, and aligned as by
 * malloc. Fill it, then hand out ac_transport_stream(), whose one handle the caller owns.
 *
 * @return The data, or NULL if there is no memory or one of the first four functions is missing.
 */
AC_API AC_MUST_USE void *ac_transport_new(ac_loop_t *loop, const ac_transport_t *transport,
                                          size_t size);

/**
 * ac_transport_new(), for a transport that stands on another stream, its *carrier*, and uses that
 * with ac_try_read() and ac_try_put(). It needs no `watch`, and no call of ac_transport_ready().
 * Its `end` is followed by the carrier's.
 *
 * The new stream takes its own reference. The carrier's tasks fail with UV_EBUSY from now on, and
 * it closes after the new stream, whichever of the two is closed.
 *
 * @param carrier    Borrowed.
 * @param transport  As for ac_transport_new().
 * @param size       As for ac_transport_new().
 * @param data       Set to the data, or to NULL on failure.
 * @return 0; UV_EBUSY if a task or a stream is using the carrier; UV_EBADF, UV_EINVAL or UV_ENOMEM.
 */
AC_API int ac_transport_layer(ac_stream_t *carrier, const ac_transport_t *transport, size_t size,
                              void **data);

/** The stream that holds `data`. It makes no new handle. */
AC_API ac_stream_t *ac_transport_stream(void *data);

/** The data of `stream`, which is borrowed, if that is its transport; else NULL. */
AC_API void *ac_transport_data(ac_stream_t *stream, const ac_transport_t *transport);

/**
 * Says that some of UV_READABLE and UV_WRITABLE are worth a try, or with UV_DISCONNECT that the
 * peer's end or reset has arrived. It calls none of the transport's functions but `watch`, so any
 * of the others may call it.
 */
AC_API void ac_transport_ready(void *data, int events);

/** Says that `close` is done. The data may be freed in this call. */
AC_API void ac_transport_closed(void *data);

/**
 * ac_read() without waiting.
 *
 * @return How many bytes; 0 at the end; UV_EAGAIN if none has come; or another libuv code.
 */
AC_API ssize_t ac_try_read(ac_stream_t *stream, void *buffer, size_t size);

AC_END_DECLS

#endif
