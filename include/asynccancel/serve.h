/**
 * @file
 * Making a server from a listener and a handler.
 */
#ifndef ASYNCCANCEL_SERVE_H
#define ASYNCCANCEL_SERVE_H

#include "net.h"
#include "stream.h"

AC_BEGIN_DECLS

/**
 * What a handler is given. You can copy the struct. Everything that it points to is borrowed until
 * the handler's task has ended.
 */
typedef struct {
  /** The server's loop. */
  ac_loop_t *loop;
  /** The connection. It closes when the task has ended, unless you call ac_io_ref(). */
  ac_stream_t *stream;
  /** The token that is cancelled when the server drains, for ac_next_request(). May be NULL. */
  ac_token_t *draining;
  /** The `data` that was given to ac_serve(). */
  void *data;
} ac_client_t;

/** Returns the task that serves a client, which is consumed, or NULL to close the connection. */
typedef ac_task_t *(*ac_handler_cb)(const ac_client_t *client);

/** The settings of ac_serve(). Zero is the default for every field. */
typedef struct {
  /** How many connections are served at once. Further ones wait in the kernel. Default 10,000. */
  size_t max_connections;
  /** When this token is cancelled, the server drains. The server takes its own reference. */
  ac_token_t *draining;
  /** Leave this zero. */
  void *reserved[4];
} ac_serve_options_t;

/**
 * Accepts connections, and runs the handler's task for each. If a task fails, that is reported with
 * the client's address, and the other tasks go on. While descriptors or memory have run out, new
 * connections wait. Only if there is not even memory for that pause does the server fail, with
 * UV_ENOMEM.
 *
 * When `draining` is cancelled, the server *drains*. It accepts the connections that are queued in
 * the kernel, and closes the listener. It serves those connections too, still at most
 * `max_connections` at once, and ends with AC_OK after the last. To limit how long that takes, use
 * ac_with_shutdown().
 *
 * On cancel: every handler's task is cancelled.
 *
 * @param listener  Consumed. It is closed when the server stops accepting, even if others hold
 *                  references to it.
 * @param handler   Called for each connection.
 * @param data      Passed to the handler in each ac_client_t.
 * @param options   Copied. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_serve(ac_listener_t *listener, ac_handler_cb handler, void *data,
                                       const ac_serve_options_t *options);

/**
 * Runs ac_serve() inside ac_with_shutdown(), which is what most servers need.
 *
 * At SIGINT or SIGTERM the server stops accepting, and each client's `draining` token is cancelled.
 * After `drain_ms`, or at a second signal, the tasks that are still running are cancelled. The
 * other parameters are as for ac_serve(). If `options` has no token, the server makes one.
 */
AC_API AC_MUST_USE ac_task_t *ac_serve_until_signal(ac_listener_t *listener, ac_handler_cb handler,
                                                    void *data, int64_t drain_ms,
                                                    const ac_serve_options_t *options);

/**
 * Returns the ac_client_t of the server that `task` runs inside, with `stream` set to NULL. It
 * returns NULL if there is no such server. A layer such as TLS uses it to find the `draining` token
 * while it waits for a client.
 */
AC_API const ac_client_t *ac_server_of(const ac_task_t *task);

AC_END_DECLS

#endif
