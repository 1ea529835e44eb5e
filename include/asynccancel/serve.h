/**
 * @file
 * Making a server of a listener and a handler.
 */
#ifndef ASYNCCANCEL_SERVE_H
#define ASYNCCANCEL_SERVE_H

#include "net.h"
#include "stream.h"

AC_BEGIN_DECLS

/** What a handler is given. It may be copied. All of it is borrowed until the handler's task has
 * ended. */
typedef struct {
  ac_loop_t *loop; /**< The server's loop. */
  ac_stream_t
      *stream; /**< The connection. It closes after the task, unless you take an ac_io_ref(). */
  ac_token_t *draining; /**< From the options, for ac_next_request(). May be NULL. */
  void *data;           /**< As given to ac_serve(). */
} ac_client_t;

/** Returns the task that serves a client, which is consumed, or NULL to hang up. */
typedef ac_task_t *(*ac_handler_cb)(const ac_client_t *client);

/** Settings of ac_serve(). All zero is the default. */
typedef struct {
  /** How many are served at once. Further ones wait in the kernel. Default 10,000. */
  size_t max_connections;
  /** Its cancel stops the intake. The server takes its own reference. */
  ac_token_t *draining;
  /** Leave zero. */
  void *reserved[4];
} ac_serve_options_t;

/**
 * Accepts connections, and runs a handler's task for each. A task that fails is reported with its
 * client's address, and the others go on. While descriptors or memory have run out, new connections
 * wait.
 *
 * Once `draining` is cancelled it takes the connections that are queued, and closes the listener.
 * It serves those too, at most `max_connections` at once. The server ends AC_OK after its last
 * connection. ac_with_shutdown() puts a limit on that. On cancel: every handler is cancelled.
 *
 * @param listener  Consumed. It is closed when the intake stops, whoever else holds it.
 * @param handler   Called for each connection.
 * @param data      Passed on in each ac_client_t.
 * @param options   Copied. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_serve(ac_listener_t *listener, ac_handler_cb handler, void *data,
                                       const ac_serve_options_t *options);

/**
 * ac_serve() inside ac_with_shutdown(), as most servers want it. SIGINT or SIGTERM stops the intake
 * and cancels each client's `draining`. After `drain_ms`, or at a second signal, the handlers that
 * are left are cancelled. The other parameters are those of ac_serve(). If `options` has no token,
 * the server makes its own.
 */
AC_API AC_MUST_USE ac_task_t *ac_serve_until_signal(ac_listener_t *listener, ac_handler_cb handler,
                                                    void *data, int64_t drain_ms,
                                                    const ac_serve_options_t *options);

/**
 * What the server around `task` gives to its handlers, but with no `stream`; or NULL if there is no
 * such server. It is for layers, such as TLS, that wait for a client before the handler does.
 */
AC_API const ac_client_t *ac_server_of(const ac_task_t *task);

AC_END_DECLS

#endif
