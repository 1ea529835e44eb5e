/**
 * @file
 * Reading and writing connections, pipes, terminals and files.
 *
 * **Reading.** A read borrows your buffer until its task has ended. Only one read can wait on a
 * stream at a time, and a second fails with UV_EALREADY. A read that is cancelled, or that loses a
 * race, loses no data. The bytes that had arrived stay in the stream's read buffer for the next
 * read, even if they are half a frame. That buffer holds at most the frame that was asked for, plus
 * 256 KiB. An error on a socket is never taken for the end of the stream.
 *
 * **Writing.** Writes, puts and copies are sent in the order in which their tasks started. The peer
 * gets only bytes that the program gave, as they were when the operation took them. No operation
 * blocks the loop. If the peer has gone, you get an error, and never SIGPIPE. After the first
 * error, every write fails with UV_EPIPE.
 *
 * **Closing.** Once a write or a put has succeeded, its bytes reach a peer that keeps reading. If
 * bytes are still on their way, or the peer is still sending, the close *lingers*: it finishes in
 * the background, within the limits of ac_set_lingering(). ac_loop_close() waits for that. A close
 * does not linger after ac_reset_on_close(), in an aborted task, or on a borrowed libuv handle. If
 * bytes that were put are lost, and no task has been given the error, the loss is reported.
 *
 * **A clean end means that the data is complete.** A close is not clean after a partly written
 * message. It is also not clean after a copy or a relay that stopped early, unless something has
 * been written since. In those cases the stream first sends the bytes of the operations that
 * succeeded. Then TCP resets the connection, and TLS leaves out its close_notify. Other transports
 * have no way to tell the peer.
 *
 * A task that is cancelled between two complete writes still closes its stream cleanly. If the two
 * belong together, send them with one ac_writev(), or call ac_reset_on_close() in a cleanup.
 */
#ifndef ASYNCCANCEL_STREAM_H
#define ASYNCCANCEL_STREAM_H

#include "token.h"

AC_BEGIN_DECLS

/** A connection, a pipe, a terminal or a file. It is an I/O object: see io.h. */
typedef struct ac_stream ac_stream_t;

/** Bytes that have been read. */
typedef struct {
  char *data;  /**< The bytes, with no terminator. */
  size_t size; /**< Their number. From ac_read_chunk(), 0 means the end of the stream. */
} ac_chunk_t;

/**
 * Makes a stream from any kind of descriptor, such as standard input, a file, a pipe or a socket.
 *
 * Other processes may share the descriptor. So the stream leaves its blocking mode as it is, and
 * closing the stream neither shuts it down nor discards its input. Descriptors 0 to 2 are never
 * closed.
 *
 * @param loop        The loop to run on.
 * @param descriptor  On success the stream owns it. On failure the program still does.
 * @param stream      Set to the stream.
 * @return 0 or a libuv code.
 */
AC_API int ac_stream_open(ac_loop_t *loop, uv_file descriptor, ac_stream_t **stream);

/**
 * Makes a stream from one of the program's libuv handles. The handle's `data` field is left alone.
 * The stream may read ahead, and those bytes are lost when it closes, unless you use
 * ac_stream_unwrap().
 *
 * The program can go on calling uv_write() on the handle. To keep the order, a put on such a stream
 * is sent at once. If the peer is slow, libuv may queue a uv_write() while the stream still has
 * earlier bytes to send. The two would then change places, so the stream fails with UV_EBUSY. To
 * rule that out, await ac_flush() before you go back to uv_write().
 *
 * @param loop    The loop that runs on the uv loop of `uv`.
 * @param uv      A connected TCP handle, a pipe or a TTY.
 * @param closed  If it is set, closing the stream closes `uv`, and then calls this. If it is NULL,
 *                `uv` is only borrowed and stays open. Do not close it before ac_io_stop() or
 *                ac_io_close().
 * @param stream  Set to the stream.
 * @return 0 or a libuv code. UV_EBUSY means that `uv` is being read, or already belongs to an I/O
 *         object. UV_ENOTSUP means that it is a file: use ac_stream_open(). On failure the program
 *         still owns `uv`.
 */
AC_API int ac_stream_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed,
                          ac_stream_t **stream);

