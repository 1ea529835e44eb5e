/* Datagrams. libuv receives them in batches, into a buffer that the loop's sockets share, and they
 * wait in a queue for their takers. A send is tried at once, so a loop of both needs no poll. */
#include <string.h>

#include "address.h"
#include "delivery.h"
#include "handle/system.h"
#include "source.h"
#include "transport.h"

enum {
  BATCH_BYTES =
      20 * 64 * 1024, /* libuv gives each of up to 20 datagrams 64 KiB. Few are touched. */
  MAX_QUEUED = 256,   /* then the rest wait in the kernel */
  MAX_QUEUED_BYTES = 256 * 1024
};

typedef struct {
  ac__service_t service;
  char *bytes;
} scratch_t;

typedef struct {
  ac__ring_t link;
  ssize_t size; /* or an error */
  struct sockaddr_in6 from;
  char bytes[];
} datagram_t;

struct ac_udp {
  ac__source_t source;
  const ac__system_t *system;
  scratch_t *scratch; /* from the first receive on */
  ac__ring_t queue;
  size_t queued, queued_bytes;
  int error; /* that could not be queued */
  bool is_receiving;
  ac_hook_t pause;
  AC__OWN_HANDLE(uv_udp_t) own;
};

typedef struct {
  ac__taker_t taker;
  uv_buf_t buffer;
  struct sockaddr_storage *from;
} receive_t;

/* ---- Receiving ---- */

static int open_scratch(void *service) {
  scratch_t *scratch = service;
  scratch->bytes = ac_alloc(scratch->service.io.object.loop, BATCH_BYTES);
  return scratch->bytes ? 0 : UV_ENOMEM;
}

static void free_scratch(ac__io_t *io) {
  ac_free(((scratch_t *)io)->bytes);
}

static bool is_full(const ac_udp_t *udp) {
  return udp->queued >= MAX_QUEUED || udp->queued_bytes >= MAX_QUEUED_BYTES;
}

/* Inside its callback, a stop would drop the rest of a batch, and can crash libuv 1.52. */
static void pause_if_full(void *data) {
  ac_udp_t *udp = data;
  if (!is_full(udp) || ac__io_is_closed(&udp->source.io)) return;
  uv_udp_recv_stop(&udp->own.uv);
  udp->is_receiving = false;
}

static void on_alloc(uv_handle_t *uv, size_t suggested, uv_buf_t *buffer) {
  (void)suggested;
  ac_udp_t *udp = ac__owner_of(uv);
  *buffer = ac__uv_buf(udp->scratch->bytes, is_full(udp) ? 0 : BATCH_BYTES);
  if (buffer->len) return;
  ac_hook_remove(&udp->pause);
  ac_before_poll(udp->source.io.object.loop, &udp->pause, pause_if_full, udp);
}

void ac__deliver_datagram(ac_udp_t *udp, const char *bytes, ssize_t size,
                          const struct sockaddr *from) {
  if (udp->system && is_full(udp)) return;
  size_t length = size > 0 ? (size_t)size : 0;
  datagram_t *datagram = ac_alloc(udp->source.io.object.loop, sizeof *datagram + length);
  if (datagram) {
    datagram->size = size;
    if (from) memcpy(&datagram->from, from, ac__address_size(from));
    if (length) memcpy(datagram->bytes, bytes, length);
    ac__ring_append(&udp->queue, &datagram->link);
    udp->queued++;
    udp->queued_bytes += length;
  } else {
    udp->error = UV_ENOMEM;
  }
  if (udp->source.takers.next_to_offer != &udp->source.takers.line || size < 0) {
    ac__source_update(&udp->source);
  }
}

static void on_receive(uv_udp_t *uv, ssize_t size, const uv_buf_t *buffer,
                       const struct sockaddr *from, unsigned flags) {
  (void)flags;
  ac_udp_t *udp = ac__owner_of(uv);
  if ((size == UV_ENOBUFS && !buffer->len) || (size == 0 && !from)) return;
  if (size < 0) udp->is_receiving = false; /* on Windows, libuv has stopped */
  ac__deliver_datagram(udp, buffer->base, size, from);
}

static int start_receiving(ac_udp_t *udp) {
  static const ac__io_type_t type = {.stop = free_scratch};
  int error = udp->scratch ? 0
                           : ac__use_service(udp->source.io.object.loop, &type, sizeof(scratch_t),
                                             open_scratch, &udp->scratch);
  if (!error) error = uv_udp_recv_start(&udp->own.uv, on_alloc, on_receive);
  udp->is_receiving = !error || error == UV_EALREADY;
  return udp->is_receiving ? 0 : error;
}

static size_t watch(void *source, bool is_waiting) {
  ac_udp_t *udp = source;
  if (is_waiting && !udp->is_receiving && !udp->queued && !udp->error && !udp->system) {
    udp->error = start_receiving(udp);
  }
  ac__keep_loop_alive(&udp->own.uv, is_waiting);
  return udp->queued + !!udp->error;
}

static datagram_t *dequeue(ac_udp_t *udp) {
  datagram_t *datagram = AC__CONTAINER(udp->queue.next, datagram_t, link);
  ac__ring_remove(&datagram->link);
  udp->queued--;
  udp->queued_bytes -= datagram->size > 0 ? (size_t)datagram->size : 0;
  return datagram;
}

