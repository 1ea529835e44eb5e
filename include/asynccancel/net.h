/**
 * @file
 * Looking up names, connecting, accepting, and UDP.
 *
 * A host is a name, or an IPv4 or IPv6 number, the last with or without brackets. TCP streams have
 * Nagle's delay turned off.
 */
#ifndef ASYNCCANCEL_NET_H
#define ASYNCCANCEL_NET_H

#include "base.h"

AC_BEGIN_DECLS

/** A listening socket: an I/O object, see io.h. */
typedef struct ac_listener ac_listener_t;

/** A UDP socket: an I/O object, see io.h. */
typedef struct ac_udp ac_udp_t;

/** The addresses of a host, in the resolver's order. */
typedef struct {
  size_t count;                /**< At least 1. */
  struct sockaddr_storage *at; /**< Each with its port. */
} ac_addresses_t;

/**
 * Looks up a host. The value is an owned ac_addresses_t. A number skips the thread pool.
 *
 * On cancel: it ends at once, and the late answer is freed. Closing the loop waits for that.
 */
AC_API AC_MUST_USE ac_task_t *ac_resolve(ac_loop_t *loop, const char *host, int port);

/**
 * Connects to a host. The value is an owned ac_stream_t. The addresses are tried 250 ms apart,
 * IPv6 and IPv4 in turn, and the first to connect wins (Happy Eyeballs, RFC 8305).
 *
 * On cancel: it ends once its sockets are closed. The server may still have seen a connection.
 */
AC_API AC_MUST_USE ac_task_t *ac_tcp_connect(ac_loop_t *loop, const char *host, int port);

/** Connects to a Unix socket or a named pipe, as ac_tcp_connect() does to a host. */
AC_API AC_MUST_USE ac_task_t *ac_pipe_connect(ac_loop_t *loop, const char *path);

/**
 * Listens on an address that is given as a number. Port 0 picks a free one: see ac_io_port().
 *
 * @return 0 or a libuv code.
 */
AC_API int ac_tcp_listen(ac_loop_t *loop, const char *ip, int port, ac_listener_t **listener);

/** Listens on a Unix socket, which closing removes, or a named pipe. Returns 0 or a libuv code. */
AC_API int ac_pipe_listen(ac_loop_t *loop, const char *path, ac_listener_t **listener);

/**
 * Listens on a TCP handle or a pipe that the program has bound. Closing the listener closes `uv`,
 * and then calls `closed` unless that is NULL.
 *
 * @return 0 or a libuv code. On failure `uv` is still the program's.
 */
AC_API int ac_listener_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed,
                            ac_listener_t **listener);

/**
 * Waits for a connection, borrowing `listener`. The value is an owned ac_stream_t. While nothing
 * waits, connections queue in the kernel. When descriptors run out, libuv closes those that queue,
 * and tells nobody.
 *
 * On cancel: no connection is lost.
 */
AC_API AC_MUST_USE ac_task_t *ac_accept(ac_listener_t *listener);

/** Binds a UDP socket to an address that is given as a number. Returns 0 or a libuv code. */
AC_API int ac_udp_open(ac_loop_t *loop, const char *ip, int port, ac_udp_t **udp);

/**
 * Sends one datagram. On cancel: once begun, it cannot be interrupted.
 *
 * @param udp     Borrowed.
 * @param buffer  Borrowed until the task has ended.
 * @param size    Its size, which becomes `num`.
 * @param to      Copied. NULL after uv_udp_connect().
 */
AC_API AC_MUST_USE ac_task_t *ac_udp_send(ac_udp_t *udp, const void *buffer, size_t size,
                                          const struct sockaddr *to);

/**
 * Waits for one datagram. `num` is its size, which may be 0. One that does not fit is cut, and
 * the task fails with UV_EMSGSIZE. On cancel: no datagram is lost.
 *
 * @param udp     Borrowed.
 * @param buffer  Borrowed until the task has ended.
 * @param size    At least 1.
 * @param from    Takes the sender's address. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_udp_receive(ac_udp_t *udp, void *buffer, size_t size,
                                             struct sockaddr_storage *from);

AC_END_DECLS

#endif
