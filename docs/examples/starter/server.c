/* A key-value server that redis-cli can talk to. Copy it to start a service of your own.
 * Run `server PORT`, and then `redis-cli -p PORT set greeting hello`. Ctrl-C drains it. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { IDLE_MS = 300000, REQUEST_MS = 5000, DRAIN_MS = 10000, MAX_WORDS = 8, MAX_WORD = 1 << 20 };

/* ---- The store. Only one step runs at a time, so it needs no lock. ---- */

typedef struct {
  ac_chunk_t key, reply; /* the value is kept as the reply to a GET */
  char bytes[];
} entry_t;

static void *entries; /* a tree, for tsearch */

static int compare_keys(const void *a, const void *b) {
  ac_chunk_t x = ((const entry_t *)a)->key;
  ac_chunk_t y = ((const entry_t *)b)->key;
  return x.size == y.size ? memcmp(x.data, y.data, x.size) : x.size < y.size ? -1 : 1;
}

static entry_t *find(ac_chunk_t key) {
  entry_t **node = tfind(&(entry_t){.key = key}, &entries, compare_keys);
  return node ? *node : NULL;
}

static bool erase(entry_t *entry) {
  bool was_there = entry && tdelete(entry, &entries, compare_keys);
  free(entry);
  return was_there;
}

static bool store(ac_chunk_t key, ac_chunk_t value) {
  entry_t *entry = malloc(sizeof *entry + key.size + value.size + sizeof "$1048576\r\n\r\n");
  if (!entry) return false;
  char *reply = entry->bytes + key.size;
  size_t header = (size_t)sprintf(reply, "$%d\r\n", (int)value.size);
  memcpy(reply + header, value.data, value.size + 2); /* a word is followed by its CRLF */
  entry->key = (ac_chunk_t){memcpy(entry->bytes, key.data, key.size), key.size};
  entry->reply = (ac_chunk_t){reply, header + value.size + 2};
  entry_t **node = tsearch(entry, &entries, compare_keys);
  if (!node || *node != entry) free(node ? *node : entry);
  if (node) *node = entry;
  return node;
}

/* ---- One request ---- */

typedef struct {
  ac_stream_t *stream;
  char line[16];
  long count, next;
  ac_chunk_t words[MAX_WORDS];
} request_t;

static ac_task_t *say(const request_t *request, const char *reply) {
  return ac_put(request->stream, reply, strlen(reply));
}

static bool is(const request_t *request, const char *name, long count) {
  return request->count == count && request->words->size == strlen(name) &&
         strncasecmp(request->words->data, name, strlen(name)) == 0;
}

/* Add your commands here. Each returns the task that answers it. */
static ac_task_t *run_command(const request_t *request) {
  const ac_chunk_t *words = request->words;
  if (is(request, "PING", 1)) return say(request, "+PONG\r\n");
  if (is(request, "DEL", 2)) return say(request, erase(find(words[1])) ? ":1\r\n" : ":0\r\n");
  if (is(request, "SET", 3)) {
    return say(request, store(words[1], words[2]) ? "+OK\r\n" : "-ERR out of memory\r\n");
  }
  if (is(request, "GET", 2)) {
    const entry_t *entry = find(words[1]);
    if (!entry) return say(request, "$-1\r\n");
    return ac_put(request->stream, entry->reply.data, entry->reply.size);
  }
  return say(request, "-ERR unknown command, or wrong number of arguments\r\n");
}

/* The rest of a bad request cannot be told from the next one, so this ends the connection. */
static ac_task_t *refuse(const request_t *request, const char *reply) {
  return ac_after(say(request, reply), ac_ready(ac_io_loop(request->stream), ac_error(UV_EPROTO)));
}

/* A line that is too long is no header, which number_after() will find. */
static ac_task_t *ignore_long_line(ac_loop_t *loop, ac_result_t *failure, void *data) {
  return failure->error == UV_EMSGSIZE ? ac_ready(loop, ac_ok(0)) : NULL;
}

