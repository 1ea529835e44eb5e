/* A listening socket. unix/ and win/ each have the functions below. */
#ifndef AC_IO_LISTENER_H
#define AC_IO_LISTENER_H

#include "source.h"

struct ac_listener {
  ac__source_t source;
  ac__handle_t handle;
  union {
    uv_tcp_t tcp;
    uv_pipe_t pipe;
  } own; /* unless the handle is the program's */
};

/* A listener with no handle yet, and with room for what its system needs. NULL if there is no
 * memory. */
ac_listener_t *ac__listener_new(ac_loop_t *loop);

/* Each returns 0 or a libuv code. The first is for `own.tcp`, once that has a socket. */
int ac__share_port(ac_listener_t *listener);
int ac__bind_pipe(ac_listener_t *listener, const char *path);

enum { AC__KEEP_ALIVE_S = 15 };

/* Turns on keep-alive for `own.tcp`, which its connections inherit. */
void ac__keep_connections_alive(ac_listener_t *listener);

/* If this fails, it has made no handle. */
int ac__listen(ac_listener_t *listener);

#endif
