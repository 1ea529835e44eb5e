#include <unistd.h>
#include <recipes.inc>

#include "echo.h"
#include "support/hosts.h"
#include "support/sockets.h"

SUITE(recipes);
REAL_TIME_SUITE(network_recipes);

Test(recipes, a_fan_out_keeps_what_came_in_time) {
  ac_task_t *queries[] = {owned_after(10, "reply"), forever(), fail_after(5, UV_ECONNRESET),
                          ok_after(49, 1)};
  cr_assert(number_of(fan_out(loop, queries, 4)) == 2 && elapsed_ms() == 50);
  assert_trace("reply@50");
}

static int queries_made, resets_left, refusal;

/* The first replica stalls, and the second resets for a while. */
ac_task_t *query(ac_loop_t *loop, const char *replica) {
  queries_made++;
  if (refusal) return fail_after(1, refusal);
  if (strcmp(replica, "first") == 0) return forever();
  return resets_left-- > 0 ? fail_after(1, UV_ECONNRESET) : ok_after(1, 7);
}

Test(recipes, a_hedge_gets_past_a_stall_and_a_reset_but_not_a_refusal) {
  cr_assert(number_of(robust_query(loop)) == 7 && elapsed_ms() == 21);
  resets_left = 1;
  cr_assert(number_of(robust_query(loop)) == 7 && queries_made == 6);
  refusal = UV_EACCES;
  cr_assert(error_of(robust_query(loop)) == UV_EACCES && queries_made == 8);
  forget_reports(); /* of the failures that another outranked */
}

static int next_peer(ac_listener_t *listener) {
  uv_os_fd_t listening = -1;
  cr_assert_eq(uv_fileno(ac_io_handle(listener), &listening), 0);
  int peer = -1;
  while ((peer = accept(listening, NULL, NULL)) < 0) number_of(ac_sleep_ms(loop, 1));
  return peer;
}

static ac_task_t *ping_through(pool_t *pool) {
  return ac_spawn(pooled_ping(loop, pool, AC_FOREVER));
}

static void answer(int peer, ac_task_t *exchange) {
  assert_gets(peer, "PING\r\n");
  send_text(peer, "+PONG\r\n");
  number_of(exchange);
}

Test(network_recipes, a_pool_reuses_only_connections_that_are_sound) {
  ac_listener_t *listener = listen_on_loopback();
  pool_t pool = {.port = ac_io_port(listener), .places = ac_semaphore_new(loop, 8)};
  ac_task_t *exchange = ping_through(&pool);
  int peer = next_peer(listener);
  answer(peer, exchange);
  answer(peer, ping_through(&pool));
  for (int resets = 0; resets < 2; resets++) { /* it goes while it is pooled */
    resets ? reset_socket(peer) : (void)close(peer);
    exchange = ping_through(&pool);
    answer(peer = next_peer(listener), exchange);
  }
  exchange = ping_through(&pool); /* half a reply, and a stall */
  assert_gets(peer, "PING\r\n");
  send_text(peer, "+PO");
  cr_assert_eq(ac_run(ac_wait_for_ms(exchange, 5)).status, AC_TIMEOUT);
  cr_assert_eq(pool.idle_count, 0);
  close(peer);
  exchange = ping_through(&pool); /* no reply, and an end */
  assert_gets(peer = next_peer(listener), "PING\r\n");
  close(peer);
  cr_assert(error_of(exchange) == UV_EOF && pool.idle_count == 0);
  ac_semaphore_unref(pool.places);
  ac_io_unref(listener);
}

Test(recipes, a_broadcast_cuts_off_a_stalled_client_and_the_rest_get_everything) {
  enum { LINES = 100000 };
  char got[1];
  int peers[2];
  ac_stream_t *clients[] = {paired_stream(&peers[0]), paired_stream(&peers[1])};
  ac_task_t *stalled_reader = ac_spawn(ac_read(clients[1], got, 1));
  size_t arrived = 0;
  for (int i = 1; i <= LINES; i++) {
    broadcast(clients, 2, "123456789\n");
    if (i % 1000) continue;
    settle_down();
    arrived += discard_arrived(peers[0]);
  }
  cr_assert(arrived == 10 * LINES && error_of(stalled_reader) == UV_EBADF);
  for (int i = 0; i < 2; i++) ac_io_unref(clients[i]), close(peers[i]);
}

