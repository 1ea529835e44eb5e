#include "object.h"

#include <string.h>

void *ac__io_new(ac_loop_t *loop, const ac__io_type_t *type, size_t size) {
  ac__io_t *io = ac_alloc(loop, size);
  if (!io) return NULL;
  memset(io, 0, size);
  io->type = type;
  io->loop = loop;
  io->refs = 1;
  return io;
}

void ac__io_attach(ac__io_t *io, void *handle) {
  ((uv_handle_t *)handle)->u.reserved[3] = io;
  ((uv_handle_t *)handle)->u.reserved[2] = NULL;
  io->open_handles++;
}

void ac__io_open(ac__io_t *io, void *handle) {
  io->handle = handle;
  ac__io_attach(io, handle);
  uv_unref(handle);
  ac_resource_opened(io->loop, &io->on_loop, ac_io_stop, io);
}

static void free_if_unused(ac__io_t *io) {
  if (io->refs || io->open_handles) return;
  if (io->type->destroy) io->type->destroy(io);
  ac_free(io);
}

static void settle_closer(ac__closer_t *closer) {
  ac_settle(ac_promise_of(closer), closer->error ? ac_error(closer->error) : ac_ok(0));
}

void ac__io_forget_handle(ac__io_t *io) {
  if (--io->open_handles) return;
  ac_resource_closed(&io->on_loop);
  for (ac__closer_t *closer = NULL; (closer = io->closers);) {
    io->closers = closer->next;
    settle_closer(closer);
  }
  free_if_unused(io);
}

void ac__io_on_closed(uv_handle_t *handle) {
  ac__io_t *io = ac__io_of(handle);
  void *memory = handle->u.reserved[2];
  if (handle == io->handle && io->closed_for_program) io->closed_for_program(handle);
  ac_free(memory);
  ac__io_forget_handle(io);
}

/* If the program has closed a handle, as with uv_walk, no callback says when libuv is done with
 * it. That is within one turn, so a spare handle is closed twice over to wait so long. */
typedef struct {
  uv_idle_t idle;
  ac__io_t *io;
  void *memory;
  int closes_left;
} delay_t;

static void delay_again(uv_handle_t *idle) {
  delay_t *delay = (delay_t *)idle;
  if (delay->closes_left--) {
    uv_idle_init(ac_loop_uv(delay->io->loop), &delay->idle);
    uv_close(idle, delay_again);
    return;
  }
  ac__io_forget_handle(delay->io);
  ac_free(delay->memory);
  ac_free(delay);
}

void ac__io_close_handle(ac__io_t *io, void *handle, void *memory) {
  if (!uv_is_closing(handle)) {
    ((uv_handle_t *)handle)->u.reserved[2] = memory;
    uv_close(handle, ac__io_on_closed);
    return;
  }
  delay_t *delay = ac_alloc(io->loop, sizeof *delay);
  if (delay) {
    *delay = (delay_t){.io = io, .memory = memory, .closes_left = 2};
    delay_again((uv_handle_t *)&delay->idle);
  } else {
    io->refs++; /* with no way to wait, the memory must stay */
    ac__io_forget_handle(io);
  }
}

void ac_io_stop(void *object) {
  ac__io_t *io = object;
  if (!io || io->closing) return;
  io->closing = true;
  io->open_handles++; /* so that it outlives the call */
  io->type->stop(io);
  ac__io_forget_handle(io);
}

void ac__io_await_close(ac__io_t *io, ac__closer_t *closer, int error) {
  closer->error = error;
  if (!io->open_handles) {
    settle_closer(closer);
    return;
  }
  closer->next = io->closers;
  io->closers = closer;
  ac_io_stop(io);
}

void *ac_io_ref(void *object) {
  if (object) ((ac__io_t *)object)->refs++;
  return object;
}

void ac_io_unref(void *object) {
  ac__io_t *io = object;
  if (!io || --io->refs) return;
  if (io->closing) {
    free_if_unused(io);
  } else {
    ac_io_stop(io);
  }
}

void ac__io_release_operation(void *waiter) {
  ac_io_unref(((ac__waiter_t *)waiter)->object);
}

static void start_close(ac_task_t *promise, void *closer) {
  (void)promise;
  ac__io_await_close(((ac__closer_t *)closer)->io, closer, 0);
}

static void release_close(void *closer) {
  ac_io_unref(((ac__closer_t *)closer)->io);
}

ac_task_t *ac_io_close(void *object) {
  static const ac_promise_type_t type = {"close", start_close, NULL, release_close};
  AC__REQUIRE_OBJECT(object);
  ac__io_t *io = object;
  ac__closer_t *closer = ac_promise_alloc(io->loop, &type, sizeof *closer);
  if (!closer) return ac_defer(ac__failed(io->loop, UV_ENOMEM), ac_io_unref, io);
  closer->io = io;
  return ac_promise_of(closer);
}

uv_handle_t *ac_io_handle(const void *object) {
  return ((const ac__io_t *)object)->handle;
}

int ac_io_port(const void *object) {
  const ac__io_t *io = object;
  if (ac__io_is_closed(io)) return UV_EBADF;
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
  } address;
  int size = sizeof address;
  int error = UV_ENOTSUP;
  if (io->handle->type == UV_TCP) {
    error = uv_tcp_getsockname((uv_tcp_t *)io->handle, &address.any, &size);
  }
  if (io->handle->type == UV_UDP) {
    error = uv_udp_getsockname((uv_udp_t *)io->handle, &address.any, &size);
  }
  if (error) return error;
  return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}
