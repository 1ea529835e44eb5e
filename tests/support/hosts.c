#include "hosts.h"

#include <string.h>

ac_task_t *run_service(ac_loop_t *loop, void *service) {
  ac_listener_t *listener = NULL;
  int error = ac_tcp_listen(loop, "0.0.0.0", WEB_PORT, &listener);
  if (error) return ac_ready(loop, ac_error(error));
  return ac_serve_until_signal(listener, ((service_t *)service)->handler,
                               ((service_t *)service)->data, 1000, NULL);
}

ac_task_t *mirror(const ac_client_t *client) {
  return ac_wait_for_idle_ms(ac_copy(client->stream, client->stream, AC_TO_END), 1000);
}

typedef struct {
  talk_t talk;
  ac_stream_t *stream;
  char reply[1024];
} talker_t;

AC_COROUTINE(take_turns, talker_t) {
  const turn_t *turn = self->talk.turns;
  AC_BEGIN(co);
  AC_LET(co, self->stream,
         self->talk.tls ? ac_tls_dial(co->loop, self->talk.host, WEB_PORT, self->talk.tls)
                        : ac_tcp_connect(co->loop, self->talk.host, WEB_PORT));
  for (; turn->request; turn = ++self->talk.turns) {
    AC_AWAIT(co, ac_put(self->stream, turn->request, strlen(turn->request)));
    AC_AWAIT(co, ac_read_until(self->stream, self->reply, sizeof self->reply, turn->reply,
                               strlen(turn->reply)));
    if (!co->result.num) AC_RETURN(co, ac_error(UV_EOF));
  }
  AC_END(co);
}

ac_task_t *talk(ac_loop_t *loop, const talk_t *talk) {
  return AC_TASK(loop, take_turns, .talk = *talk);
}

SSL_CTX *web_context(void) {
  return context_of((identity_t){.names = "DNS:web", .is_ed25519 = true});
}

unsigned assert_clean(ac_main_cb script, void *data, const ac_sim_options_t *options) {
  ac_sweep_result_t found = ac_simulate(script, data, options);
  cr_assert(found.passed, "%s", found.message);
  cr_log_info("%s", found.message);
  return found.waits;
}

void silence_stderr(void) {
  cr_assert(freopen("/dev/null", "w", stderr));
}
