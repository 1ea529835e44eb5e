/* A server that runs out of memory, and what a shutdown leaves for closes that linger. */
#include <signal.h>
#include <unistd.h>

#include "support/sockets.h"
#include "support/wire.h"

SUITE(limits);

static ac_task_t *greet(const ac_client_t *client) {
  return ac_write(client->stream, "hi", 2);
}

Test(limits, a_server_with_no_memory_for_a_connection_serves_it_later) {
  count_allocations();
  ac_listener_t *listener = listen_on_loopback();
  int port = ac_io_port(listener);
  ac_task_t *server = ac_spawn(ac_serve(listener, greet, NULL, NULL));
  settle_down();
  int client = connect_to_port(port);
  refuse_allocations(0, 1);
  while (!allocations_refused) settle_down();
  settle_down();
  cr_assert_not(ac_ended(server));
  assert_gets(client, "hi");
  close(client);
  ac_cancel(server);
  cr_assert_eq(ac_run(server).status, AC_CANCELLED);
}

enum { AN_HOUR = 3600 * 1000 };

static wire_t wire;

/* Leaves a close that only the shutdown's limit can end. */
static void shut_down(ac_task_t *task) {
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = AC_FOREVER, .total_ms = AC_FOREVER});
  ac_stream_t *stream = stream_on_wire(&wire);
  cr_assert_eq(ac_try_put(stream, "a", 1), 0);
  ac_io_unref(stream);
  ac_token_t *draining = ac_token_new(loop, NULL);
  ac_token_cancel(draining);
  ac_run(ac_with_shutdown(task, draining,
                          &(ac_shutdown_options_t){.cleanup_ms = AN_HOUR, .on_signals = true}));
  ac_token_unref(draining);
  drain();
  cr_assert(wire.is_closed && was_reported("have not been sent"));
  forget_reports();
}

Test(limits, closes_linger_only_for_what_is_left_of_the_time_for_cleanups) {
  shut_down(cleaned_in(forever(), AN_HOUR - 1));
}

static void send_signal(void *data) {
  (void)data;
  raise(SIGTERM);
}

Test(limits, nothing_lingers_after_a_signal_has_skipped_to_the_abort) {
  at_ms(10, send_signal, NULL);
  shut_down(cleaned_in(forever(), AC_FOREVER));
}
