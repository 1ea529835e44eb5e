/**
 * @file
 * Reading and writing connections, pipes, terminals and files.
 *
 * **Reading.** A buffer is borrowed until its task has ended. One read may wait at a time, and a
 * second fails with UV_EALREADY. A read that is cancelled, or loses a race, loses nothing: bytes
 * that had arrived, half a frame too, wait in the stream's read buffer for the next one. That
 * buffer holds at most the frame that was asked for, and 256 KiB. A socket's error is never read as
 * the end.
 *
 * **Writing.** Writes, puts and copies go out in the order in which their tasks began. The peer
 * gets only bytes that the program gave, as they were when the operation took them. No operation
 * blocks the loop, and a peer that has gone gives an error, never SIGPIPE. After the first error,
 * each operation fails with UV_EPIPE.
 *
 * **Closing.** What a write or a put confirmed reaches a peer that keeps reading. If bytes are on
 * their way, or the peer is still sending, the close *lingers* in the background, within the limits
 * of ac_set_lingering(). ac_loop_close() waits for that. ac_reset_on_close(), an aborted task and a
 * borrowed handle do not linger. Bytes of a put that are lost are reported, unless a task was given
 * the error.
 *
 * **A clean end means that the data is complete.** The close is not clean after a partly written
 * message, or after a copy or a relay that stopped early with nothing written since. The confirmed
 * bytes go first. Then TCP resets the connection, and TLS leaves out its close_notify. Other
 * transports have no way to say it. A task that is cancelled between two complete writes still
 * closes cleanly: if they belong together, use ac_writev(), or ac_reset_on_close() in a cleanup.
 */
#ifndef ASYNCCANCEL_STREAM_H
#define ASYNCCANCEL_STREAM_H

#include "token.h"

AC_BEGIN_DECLS

/** A connection, a pipe, a terminal or a file: an I/O object, see io.h. */
typedef struct ac_stream ac_stream_t;

/** Bytes that were read. */
typedef struct {
  char *data;  /**< The bytes, with no terminator. */
  size_t size; /**< How many. 0 is the end of the stream. */
} ac_chunk_t;

/**
 * Makes a stream of a descriptor of any kind: standard input, a file, a pipe, a socket. Others may
 * share it, so it keeps its blocking mode, and closing neither shuts it down nor discards its
 * input. Descriptors 0 to 2 stay open.
 *
 * @param loop        The loop to run on.
 * @param descriptor  The stream's from then on. On failure it is still the program's.
 * @param stream      Set to the stream.
 * @return 0 or a libuv code.
 */
AC_API int ac_stream_open(ac_loop_t *loop, uv_file descriptor, ac_stream_t **stream);

/**
 * Makes a stream of a handle that the program has. Its `data` is left alone. The stream may read
 * ahead, and what it has not handed out goes with it, unless you use ac_stream_unwrap().
 *
 * The program may go on calling uv_write(). To keep the order, a put on such a stream is sent at
 * once. If the peer is slow and libuv has to queue a uv_write() while the stream still has earlier
 * bytes to send, the two would change places, so the stream fails with UV_EBUSY. Await ac_flush()
 * before going back to uv_write(), and that cannot happen.
 *
 * @param loop    The loop that is on the uv loop of `uv`.
 * @param uv      A connected TCP handle, a pipe or a TTY.
 * @param closed  If set, closing the stream closes `uv` and then calls this. If NULL, `uv` is only
 *                borrowed and stays open: close it only after ac_io_stop() or ac_io_close().
 * @param stream  Set to the stream.
 * @return 0; UV_EBUSY if `uv` is being read, or belongs to an I/O object already; UV_ENOTSUP if it
 *         is a file, for which there is ac_stream_open(); or another libuv code. On failure `uv` is
 *         still the program's.
 */
AC_API int ac_stream_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed,
                          ac_stream_t **stream);

/**
 * ac_stream_wrap() of a borrowed handle that callbacks go on reading. The stream only writes, and
 * its reads fail with UV_EBUSY. Windows: UV_ENOTSUP.
 */
AC_API int ac_stream_wrap_output(ac_loop_t *loop, uv_stream_t *uv, ac_stream_t **stream);

/**
 * Gives the handle of a wrapped stream back to callback code. It waits until what was put has been
 * sent, and then stops the stream, which is borrowed. The handle stays open, and `closed` is never
 * called. The value is an owned ac_chunk_t with the bytes that had been read ahead.
 *
 * It fails with UV_EBUSY while a task or a layer uses the stream, and with UV_EINVAL if that is not
 * a wrapped one. After a failure or a cancel the stream is as it was. Windows: UV_ENOTSUP.
 */
AC_API AC_MUST_USE ac_task_t *ac_stream_unwrap(ac_stream_t *stream);

