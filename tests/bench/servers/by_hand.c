/* The peer: tuned libuv callbacks, with a timer for each connection. It reads into one shared
 * buffer, and answers all that one read brought with one write, which it tries before it queues. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "servers.h"

typedef struct {
  uv_tcp_t tcp;
  uv_timer_t timer;
  uv_fs_t read;
  int matched; /* bytes of the blank line */
  int file;
  char *piece; /* of the file */
} client_t;

static client_t *clients[MAX_CLIENTS];
static int client_count;

static void free_client(uv_handle_t *timer) {
  free(timer->data);
}

static void close_timer(uv_handle_t *tcp) {
  uv_close((uv_handle_t *)&((client_t *)tcp)->timer, free_client);
}

static void on_timeout(uv_timer_t *timer) {
  uv_close(timer->data, close_timer);
}

static void give_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  static char bytes[20 * BLOCK];
  (void)suggested;
  *buffer = uv_buf_init(bytes, handle->type == UV_UDP ? sizeof bytes : BLOCK);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer);
static void read_piece(client_t *client);

static void on_written(uv_write_t *write, int status) {
  if (settings.workload == RELAY) uv_read_start((uv_stream_t *)clients[0], give_buffer, on_read);
  if (settings.workload == SENDFILE && !status) read_piece((client_t *)write->handle);
  free(write);
}

/* Returns whether all has gone at once. */
static bool send_bytes(client_t *client, const char *bytes, size_t size) {
  uv_buf_t rest = uv_buf_init((char *)bytes, size);
  int sent = uv_try_write((uv_stream_t *)client, &rest, 1);
  if (sent == (int)size) return true;
  if (sent > 0) rest = uv_buf_init(rest.base + sent, size - sent);
  uv_write(malloc(sizeof(uv_write_t)), (uv_stream_t *)client, &rest, 1, on_written);
  return false;
}

static void on_piece(uv_fs_t *read) {
  client_t *client = read->data;
  ssize_t size = read->result;
  uv_fs_req_cleanup(read);
  if (size <= 0) {
    close(client->file);
    uv_read_start((uv_stream_t *)client, give_buffer, on_read);
  } else if (send_bytes(client, client->piece, size)) {
    read_piece(client);
  }
}

enum { PIECE = 4 * BLOCK };

static void read_piece(client_t *client) {
  client->read.data = client;
  uv_fs_read(client->tcp.loop, &client->read, client->file, &(uv_buf_t){client->piece, PIECE}, 1,
             -1, on_piece);
}

static int count_requests(client_t *client, const char *bytes, ssize_t size) {
  int count = 0;
  for (ssize_t i = 0; i < size; i++) {
    if (bytes[i] != '\r') client->matched = bytes[i] == '\n' ? client->matched + 1 : 0;
    if (client->matched < 2) continue;
    client->matched = 0;
    count++;
  }
  return count;
}

static void answer(client_t *client, int count) {
  static char replies[LARGE_SIZE];
  size_t size = count * settings.reply_size;
  for (size_t at = 0; count > 1 && at < size; at += settings.reply_size) {
    memcpy(replies + at, pattern, settings.reply_size);
  }
  for (int i = 0; i < (settings.workload == BROADCAST ? client_count : 1); i++) {
    send_bytes(settings.workload == BROADCAST ? clients[i] : client, count > 1 ? replies : pattern,
               size);
  }
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  client_t *client = (client_t *)stream;
  if (size < 0) uv_close((uv_handle_t *)client, close_timer);
  if (size <= 0) return;
  uv_timer_start(&client->timer, on_timeout, DEADLINE_MS, 0);
  if (settings.workload == RELAY) {
    if (!send_bytes(clients[1], buffer->base, size)) uv_read_stop(stream);
    return;
  }
  int count = count_requests(client, buffer->base, size);
  if (count && settings.workload == SENDFILE) {
    uv_read_stop(stream);
    if (!client->piece) client->piece = malloc(PIECE);
    client->file = open(settings.path, O_RDONLY);
    read_piece(client);
  } else if (count) {
    answer(client, count);
  }
}

static void on_connection(uv_stream_t *listener, int status) {
  client_t *client = calloc(1, sizeof *client);
  CHECK(client && !status);
  uv_tcp_init(listener->loop, &client->tcp);
  uv_timer_init(listener->loop, &client->timer);
  client->timer.data = client;
  CHECK(uv_accept(listener, (uv_stream_t *)client) == 0);
  if (client_count < MAX_CLIENTS) clients[client_count++] = client;
  uv_tcp_nodelay(&client->tcp, 1);
  uv_read_start((uv_stream_t *)client, give_buffer, on_read);
  uv_timer_start(&client->timer, on_timeout, DEADLINE_MS, 0);
}

static void on_datagram(uv_udp_t *udp, ssize_t size, const uv_buf_t *buffer,
                        const struct sockaddr *from, unsigned flags) {
  (void)flags;
  if (size > 0) uv_udp_try_send(udp, &(uv_buf_t){buffer->base, size}, 1, from);
}

void serve_by_hand(int told) {
  static uv_tcp_t listener;
  static uv_udp_t udp;
  struct sockaddr_in address;
  struct sockaddr *any = (struct sockaddr *)&address;
  uv_ip4_addr("127.0.0.1", 0, &address);
  if (settings.workload == UDP) {
    uv_udp_init_ex(uv_default_loop(), &udp, UV_UDP_RECVMMSG);
    CHECK(uv_udp_bind(&udp, any, 0) == 0 && uv_udp_recv_start(&udp, give_buffer, on_datagram) == 0);
    uv_udp_getsockname(&udp, any, &(int){sizeof address});
  } else {
    uv_tcp_init(uv_default_loop(), &listener);
    CHECK(uv_tcp_bind(&listener, any, 0) == 0 &&
          uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection) == 0);
    uv_tcp_getsockname(&listener, any, &(int){sizeof address});
  }
  tell_port(told, ntohs(address.sin_port));
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  _Exit(1);
}

/* ---- Reading a file ---- */

static int read_file;
static long reads_left;

static void read_next(uv_fs_t *read) {
  if (read->loop) {
    CHECK(read->result == 4096);
    uv_fs_req_cleanup(read);
  }
  if (reads_left-- <= 0) return;
  uv_fs_read(uv_default_loop(), read, read_file, &(uv_buf_t){read->data, 4096}, 1,
             reads_left % 256 * 4096, read_next);
}

void read_by_hand(int file, long count) {
  static uv_fs_t reads[MAX_CLIENTS];
  static char buffers[MAX_CLIENTS][4096];
  read_file = file;
  reads_left = count;
  for (int i = 0; i < settings.clients; i++) {
    reads[i].data = buffers[i];
    read_next(&reads[i]);
  }
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