static bool take(void *source, ac__taker_t *taker, ac_result_t *result) {
  ac_udp_t *udp = source;
  const receive_t *receive = (receive_t *)taker;
  if (!udp->queued) {
    *result = ac_error(udp->error);
    udp->error = 0;
    return true;
  }
  datagram_t *datagram = dequeue(udp);
  *result = ac_error((int)datagram->size);
  if (datagram->size >= 0) {
    size_t size = ac__smaller((size_t)datagram->size, receive->buffer.len);
    memcpy(receive->buffer.base, datagram->bytes, size);
    if (receive->from) ac__copy_address((struct sockaddr *)&datagram->from, receive->from);
    *result = ac__counted(ac__ok_unless(size < (size_t)datagram->size ? UV_EMSGSIZE : 0), size);
  }
  ac_free(datagram);
  return true;
}

ac_task_t *ac_udp_receive(ac_udp_t *udp, void *buffer, size_t size, struct sockaddr_storage *from) {
  static const ac_promise_type_t type = {"UDP receive", ac__source_join, ac__source_leave,
                                         ac__io_release_operation};
  AC__REQUIRE(udp, AC__IO);
  if (!buffer || !size) return ac__failed(udp->source.io.object.loop, UV_EINVAL);
  receive_t *receive = ac__alloc_waiter(&udp->source.io.object, &type, sizeof *receive);
  if (!receive) return ac__failed(udp->source.io.object.loop, UV_ENOMEM);
  receive->buffer = ac__uv_buf(buffer, size);
  receive->from = from;
  return ac_promise_of(receive);
}

/* ---- Sending ---- */

typedef struct {
  ac__waiter_t waiter;
  uv_buf_t buffer;
  struct sockaddr_in6 to;
  uv_udp_send_t request;
} send_t;

static void on_sent(uv_udp_send_t *request, int status) {
  send_t *send = AC__CONTAINER(request, send_t, request);
  if (status == UV_ECANCELED) status = UV_EBADF; /* only a close cancels it */
  ac_settle(ac_promise_of(send), status < 0 ? ac_error(status) : ac_ok((int64_t)send->buffer.len));
}

static void start_send(ac_task_t *promise, void *data) {
  send_t *send = data;
  ac_udp_t *udp = send->waiter.object;
  uv_udp_t *uv = &udp->own.uv;
  const struct sockaddr *to =
      send->to.sin6_family == AF_UNSPEC ? NULL : (struct sockaddr *)&send->to;
  if (!ac__io_is_open_for(promise, data)) return;
  int status = udp->system ? udp->system->send_datagram(udp, send->buffer, to)
                           : ac__try_send_datagram(uv, send->buffer, to);
  if (status == UV_EAGAIN) {
    status = uv_udp_send(&send->request, uv, &send->buffer, 1, to, on_sent);
    if (!status) return;
  }
  on_sent(&send->request, status);
}

ac_task_t *ac_udp_send(ac_udp_t *udp, const void *buffer, size_t size, const struct sockaddr *to) {
  static const ac_promise_type_t type = {"UDP send", start_send, NULL, ac__io_release_operation};
  AC__REQUIRE(udp, AC__IO);
  if ((size && !buffer) || (to && !ac__address_size(to))) {
    return ac__failed(udp->source.io.object.loop, UV_EINVAL);
  }
  send_t *send = ac__alloc_waiter(&udp->source.io.object, &type, sizeof *send);
  if (!send) return ac__failed(udp->source.io.object.loop, UV_ENOMEM);
  send->buffer = ac__uv_buf(buffer, size);
  send->to.sin6_family = AF_UNSPEC;
  if (to) memcpy(&send->to, to, ac__address_size(to));
  return ac_promise_of(send);
}

/* ---- The socket ---- */

static void stop(ac__io_t *io) {
  ac_udp_t *udp = (ac_udp_t *)io;
  ac__source_stop(io);
  ac_hook_remove(&udp->pause);
  while (udp->queued) ac_free(dequeue(udp));
  (ac_io_unref)(udp->scratch);
}

int ac_udp_open(ac_loop_t *loop, const char *ip, int port, ac_udp_t **udp) {
  static const ac__source_type_t type = {{.stop = stop}, watch, take};
  if (!udp) return UV_EINVAL;
  *udp = NULL;
  struct sockaddr_storage address;
  int error = ac__parse_local_address(ip, port, &address);
  if (error) return error;
  ac_udp_t *made = ac__source_new(loop, &type, sizeof *made);
  if (!made) return UV_ENOMEM;
  uv_udp_init_ex(ac_loop_uv(loop), &made->own.uv, UV_UDP_RECVMMSG); /* it makes no socket yet */
  ac__ring_init(&made->queue);
  ac__io_add_handle(&made->source.io, &made->own.handle);
  ac__io_open(&made->source.io);
  made->system = ac__system(loop);
  error = made->system ? made->system->bind_udp(made, &address)
                       : uv_udp_bind(&made->own.uv, (struct sockaddr *)&address, 0);
  return ac__io_hand_out(made, error, udp);
}