Test(recipes, work_stops_when_its_client_hangs_up_behind_half_a_request) {
  int peer = -1;
  ac_stream_t *client = paired_stream(&peer);
  send_text(peer, "GET /ha");
  cr_assert_eq(number_of(while_connected(client, ok_after(5, 7))), 7);
  close(peer);
  cr_assert_eq(error_of(while_connected(client, noted(forever(), "stopped"))), UV_ECONNABORTED);
  assert_trace("stopped@5");
  ac_io_unref(client);
}

Test(network_recipes, a_command_is_logged_whether_it_floods_stalls_or_is_missing) {
  const char *floods[] = {"head", "-c", "1000000", "/dev/zero", NULL};
  const char *stalls[] = {"sleep", "100", NULL};
  const char *missing[] = {"no-such-program", NULL};
  FILE *log = tmpfile();
  ac_result_t outcome = ac_run(run_logged(loop, floods, AC_FOREVER, log));
  cr_assert(outcome.status == AC_OK && ftell(log) == 1000000);
  ac_result_clear(&outcome);
  outcome = ac_run(run_logged(loop, stalls, 5, log));
  cr_assert_eq(outcome.status, AC_TIMEOUT);
  ac_result_clear(&outcome);
  cr_assert_eq(error_of(run_logged(loop, missing, 5, log)), UV_ENOENT);
  fclose(log);
}

Test(recipes, the_time_that_is_left_is_passed_on) {
  int peer = -1;
  ac_stream_t *upstream = paired_stream(&peer);
  number_of(ac_call(loop, send_header, upstream));
  number_of(ac_wait_for_ms(ac_then(ac_sleep_ms(loop, 30), send_header, upstream), 100));
  assert_gets(peer, "Timeout-Ms: 70\r\n");
  ac_io_unref(upstream);
  close(peer);
}

Test(network_recipes, loops_share_a_port_and_all_stop_with_idle_clients_open) {
  enum { CORES = 3, CLIENTS = 30 };
  core_t cores[CORES];
  int clients[CLIENTS];
  ac_listener_t *holder = listen_on_loopback();
  int port = ac_io_port(holder);
  cr_assert_eq(start_core(cores, port, echo), UV_EADDRINUSE);
  number_of(ac_io_close(holder));
  for (int i = 0; i < CORES; i++) cr_assert_eq(start_core(&cores[i], port, echo), 0);
  for (int i = 0; i < CLIENTS; i++) {
    send_text(clients[i] = connect_to_port(port), "hi\n");
    assert_gets(clients[i], "hi\n");
  }
  stop_cores(cores, CORES);
  for (int i = 0; i < CLIENTS; i++) {
    assert_gets(clients[i], "");
    close(clients[i]);
  }
}

static STEP(note_received) {
  note(result->status == AC_OK ? result->ptr : "failure");
  return ac_ready(on, ac_ok(0));
}

Test(recipes, outcomes_come_as_they_complete) {
  ac_channel_t *outcomes = ac_channel_new(loop, AC_NO_LIMIT);
  ac_task_t *tasks[] = {owned_after(30, "slow"), ac_wait_for_ms(forever(), 20),
                        owned_after(10, "fast")};
  for (int i = 0; i < 3; i++) ac_detach(reporting_to(outcomes, tasks[i]), NULL, NULL);
  for (int i = 0; i < 3; i++) {
    number_of(ac_catch(ac_then(ac_receive(outcomes), note_received, NULL), note_received, NULL));
  }
  assert_trace("fast@10 fast@10 failure@20 slow@30 slow@30"); /* each value is shown, and dropped */
  ac_channel_unref(outcomes);
}

