/**
 * @file
 * Looking up names, connecting, accepting, and UDP.
 *
 * A host is a name, an IPv4 address or an IPv6 address. An IPv6 address can have brackets and a
 * zone, and an unknown zone fails with UV_ENODEV. TCP streams have Nagle's algorithm turned off.
 */
#ifndef ASYNCCANCEL_NET_H
#define ASYNCCANCEL_NET_H

#include "base.h"

AC_BEGIN_DECLS

/** A listening socket. It is an I/O object: see io.h. */
typedef struct ac_listener ac_listener_t;

/** A UDP socket. It is an I/O object: see io.h. */
typedef struct ac_udp ac_udp_t;

/** The addresses of a host, in the order in which the resolver gave them. */
typedef struct {
  size_t count;                /**< At least 1. */
  struct sockaddr_storage *at; /**< The addresses, each with its port. */
} ac_addresses_t;

/**
 * Looks up a host. The value is an owned ac_addresses_t. After ac_take(), free it with ac_free().
 *
 * Each name is looked up on a thread of its own, so a lookup that hangs delays nothing else.
 * Lookups of the same name at the same time share a thread. A process looks up at most 64 names at
 * once, and further ones wait. A numeric address needs no thread.
 *
 * On cancel: it ends at once, and the answer is freed when it comes.
 */
AC_API AC_MUST_USE ac_task_t *ac_resolve(ac_loop_t *loop, const char *host, int port);

/**
 * Connects to a host. The value is an owned ac_stream_t.
 *
 * The host's addresses are tried 250 ms apart, alternating between IPv6 and IPv4, and the first to
 * connect wins (Happy Eyeballs, RFC 8305). If they all fail, you get the most useful error. The
 * order is a refused connection, a timeout, a missing route, and an unsupported address family.
 *
 * On cancel: it ends once its sockets have closed. The server may still have seen a connection.
 */
AC_API AC_MUST_USE ac_task_t *ac_tcp_connect(ac_loop_t *loop, const char *host, int port);

/**
 * Like ac_tcp_connect(), for addresses that the program has already looked up. A proxy can check
 * the addresses first, and be sure that it connects to no others.
 *
 * @param loop       The loop to run on.
 * @param addresses  Copied. There must be at least one, and each must be IPv4 or IPv6.
 * @param source     Copied. It is the local address to connect from, usually with port 0. Addresses
 *                   of the other family then fail with UV_EAFNOSUPPORT. If it is NULL, the system
 *                   chooses.
 */
AC_API AC_MUST_USE ac_task_t *ac_tcp_connect_to(ac_loop_t *loop, const ac_addresses_t *addresses,
                                                const struct sockaddr *source);

/**
 * Like ac_tcp_connect(), for a Unix socket or a named pipe. If the server is busy, it waits on
 * Linux and Windows. macOS and FreeBSD refuse the connection.
 */
AC_API AC_MUST_USE ac_task_t *ac_pipe_connect(ac_loop_t *loop, const char *path);

/**
 * Listens on a numeric address, or on "localhost", which means 127.0.0.1. Port 0 picks a free port,
 * which ac_io_port() returns.
 *
 * Accepted connections have TCP keep-alive, so that a peer that has vanished is noticed. The first
 * probe is sent after 15 s of silence, and up to 9 probes are sent, 15 s apart. To turn that off,
 * call `uv_tcp_keepalive((uv_tcp_t *)ac_io_handle(listener), 0, 0)`.
 *
 * @return 0 or a libuv code.
 */
AC_API int ac_tcp_listen(ac_loop_t *loop, const char *ip, int port, ac_listener_t **listener);

/**
 * Like ac_tcp_listen(), but other loops, and other processes of the same user, can call this for
 * the same port (SO_REUSEPORT). Linux and FreeBSD spread the connections among them. On Windows it
 * returns UV_ENOTSUP.
 */
AC_API int ac_tcp_listen_shared(ac_loop_t *loop, const char *ip, int port,
                                ac_listener_t **listener);

/**
 * Listens on a Unix socket or a named pipe. Closing the listener removes the socket's file, unless
 * another file has taken its place.
 *
 * On Linux it replaces a socket file on which nobody listens, such as one that a crash left behind.
 * If two servers can start on one path at the same instant, they need a lock of their own.
 *
 * @return 0 or a libuv code.
 */
AC_API int ac_pipe_listen(ac_loop_t *loop, const char *path, ac_listener_t **listener);

/**
 * Listens on a TCP handle or a pipe that the program has bound. Closing the listener closes `uv`,
 * and then calls `closed` if that is set.
 *
 * @return 0 or a libuv code. UV_EBUSY means that `uv` is already listening or wrapped. On failure
 *         the program still owns `uv`.
 */
AC_API int ac_listener_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed,
                            ac_listener_t **listener);

/**
 * Waits for a connection on `listener`, which is borrowed. The value is an owned ac_stream_t.
 *
 * While no task is accepting, connections queue in the kernel. They also queue there if the process
 * runs out of descriptors. That is reported once, and the task waits until a descriptor is free.
 *
 * On cancel: no connection is lost.
 */
AC_API AC_MUST_USE ac_task_t *ac_accept(ac_listener_t *listener);

/** Opens a UDP socket. The address is as for ac_tcp_listen(). Returns 0 or a libuv code. */
AC_API int ac_udp_open(ac_loop_t *loop, const char *ip, int port, ac_udp_t **udp);

/**
 * Sends one datagram. On cancel: a send that has started cannot be interrupted.
 *
 * @param udp     Borrowed.
 * @param buffer  Borrowed until the task has ended.
 * @param size    The size of the datagram, which is also `num`.
 * @param to      Copied. Pass NULL if the socket has been connected with uv_udp_connect().
 */
AC_API AC_MUST_USE ac_task_t *ac_udp_send(ac_udp_t *udp, const void *buffer, size_t size,
                                          const struct sockaddr *to);

/**
 * Waits for one datagram. `num` is its size, which can be 0. If it does not fit, it is truncated,
 * and the task fails with UV_EMSGSIZE. On cancel: no datagram is lost.
 *
 * Datagrams are received in batches, so up to about 300 can wait in the library's own queue.
 *
 * @param udp     Borrowed.
 * @param buffer  Borrowed until the task has ended.
 * @param size    At least 1.
 * @param from    Receives the sender's address. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_udp_receive(ac_udp_t *udp, void *buffer, size_t size,
                                             struct sockaddr_storage *from);

AC_END_DECLS

#endif
