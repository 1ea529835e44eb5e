/**
 * @file
 * What all I/O objects have in common. They are streams, listeners, UDP sockets, processes, signal
 * catchers and polls.
 *
 * An I/O object is reference-counted. Each operation borrows it, and takes a reference of its own.
 * The object closes when its last reference is released, when ac_io_close() is awaited, or when the
 * loop closes. After that, its operations fail with UV_EBADF. It keeps the loop alive only while
 * something waits on it.
 *
 * A function that returns an object through a pointer sets that to NULL on failure. If you get an
 * object from a result with ac_take(), release it with ac_io_unref().
 *
 * In C, a call of these functions does not compile if the pointer has another type.
 */
#ifndef ASYNCCANCEL_IO_H
#define ASYNCCANCEL_IO_H

#include "base.h"

AC_BEGIN_DECLS

/** Returns another reference to an I/O object. */
AC_API void *ac_io_ref(void *object);

/**
 * Releases a reference, and ignores NULL. It works as a cleanup: `ac_defer(task, ac_io_unref,
 * stream)`.
 */
AC_API void ac_io_unref(void *object);

/**
 * Closes `object`, even if others hold references to it, and waits until it has closed. Operations
 * that are waiting on it fail with UV_EBADF. The caller's reference is consumed. NULL aborts the
 * program, so a cleanup that can run before the object exists has to check for that.
 *
 * For a stream, it waits until the kernel has the bytes that were put, and fails if some are lost.
 * The rest of the close lingers in the background, as stream.h describes.
 *
 * On cancel: the close goes on, but the task no longer waits for the bytes that were put. If the
 * task never starts, it only releases the reference.
 */
AC_API AC_MUST_USE ac_task_t *ac_io_close(void *object);

/**
 * Starts to close `object`, which is borrowed. It is for callback code, which cannot await. The
 * object's operations fail with UV_EBADF. If the object had borrowed a descriptor or a libuv
 * handle, it does not touch that again.
 */
AC_API void ac_io_stop(void *object);

/**
 * Returns the object's libuv handle, which is borrowed, so that you can set options. Do not start,
 * stop or close it. Its `data` field is free for the program to use. A layered stream returns the
 * handle of its underlying stream. A file and an in-memory stream return NULL.
 */
AC_API uv_handle_t *ac_io_handle(const void *object);

/** Returns the loop of an I/O object. Both are borrowed. */
AC_API ac_loop_t *ac_io_loop(const void *object);

/** Returns the number of the loop's I/O objects that are open or closing, in constant time. */
AC_API size_t ac_io_count(ac_loop_t *loop);

/**
 * Gets the peer's address. It works for a TCP stream, a stream that is layered on one, and a
 * connected UDP socket. A stream that was accepted or connected remembers the address, even after a
 * reset or a close.
 *
 * @return 0, UV_ENOTSUP for another kind of object, or another libuv code.
 */
AC_API int ac_io_peer_address(const void *object, struct sockaddr_storage *address);

/**
 * Gets the local address of a TCP stream, a TCP listener or a UDP socket. Returns 0 or a libuv
 * code.
 */
AC_API int ac_io_local_address(const void *object, struct sockaddr_storage *address);

/** Returns the local port of a TCP stream, a TCP listener or a UDP socket, or a libuv code. */
AC_API int ac_io_port(const void *object);

/** @cond */
struct ac_stream;
struct ac_listener;
struct ac_udp;
struct ac_process;
struct ac_signal;
struct ac_poll;
#define AC_IO_TYPES_WITH(qualifier)                                     \
  qualifier struct ac_stream * : 0, qualifier struct ac_listener * : 0, \
      qualifier struct ac_udp * : 0, qualifier struct ac_process * : 0, \
      qualifier struct ac_signal * : 0, qualifier struct ac_poll * : 0
#define AC_IO_TYPES AC_IO_TYPES_WITH()
#define AC_CONST_IO_TYPES AC_IO_TYPES, AC_IO_TYPES_WITH(const), const void * : 0
#define ac_io_ref(...) ac_io_ref(AC_CHECKED(AC_IO_TYPES, __VA_ARGS__))
#define ac_io_unref(...) ac_io_unref(AC_CHECKED(AC_IO_TYPES, __VA_ARGS__))
#define ac_io_close(...) ac_io_close(AC_CHECKED(AC_IO_TYPES, __VA_ARGS__))
#define ac_io_stop(...) ac_io_stop(AC_CHECKED(AC_IO_TYPES, __VA_ARGS__))
#define ac_io_handle(...) ac_io_handle(AC_CHECKED(AC_CONST_IO_TYPES, __VA_ARGS__))
#define ac_io_loop(...) ac_io_loop(AC_CHECKED(AC_CONST_IO_TYPES, __VA_ARGS__))
#define ac_io_peer_address(object, ...) \
  ac_io_peer_address(AC_CHECKED(AC_CONST_IO_TYPES, object), __VA_ARGS__)
#define ac_io_local_address(object, ...) \
  ac_io_local_address(AC_CHECKED(AC_CONST_IO_TYPES, object), __VA_ARGS__)
#define ac_io_port(...) ac_io_port(AC_CHECKED(AC_CONST_IO_TYPES, __VA_ARGS__))
/** @endcond */

AC_END_DECLS

#endif
