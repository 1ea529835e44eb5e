/**
 * @file
 * Reading and writing TCP connections and pipes.
 *
 * A buffer is borrowed until its task has ended. One read may wait at a time, and a second fails
 * with UV_EALREADY. A cancelled read loses nothing: bytes that had arrived, half a frame too, wait
 * in the stream for the next one. The end of the stream is a read of 0 bytes.
 */
#ifndef ASYNCCANCEL_STREAM_H
#define ASYNCCANCEL_STREAM_H

#include "base.h"

AC_BEGIN_DECLS

/** A connection or a pipe: an I/O object, see io.h. */
typedef struct ac_stream ac_stream_t;

/** Bytes that were read. */
typedef struct {
  char *data;  /**< The bytes, with no terminator. */
  size_t size; /**< How many. 0 is the end of the stream. */
} ac_chunk_t;

/**
 * Makes a stream of one that the program has. The program must not read from it, or wrap it again,
 * meanwhile. Its `data` is left alone. The stream may read ahead, and what it has not handed out
 * goes with it.
 *
 * @param loop    The loop that is on the uv loop of `uv`.
 * @param uv      A connected TCP handle, a pipe or a TTY.
 * @param closed  If set, closing the stream closes `uv` and then calls this. If NULL, `uv` is only
 *                borrowed and stays open: close it only after ac_io_stop() or ac_io_close().
 * @param stream  Set to the stream.
 * @return 0, UV_EINVAL or UV_ENOMEM. On failure `uv` is still the program's.
 */
AC_API int ac_stream_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed,
                          ac_stream_t **stream);

/** Waits for some bytes, `size` at most. `num` is how many. A `size` of 0 is UV_EINVAL. */
AC_API AC_MUST_USE ac_task_t *ac_read(ac_stream_t *stream, void *buffer, size_t size);

/**
 * Waits for some bytes, and holds no buffer until they come, which suits many idle connections.
 * The value is an owned ac_chunk_t.
 */
AC_API AC_MUST_USE ac_task_t *ac_read_chunk(ac_stream_t *stream);

/**
 * Waits for `size` bytes. `num` is `size`, or 0 if the stream ends before the first. If it ends
 * after some, the read fails with UV_EOF and they stay in the stream.
 */
AC_API AC_MUST_USE ac_task_t *ac_read_exactly(ac_stream_t *stream, void *buffer, size_t size);

/**
 * Waits for the bytes up to and including a delimiter. `num` is how many, and the end of the
 * stream is as for ac_read_exactly().
 *
 * @param stream          Borrowed.
 * @param buffer          Takes the frame, with no terminator.
 * @param size            The limit. If the delimiter does not end within it, the read fails with
 *                        UV_EMSGSIZE and the bytes stay in the stream.
 * @param delimiter       Copied.
 * @param delimiter_size  At least 1.
 */
AC_API AC_MUST_USE ac_task_t *ac_read_until(ac_stream_t *stream, void *buffer, size_t size,
                                            const void *delimiter, size_t delimiter_size);

/**
 * Writes all of `buffer`, which must last until the task has ended, after the writes that began
 * before. However it ends, `num` is exactly how many bytes the kernel took. A peer that has gone
 * gives an error, never SIGPIPE.
 *
 * On cancel: it stops at once. If part had gone out, every later write fails with UV_EPIPE, so
 * that nothing follows half a message. Reading still works.
 */
AC_API AC_MUST_USE ac_task_t *ac_write(ac_stream_t *stream, const void *buffer, size_t size);

/** ac_write() of a copy, for a buffer on the stack or one that is about to change. */
AC_API AC_MUST_USE ac_task_t *ac_write_copy(ac_stream_t *stream, const void *buffer, size_t size);

/**
 * Ends the writing side, after the writes that began before: the peer reads the end of the stream.
 * After half a message it fails with UV_EPIPE. A one-way pipe gives UV_ENOTSOCK: close that
 * instead.
 *
 * On cancel: if it is still behind a write, it does not happen. Else it does, unawaited.
 */
AC_API AC_MUST_USE ac_task_t *ac_write_end(ac_stream_t *stream);

/**
 * Makes the close of a TCP stream a reset, which drops what is unsent, so that the peer cannot
 * take a broken transfer for a whole one. It does nothing to a pipe.
 */
AC_API void ac_reset_on_close(ac_stream_t *stream);

AC_END_DECLS

#endif