/**
 * Makes two streams that are connected in memory, for tests and for tasks that speak a protocol to
 * each other. Each direction holds 64 KiB. They need no real time, and never reset.
 *
 * @return 0, UV_EINVAL or UV_ENOMEM.
 */
AC_API int ac_stream_pair(ac_loop_t *loop, ac_stream_t *ends[2]);

/** Waits for up to `size` bytes. `num` is how many, or 0 at the end. A `size` of 0 is UV_EINVAL. */
AC_API AC_MUST_USE ac_task_t *ac_read(ac_stream_t *stream, void *buffer, size_t size);

/**
 * Waits for some bytes, and holds no buffer until they come, which suits many idle connections.
 * The value is an owned ac_chunk_t: after ac_take(), free it with ac_free().
 */
AC_API AC_MUST_USE ac_task_t *ac_read_chunk(ac_stream_t *stream);

/**
 * Waits for `size` bytes, which is also `num`. If the stream ends first, even before the first
 * byte, the read fails with UV_EOF and the bytes stay in the stream. Between two messages,
 * ac_readable() or ac_next_request() shows a clean end.
 */
AC_API AC_MUST_USE ac_task_t *ac_read_exactly(ac_stream_t *stream, void *buffer, size_t size);

/**
 * Waits for the bytes up to and including a delimiter. `num` is how many, or 0 if the stream ends
 * before the first. If it ends after some, the read fails with UV_EOF and they stay in the stream.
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

/** ac_read_until(), but the end of the stream ends a frame too, as it does the last line of
 * a file. */
AC_API AC_MUST_USE ac_task_t *ac_read_until_or_end(ac_stream_t *stream, void *buffer, size_t size,
                                                   const void *delimiter, size_t delimiter_size);

/**
 * Discards the bytes up to and including a delimiter, or to the end of the stream, in constant
 * memory: the way past a frame that gave UV_EMSGSIZE. However it ends, `num` is how many.
 *
 * On cancel: those are gone, and another call skips the rest.
 */
AC_API AC_MUST_USE ac_task_t *ac_skip_until(ac_stream_t *stream, const void *delimiter,
                                            size_t delimiter_size);

/**
 * Waits until a byte or the end has come, and takes nothing. `num` is how many bytes wait in the
 * read buffer: 0 at the end. It counts as the one read.
 */
AC_API AC_MUST_USE ac_task_t *ac_readable(ac_stream_t *stream);

/**
 * Waits until the read buffer holds at least `least` bytes, and takes none. `num` is how many it
 * holds. If the stream ends first, it fails with UV_EOF and the bytes stay. It counts as the one
 * read. The buffer grows as bytes come, so a large `least` alone takes no memory.
 *
 * With ac_peek() and ac_consume() it feeds a parser with no copy.
 */
AC_API AC_MUST_USE ac_task_t *ac_fill(ac_stream_t *stream, size_t least);

/**
 * The bytes in the read buffer, which may be none. They are valid until the running step returns or
 * awaits, or anyone reads this stream. ac_consume() leaves them valid. To send them, use ac_put().
 * An ac_write() or an ac_writev() of them makes a copy.
 */
AC_API ac_chunk_t ac_peek(const ac_stream_t *stream);

/**
 * Takes `size` bytes off the front of the read buffer. If it holds fewer, or a read is waiting,
 * that is reported and nothing is taken.
 */
AC_API void ac_consume(ac_stream_t *stream, size_t size);

/**
 * ac_readable(), for a server between two requests. Once `draining` is cancelled it ends
 * AC_CANCELLED, unless a byte has come: an idle connection leaves at once, and a request that has
 * begun is finished. `draining` is borrowed, and may be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_next_request(ac_stream_t *stream, ac_token_t *draining);

/**
 * Waits until the peer's end or reset has arrived, even behind bytes that have not been read. Any
 * number may wait, beside a read too. On Windows it sees past 64 KiB of them at most,
 * and so it does for TLS's close_notify. For a file,
 * only a read can find the end.
 */
AC_API AC_MUST_USE ac_task_t *ac_hung_up(ac_stream_t *stream);

/**
 * Copies the bytes into the stream's write buffer: the fast way to send small messages. All that is
 * put goes out together before the loop next polls, and keeps the loop alive until it has. A put of
 * 8 KiB or more on a plain stream goes at once.
 *
 * The call copies. The task waits while that buffer holds its limit or more, and then adds the
 * whole message. `num` is its size. An error in sending comes with a later put, write, flush or
 * close. A message of over 1 GiB is UV_EMSGSIZE.
 *
 * On cancel: none of it is sent.
 */
AC_API AC_MUST_USE ac_task_t *ac_put(ac_stream_t *stream, const void *bytes, size_t size);

/**
 * ac_put() without waiting, for callback code and broadcasts.
 *
 * @return 0; UV_EAGAIN if there is no room although it has tried to send; or another libuv code.
 */
