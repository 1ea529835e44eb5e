/* The server in tuned libuv callbacks, which can only parse in place. All connections share one
 * buffer to read into, and one for the replies to a read. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "protocol.h"

enum { BATCH = 64 * 1024 };

typedef struct {
  uv_tcp_t tcp;
  uv_timer_t deadline;
  uv_buf_t partial; /* a request that is not all there */
} peer_t;

static settings_t settings;

static void free_peer(uv_handle_t *deadline) {
  peer_t *peer = deadline->data;
  free(peer->partial.base);
  free(peer);
}

static void close_deadline(uv_handle_t *tcp) {
  uv_close((uv_handle_t *)&((peer_t *)tcp)->deadline, free_peer);
}

static void drop(peer_t *peer) {
  if (!uv_is_closing((uv_handle_t *)peer)) uv_close((uv_handle_t *)peer, close_deadline);
}

static void on_deadline(uv_timer_t *deadline) {
  drop(deadline->data);
}

static void restart_deadline(peer_t *peer) {
  bool is_busy = peer->partial.len || peer->tcp.write_queue_size;
  uv_timer_start(&peer->deadline, on_deadline, is_busy ? settings.request_ms : settings.idle_ms, 0);
}

/* It leaves room in front for the partial request. */
static void give_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  (void)handle, (void)suggested;
  static char input[MAX_REQUEST + BATCH];
  *buffer = uv_buf_init(input + MAX_REQUEST, BATCH);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer);

static void on_written(uv_write_t *write, int status) {
  peer_t *peer = (peer_t *)write->handle;
  free(write);
  if (status) drop(peer);
  if (status || peer->tcp.write_queue_size) return;
  if (uv_read_start((uv_stream_t *)peer, give_buffer, on_read) == 0) restart_deadline(peer);
}

static void send_replies(peer_t *peer, char *bytes, size_t size) {
  int tried = size ? uv_try_write((uv_stream_t *)peer, &(uv_buf_t){bytes, size}, 1) : 0;
  size_t sent = tried > 0 ? tried : 0;
  if (sent == size) return;
  uv_write_t *write = malloc(sizeof *write + size - sent);
  uv_buf_t rest = {memcpy(write + 1, bytes + sent, size - sent), size - sent};
  if (uv_write(write, (uv_stream_t *)peer, &rest, 1, on_written) != 0) free(write);
  uv_read_stop((uv_stream_t *)peer);
}

/* Returns how many bytes the complete requests had, or -1. */
static ptrdiff_t answer(peer_t *peer, const char *bytes, size_t size) {
  static char replies[BATCH + MAX_REPLY];
  size_t filled = 0;
  ptrdiff_t done = 0;
  ptrdiff_t used = 0;
  command_t command;
  for (; (used = parse_request(bytes + done, size - done, &command)) > 0; done += used) {
    word_t reply = run_command(&command);
    memcpy(replies + filled, reply.bytes, reply.size);
    filled += reply.size;
    if (filled < BATCH) continue;
    send_replies(peer, replies, filled);
    filled = 0;
  }
  send_replies(peer, replies, filled);
  return used ? -1 : done;
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  peer_t *peer = (peer_t *)stream;
  if (size < 0) drop(peer);
  if (size <= 0) return;
  size_t earlier = peer->partial.len;
  char *bytes = buffer->base - earlier;
  if (earlier) memcpy(bytes, peer->partial.base, earlier);
  ptrdiff_t done = answer(peer, bytes, earlier + size);
  if (done < 0) {
    drop(peer);
    return;
  }
  size_t left = earlier + size - done;
  free(peer->partial.base);
  peer->partial = (uv_buf_t){left ? memcpy(malloc(left), bytes + done, left) : NULL, left};
  if (done || !earlier) restart_deadline(peer);
}

static void on_connection(uv_stream_t *listener, int status) {
  peer_t *peer = status ? NULL : calloc(1, sizeof *peer);
  if (!peer) exit(1);
  uv_tcp_init(listener->loop, &peer->tcp);
  uv_timer_init(listener->loop, &peer->deadline);
  peer->deadline.data = peer;
  if (uv_accept(listener, (uv_stream_t *)peer) != 0) exit(1);
  uv_tcp_nodelay(&peer->tcp, 1);
  uv_read_start((uv_stream_t *)peer, give_buffer, on_read);
  restart_deadline(peer);
}

int main(int argc, char **argv) {
  settings = read_settings(argc, argv);
  signal(SIGPIPE, SIG_IGN);
  uv_tcp_t listener;
  struct sockaddr_in address;
  uv_tcp_init(uv_default_loop(), &listener);
  uv_ip4_addr("127.0.0.1", settings.port, &address);
  return uv_tcp_bind(&listener, (struct sockaddr *)&address, 0) ||
         uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection) ||
         uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