/**
 * Like ac_stream_wrap(), for a borrowed handle that your callbacks go on reading. The stream can
 * only write, and its reads fail with UV_EBUSY. On Windows it returns UV_ENOTSUP.
 */
AC_API int ac_stream_wrap_output(ac_loop_t *loop, uv_stream_t *uv, ac_stream_t **stream);

/**
 * Gives the handle of a wrapped stream back to callback code. It waits until the bytes that were
 * put have been sent, and then stops the stream, which is borrowed. The handle stays open, and
 * `closed` is never called. The value is an owned ac_chunk_t, with the bytes that the stream had
 * read ahead.
 *
 * It fails with UV_EBUSY while a task or a layer is using the stream, with UV_EINVAL if the stream
 * does not wrap a handle, and with UV_ENOTSUP on Windows. After a failure or a cancel, the stream
 * is unchanged.
 */
AC_API AC_MUST_USE ac_task_t *ac_stream_unwrap(ac_stream_t *stream);

/**
 * Makes two streams that are connected in memory. Use them in tests, or between two tasks that
 * speak a protocol. Each direction buffers 64 KiB. They work in virtual time, and never reset.
 *
 * @return 0, UV_EINVAL or UV_ENOMEM.
 */
AC_API int ac_stream_pair(ac_loop_t *loop, ac_stream_t *ends[2]);

/**
 * Reads up to `size` bytes. `num` is the number of bytes, or 0 at the end of the stream. A `size`
 * of 0 fails with UV_EINVAL.
 */
AC_API AC_MUST_USE ac_task_t *ac_read(ac_stream_t *stream, void *buffer, size_t size);

/**
 * Like ac_read(), but it does not wait.
 *
 * @return The number of bytes, 0 at the end of the stream, UV_EAGAIN if no byte has arrived, or
 *         another libuv code.
 */
AC_API ssize_t ac_try_read(ac_stream_t *stream, void *buffer, size_t size);

/**
 * Reads the bytes that have arrived, or waits for some. It needs no buffer while it waits, which
 * saves memory with many idle connections. The value is an owned ac_chunk_t. After ac_take(), free
 * it with ac_free().
 */
AC_API AC_MUST_USE ac_task_t *ac_read_chunk(ac_stream_t *stream);

/**
 * Reads exactly `size` bytes, and `num` is `size`. If the stream ends first, even before the first
 * byte, it fails with UV_EOF, and the bytes stay in the stream. To find a clean end between two
 * messages, await ac_readable() or ac_next_request() first.
 */
AC_API AC_MUST_USE ac_task_t *ac_read_exactly(ac_stream_t *stream, void *buffer, size_t size);

/**
 * Reads a frame: the bytes up to and including a delimiter. `num` is their number, or 0 if the
 * stream ends before the first byte. If the stream ends inside a frame, it fails with UV_EOF, and
 * the bytes stay in the stream.
 *
 * @param stream          Borrowed.
 * @param buffer          Receives the frame, with no terminator.
 * @param size            The size of `buffer`. If the frame is longer, the read fails with
 *                        UV_EMSGSIZE, and the bytes stay in the stream.
 * @param delimiter       Copied.
 * @param delimiter_size  At least 1.
 */
AC_API AC_MUST_USE ac_task_t *ac_read_until(ac_stream_t *stream, void *buffer, size_t size,
                                            const void *delimiter, size_t delimiter_size);

/**
 * Like ac_read_until(), but the end of the stream also ends a frame. Use it for a file whose last
 * line may have no newline.
 */
AC_API AC_MUST_USE ac_task_t *ac_read_until_or_end(ac_stream_t *stream, void *buffer, size_t size,
                                                   const void *delimiter, size_t delimiter_size);

/**
 * Discards the bytes up to and including a delimiter, or up to the end of the stream, in constant
 * memory. Use it to get past a frame that failed with UV_EMSGSIZE. Whatever the result, `num` is
 * the number of bytes that it discarded.
 *
 * On cancel: those bytes are gone, and another call skips the rest.
 */
AC_API AC_MUST_USE ac_task_t *ac_skip_until(ac_stream_t *stream, const void *delimiter,
                                            size_t delimiter_size);

