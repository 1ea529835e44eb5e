/* What a loop has in the place of the operating system, if it is a simulated process's. */
#ifndef AC_HANDLE_SYSTEM_H
#define AC_HANDLE_SYSTEM_H

#include "object.h"

/* Those that return an int give 0 or a libuv code. */
typedef struct {
  int (*listen)(ac_loop_t *loop, const struct sockaddr_storage *address, bool is_shared,
                ac_listener_t **listener);
  ac_task_t *(*connect)(ac_loop_t *loop, const struct sockaddr_storage *address);
  ac_task_t *(*resolve)(ac_loop_t *loop, const char *name, int port);
  int (*bind_udp)(ac_udp_t *udp, const struct sockaddr_storage *address);
  int (*send_datagram)(ac_udp_t *udp, uv_buf_t bytes, const struct sockaddr *to);
  int (*catch_signal)(ac_signal_t *catcher, int number);
  /* A listener, a UDP socket or a catcher has been stopped. */
  void (*forget)(const ac__io_t *io);
  int (*local_address)(const ac__io_t *io, struct sockaddr_storage *address);
  /* Gives an open object that has no handle one, if a real one of its kind would have it. */
  void (*make_handle)(ac__io_t *io);
  /* The loop's one timer for lingering. A negative time stops it. */
  void (*set_alarm)(ac_loop_t *loop, int64_t ms, ac_cleanup_cb ring, void *data);
} ac__system_t;

/* Where a loop's table is kept. NULL if there is no memory, which a simulated loop always has. */
const ac__system_t **ac__home_of_system(ac_loop_t *loop);

/* NULL for the real system. */
static inline const ac__system_t *ac__system(ac_loop_t *loop) {
  const ac__system_t **home = ac__home_of_system(loop);
  return home ? *home : NULL;
}

#endif
