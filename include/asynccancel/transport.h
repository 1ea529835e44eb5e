/**
 * @file
 * Making a stream from anything that moves bytes, such as a device, a codec, or a fake for tests.
 *
 * A *transport* moves only the bytes that it can move without waiting, and says when it can move
 * more. The stream adds framing, buffering, cancellation, idle deadlines and lingering.
 */
#ifndef ASYNCCANCEL_TRANSPORT_H
#define ASYNCCANCEL_TRANSPORT_H

#include "stream.h"

AC_BEGIN_DECLS

/** A flag for `write`: more bytes are likely in this loop iteration. The transport may hold these
 * back until the next `push`, `end`, or `write` without this flag. */
#define AC_WRITE_MORE 1U

/** A flag for `write`: the stream is closing, so it has only its last bytes to send. */
#define AC_WRITE_LAST 2U

/**
 * A kind of transport. It must outlive its streams, so it is usually a static constant. Initialize
 * its fields by name.
 *
 * Each function gets the transport's data, and none may wait. A function that returns UV_EAGAIN is
 * called again after ac_transport_ready(), and possibly sooner. Any other error is final, except
 * UV_ENOMEM from `read`.
 */
typedef struct {
  /** Reads what has arrived. Returns the number of bytes, 0 at the end, or a libuv code. */
  ssize_t (*read)(void *data, void *buffer, size_t size);
  /** Accepts some bytes. At least one buffer is not empty. Returns how many, or a libuv code. */
  ssize_t (*write)(void *data, const uv_buf_t *buffers, size_t count, unsigned flags);
  /** Ends the writing side. Returns 0 or a libuv code. */
  int (*end)(void *data);
  /**
   * Closes the transport, and must lead to a call of ac_transport_closed(), now or later. If
   * `is_complete` is false, it should show the peer that the data was cut short. No other function
   * is called after this one.
   */
  void (*close)(void *data, bool is_complete);

  /**
   * Optional. Tells the transport which of UV_READABLE, UV_WRITABLE and UV_DISCONNECT the stream is
   * waiting for. The transport should keep the loop alive only for those.
   */
  void (*watch)(void *data, int events);
  /** Optional. Returns 0 once it has passed on every byte that it accepted, or a libuv code. */
  int (*flush)(void *data);
  /** Optional. Sends what it held back for AC_WRITE_MORE. Without it, that flag is never set. */
  void (*push)(void *data);
  /**
   * Optional, for a layer. Returns whether it holds bytes from the underlying stream that it has
   * not passed up yet, such as half a record. Without this function, the stream assumes so if the
   * last `read` took bytes from below and returned none.
   */
  bool (*holds_input)(void *data);
  /**
   * Set this for a layer whose peer can detect truncation by itself, as with TLS's close_notify.
   * The streams below it then close without a reset, which could destroy bytes in transit.
   */
  bool marks_end;
  /** Leave this zero. */
  void *reserved[2];
} ac_transport_t;

/**
 * Makes a stream that has the transport's data inside it. The data is `size` bytes, cleared and
 * aligned as by malloc. Fill it in, and get the stream with ac_transport_stream(). The caller owns
 * one reference to it.
 *
 * @return The data, or NULL if there is no memory or one of the first four functions is missing.
 */
AC_API AC_MUST_USE void *ac_transport_new(ac_loop_t *loop, const ac_transport_t *transport,
                                          size_t size);

/**
 * Like ac_transport_new(), for a *layer*: a transport that runs on another stream, and uses it with
 * ac_try_read() and ac_try_put(). A layer needs no `watch`, and need not call ac_transport_ready().
 * After its `end`, the underlying stream is ended too.
 *
 * The new stream takes its own reference to the underlying one. From now on, tasks that use the
 * underlying stream directly fail with UV_EBUSY. Closing either stream closes both, the new one
 * first.
 *
 * @param lower      The underlying stream. Borrowed.
 * @param transport  As for ac_transport_new().
 * @param size       As for ac_transport_new().
 * @param data       Set to the data, or to NULL on failure.
 * @return 0, UV_EBADF, UV_EINVAL, UV_ENOMEM, or UV_EBUSY if a task or another layer is using
 *         `lower`.
 */
AC_API int ac_transport_layer(ac_stream_t *lower, const ac_transport_t *transport, size_t size,
                              void **data);

/** Returns the stream that holds `data`. It adds no reference. */
AC_API ac_stream_t *ac_transport_stream(void *data);

/** Returns the data of `stream`, which is borrowed, or NULL if it has another kind of transport. */
AC_API void *ac_transport_data(ac_stream_t *stream, const ac_transport_t *transport);

/**
 * Tells the stream that it is worth trying to read (UV_READABLE) or to write (UV_WRITABLE), or that
 * the peer has ended or reset the connection (UV_DISCONNECT). It calls none of the transport's
 * functions, so any of them may call it.
 */
AC_API void ac_transport_ready(void *data, int events);

/** Says that `close` has finished. The data may be freed during this call. */
AC_API void ac_transport_closed(void *data);

AC_END_DECLS

#endif