/**
 * Waits until a byte has arrived or the stream has ended, and consumes nothing. `num` is the number
 * of bytes in the read buffer, or 0 at the end. It counts as the stream's one waiting read.
 */
AC_API AC_MUST_USE ac_task_t *ac_readable(ac_stream_t *stream);

/**
 * Like ac_readable(), for a server that waits between two requests. If `draining` is cancelled and
 * no byte has arrived, it ends with AC_CANCELLED. So at a shutdown an idle connection ends at once,
 * and a request that has begun is finished. `draining` is borrowed, and may be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_next_request(ac_stream_t *stream, ac_token_t *draining);

/**
 * Waits until the read buffer holds at least `least` bytes, and consumes none. `num` is the number
 * that it holds. If the stream ends first, it fails with UV_EOF, and the bytes stay. It counts as
 * the stream's one waiting read. The buffer grows only as bytes arrive, so a large `least` takes no
 * memory by itself.
 *
 * Use it with ac_peek() and ac_consume() to feed a parser without a copy.
 */
AC_API AC_MUST_USE ac_task_t *ac_fill(ac_stream_t *stream, size_t least);

/**
 * Returns the bytes in the read buffer, which may be empty. They are valid until the running step
 * returns or awaits, or until anything reads from this stream. ac_consume() does not invalidate
 * them. To send them, use ac_put(). If you pass them to ac_write() or ac_writev(), that makes a
 * copy.
 */
AC_API ac_chunk_t ac_peek(const ac_stream_t *stream);

/**
 * Removes `size` bytes from the front of the read buffer. If it holds fewer, or a read is waiting,
 * the misuse is reported and nothing is removed.
 */
AC_API void ac_consume(ac_stream_t *stream, size_t size);

/**
 * Waits until the peer has ended or reset the connection, even if unread bytes come before that.
 * Any number of tasks can wait, and a read can wait at the same time.
 *
 * On Windows, and for the close_notify of TLS, it can see past at most 64 KiB of unread bytes. The
 * end of a file can only be found by reading.
 */
AC_API AC_MUST_USE ac_task_t *ac_hung_up(ac_stream_t *stream);

/**
 * Copies a message into the stream's write buffer. This is the fast way to send small messages,
 * because everything that is put is sent together, before the loop next polls. The bytes keep the
 * loop alive until they are sent. A put of 8 KiB or more is sent at once, unless the stream has
 * layers.
 *
 * The call itself copies the bytes, so they can be on the stack. The task waits while the write
 * buffer is at its limit, and then adds the complete message. `num` is its size. If sending fails,
 * a later put, write, flush or close gets the error. A message of more than 1 GiB fails with
 * UV_EMSGSIZE.
 *
 * On cancel: none of the message is sent.
 */
AC_API AC_MUST_USE ac_task_t *ac_put(ac_stream_t *stream, const void *bytes, size_t size);

/**
 * Like ac_put(), but it does not wait. It is for callback code and for broadcasts.
 *
 * @return 0, UV_EAGAIN if the write buffer is still full after an attempt to send it, or another
 *         libuv code.
 */
AC_API int ac_try_put(ac_stream_t *stream, const void *bytes, size_t size);

/**
 * Waits until the kernel has everything that was written or put before. On cancel: only the waiting
 * stops.
 */
AC_API AC_MUST_USE ac_task_t *ac_flush(ac_stream_t *stream);

/**
 * Sets the limit of the write buffer, which is 64 KiB by default. With a limit of 0, a put waits
 * until the buffer is empty.
 */
AC_API void ac_set_outbox_limit(ac_stream_t *stream, size_t bytes);

/**
 * Writes all of `buffer`, which is borrowed until the task has ended. It succeeds when the kernel
 * has every byte. Whatever the result, `num` is exactly the number of bytes that the kernel took,
 * or that TLS encrypted. Small writes in one loop iteration share packets.
 *
 * On cancel: it stops at once. The first `num` bytes cannot be taken back, and are still sent. If
 * they are only part of the message, the peer would take any further bytes for the rest of it. So
 * every later write fails with UV_EPIPE, and puts that were queued behind it are dropped and
 * reported. Reading still works.
 */
