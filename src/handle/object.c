/* The life of an I/O object: references, stopping, and waiting for the close. */
#include "object.h"

#include <string.h>

#include "system.h"

void *ac__io_new(ac_loop_t *loop, const ac__io_type_t *type, size_t size) {
  ac__io_t *io = ac_alloc(loop, size);
  if (!io) return NULL;
  memset(io, 0, size);
  io->object = (ac__object_t){AC__IO, 1, loop};
  io->type = type;
  return io;
}

static size_t *open_count(ac_loop_t *loop) {
  static const char key = 0;
  return ac_loop_local(loop, &key, sizeof(size_t));
}

size_t ac_io_count(ac_loop_t *loop) {
  const size_t *count = open_count(loop);
  return count ? *count : 0;
}

void ac__io_open(ac__io_t *io) {
  size_t *count = open_count(io->object.loop);
  io->is_counted = count != NULL;
  if (count) ++*count;
  ac_resource_opened(io->object.loop, &io->resource, ac_io_stop, io);
}

void ac__io_closed(ac__io_t *io) {
  if (io->is_counted) --*open_count(io->object.loop);
  io->is_counted = false;
  ac_resource_closed(&io->resource);
}

void ac__io_add_handle(ac__io_t *io, ac__handle_t *handle) {
  ac__init_handle(handle, io);
  uv_unref(handle->uv);
  if (!io->handle) io->handle = handle;
  io->open_parts++;
}

void ac__report_close_error(const ac__io_t *io) {
  char cause[AC_TEXT_SIZE];
  char message[2 * AC_TEXT_SIZE];
  ac_result_t failure = ac_error(io->close_error);
  snprintf(message, sizeof message, "bytes that were put have not been sent: %s",
           ac_result_text(&failure, cause, sizeof cause));
  ac_loop_report(io->object.loop,
                 &(ac_report_t){AC_REPORT_ERROR, io->close_error, "close", message});
}

void ac__io_part_closed(void *object) {
  ac__io_t *io = object;
  if (io->open_parts > 1 || io->state < AC__IO_LINGERING) {
    io->open_parts--;
    return;
  }
  if (io->close_error && !io->closers) ac__report_close_error(io);
  while (io->closers) {
    ac__closer_t *closer = AC__CONTAINER(io->closers, ac__closer_t, link);
    io->closers = closer->link.next;
    if (io->closers) io->closers->prev = &io->closers;
    closer->closed(closer, io->close_error);
  }
  io->close_error = 0;
  io->open_parts = 0;
  if (io->state == AC__IO_LINGERING) return;
  ac__io_set_state(io, AC__IO_CLOSED);
  ac__io_closed(io);
  ac__io_free_if_unused(io);
}

void ac__io_close_handle_then(ac__io_t *io, ac__handle_t *handle, void (*closed)(void *owner)) {
  if (ac__close_handle(io->object.loop, handle, closed)) return;
  io->object.refs++; /* with no way to wait, the memory must stay */
  closed(handle->owner);
}

void ac__io_close_handle(ac__io_t *io, ac__handle_t *handle) {
  ac__io_close_handle_then(io, handle, ac__io_part_closed);
}

void(ac_io_stop)(void *object) {
  ac__io_t *io = object;
  if (!io) return;
  AC__REQUIRE(io, AC__IO);
  if (io->state != AC__IO_OPEN) return;
  ac__io_set_state(io, io->type->cut ? AC__IO_FLUSHING : AC__IO_CLOSING);
  io->open_parts++; /* so that it outlives the call */
  io->type->stop(io);
  ac__io_part_closed(io);
}

void ac__io_await_close(ac__io_t *io, ac__closer_t *closer) {
  io = ac__io_base(io);
  if (io->state >= AC__IO_LINGERING && !io->open_parts) {
    closer->closed(closer, 0);
    return;
  }
  ac__chain_push(&io->closers, &closer->link);
  (ac_io_stop)(io);
}

void *(ac_io_ref)(void *object) {
  return ac__ref_object(object, AC__IO, __func__);
}

void ac__io_replace_lent_ref(ac__io_t *io) {
  io->object.refs++;
  ac_loop_report(io->object.loop,
                 &(ac_report_t){AC_REPORT_MISUSE, 0, "ac_process_pipe",
                                "its stream is only borrowed, but was released: end it with "
                                "ac_write_end, or take an ac_io_ref first"});
}

void(ac_io_unref)(void *object) {
  if (!ac__was_last_ref(object, AC__IO, __func__)) return;
  if (((ac__io_t *)object)->is_lent) ac__io_replace_lent_ref(object);
  if (((ac__io_t *)object)->state != AC__IO_OPEN) {
    ac__io_free_if_unused(object);
  } else {
    int line = ac_dropping_line(((ac__io_t *)object)->object.loop);
    if (AC__UNLIKELY(line)) ac__keep_dropped(object, line);
    ac_io_stop(object);
  }
}

int ac__io_hand_out(void *object, int error, void *pointer) {
  if (error) {
    ac_io_unref(object);
  } else {
    memcpy(pointer, &object, sizeof object);
  }
  return error;
}

void ac__io_release_operation(void *waiter) {
  ac_io_unref(((ac__waiter_t *)waiter)->object);
}

uv_handle_t *(ac_io_handle)(const void *object) {
  AC__REQUIRE(object, AC__IO);
  ac__io_t *io = ac__io_base((ac__io_t *)object);
  const ac__system_t *system =
      io->handle || io->state != AC__IO_OPEN ? NULL : ac__system(io->object.loop);
  if (system) system->make_handle(io);
  if (!io->handle) return NULL;
  if (io->state == AC__IO_OPEN) ac__list_handle(io->handle);
  return io->handle->uv;
}

ac_loop_t *(ac_io_loop)(const void *object) {
  AC__REQUIRE(object, AC__IO);
  return ((const ac__object_t *)object)->loop;
}

const ac__system_t **ac__home_of_system(ac_loop_t *loop) {
  static const char key = 0;
  return ac_loop_local(loop, &key, sizeof(ac__system_t *));
}

/* ---- Services ---- */

static void dismiss(void *data) {
  ac__service_t *service = data;
  if (!service->home) return;
  *service->home = NULL;
  service->home = NULL;
  if (service->io.type->go_on) service->io.type->go_on(data);
  ac_io_unref(data);
}

int ac__use_service(ac_loop_t *loop, const ac__io_type_t *type, size_t size,
                    int (*open)(void *service), void *service) {
  void **home = ac_loop_local(loop, type, sizeof *home);
  if (!home) return UV_ENOMEM;
  if (*home && ac__io_is_closed(*home)) dismiss(*home); /* by the program, with uv_walk */
  if (!*home) {
    ac__service_t *made = ac__io_new(loop, type, size);
    int error = made ? open(made) : UV_ENOMEM;
    if (error) {
      ac_free(made);
      return error;
    }
    made->home = home;
    ac_resource_opened(loop, &made->io.resource, dismiss, made);
    *home = made;
  }
  memcpy(service, home, sizeof *home);
  ac_io_ref(*home);
  return 0;
}