Test(recipes, every_failure_of_a_group_is_kept) {
  ac_channel_t *failures = ac_channel_new(loop, AC_NO_LIMIT);
  ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
  add_noting_failure(group, fail_after(2, UV_EPIPE), failures);
  add_noting_failure(group, ok_after(3, 0), failures);
  add_noting_failure(group, fail_after(1, UV_ECONNRESET), failures);
  assert_ends(ac_group_join(group, NULL), AC_OK, 3);
  const int expected[] = {UV_ECONNRESET, UV_EPIPE, UV_EAGAIN};
  for (int i = 0; i < 3; i++) {
    ac_result_t failure;
    ac_try_receive(failures, &failure);
    cr_assert_eq(failure.error, expected[i]);
  }
  ac_channel_unref(failures);
}

static ac_task_t *fetch_once(ac_loop_t *on) {
  (void)on;
  return owned_after(10, ++queries_made == 1 ? "first" : "second");
}

Test(recipes, callers_share_one_flight_and_one_that_gives_up_does_not_stop_it) {
  ac_task_t *flight = NULL;
  ac_task_t *impatient = ac_wait_for_ms(single_flight(loop, &flight, fetch_once), 5);
  ac_task_t *patient = ac_spawn(single_flight(loop, &flight, fetch_once));
  assert_ends(impatient, AC_TIMEOUT, 5);
  ac_result_t value = ac_run(patient);
  assert_ends(single_flight(loop, &flight, fetch_once), AC_OK, 20);
  cr_assert_str_eq(value.ptr, "first");
  ac_result_clear(&value);
  ac_unref(flight);
  assert_trace("first@20 second@20");
}

Test(recipes, a_rate_limit_lets_one_through_for_each_tick_and_a_cancel_wastes_none) {
  limiter_t limiter = {ac_semaphore_new(loop, 1), {.period_ms = 10}};
  ac_task_t *callers[4];
  for (int i = 0; i < 4; i++) callers[i] = ac_then(wait_for_turn(loop, &limiter), note_step, "go");
  callers[1] = ac_wait_for_ms(callers[1], 15);
  assert_ends(ac_gather(loop, callers, 4, AC_RETURN_EXCEPTIONS), AC_OK, 30);
  number_of(ac_sleep_ms(loop, 29));
  for (int i = 0; i < 2; i++) number_of(ac_then(wait_for_turn(loop, &limiter), note_step, "go"));
  assert_trace("go@10 go@20 go@30 go@59 go@69");
  ac_semaphore_unref(limiter.line);
}

static void assert_gives(ac_task_t *task, const char *line) {
  ac_result_t result = ac_run(task);
  cr_assert(result.status == AC_OK && !strcmp(result.ptr, line), "error %d", result.error);
  ac_result_clear(&result);
}

Test(recipes, the_writer_goes_on_after_the_reader_has_found_the_end) {
  int peer = -1;
  ac_stream_t *stream = paired_stream(&peer);
  ac_channel_t *incoming = ac_channel_new(loop, 1);
  ac_channel_t *outgoing = ac_channel_new(loop, 1);
  ac_task_t *both = ac_spawn(run_duplex(stream, incoming, outgoing));
  send_text(peer, "one\ntwo\n");
  shutdown(peer, SHUT_WR);
  assert_gives(ac_receive(incoming), "one\n");
  assert_gives(ac_receive(incoming), "two\n");
  cr_assert_eq(error_of(ac_receive(incoming)), UV_EOF);
  number_of(ac_send(outgoing, ac_ok_ptr(strdup("late\n"), free)));
  ac_channel_close(outgoing);
  assert_ends(both, AC_OK, 0);
  assert_gets(peer, "late\n");
  assert_gets(peer, "");
  close(peer);
  ac_io_unref(stream);
  ac_channel_unref(incoming);
  ac_channel_unref(outgoing);
}

