/**
 * @file
 * What all I/O objects share: streams, listeners, UDP sockets, processes, signals and polls.
 *
 * An object is counted: each operation on it borrows it and takes its own reference. It closes
 * when the last reference goes, when ac_io_close() is awaited, or when the loop closes. After
 * that, operations fail with UV_EBADF. An object that nothing waits on does not keep the loop
 * alive. A function that makes one through a pointer sets it to NULL on failure. One that is a
 * task's value is released with ac_io_unref() after ac_take().
 *
 * In C, these functions do not compile for a pointer to anything else.
 */
#ifndef ASYNCCANCEL_IO_H
#define ASYNCCANCEL_IO_H

#include "base.h"

AC_BEGIN_DECLS

/** Returns a second handle to an I/O object. */
AC_API void *ac_io_ref(void *object);

/** Releases a handle. NULL is fine. It fits ac_defer(): `ac_defer(task, ac_io_unref, stream)`. */
AC_API void ac_io_unref(void *object);

/**
 * Closes `object`, which is consumed, whoever else holds it, and waits until it is closed.
 * Operations that are waiting on it fail with UV_EBADF. It must not be NULL, so a cleanup that may
 * run before the object exists has to check.
 *
 * For a stream, it waits until the kernel has what was put, and fails if some of that is lost. The
 * rest of the close lingers in the background: see stream.h.
 *
 * On cancel: the close goes on, and only the wait for a stream's puts stops. If the task never
 * begins, it only releases the handle.
 */
AC_API AC_MUST_USE ac_task_t *ac_io_close(void *object);

/**
 * Begins to close `object`, which is borrowed, for callback code that cannot await. Its operations
 * fail with UV_EBADF, and from here on it does not touch a descriptor or handle that it borrowed.
 */
AC_API void ac_io_stop(void *object);

/**
 * The libuv handle underneath, borrowed, to set options or read addresses. Do not start, stop or
 * close it. Its `data` is the program's to use. A stream on another gives that one's handle. A file
 * and an in-memory stream give NULL.
 */
AC_API uv_handle_t *ac_io_handle(const void *object);

/** The loop of an I/O object. Both are borrowed. */
AC_API ac_loop_t *ac_io_loop(const void *object);

/** How many I/O objects of a loop have not finished closing, in constant time. */
AC_API size_t ac_io_count(ac_loop_t *loop);

/**
 * The address of the peer of a TCP stream, of a stream that is layered on one, or of a connected
 * UDP socket. A stream that was accepted or connected keeps it, also after a reset or a close.
 *
 * @return 0; UV_ENOTSUP for another kind of object; or another libuv code.
 */
AC_API int ac_io_peer_address(const void *object, struct sockaddr_storage *address);

/** The local address of a TCP stream, a TCP listener or a UDP socket. Returns 0 or a libuv code. */
AC_API int ac_io_local_address(const void *object, struct sockaddr_storage *address);

/** The local port of a TCP stream, TCP listener or UDP socket; else a libuv code. */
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
