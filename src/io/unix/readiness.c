/* Hearing when a descriptor is ready: from libuv for reading, and else from the poller. */
#include "descriptor.h"

/* With no buffer, libuv reads nothing, and says so each time that there is something. */
static void give_no_buffer(uv_handle_t *uv, size_t suggested, uv_buf_t *buffer) {
  (void)uv, (void)suggested;
  *buffer = ac__uv_buf(NULL, 0);
}

static void stop_reading(ac__descriptor_t *self) {
  if (self->is_polled && !uv_is_closing(self->handle.uv)) {
    uv_read_stop((uv_stream_t *)self->handle.uv);
  }
  self->is_polled = false;
}

/* Stopping and starting cost system calls, so polling stays on until bytes come that nobody waits
 * for. The reader fetches them in its own turn. If they are announced again before that, the loop
 * is behind, and every further poll would report them too: libuv polls up to 48 times in a row when
 * that is over 1,024 sockets. So they are fetched now, or else the polling stops. */
static void on_readable(ac__descriptor_t *self, ssize_t status) {
  ac_stream_t *stream = ac__stream_of(self);
  bool is_wanted = stream->watched & UV_READABLE && status == UV_ENOBUFS;
  bool is_repeat = self->input == AC__ANNOUNCED;
  self->input = AC__ANNOUNCED;
  ac_transport_ready(self, UV_READABLE);
  if (is_wanted && !is_repeat) return;
  if (is_wanted && ac__size(stream->input) < AC__READ_AHEAD) ac__fill_input(stream);
  if (self->input == AC__DRAINED) return;
  stop_reading(self);
  ac__update(stream);
}

static void on_own_readable(uv_stream_t *uv, ssize_t status, const uv_buf_t *buffer) {
  (void)buffer;
  on_readable(ac__owner_of(uv), status);
}

static void on_wrapped_readable(uv_stream_t *uv, ssize_t status, const uv_buf_t *buffer) {
  (void)buffer;
  on_readable(ac__find_listed(uv)->owner, status);
}

static void on_event(ac__watch_t *watch, int events) {
  ac__descriptor_t *self = AC__CONTAINER(watch, ac__descriptor_t, watch);
  if (events & (UV_READABLE | UV_DISCONNECT)) self->input = AC__ANNOUNCED;
  if (events & UV_WRITABLE && self->output == AC__FULL) self->output = AC__MID_MESSAGE;
  ac_transport_ready(self, events);
}

bool ac__has_intruder(ac__descriptor_t *self) {
  uint32_t before = self->queued_by_program;
  self->queued_by_program = (uint32_t)ac__smaller(ac__queued_by_program(self), UINT32_MAX);
  return self->output != AC__HAS_ROOM && self->queued_by_program > before;
}

/* libuv would send what the program has queued as soon as there is room, and leave no trace. */
static void check_for_intruder(ac__guard_t *guard) {
  ac__descriptor_t *self = AC__CONTAINER(guard, ac__descriptor_t, guard);
  if (!ac__has_intruder(self)) return;
  self->write_error = UV_EBUSY;
  ac_transport_ready(self, UV_WRITABLE);
}

static void watch_reading(ac__descriptor_t *self, bool wanted) {
  ac__keep_loop_alive(self->handle.uv, wanted);
  if (!wanted || self->is_polled) return;
  int error = uv_read_start((uv_stream_t *)self->handle.uv, give_no_buffer,
                            self->handle.is_wrapped ? on_wrapped_readable : on_own_readable);
  self->is_polled = !error;
  self->read_error = (int16_t)error;
  if (error) ac_transport_ready(self, UV_READABLE);
}

void ac__descriptor_watch(void *data, int events) {
  ac__descriptor_t *self = data;
  /* The kernel has forgotten a descriptor that the program closed, and its number may be in use. */
  if (ac__is_gone(self) && self->watch.fd > STDERR_FILENO) {
    ac__forget_watch(self->poller, &self->watch);
  }
  if (!self->is_detached) {
    if (!self->only_writes) watch_reading(self, events & UV_READABLE);
    events &= ~UV_READABLE;
  }
  if (events == self->watch.events) return;
  bool waited_to_write = self->watch.events & UV_WRITABLE;
  int error = events && ac__is_gone(self) ? UV_EBADF
                                          : ac__watch(self->poller, &self->watch, events, on_event);
  bool waits_to_write = self->watch.events & UV_WRITABLE;
  if (self->handle.is_wrapped && waits_to_write && !waited_to_write) {
    self->guard.check = check_for_intruder;
    ac__add_guard(self->poller, &self->guard);
  }
  if (self->handle.is_wrapped && waited_to_write && !waits_to_write) {
    ac__ring_remove(&self->guard.link);
  }
  if (!waits_to_write) self->output = AC__HAS_ROOM;
  if (!error) return;
  self->write_error = (int16_t)error;
  ac_transport_ready(self, events);
}

void ac__stop_watching(ac__descriptor_t *self) {
  ac__descriptor_watch(self, 0);
  ac__deregister(self->poller, &self->watch);
  stop_reading(self);
}
