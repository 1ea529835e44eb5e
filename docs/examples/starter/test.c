/* Runs the server, unchanged, under every fault of the simulator. */
#include <asynccancel/sim.h>

#define main main_of_server
#include "server.c" /* NOLINT(bugprone-suspicious-include): its functions are static */
#undef main

/* Add an exchange for each of your commands. */
static const struct {
  const char *request, *reply;
} exchanges[] = {{"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$5\r\nhello\r\n", "+OK\r\n"},
                 {"*3\r\n$3\r\nset\r\n$1\r\nk\r\n$3\r\nbye\r\n", "+OK\r\n"},
                 {"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", "$3\r\nbye\r\n"},
                 {"*2\r\n$3\r\nDEL\r\n$1\r\nk\r\n", ":1\r\n"},
                 {"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", "$-1\r\n"}};

static int port = 6379;

typedef struct {
  ac_stream_t *stream;
  size_t next;
} client_t;

/* After a fault the client may fail, but it must never get a wrong reply. */
AC_COROUTINE(client, client_t) {
  AC_BEGIN(co);
  AC_LET(co, self->stream, ac_tcp_connect(co->loop, "server", port));
  for (; self->next < sizeof exchanges / sizeof *exchanges; self->next++) {
    const char *request = exchanges[self->next].request;
    AC_AWAIT(co, ac_put(self->stream, request, strlen(request)));
    AC_AWAIT(co, ac_fill(self->stream, strlen(exchanges[self->next].reply)));
    const char *reply = exchanges[self->next].reply;
    if (memcmp(ac_peek(self->stream).data, reply, strlen(reply)) != 0) {
      ac_sim_fail(co->loop, "a reply was wrong");
    }
    ac_consume(self->stream, strlen(reply));
  }
  AC_END(co);
}

static ac_task_t *script(ac_loop_t *loop, void *data) {
  ac_detach(ac_sim_host(loop, "server", serve, &port), NULL, NULL);
  return AC_TASK(loop, client, 0);
}

static bool store_leaked(void *data) {
  return entries;
}

int main(void) {
  ac_sim_options_t options = {
      .seeds = 100, .faults = AC_SIM_ALL, .host = "server", .leaked = store_leaked};
  ac_sweep_result_t found = ac_simulate(script, NULL, &options);
  puts(found.message);
  return !found.passed;
}