Test(recipes, a_caller_that_times_out_does_not_disturb_those_that_share_its_connection) {
  ac_stream_t *ends[2];
  char sent[6];
  cr_assert_eq(ac_stream_pair(loop, ends), 0);
  ac_channel_t *unsent = ac_channel_new(loop, 8);
  ac_task_t *connection = ac_spawn(run_pipeline(ends[0], unsent));
  ac_task_t *impatient = ac_spawn(ac_wait_for_ms(call_shared(loop, unsent, "a\n"), 5));
  ac_task_t *patient = ac_spawn(call_shared(loop, unsent, "b\n"));
  ac_task_t *unlucky = ac_spawn(call_shared(loop, unsent, "c\n"));
  cr_assert(number_of(ac_read_exactly(ends[1], sent, 6)) && !memcmp(sent, "a\nb\nc\n", 6));
  number_of(ac_put(ends[1], "for ", 4));
  assert_ends(impatient, AC_TIMEOUT, 5);
  number_of(ac_put(ends[1], "a\nfor b\n", 8));
  assert_gives(patient, "for b\n");
  ac_io_unref(ends[1]);
  cr_assert(error_of(unlucky) == UV_ECONNRESET && error_of(connection) == UV_EOF);
  cr_assert_eq(error_of(call_shared(loop, unsent, "d\n")), UV_EPIPE);
  ac_io_unref(ends[0]);
  ac_channel_unref(unsent);
}

Test(recipes, a_caller_that_waits_for_room_in_the_queue_gets_a_timeout) {
  ac_channel_t *unsent = ac_channel_new(loop, 0);
  assert_ends(ac_wait_for_ms(call_shared(loop, unsent, "a\n"), 5), AC_TIMEOUT, 5);
  ac_channel_unref(unsent);
}

/* ---- The recipes that use the network, under every fault of the simulator ---- */

SIMULATED_SUITE(simulated_recipes);

static const ac_sim_options_t every_fault = {.seeds = 20, .faults = AC_SIM_ALL, .host = "web"};

static ac_task_t *pong(ac_loop_t *on, ac_result_t *last, void *stream) {
  static char request[6];
  (void)on, (void)last;
  return ac_after(ac_read_exactly(stream, request, sizeof request), ac_put(stream, "+PONG\r\n", 7));
}

static ac_task_t *pongs(const ac_client_t *client) {
  return ac_wait_for_idle_ms(ac_repeat(client->loop, pong, client->stream), 1000);
}

static ac_task_t *two_pings(ac_loop_t *on, pool_t *pool) {
  return AC_GATHER(on, AC_RETURN_EXCEPTIONS, pooled_ping(on, pool, 100),
                   pooled_ping(on, pool, 100));
}

AC_COROUTINE(use_pool, pool_t) {
  AC_BEGIN(co);
  AC_OWN(co, self->places, ac_semaphore_new(co->loop, 8), (ac_cleanup_cb)ac_semaphore_unref);
  AC_AWAIT(co, two_pings(co->loop, self));
  AC_AWAIT(co, two_pings(co->loop, self));
  AC_AWAIT(co, pooled_ping(co->loop, self, 100));
  AC_FINALLY(co);
  while (self->idle_count) ac_io_unref(self->idle[--self->idle_count]);
  AC_END(co);
}

static ac_task_t *pool_and_its_server(ac_loop_t *on, void *service) {
  return AC_RACE(on, run_service(on, service), AC_TASK(on, use_pool, .port = WEB_PORT));
}

static ac_task_t *run_pool(ac_loop_t *on, void *service) {
  return ac_sim_host(on, "web", pool_and_its_server, service);
}

Test(simulated_recipes, the_pool_survives_every_fault) {
  cr_assert_gt(assert_clean(run_pool, &(service_t){.handler = pongs}, &every_fault), 200);
}

typedef struct {
  ac_stream_t *stream;
  char line[16];
} member_t;

