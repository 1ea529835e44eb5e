/* One seed: the stack and its peer, the order of events, and the close. */
#include <asynccancel/coroutine.h>
#include <signal.h>
#include <stdio.h>

#include "model.h"
#include "support/links.h"

#ifndef WITHOUT_TLS
#include "support/certificates.h"
#endif

#ifndef _WIN32
#include <sys/resource.h>
#endif

TLS_SUITE(stream_model);

enum { OPERATIONS = 60, PATIENCE_S = 20 };

scene_t scene;
unsigned turns;

static uint64_t seed, state, began;
static ac_loop_t *peers_loop; /* its own, so that none of its allocations fails */
static ac_stream_t *peer;
static bool peer_reads, peer_sends;

unsigned draw(unsigned bound) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(((state >> 32) * bound) >> 32);
}

size_t draw_size(void) {
  return 1 + draw(draw(4) ? 40 : LONGEST);
}

void fail_with_seed(const char *claim) {
  cr_assert_fail("seed %llu (bottom %d, %u layers, TLS %d, closing %d): %s",
                 (unsigned long long)seed, scene.bottom, scene.layers, scene.has_tls, scene.closing,
                 claim);
}

/* ---- The peer ---- */

static void act_as_peer(void) {
  size_t left = scene.input_size - scene.input_sent;
  if (peer_sends && left && draw(2)) {
    size_t size = 4 * draw_size() % left + 1;
    if (ac_try_put(peer, scene.input + scene.input_sent, size) == 0) scene.input_sent += size;
  } else if (peer_sends && !left && !scene.peer_has_ended && !draw(8)) {
    scene.peer_has_ended = true;
    ac_detach(ac_write_end(peer), NULL, NULL);
  }
  while (peer_reads && scene.peers_end == UV_EAGAIN) {
    ssize_t got = ac_try_read(peer, scene.output + scene.output_size, MOST - scene.output_size);
    if (got <= 0) scene.peers_end = (int)got;
    if (got < 0) break;
    scene.output_size += (size_t)got;
  }
}

AC_COROUTINE(await_one, ac_task_t *) {
  ac_task_t *task = *self;
  *self = NULL;
  AC_BEGIN(co);
  AC_RETURN_FROM(co, task);
  AC_FINALLY(co);
  ac_unref(task); /* if the body never ran */
  AC_END(co);
}

ac_task_t *maybe_in_coroutine(ac_task_t *task) {
  return draw(2) ? task : AC_TASK_FROM(loop, await_one, &task);
}

void turn(void) {
  bool is_stuck = uv_hrtime() - began > PATIENCE_S * UINT64_C(1000000000);
  if (is_stuck) ac_dump(loop, stderr);
  REQUIRE(!is_stuck);
  turns++;
  ac_advance_ms(loop, 1);
  stir_transports();
  if (peer) act_as_peer();
  uv_run(&uv, UV_RUN_NOWAIT);
  note_ended_writes();
  go_on_reading(NULL);
}

static ac_result_t wait_for(ac_task_t *task) {
  for (ac_spawn(task); !ac_ended(task);) turn();
  return ac_run(task);
}

/* ---- The stack ---- */

static void add_layer(ac_stream_t *ends[2], bool is_tls) {
  ac_stream_t *upper[2] = {NULL, NULL};
  for (int i = 0; i < 2 && !is_tls; i++) upper[i] = scrambled(ends[i]);
#ifndef WITHOUT_TLS
  if (is_tls) {
    ac_task_t *client = ac_spawn(ac_tls_connect(ends[0], "localhost", client_context()));
    ac_result_t made[] = {wait_for(ac_tls_accept(ends[1], server_context())), wait_for(client)};
    for (int i = 0; i < 2; i++) upper[i] = ac_take(&made[!i]);
    scene.has_tls = true;
  }
#endif
  release_both(ends);
  memcpy(ends, upper, sizeof upper);
}

static void open_loopback(ac_stream_t *ends[2]) {
  ac_listener_t *listener = NULL;
  REQUIRE(ac_tcp_listen(peers_loop, "localhost", 0, &listener) == 0);
  ac_result_t ours = ac_run(ac_tcp_connect(loop, "127.0.0.1", ac_io_port(listener)));
  ac_result_t theirs = ac_run(ac_defer(ac_accept(listener), ac_io_unref, listener));
  ends[0] = ac_take(&ours);
  ends[1] = ac_take(&theirs);
  uv_send_buffer_size(ac_io_handle(ends[0]), &(int){8192}); /* so that writes have to wait */
}

static ac_stream_t *open_stack(FILE *file) {
  ac_stream_t *ends[2] = {NULL, NULL};
  if (file) {
    REQUIRE(ac_stream_open(loop, dup(fileno(file)), &ends[0]) == 0);
    return ends[0];
  }
  if (scene.bottom == FAKE) open_wire(peers_loop, ends);
  if (scene.bottom == LOOPBACK) open_loopback(ends);
  for (unsigned i = 0; i < scene.layers; i++) add_layer(ends, LINKS > OVER_TLS && !draw(3));
  peer = ends[1];
  return ends[0];
}

/* ---- Faults ---- */

static void limit_file_size(size_t size) {
#ifndef _WIN32
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = size ? size : limit.rlim_max;
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limit);
#endif
  (void)size;
}