AC_API AC_MUST_USE ac_task_t *ac_write(ac_stream_t *stream, const void *buffer, size_t size);

/** Like ac_write(), for one message in several buffers. The array is copied. */
AC_API AC_MUST_USE ac_task_t *ac_writev(ac_stream_t *stream, const uv_buf_t *buffers, size_t count);

/**
 * Like ac_write(), but it copies the bytes. Use it for a buffer that is on the stack or is about to
 * change.
 */
AC_API AC_MUST_USE ac_task_t *ac_write_copy(ac_stream_t *stream, const void *buffer, size_t size);

/**
 * Ends the writing side, so that the peer of a socket or a pipe reads the end of the stream.
 *
 * It fails with UV_EPIPE after a partly written message, or if it was queued behind a copy that
 * stopped early. On Windows, one direction of a two-way pipe cannot be ended, and it fails with
 * UV_ENOTSUP.
 *
 * On cancel: if it is still queued behind a write or a put, the writing side stays open.
 */
AC_API AC_MUST_USE ac_task_t *ac_write_end(ac_stream_t *stream);

/** Pass this as the limit of ac_copy() to copy everything. */
#define AC_TO_END UINT64_MAX

/**
 * Copies `limit` bytes, or up to the end of `from` if that comes first. It counts as the one
 * waiting read of `from`, and as one write to `to`. It does not end `to`. Whatever the result,
 * `num` is the number of bytes that were sent.
 *
 * Between two sockets it uses splice where that is faster. The copy
 * holds no buffer while it waits for bytes.
 *
 * On cancel, or if `from` fails: the bytes that were not sent stay in `from`, and `to` can still be
 * used. But until something new is written to `to`, its close is not clean.
 */
AC_API AC_MUST_USE ac_task_t *ac_copy(ac_stream_t *from, ac_stream_t *to, uint64_t limit);

/**
 * Promises that nobody rewrites this file in place, so that ac_copy() may send it with sendfile.
 * That is faster. But the peer gets whatever the file holds when the bytes leave the kernel, which
 * can be after the copy has ended. It is safe to replace the file by a rename.
 *
 * @return 0, or UV_EINVAL if `stream` is not a file.
 */
AC_API int ac_allow_sendfile(ac_stream_t *stream);

/**
 * Copies in both directions, and passes on the end of each. `num` is the total number of bytes. If
 * one direction breaks, the relay first passes on what the other side had sent, and then fails.
 *
 * A direction counts as a copy that stopped early if it fails, if any deadline stops it, or if it
 * is cancelled after it has carried bytes. The close is then not clean, so the peer cannot take
 * part of the data for all of it.
 */
AC_API AC_MUST_USE ac_task_t *ac_relay(ac_stream_t *a, ac_stream_t *b);

/**
 * Makes a TCP stream reset the connection when it closes, which discards the bytes that have not
 * been sent. The peer then cannot take a broken transfer for a complete one. A pipe just closes.
 */
AC_API void ac_reset_on_close(ac_stream_t *stream);

/**
 * The limits of a lingering close, in real time. Zero selects a field's default.
 *
 * When a limit is reached, the stream closes normally if the kernel has all its bytes. Otherwise
 * the close is not clean, and lost puts are reported. A peer counts as still sending until it has
 * been silent for a second. The close of a file has no limits.
 */
typedef struct {
  int64_t idle_ms;    /**< How long the peer may go without receiving a byte. Default 10,000. */
  int64_t total_ms;   /**< How long the close may take in all. Default 30,000. */
  size_t max_streams; /**< How many may linger. Beyond that the oldest closes. Default 1,024. */
  void *reserved[4];  /**< Leave this zero. */
} ac_linger_options_t;

/** Sets the limits for the loop's later closes. Returns 0, UV_EINVAL or UV_ENOMEM. */
AC_API int ac_set_lingering(ac_loop_t *loop, const ac_linger_options_t *options);

/** Makes the closes that are lingering now end within `ms`. ac_with_shutdown() calls this. */
AC_API void ac_hurry_lingering(ac_loop_t *loop, int64_t ms);

AC_END_DECLS

#endif
