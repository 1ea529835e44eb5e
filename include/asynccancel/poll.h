/**
 * @file
 * Waiting on a descriptor that another library reads and writes.
 */
#ifndef ASYNCCANCEL_POLL_H
#define ASYNCCANCEL_POLL_H

#include "base.h"

AC_BEGIN_DECLS

/** Watches one descriptor. It is an I/O object: see io.h. */
typedef struct ac_poll ac_poll_t;

/**
 * Watches a socket, or on Unix also a pipe, and makes it non-blocking. Make only one poll for each
 * descriptor, and close or stop it before you close the descriptor. Returns 0 or a libuv code.
 */
AC_API int ac_poll_open(ac_loop_t *loop, uv_os_sock_t descriptor, ac_poll_t **poll);

/**
 * Waits for any of `events`, such as UV_READABLE. `num` is the events that occurred, but a read or
 * a write can still find nothing to do. An error on the descriptor counts as all the events, so
 * that its owner goes on to find the cause. On cancel: only the waiting stops.
 */
AC_API AC_MUST_USE ac_task_t *ac_poll_wait(ac_poll_t *poll, int events);

AC_END_DECLS

#endif