static void inject_fault(void) {
  static const int errors[] = {UV_ECONNRESET, UV_ETIMEDOUT, UV_EHOSTUNREACH};
  scene.had_fault = true;
  if (draw(2)) {
    refuse_allocations(draw(4), 1 + draw(2));
  } else if (scene.bottom == FAKE) {
    break_wire(errors[draw(3)]);
  } else if (scene.bottom == A_FILE) {
    limit_file_size(LARGEST + draw(LARGEST));
  } else if (peer) {
    ac_reset_on_close(peer);
    ac_io_unref(peer);
    peer = NULL;
    scene.peers_end = UV_ECONNRESET;
  }
}

/* ---- The run ---- */

static void operate(ac_stream_t *stream) {
  unsigned fault_at = draw(4 * OPERATIONS);
  unsigned cancel_odds = 4 + draw(30);
  ac_set_outbox_limit(stream, draw(2 * LONGEST));
  for (unsigned left = 1 + draw(OPERATIONS); left; left--) {
    if (left == fault_at) inject_fault();
    if (!draw(10)) peer_reads = !peer_reads;
    go_on_reading(stream);
    if (draw(3)) begin_write(stream);
    if (!draw(6)) cancel_read();
    while (!draw(cancel_odds)) cancel_a_write();
    for (unsigned more = draw(6); more; more--) turn();
  }
}

/* A hang-up shows behind unread bytes, and through every layer. */
static void check_hang_up(ac_stream_t *stream) {
  if (!scene.peer_has_ended || scene.had_fault || scene.bottom == A_FILE) return;
  if (scene.bottom == FAKE && !scene.layers) return; /* the wire says nothing of it */
  ac_task_t *hung_up = ac_spawn(ac_hung_up(stream));
  REQUIRE(wait_for(hung_up).status == AC_OK);
}

static STEP(close_step) {
  return ac_io_close(data);
}

/* Returns whether the close told of a loss. */
static bool close_stack(ac_stream_t *stream) {
  peer_sends = scene.bottom == FAKE;
  peer_reads = scene.closing != AT_THE_LIMIT;
  if (scene.closing == BY_RESET) ac_reset_on_close(stream);
  ac_task_t *close = NULL;
  if (scene.closing == AWAITED) close = ac_spawn(ac_io_close(ac_io_ref(stream)));
  if (scene.closing == BY_ABORT) {
    ac_abort(close = ac_spawn(ac_finally(ac_yield(loop), close_step, ac_io_ref(stream))));
  }
  bool failed = close && wait_for(close).status == AC_ERROR;
  ac_io_stop(stream); /* a close that had no memory has only released its handle */
  for (unsigned left = 1 + draw(4); left; left--) turn();
  while (ac_io_count(loop)) {
    if (scene.closing == AT_THE_LIMIT) ac_hurry_lingering(loop, 0);
    if (scene.peers_end != UV_EAGAIN && peer) ac_io_stop(peer);
    turn();
  }
  ac_io_unref(stream);
  for (peer_reads = true; peer && scene.peers_end == UV_EAGAIN;) turn();
  return (failed && !allocations_refused) || was_reported("have not been sent");
}

static void run_seed(bottom_t bottom) {
  state = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
  began = uv_hrtime();
  scene.bottom = bottom;
  scene.closing = (closing_t)(draw(2) ? draw(2) : draw(AT_THE_LIMIT + 1));
  scene.layers = bottom == A_FILE ? 0 : draw(3);
  scene.has_tls = scene.had_fault = scene.was_told = scene.peer_has_ended = false;
  scene.input_sent = scene.input_read = scene.output_size = 0;
  scene.peers_end = bottom == A_FILE ? 0 : UV_EAGAIN;
  scene.input_size = draw(20000);
  for (size_t i = 0; i < scene.input_size; i++) scene.input[i] = (char)('a' + draw(8));
  scene.input[scene.input_size] = '\0';
  FILE *file = bottom == A_FILE ? tmpfile() : NULL;
  ac_stream_t *stream = open_stack(file);
  peer_reads = peer_sends = true;
  operate(stream);
  check_hang_up(stream);
  refuse_allocations(0, 0);
  bool loss_was_told = close_stack(stream);
  limit_file_size(0);
  if (file) {
    rewind(file);
    scene.output_size = fread(scene.output, 1, MOST, file);
    fclose(file);
  }
  if (peer) ac_reset_on_close(peer);
  ac_io_unref(peer);
  peer = NULL;
  while (ac_io_count(peers_loop)) turn();
  check_output(loss_was_told);
  forget_reports();
}

static void ignore_report(const ac_report_t *report, void *data) {
  (void)report, (void)data;
}

static void run_seeds(bottom_t bottom, uint64_t usual) {
  const char *percent = getenv("MODEL_PERCENT");
  const char *only = getenv("MODEL_SEED");
  uint64_t end = usual * (percent ? strtoull(percent, NULL, 10) : 100) / 100;
  reopen_loop((ac_loop_options_t){.manual_time = true});
  REQUIRE(ac_loop_new(&uv, &(ac_loop_options_t){.report = ignore_report}, &peers_loop) == 0);
  seed = only ? strtoull(only, NULL, 10) : 0;
  for (end = only ? seed + 1 : end; seed < end; seed++) run_seed(bottom);
  ac_loop_close(peers_loop, NULL, NULL);
  begin_closing();
  drain();
  forget_heap(); /* the server's context keeps sessions */
}

Test(stream_model, the_promises_hold_over_a_transport_that_splits_stalls_and_fails) {
  run_seeds(FAKE, 2000);
}

#ifndef _WIN32
Test(stream_model, the_promises_hold_over_loopback) {
  run_seeds(LOOPBACK, 200);
}

Test(stream_model, the_promises_hold_for_a_file) {
  run_seeds(A_FILE, 200);
}
#endif