static ac_task_t *read_header(request_t *request) {
  *request->line = '\0';
  ac_task_t *read = ac_read_until(request->stream, request->line, sizeof request->line, "\n", 1);
  return ac_catch(read, ignore_long_line, NULL);
}

/* The number in a line such as "$5\r\n", or -1. The line ends in a newline, where strtol stops. */
static long number_after(char mark, const char *line) {
  if (line[0] != mark || line[1] < '0' || line[1] > '9') return -1;
  char *end = NULL;
  long number = strtol(line + 1, &end, 10);
  return *end == '\r' ? number : -1;
}

/* The library frees the words when this ends, no matter how it ends. */
AC_COROUTINE(answer, request_t) {
  ac_chunk_t *word = self->words + self->next;
  AC_BEGIN(co);
  AC_AWAIT(co, read_header(self));
  self->count = number_after('*', self->line);
  if (self->count < 0) AC_RETURN_FROM(co, refuse(self, "-ERR not an array: use redis-cli\r\n"));
  if (self->count > MAX_WORDS) AC_RETURN_FROM(co, refuse(self, "-ERR too many arguments\r\n"));
  for (; self->next < self->count; self->next++) {
    AC_AWAIT(co, read_header(self));
    long size = number_after('$', self->line);
    if (size < 0) AC_RETURN_FROM(co, refuse(self, "-ERR an argument has no size\r\n"));
    if (size > MAX_WORD) AC_RETURN_FROM(co, refuse(self, "-ERR an argument is over 1 MiB\r\n"));
    word->size = (size_t)size;
    AC_OWN(co, word->data, ac_alloc(co->loop, word->size + 2), ac_free);
    AC_AWAIT(co, ac_read_exactly(self->stream, word->data, word->size + 2));
    if (memcmp(word->data + word->size, "\r\n", 2) != 0) {
      AC_RETURN_FROM(co, refuse(self, "-ERR an argument is longer than its size\r\n"));
    }
  }
  AC_RETURN_FROM(co, run_command(self));
  AC_END(co);
}

/* ---- A connection, and the server ---- */

AC_COROUTINE(converse, ac_client_t) {
  AC_BEGIN(co);
  for (;;) {
    AC_TRY(co, ac_wait_for_ms(ac_next_request(self->stream, self->draining), IDLE_MS));
    if (co->result.status != AC_OK || !co->result.num) break; /* it is idle, draining or gone */
    AC_AWAIT(co, ac_wait_for_ms(AC_TASK(co->loop, answer, .stream = self->stream), REQUEST_MS));
  }
  AC_END(co);
}

static ac_task_t *welcome(const ac_client_t *client) {
  return AC_TASK_FROM(client->loop, converse, client);
}

static void empty_store(void *data) {
  while (entries) erase(*(entry_t **)entries);
}

static ac_task_t *serve(ac_loop_t *loop, void *port) {
  ac_listener_t *listener = NULL;
  int error = ac_tcp_listen(loop, "localhost", *(int *)port, &listener);
  if (error) return ac_ready(loop, ac_error(error));
  return ac_defer(ac_serve_until_signal(listener, welcome, NULL, DRAIN_MS, NULL), empty_store,
                  NULL);
}

int main(int argc, char **argv) {
  char *end = NULL;
  long number = argc == 2 ? strtol(argv[1], &end, 10) : 0;
  if (number < 1 || number > UINT16_MAX || *end) {
    fprintf(stderr, "usage: %s PORT, which is from 1 to 65535\n", argv[0]);
    return 2;
  }
  ac_loop_t *loop = NULL;
  if (ac_loop_new(uv_default_loop(), NULL, &loop) != 0) return 1;
  ac_result_t result = ac_run(serve(loop, &(int){(int)number}));
  bool failed = result.status == AC_ERROR;
  if (failed) fprintf(stderr, "port %s: %s\n", argv[1], uv_strerror(result.error));
  ac_loop_close(loop, NULL, NULL);
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT) || failed;
}