AC_COROUTINE(work_and_broadcast, member_t) {
  AC_BEGIN(co);
  AC_AWAIT(co, ac_read_until(self->stream, self->line, sizeof self->line - 1, "\n", 1));
  AC_AWAIT(co, ac_call(co->loop, send_header, self->stream));
  AC_AWAIT(co, while_connected(self->stream, ac_sleep_ms(co->loop, 50)));
  broadcast(&self->stream, 1, self->line);
  AC_END(co);
}

static ac_task_t *join(const ac_client_t *client) {
  return ac_wait_for_ms(AC_TASK(client->loop, work_and_broadcast, .stream = client->stream), 1000);
}

static ac_task_t *hedge_two_members(ac_loop_t *on, void *service) {
  static const turn_t turns[] = {{"hello\n", "\r\nhello\n"}, {0}};
  const talk_t member = {.host = "web", .turns = turns};
  ac_task_t *members[] = {talk(on, &member), talk(on, &member)};
  ac_detach(ac_sim_host(on, "web", run_service, service), NULL, NULL);
  return ac_after(talk(on, &member), fan_out(on, members, 2));
}

Test(simulated_recipes, a_broadcast_a_hang_up_and_a_passed_deadline_survive_every_fault) {
  cr_assert_gt(assert_clean(hedge_two_members, &(service_t){.handler = join}, &every_fault), 200);
}

typedef struct {
  ac_stream_t *stream;
  ac_channel_t *channel;
} linked_t;

/* With one channel for both directions, it echoes. */
AC_COROUTINE(echo_through_a_channel, linked_t) {
  AC_BEGIN(co);
  AC_OWN(co, self->channel, ac_channel_new(co->loop, 1), ac_channel_unref);
  AC_AWAIT(co, run_duplex(self->stream, self->channel, self->channel));
  AC_END(co);
}

static ac_task_t *duplex(const ac_client_t *client) {
  return AC_TASK(client->loop, echo_through_a_channel, .stream = client->stream);
}

static ac_task_t *check_reply(ac_loop_t *on, ac_result_t *reply, void *request) {
  if (strcmp(reply->ptr, request) != 0) ac_sim_fail(on, "a caller got the reply of another");
  return NULL;
}

static ac_task_t *checked_call(ac_loop_t *on, ac_channel_t *unsent, char *request) {
  return ac_then(call_shared(on, unsent, request), check_reply, request);
}

static STEP(wait_for_ever) {
  return ac_sleep_ms(on, AC_FOREVER);
}

/* The patient callers have no deadline, so one that is never answered is a deadlock. */
AC_COROUTINE(share_a_connection, linked_t) {
  ac_loop_t *on = co->loop;
  AC_BEGIN(co);
  AC_OWN(co, self->channel, ac_channel_new(on, 1), ac_channel_unref);
  AC_LET(co, self->stream, ac_tcp_connect(on, "localhost", WEB_PORT));
  ac_task_t *callers =
      AC_GATHER(on, AC_RETURN_EXCEPTIONS, ac_wait_for_ms(checked_call(on, self->channel, "a\n"), 0),
                checked_call(on, self->channel, "b\n"), checked_call(on, self->channel, "c\n"));
  ac_task_t *connection = run_pipeline(self->stream, self->channel);
  AC_AWAIT(co, AC_RACE(on, callers, ac_catch(connection, wait_for_ever, NULL)));
  AC_END(co);
}

static ac_task_t *pipeline_and_its_server(ac_loop_t *on, void *service) {
  return AC_RACE(on, run_service(on, service), AC_TASK(on, share_a_connection, 0));
}

static ac_task_t *run_both_recipes(ac_loop_t *on, void *service) {
  return ac_sim_host(on, "web", pipeline_and_its_server, service);
}

Test(simulated_recipes, a_shared_connection_and_a_duplex_one_survive_every_fault) {
  cr_assert_gt(assert_clean(run_both_recipes, &(service_t){.handler = duplex}, &every_fault), 100);
}
