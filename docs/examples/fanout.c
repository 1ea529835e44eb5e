/* A server in plain libuv callbacks, which uses the library for one thing: to ask several Redis
 * servers at once. A client sends a key and a newline, and gets a line for each server and then an
 * empty one. Each client has a group, whose close says when the client may be freed. */
#include <asynccancel.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "redis_task.h"

enum { MAX_SERVERS = 32, INPUT_LIMIT = 4096 };

typedef struct {
  uv_tcp_t tcp;
  uv_write_t write;
  ac_group_t *work;
  char *reply;
  bool busy;   /* with the key at the start of `input` */
  bool paused; /* since `input` is full of keys */
  size_t input_size, line_size;
  char input[INPUT_LIMIT];
} client_t;

static ac_loop_t *loop;
static redis_t servers[MAX_SERVERS];
static size_t server_count;
static int64_t deadline_ms = 100;

/* ---- Hanging up: first the tasks, which use the client, and then the socket ---- */

static void free_client(uv_handle_t *tcp) {
  free(((client_t *)tcp)->reply);
  free(tcp);
}

static void close_socket(void *client) {
  uv_close(client, free_client);
}

static void hang_up(client_t *client) {
  if (!client->work) return;
  uv_read_stop((uv_stream_t *)&client->tcp);
  ac_group_close(client->work, close_socket, client);
  client->work = NULL;
}

/* ---- A request ---- */

static void next_request(client_t *client);
static void read_keys(client_t *client);

static void on_written(uv_write_t *write, int status) {
  client_t *client = (client_t *)write->handle;
  free(client->reply);
  client->reply = NULL;
  client->busy = false;
  client->input_size -= client->line_size;
  memmove(client->input, client->input + client->line_size, client->input_size);
  if (status < 0) hang_up(client);
  if (client->paused && client->work) read_keys(client);
  next_request(client);
}

static void describe(FILE *text, const redis_t *server, const ac_result_t *answer) {
  char why[AC_TEXT_SIZE];
  const ac_chunk_t *value = answer->ptr;
  fprintf(text, "%s:%d ", server->address.host, server->address.port);
  if (answer->status != AC_OK || !value) {
    fprintf(text, "%s\n",
            answer->status == AC_OK ? "no such key" : ac_result_text(answer, why, sizeof why));
    return;
  }
  fputs("= ", text);
  for (size_t i = 0; i < value->size; i++) {
    unsigned char byte = (unsigned char)value->data[i];
    fprintf(text, byte < ' ' || byte == '\\' ? "\\x%02x" : "%c",
            byte); /* one line, whatever it holds */
  }
  fputc('\n', text);
}

static ac_task_t *reply(ac_loop_t *on, ac_result_t *gathered, void *data) {
  client_t *client = data;
  size_t size = 0;
  FILE *text = gathered->status == AC_OK ? open_memstream(&client->reply, &size) : NULL;
  if (text) {
    const ac_outcomes_t *answers = gathered->ptr;
    for (size_t i = 0; i < answers->count; i++) describe(text, &servers[i], &answers->at[i]);
    fputc('\n', text);
  }
  bool made = text && fclose(text) == 0;
  uv_buf_t bytes = uv_buf_init(client->reply, (unsigned)size);
  if (!made || uv_write(&client->write, (uv_stream_t *)&client->tcp, &bytes, 1, on_written) != 0) {
    hang_up(client);
  }
  if (gathered->status == AC_CANCELLED) fprintf(stderr, "fanout: a request was cancelled\n");
  return NULL;
}

static void next_request(client_t *client) {
  if (client->busy || !client->work) return;
  char *end = memchr(client->input, '\n', client->input_size);
  if (!end) return;
  client->busy = true;
  client->line_size = (size_t)(end - client->input) + 1;
  if (end > client->input && end[-1] == '\r') end--;
  ac_chunk_t key = {client->input, (size_t)(end - client->input)};

  /* The deadline is on each, so that the replies that came in time are kept. */
  ac_task_t *asks[MAX_SERVERS];
  for (size_t i = 0; i < server_count; i++) {
    asks[i] = ac_wait_for_ms(redis_get(loop, &servers[i], key), deadline_ms);
  }
  ac_task_t *all = ac_gather(loop, asks, server_count, AC_RETURN_EXCEPTIONS);
  ac_group_add(client->work, ac_finally(all, reply, client));
}

/* ---- The server, in plain libuv ---- */

