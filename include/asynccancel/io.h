/**
 * @file
 * What all I/O objects share: streams, listeners, UDP sockets, processes, signals and polls.
 *
 * An object is counted: each operation on it borrows it and takes its own reference. It closes
 * when the last reference goes, when ac_io_close() is awaited, or when the loop closes. After
 * that, operations fail with UV_EBADF. An object that nothing waits on does not keep the loop
 * alive. A function that makes one through a pointer sets it to NULL on failure.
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
 * On cancel: it cannot be interrupted. If it never begins, it only releases the handle.
 */
AC_API AC_MUST_USE ac_task_t *ac_io_close(void *object);

/**
 * Begins to close `object`, which is borrowed, for callback code that cannot await. Its operations
 * fail with UV_EBADF, and from here on it does not touch a descriptor or handle that it borrowed.
 */
AC_API void ac_io_stop(void *object);

/**
 * The libuv handle underneath, borrowed, to set options or read addresses. Do not start, stop or
 * close it. Its `data` is the program's to use.
 */
AC_API uv_handle_t *ac_io_handle(const void *object);

/** The local port of a TCP stream, TCP listener or UDP socket; else a libuv code. */
AC_API int ac_io_port(const void *object);

AC_END_DECLS

#endif
