/**
 * @file
 * Looking up names, connecting, accepting, and UDP.
 *
 * A host is a name, or an IPv4 or IPv6 number, the last with or without brackets and a zone. An
 * unknown zone is UV_ENODEV. TCP streams have Nagle's delay turned off.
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
 * Looks up a host. The value is an owned ac_addresses_t: after ac_take(), free it with ac_free().
 *
 * A name gets a thread of its own, which equal lookups share, so one that hangs holds up nothing
 * else. A process looks up 64 names at once, and further ones wait. A number needs no thread.
 *
 * On cancel: it ends at once, and the late answer is freed.
 */
AC_API AC_MUST_USE ac_task_t *ac_resolve(ac_loop_t *loop, const char *host, int port);

/**
 * Connects to a host. The value is an owned ac_stream_t. The addresses are tried 250 ms apart,
 * IPv6 and IPv4 in turn, and the first to connect wins (Happy Eyeballs, RFC 8305). If all fail, the
 * error is the one that tells most: a refusal before a timeout, a missing route, and a missing
 * family.
 *
 * On cancel: it ends once its sockets are closed. The server may still have seen a connection.
 */
AC_API AC_MUST_USE ac_task_t *ac_tcp_connect(ac_loop_t *loop, const char *host, int port);

/**
 * ac_tcp_connect() to addresses that the program has resolved already, so that a proxy can check
 * them first and be sure that it connects to no others.
 *
 * @param loop       The loop to run on.
 * @param addresses  Copied. At least one, and each is IPv4 or IPv6.
 * @param source     Copied. The local address to connect from, usually with port 0. Addresses of
 *                   the other family then fail with UV_EAFNOSUPPORT. NULL lets the system choose.
 */
AC_API AC_MUST_USE ac_task_t *ac_tcp_connect_to(ac_loop_t *loop, const ac_addresses_t *addresses,
                                                const struct sockaddr *source);

/** Connects to a Unix socket or a named pipe, as ac_tcp_connect() does. On Linux and Windows a busy
 * one is waited for. macOS and FreeBSD refuse the connection. */
AC_API AC_MUST_USE ac_task_t *ac_pipe_connect(ac_loop_t *loop, const char *path);

/**
 * Listens on an address that is a number, or "localhost" for 127.0.0.1. Port 0 picks a free one:
 * see ac_io_port().
 *
 * Its connections have TCP keep-alive, so that a peer that has vanished is noticed: the first probe
 * goes after 15 s of silence, and up to 9 go 15 s apart. To turn that off, call
 * `uv_tcp_keepalive((uv_tcp_t *)ac_io_handle(listener), 0, 0)`.
 *
 * @return 0 or a libuv code.
 */
AC_API int ac_tcp_listen(ac_loop_t *loop, const char *ip, int port, ac_listener_t **listener);

/**
 * ac_tcp_listen(), but other loops and processes of the same user can listen on the port in this
 * way too (SO_REUSEPORT). Linux and FreeBSD spread the connections among them. Windows: UV_ENOTSUP.
 */
AC_API int ac_tcp_listen_shared(ac_loop_t *loop, const char *ip, int port,
                                ac_listener_t **listener);

/**
 * Listens on a Unix socket or a named pipe. Closing removes the socket's file, unless another has
 * taken its place. On Linux it takes over a socket file on which nobody listens, as a crash leaves
 * one. Two servers that start on one path at the same instant need a lock of their own. Returns 0
 * or a libuv code.
 */
AC_API int ac_pipe_listen(ac_loop_t *loop, const char *path, ac_listener_t **listener);

/**
 * Listens on a TCP handle or a pipe that the program has bound. Closing the listener closes `uv`,
 * and then calls `closed` unless that is NULL.
 *
 * @return 0, UV_EBUSY if it listens or is wrapped already, or another libuv code. On failure `uv`
 * is still the program's.
 */
AC_API int ac_listener_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed,
                            ac_listener_t **listener);

/**
 * Waits for a connection, borrowing `listener`. The value is an owned ac_stream_t. While nothing
 * waits, connections queue in the kernel. They do so too while descriptors have run out: that is
 * reported once, and the accept waits until it has passed.
 *
 * On cancel: no connection is lost.
 */
AC_API AC_MUST_USE ac_task_t *ac_accept(ac_listener_t *listener);

/** Binds a UDP socket to an address, as ac_tcp_listen() does. Returns 0 or a libuv code. */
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
 * They are received in batches, so up to 300 or so wait in the socket's own queue.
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