static void on_alloc(uv_handle_t *tcp, size_t suggested, uv_buf_t *buffer) {
  client_t *client = (client_t *)tcp;
  *buffer =
      uv_buf_init(client->input + client->input_size, (unsigned)(INPUT_LIMIT - client->input_size));
}

static void on_read(uv_stream_t *tcp, ssize_t size, const uv_buf_t *buffer) {
  static char too_long[] = "error: a key has more than 4095 bytes\n";
  client_t *client = (client_t *)tcp;
  client->paused = size == UV_ENOBUFS && client->busy;
  if (client->paused) {
    uv_read_stop(tcp);
    return;
  }
  if (size == UV_ENOBUFS) uv_try_write(tcp, &(uv_buf_t){too_long, sizeof too_long - 1}, 1);
  if (size < 0) {
    hang_up(client);
    return;
  }
  client->input_size += (size_t)size;
  next_request(client);
}

static void read_keys(client_t *client) {
  client->paused = false;
  if (uv_read_start((uv_stream_t *)&client->tcp, on_alloc, on_read) != 0) hang_up(client);
}

static void on_connection(uv_stream_t *listener, int status) {
  client_t *client = status == 0 ? calloc(1, sizeof *client) : NULL;
  if (!client) return;
  uv_tcp_init(listener->loop, &client->tcp);
  client->tcp.data = client;
  client->work = ac_group_new(loop, AC_NO_LIMIT, AC_KEEP_GOING);
  if (uv_accept(listener, (uv_stream_t *)&client->tcp) == 0) {
    uv_tcp_nodelay(&client->tcp, 1);
    read_keys(client);
  } else {
    hang_up(client);
  }
}

static uv_tcp_t listener;
static uv_signal_t signals[2];

static void hang_up_if_client(uv_handle_t *handle, void *data) {
  if (handle->type == UV_TCP && handle->data) hang_up(handle->data);
}

static void stop(uv_signal_t *signal, int number) {
  uv_close((uv_handle_t *)&listener, NULL);
  for (int i = 0; i < 2; i++) uv_close((uv_handle_t *)&signals[i], NULL);
  uv_walk(listener.loop, hang_up_if_client, NULL);
  ac_loop_close(loop, NULL, NULL);
  for (size_t i = 0; i < server_count; i++) redis_disconnect(&servers[i]);
}

static int listen_on(uv_loop_t *uv, int port) {
  struct sockaddr_in address;
  int size = sizeof address;
  uv_tcp_init(uv, &listener);
  uv_ip4_addr("127.0.0.1", port, &address);
  int error = uv_tcp_bind(&listener, (struct sockaddr *)&address, 0);
  if (!error) error = uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection);
  if (!error) error = uv_tcp_getsockname(&listener, (struct sockaddr *)&address, &size);
  for (int i = 0; i < 2 && !error; i++) {
    error = uv_signal_init(uv, &signals[i]);
    if (!error) error = uv_signal_start(&signals[i], stop, i ? SIGINT : SIGTERM);
  }
  if (!error) printf("port %d\n", ntohs(address.sin_port));
  fflush(stdout);
  return error;
}

int main(int argc, char **argv) {
  int64_t port = -1;
  const option_t options[] = {
      {"--listen", "PORT", "on 127.0.0.1; 0 picks a free one", &port, 0, UINT16_MAX, NULL},
      {"--deadline-ms", "N", "for each Redis server", &deadline_ms, 1, INT32_MAX, NULL},
      {0}};
  const program_t program = {
      "fanout", "--listen PORT [--deadline-ms N] HOST:PORT...",
      "Reads keys, one to a line, and answers with each Redis server's value.\n"
      "A client that ends its input has hung up, and gets no further answer.",
      options};
  int first = read_arguments(&program, argc, argv);
  if (port < 0) refuse_arguments("--listen is required");
  if (first == argc || argc - first > MAX_SERVERS) {
    refuse_arguments("name from 1 to %d Redis servers", MAX_SERVERS);
  }
  for (int i = first; i < argc; i++) servers[server_count++].address = read_endpoint(argv[i]);

  signal(SIGPIPE, SIG_IGN); /* for uv_write and hiredis */
  uv_loop_t *uv = uv_default_loop();
  int error = ac_loop_new(uv, NULL, &loop);
  if (!error) error = listen_on(uv, (int)port);
  if (error) {
    fprintf(stderr, "fanout: cannot serve on port %" PRId64 ": %s\n", port, uv_strerror(error));
    return 1;
  }
  uv_run(uv, UV_RUN_DEFAULT);
  return uv_loop_close(uv) != 0;
}
