/* What a script can do to hosts and links. An assertion that fails ends the test's process. */
#include <signal.h>
#include <string.h>

#include "support/hosts.h"

SIMULATED_SUITE(simulated_network);

static const turn_t hello[] = {{"hello\n", "hello\n"}, {0}};
static service_t mirrors = {.handler = mirror};

typedef struct {
  ac_stream_t *stream;
  ac_task_t *web;
  ac_udp_t *udp;
  ac_addresses_t *addresses;
  char got[16];
} script_t;

#define SCRIPT(name)                                                           \
  static ac_task_t *name(ac_co_t *co, void *state);                            \
  static ac_task_t *start_##name(ac_loop_t *on, void *data) {                  \
    return ac_coroutine(on, name, &(script_t){.web = data}, sizeof(script_t)); \
  }                                                                            \
  Test(simulated_network, name) {                                              \
    assert_clean(start_##name, NULL, NULL);                                    \
  }                                                                            \
  static ac_task_t *name(ac_co_t *co, void *state)

static ac_task_t *start_web(ac_loop_t *on) {
  return ac_spawn(ac_sim_host(on, "web", run_service, &mirrors));
}

static void link_web(ac_loop_t *on, ac_sim_link_t link) {
  cr_assert_eq(ac_sim_link(on, "localhost", "web", &link), 0);
}

static ac_task_t *ping(script_t *self) {
  return ac_after(ac_put(self->stream, "ping", 4), ac_read_exactly(self->stream, self->got, 4));
}

SCRIPT(latency_is_paid_each_way_and_a_partition_holds_bytes_until_it_heals) {
  script_t *self = state;
  AC_BEGIN(co);
  ac_unref(start_web(co->loop));
  link_web(co->loop, (ac_sim_link_t){.latency_ms = 30});
  AC_LET(co, self->stream, ac_tcp_connect(co->loop, "web", WEB_PORT));
  cr_assert_eq(ac_now_ms(co->loop), 60);
  AC_AWAIT(co, ping(self));
  cr_assert_eq(ac_now_ms(co->loop), 120);
  link_web(co->loop, (ac_sim_link_t){.latency_ms = AC_FOREVER});
  AC_TRY(co, ac_wait_for_ms(ping(self), 500));
  cr_assert_eq(co->result.status, AC_TIMEOUT);
  cr_assert_eq(ac_sim_link(co->loop, "web", "localhost", NULL), 0);
  AC_AWAIT(co, ac_read_exactly(self->stream, self->got, 4));
  cr_assert_eq(ac_now_ms(co->loop), 620);
  link_web(co->loop, (ac_sim_link_t){.resets = true});
  AC_TRY(co, ac_read(self->stream, self->got, 4));
  cr_assert_eq(co->result.error, UV_ECONNRESET);
  AC_RETURN(co, ac_ok(0));
  AC_END(co);
}

SCRIPT(no_name_or_address_reaches_the_real_network) {
  ac_listener_t *listener = NULL;
  (void)state;
  AC_BEGIN(co);
  ac_unref(start_web(co->loop));
  AC_TRY(co, ac_resolve(co->loop, "nowhere.invalid", 80));
  cr_assert_eq(co->result.error, UV_EAI_NONAME);
  AC_TRY(co, ac_tcp_connect(co->loop, "192.0.2.1", 80));
  cr_assert_eq(co->result.error, UV_ENETUNREACH);
  AC_TRY(co, ac_tcp_connect(co->loop, "web", 81));
  cr_assert_eq(co->result.error, UV_ECONNREFUSED);
  AC_TRY(co, ac_tcp_connect(co->loop, "localhost", WEB_PORT));
  cr_assert_eq(co->result.error, UV_ECONNREFUSED);
  AC_TRY(co, ac_pipe_connect(co->loop, "socket"));
  cr_assert_eq(co->result.error, UV_ENOTSUP);
  cr_assert_eq(ac_pipe_listen(co->loop, "socket", &listener), UV_ENOTSUP);
  AC_TRY(co, ac_run_process(co->loop,
                            &(ac_process_options_t){.args = (const char *[]){"true", NULL}}, NULL));
  cr_assert_eq(co->result.error, UV_ENOTSUP);
  cr_assert_eq(ac_sim_lookup(co->loop, "web", AC_FOREVER), 0);
  AC_TRY(co, ac_wait_for_ms(ac_tcp_connect(co->loop, "web", WEB_PORT), 3600000));
  cr_assert_eq(co->result.status, AC_TIMEOUT);
  AC_RETURN(co, ac_ok(0));
  AC_END(co);
}

SCRIPT(sigterm_drains_a_server_and_sigkill_closes_its_sockets_at_once) {
  script_t *self = state;
  AC_BEGIN(co);
  self->web = start_web(co->loop);
  AC_LET(co, self->stream, ac_tcp_connect(co->loop, "web", WEB_PORT));
  AC_AWAIT(co, ping(self));
  cr_assert_eq(ac_sim_kill(co->loop, "web", SIGTERM), 0);
  AC_AWAIT(co, ac_sleep_ms(co->loop, 600));
  AC_AWAIT(co, ping(self));
  AC_TRY(co, self->web);
  cr_assert(co->result.status == AC_CANCELLED && ac_now_ms(co->loop) >= 1000);
  cr_assert_eq(ac_sim_kill(co->loop, "web", SIGTERM), UV_ESRCH);
  self->web = start_web(co->loop);
  AC_LET(co, self->stream, ac_tcp_connect(co->loop, "web", WEB_PORT));
  AC_AWAIT(co, ping(self));
  cr_assert_eq(ac_sim_kill(co->loop, "web", SIGKILL), 0);
  AC_AWAIT(co, self->web);
  cr_assert_eq(co->result.num, -SIGKILL);
  AC_AWAIT(co, ac_read(self->stream, self->got, 4));
  cr_assert_eq(co->result.num, 0);
  AC_END(co);
}

SCRIPT(a_host_without_power_is_silent_and_resets_old_connections_once_it_is_back) {
  script_t *self = state;
  AC_BEGIN(co);
  ac_unref(start_web(co->loop));
  AC_LET(co, self->stream, ac_tcp_connect(co->loop, "web", WEB_PORT));
  AC_AWAIT(co, ping(self));
  cr_assert_eq(ac_sim_kill(co->loop, "web", AC_SIM_POWER_OFF), 0);
  AC_TRY(co, ac_wait_for_ms(ping(self), 60000));
  cr_assert_eq(co->result.status, AC_TIMEOUT);
  AC_TRY(co, ac_wait_for_ms(ac_tcp_connect(co->loop, "web", WEB_PORT), 60000));
  cr_assert_eq(co->result.status, AC_TIMEOUT);
  ac_unref(start_web(co->loop));
  AC_TRY(co, ac_read(self->stream, self->got, 4));
  cr_assert_eq(co->result.error, UV_ECONNRESET);
  AC_AWAIT(co, talk(co->loop, &(talk_t){.host = "web", .turns = hello}));
  AC_END(co);
}

typedef struct {
  ac_udp_t *udp;
  struct sockaddr_storage from;
  char bytes[16];
} bouncer_t;

AC_COROUTINE(bounce, bouncer_t) {
  ac_udp_t *udp = NULL;
  AC_BEGIN(co);
  cr_assert_eq(ac_udp_open(co->loop, "0.0.0.0", 53, &udp), 0);
  AC_OWN(co, self->udp, udp, ac_io_unref);
  for (;;) {
    AC_AWAIT(co, ac_udp_receive(self->udp, self->bytes, sizeof self->bytes, &self->from));
    AC_AWAIT(co, ac_udp_send(self->udp, self->bytes, (size_t)co->result.num,
                             (struct sockaddr *)&self->from));
  }
  AC_END(co);
}

static ac_task_t *run_bouncer(ac_loop_t *on, void *data) {
  return AC_TASK(on, bounce, .udp = data);
}

static ac_task_t *bounce_off_web(script_t *self) {
  ac_task_t *send = ac_udp_send(self->udp, "abc", 3, (const struct sockaddr *)self->addresses->at);
  return ac_wait_for_ms(ac_after(send, ac_udp_receive(self->udp, self->got, 16, NULL)), 100);
}

SCRIPT(datagrams_take_their_time_and_are_lost_in_a_partition) {
  script_t *self = state;
  ac_udp_t *udp = NULL;
  AC_BEGIN(co);
  ac_detach(ac_sim_host(co->loop, "web", run_bouncer, NULL), NULL, NULL);
  cr_assert_eq(ac_udp_open(co->loop, "0.0.0.0", 0, &udp), 0);
  AC_OWN(co, self->udp, udp, ac_io_unref);
  AC_LET(co, self->addresses, ac_resolve(co->loop, "web", 53));
  link_web(co->loop, (ac_sim_link_t){.latency_ms = AC_FOREVER});
  AC_TRY(co, bounce_off_web(self));
  cr_assert_eq(co->result.status, AC_TIMEOUT);
  link_web(co->loop, (ac_sim_link_t){.latency_ms = 7});
  AC_AWAIT(co, bounce_off_web(self));
  cr_assert(co->result.num == 3 && strcmp(self->got, "abc") == 0 && ac_now_ms(co->loop) == 114);
  AC_END(co);
}

SCRIPT(a_stream_has_addresses_and_a_handle_that_takes_options) {
  script_t *self = state;
  struct sockaddr_storage address;
  AC_BEGIN(co);
  ac_unref(start_web(co->loop));
  AC_LET(co, self->stream, ac_tcp_connect(co->loop, "web", WEB_PORT));
  cr_assert_eq(uv_tcp_keepalive((uv_tcp_t *)ac_io_handle(self->stream), 1, 60), 0);
  cr_assert_eq(ac_io_peer_address(self->stream, &address), 0);
  cr_assert_eq(ntohs(((struct sockaddr_in *)&address)->sin_port), WEB_PORT);
  cr_assert_geq(ac_io_port(self->stream), 49152);
  AC_AWAIT(co, ping(self));
  AC_END(co);
}

static ac_task_t *take_real_time(ac_loop_t *on, void *data) {
  (void)data;
  return ac_wait_for_ms(ac_fs_open(on, "/dev/null", UV_FS_O_RDONLY, 0), 1);
}

Test(simulated_network, the_clock_waits_for_a_file) {
  assert_clean(take_real_time, NULL, &(ac_sim_options_t){.faults = AC_SIM_ALL});
}

enum { BULK = 300000 };
static char sent[BULK], got[BULK];

AC_COROUTINE(send_bulk, script_t) {
  AC_BEGIN(co);
  ac_unref(start_web(co->loop));
  memset(got, 0, BULK);
  AC_LET(co, self->stream, ac_tcp_connect(co->loop, "web", WEB_PORT));
  AC_AWAIT(co, AC_GATHER(co->loop, 0, ac_write(self->stream, sent, BULK),
                         ac_read_exactly(self->stream, got, BULK)));
  if (memcmp(sent, got, BULK) != 0) ac_sim_fail(co->loop, "other bytes came back");
  AC_END(co);
}

static ac_task_t *start_bulk(ac_loop_t *on, void *data) {
  return AC_TASK(on, send_bulk, .web = data);
}

Test(simulated_network, many_windows_of_bytes_arrive_in_order_under_each_seed_and_fault) {
  for (size_t i = 0; i < BULK; i++) sent[i] = (char)(i % 251);
  assert_clean(start_bulk, NULL,
               &(ac_sim_options_t){.seeds = 30, .faults = AC_SIM_ALL, .host = "web"});
}

Test(simulated_network, a_real_loop_is_refused) {
  ac_loop_t *real = NULL;
  cr_assert_eq(ac_loop_new(uv_default_loop(), NULL, &real), 0);
  cr_assert_eq(ac_sim_link(real, "a", "b", NULL), UV_EINVAL);
  cr_assert_eq(ac_sim_kill(real, "a", SIGTERM), UV_EINVAL);
  cr_assert_eq(ac_sim_lookup(real, "a", 1), UV_EINVAL);
  cr_assert_eq(ac_sim_fail(real, "a"), UV_EINVAL);
  cr_assert_eq(ac_run(ac_sim_host(real, "a", run_service, &mirrors)).error, UV_EINVAL);
  ac_loop_close(real, NULL, NULL);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
