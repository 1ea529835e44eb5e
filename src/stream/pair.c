/* Two streams that are connected in memory. Each end keeps what the other has sent it. */
#include "stream.h"

enum { CAPACITY = 64 * 1024 };

typedef struct end {
  struct end *peer; /* NULL once that has closed */
  ac__buffer_t *arrived;
  bool peer_ended;
} end_t;

static ssize_t read_end(void *data, void *buffer, size_t size) {
  end_t *end = data;
  if (!end->arrived) return end->peer_ended ? 0 : UV_EAGAIN;
  size = ac__take_bytes(&end->arrived, buffer, size);
  if (end->peer) ac_transport_ready(end->peer, UV_WRITABLE);
  return (ssize_t)size;
}

/* It takes all of the last bytes, which the queue has bounded, so that a close needs no time. */
static ssize_t write_end(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  end_t *peer = ((end_t *)data)->peer;
  if (!peer) return UV_EPIPE;
  size_t room = flags & AC_WRITE_LAST ? SIZE_MAX : CAPACITY - ac__size(peer->arrived);
  if (!room) return UV_EAGAIN;
  ssize_t taken = ac__gather_bytes(ac__loop_of_stream(ac__stream_of(data)), &peer->arrived, buffers,
                                   count, room);
  ac_transport_ready(peer, UV_READABLE);
  return taken;
}

static int end_writing(void *data) {
  end_t *peer = ((end_t *)data)->peer;
  if (!peer) return 0;
  peer->peer_ended = true;
  ac_transport_ready(peer, UV_READABLE | UV_DISCONNECT);
  return 0;
}

static void close_end(void *data, bool is_complete) {
  (void)is_complete;
  end_t *end = data;
  end_writing(end);
  if (end->peer) {
    end->peer->peer = NULL;
    ac_transport_ready(end->peer, UV_WRITABLE);
  }
  ac__clear_bytes(&end->arrived);
  ac_transport_closed(end);
}

int ac_stream_pair(ac_loop_t *loop, ac_stream_t *ends[2]) {
  static const ac_transport_t transport = {
      .read = read_end, .write = write_end, .end = end_writing, .close = close_end};
  if (!ends) return UV_EINVAL;
  ends[0] = ends[1] = NULL;
  end_t *first = ac_transport_new(loop, &transport, sizeof *first);
  if (!first) return UV_ENOMEM;
  end_t *second = ac_transport_new(loop, &transport, sizeof *second);
  if (!second) {
    ac_io_unref(ac_transport_stream(first));
    return UV_ENOMEM;
  }
  first->peer = second;
  second->peer = first;
  ends[0] = ac_transport_stream(first);
  ends[1] = ac_transport_stream(second);
  return 0;
}