AC_API int ac_try_put(ac_stream_t *stream, const void *bytes, size_t size);

/** Waits until the kernel has all that was written or put before. On cancel: only the
 * wait stops. */
AC_API AC_MUST_USE ac_task_t *ac_flush(ac_stream_t *stream);

/** Sets the write buffer's limit: 64 KiB at first. With 0, a put waits until it is empty. */
AC_API void ac_set_outbox_limit(ac_stream_t *stream, size_t bytes);

/**
 * Writes all of `buffer`, which must last until the task has ended. It succeeds when the kernel has
 * it all. However it ends, `num` is exactly how many bytes the kernel took, or on TLS were sealed
 * in records. Small writes in one iteration of the loop share packets.
 *
 * On cancel: it stops at once. The `num` bytes cannot be withdrawn, and are still sent. If they are
 * only a part, every later write fails with UV_EPIPE, and puts behind it are dropped and reported,
 * since the peer would take them for the rest. Reading still works.
 */
AC_API AC_MUST_USE ac_task_t *ac_write(ac_stream_t *stream, const void *buffer, size_t size);

/** ac_write() of one message from several buffers. The array is copied. */
AC_API AC_MUST_USE ac_task_t *ac_writev(ac_stream_t *stream, const uv_buf_t *buffers, size_t count);

/** ac_write() of a copy, for a buffer on the stack or one that is about to change. */
AC_API AC_MUST_USE ac_task_t *ac_write_copy(ac_stream_t *stream, const void *buffer, size_t size);

/**
 * Ends the writing side: the peer of a socket or a pipe reads the end of the stream. It fails with
 * UV_EPIPE after a partly written message, or if it was waiting behind a copy that stopped early.
 * A two-way pipe of Windows has no half to end: UV_ENOTSUP.
 *
 * On cancel: if it is still behind a write or a put, it does not happen.
 */
AC_API AC_MUST_USE ac_task_t *ac_write_end(ac_stream_t *stream);

/** The limit of an ac_copy() that has none. */
#define AC_TO_END UINT64_MAX

/**
 * Copies `limit` bytes, or to the end of `from` if that comes first. It is the one read of `from`,
 * and one write of `to`, which it does not end. However it ends, `num` is how many were sent. It
 * splices between sockets where that is faster, and holds no buffer while nothing comes.
 *
 * On cancel: the bytes that were not sent are still in `from`, and `to` can go on. Until something
 * new is written to it, its close is not clean. The same holds if `from` fails.
 */
AC_API AC_MUST_USE ac_task_t *ac_copy(ac_stream_t *from, ac_stream_t *to, uint64_t limit);

/**
 * Says that nobody rewrites a file in place, so that ac_copy() may send it with sendfile. That is
 * faster, but the peer gets whatever the file holds when the bytes leave the kernel, which may be
 * after the copy has ended. Replacing the file by a rename is safe.
 *
 * @return 0, or UV_EINVAL if `stream` is not that of a file.
 */
AC_API int ac_allow_sendfile(ac_stream_t *stream);

/**
 * Copies both ways, and passes on each end. `num` is how many bytes went, in all. When one
 * direction breaks, what the other side had sent is still passed on, and then it fails.
 *
 * A direction that fails, that any deadline stops, or that is cancelled once it has carried bytes,
 * is a copy that stopped early. So its close is not clean, and a part cannot pass for the whole.
 */
AC_API AC_MUST_USE ac_task_t *ac_relay(ac_stream_t *a, ac_stream_t *b);

/**
 * Makes the close of a TCP stream a reset, which drops what is unsent, so that the peer cannot
 * take a broken transfer for a whole one. A pipe just closes.
 */
AC_API void ac_reset_on_close(ac_stream_t *stream);

/**
 * The limits of lingering, in real time. A zero stands for the default. At a limit the stream
 * closes plainly if the kernel has everything. Otherwise the close is not clean, and lost puts are
 * reported. A peer counts as still sending until it has been quiet for a second. Files have no
 * limits.
 */
typedef struct {
  int64_t idle_ms;    /**< How long the peer may take nothing. Default 10,000. */
  int64_t total_ms;   /**< How long it may take in all. Default 30,000. */
  size_t max_streams; /**< How many may linger. The oldest makes room. Default 1,024. */
  void *reserved[4];  /**< Leave zero. */
} ac_linger_options_t;

/** Sets the limits for a loop's later closes. Returns 0, UV_EINVAL or UV_ENOMEM. */
AC_API int ac_set_lingering(ac_loop_t *loop, const ac_linger_options_t *options);

/** Makes the closes that linger now end within `ms`. ac_with_shutdown() calls it. */
AC_API void ac_hurry_lingering(ac_loop_t *loop, int64_t ms);

AC_END_DECLS

#endif
