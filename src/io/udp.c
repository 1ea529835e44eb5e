/* Receiving is never stopped from inside its callback, where libuv 1.52 can crash after an error.
 * With no receiver libuv gets an empty buffer and takes nothing, and the release stops it. */
#include "address.h"
#include "source.h"

struct ac_udp {
  ac__source_t source;
  bool receiving;
  uv_udp_t uv;
};

typedef struct {
  ac__waiter_t waiter;
  uv_buf_t buffer;
  struct sockaddr_storage *from;
} receive_t;

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  (void)suggested;
  const receive_t *receive =
      (receive_t *)ac__first_in_line(&((ac_udp_t *)ac__io_of(handle))->source.waiters);
  *buffer = receive ? receive->buffer : uv_buf_init(NULL, 0);
}

static void on_receive(uv_udp_t *uv, ssize_t size, const uv_buf_t *buffer,
                       const struct sockaddr *from, unsigned flags) {
  if (!buffer->len || (size == 0 && !from)) return;
  receive_t *receive = (receive_t *)((ac_udp_t *)ac__io_of(uv))->source.waiters.next;
  if (size < 0) {
    ac__serve(&receive->waiter, ac_error((int)size));
    return;
  }
  if (receive->from) ac__copy_address(from, receive->from);
  ac_result_t result = flags & UV_UDP_PARTIAL ? ac_error(UV_EMSGSIZE) : ac_ok(0);
  ac__serve(&receive->waiter, ac__counted(result, (size_t)size));
}

static void start_receive(ac_task_t *promise, void *data) {
  ac__waiter_t *receiver = data;
  ac_udp_t *udp = receiver->object;
  if (!ac__io_join_line(promise, &udp->source.waiters, receiver) || udp->receiving) return;
  int error = uv_udp_recv_start(&udp->uv, on_alloc, on_receive);
  udp->receiving = !error;
  if (error) ac__serve(receiver, ac_error(error));
}

static void release_receive(void *receiver) {
  ac_udp_t *udp = ((ac__waiter_t *)receiver)->object;
  if (udp->receiving && ac__line_is_empty(&udp->source.waiters) &&
      !ac__io_is_closed(&udp->source.io)) {
    uv_udp_recv_stop(&udp->uv);
    udp->receiving = false;
  }
  ac_io_unref(udp);
}

ac_task_t *ac_udp_receive(ac_udp_t *udp, void *buffer, size_t size, struct sockaddr_storage *from) {
  static const ac_promise_type_t type = {"UDP receive", start_receive, ac__leave_line,
                                         release_receive};
  AC__REQUIRE_OBJECT(udp);
  if (!buffer || !size) return ac__failed(udp->source.io.loop, UV_EINVAL);
  receive_t *receive = ac__io_operation(&udp->source.io, &type, sizeof *receive);
  if (!receive) return ac__failed(udp->source.io.loop, UV_ENOMEM);
  receive->buffer = ac__buffer(buffer, size);
  receive->from = from;
  return ac_promise_of(receive);
}

typedef struct {
  ac__waiter_t waiter;
  uv_udp_send_t request;
  uv_buf_t buffer;
  struct sockaddr_storage to;
} send_t;

static void on_sent(uv_udp_send_t *request, int status) {
  const send_t *send = request->data;
  if (status == UV_ECANCELED) status = UV_EBADF; /* only a close cancels it */
  ac_settle(ac_promise_of(request->data),
            status < 0 ? ac_error(status) : ac_ok((int64_t)send->buffer.len));
}

static void start_send(ac_task_t *promise, void *data) {
  send_t *send = data;
  ac_udp_t *udp = send->waiter.object;
  const struct sockaddr *to = send->to.ss_family == AF_UNSPEC ? NULL : (struct sockaddr *)&send->to;
  send->request.data = send;
  int error = UV_EBADF;
  if (!ac__io_is_closed(&udp->source.io)) {
    error = uv_udp_send(&send->request, &udp->uv, &send->buffer, 1, to, on_sent);
  }
  if (error) ac_settle(promise, ac_error(error));
}

ac_task_t *ac_udp_send(ac_udp_t *udp, const void *buffer, size_t size, const struct sockaddr *to) {
  static const ac_promise_type_t type = {"UDP send", start_send, NULL, ac__io_release_operation};
  AC__REQUIRE_OBJECT(udp);
  struct sockaddr_storage address = {.ss_family = AF_UNSPEC};
  if ((size && !buffer) || (to && ac__copy_address(to, &address) != 0)) {
    return ac__failed(udp->source.io.loop, UV_EINVAL);
  }
  send_t *send = ac__io_operation(&udp->source.io, &type, sizeof *send);
  if (!send) return ac__failed(udp->source.io.loop, UV_ENOMEM);
  send->buffer = ac__buffer(buffer, size);
  send->to = address;
  return ac_promise_of(send);
}

int ac_udp_open(ac_loop_t *loop, const char *ip, int port, ac_udp_t **udp) {
  struct sockaddr_storage address;
  if (udp) *udp = NULL;
  if (!udp || ac__parse_address(ip, port, &address) != 0) return UV_EINVAL;
  ac_udp_t *made = ac__source_new(loop, sizeof *made, NULL);
  if (!made) return UV_ENOMEM;
  uv_udp_init(ac_loop_uv(loop), &made->uv);
  ac__io_open(&made->source.io, &made->uv);
  uv_ref(made->source.io.handle); /* it is active only while something waits */
  int error = uv_udp_bind(&made->uv, (struct sockaddr *)&address, 0);
  if (error) {
    ac_io_unref(made);
  } else {
    *udp = made;
  }
  return error;
}
