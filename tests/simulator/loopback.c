/* The model of TCP against the kernel: each sequence of up to four moves, by either end, is played
 * on real loopback and in the simulator, and every outcome has to be the same. */
#include <string.h>

#include "support/hosts.h"

SIMULATED_SUITE(loopback);

enum { WRITE, READ, END, CLOSE, RESET, KINDS, MOVES = 2 * KINDS, LONGEST = 4, TEXT = 256 };
enum { AT_ONCE = 200 };

typedef struct {
  int moves[LONGEST], count;
  int64_t pause_ms;
  char outcomes[2][TEXT]; /* real, and simulated */
} game_t;

typedef struct {
  game_t *game;
  char *outcomes;
  ac_listener_t *listener;
  ac_stream_t *ends[2];
  int step;
  char got[16];
} player_t;

static ac_task_t *make_move(ac_loop_t *on, player_t *self, int move) {
  ac_stream_t *end = self->ends[move / KINDS];
  if (move % KINDS == WRITE) return ac_write(end, "abc", 3);
  if (move % KINDS == END) return ac_write_end(end);
  if (move % KINDS == READ) {
    ssize_t got = ac_try_read(end, self->got, sizeof self->got);
    return ac_ready(on, got < 0 ? ac_error((int)got) : ac_ok(got));
  }
  if (move % KINDS == RESET) ac_reset_on_close(end);
  ac_io_stop(end);
  return ac_ready(on, ac_ok(0));
}

/* After its own moves, each end reads twice and writes twice, to show the state that it is in. */
static int move_at(const game_t *game, int step) {
  static const int probes[] = {READ,         READ,          WRITE,         WRITE, KINDS + READ,
                               KINDS + READ, KINDS + WRITE, KINDS + WRITE, -1};
  return step < game->count ? game->moves[step] : probes[step - game->count];
}

AC_COROUTINE(play, player_t) {
  ac_listener_t *listener = NULL;
  AC_BEGIN(co);
  cr_assert_eq(ac_tcp_listen(co->loop, "127.0.0.1", 0, &listener), 0);
  AC_OWN(co, self->listener, listener, ac_io_unref);
  AC_LET(co, self->ends[0], ac_tcp_connect(co->loop, "127.0.0.1", ac_io_port(self->listener)));
  AC_LET(co, self->ends[1], ac_accept(self->listener));
  for (; move_at(self->game, self->step) >= 0; self->step++) {
    AC_TRY(co, make_move(co->loop, self, move_at(self->game, self->step)));
    size_t used = strlen(self->outcomes);
    snprintf(self->outcomes + used, TEXT - used, "%s %d, ",
             co->result.error ? uv_err_name(co->result.error) : "ok", (int)co->result.num);
    /* Loopback delivers inside the call, and a close takes a few turns of the loop. */
    AC_AWAIT(co, ac_sleep_ms(co->loop, 1));
    AC_AWAIT(co, ac_sleep_ms(co->loop, self->game->pause_ms));
  }
  AC_END(co);
}

static ac_task_t *play_simulated(ac_loop_t *on, void *game) {
  return AC_TASK(on, play, .game = game, .outcomes = ((game_t *)game)->outcomes[1]);
}

/* False if an end moves after it has closed. */
static bool deal(game_t *game, int count, int number) {
  bool is_closed[2] = {false, false};
  *game = (game_t){.count = count, .pause_ms = 1};
  for (int i = 0; i < count; i++, number /= MOVES) {
    int move = game->moves[i] = number % MOVES;
    if (is_closed[move / KINDS]) return false;
    is_closed[move / KINDS] = move % KINDS >= CLOSE;
  }
  return true;
}

static void ignore(const ac_report_t *report, void *data) {
  (void)report, (void)data;
}

static void compare(ac_loop_t *real, game_t *games, size_t count) {
  static const char *const names[] = {"write", "read", "end", "close", "reset"};
  ac_task_t *tasks[AT_ONCE];
  for (size_t i = 0; i < count; i++) {
    tasks[i] = AC_TASK(real, play, .game = &games[i], .outcomes = games[i].outcomes[0]);
  }
  ac_result_t all = ac_run(ac_gather(real, tasks, count, 0));
  cr_assert_eq(all.status, AC_OK);
  ac_result_clear(&all);
  for (game_t *game = games; game < games + count; game++) {
    char moves[TEXT] = "";
    ac_sweep_result_t found = ac_simulate(play_simulated, game, NULL);
    for (int i = 0; i < game->count; i++) {
      snprintf(moves + strlen(moves), 16, "%c:%s ", "ab"[game->moves[i] / KINDS],
               names[game->moves[i] % KINDS]);
    }
    cr_assert(found.passed, "%s: %s", moves, found.message);
    if (strcmp(game->outcomes[0], game->outcomes[1]) != 0) { /* a busy kernel can deliver late */
      game->pause_ms = 50;
      *game->outcomes[0] = '\0';
      ac_run(AC_TASK(real, play, .game = game, .outcomes = game->outcomes[0]));
    }
    cr_assert_str_eq(game->outcomes[0], game->outcomes[1], "%s\n real: %s\nmodel: %s", moves,
                     game->outcomes[0], game->outcomes[1]);
  }
}

Test(loopback, every_short_sequence_goes_as_on_the_kernel) {
  static game_t games[AT_ONCE];
  ac_loop_t *real = NULL;
  size_t dealt = 0;
  size_t played = 0;
  cr_assert_eq(ac_loop_new(uv_default_loop(), &(ac_loop_options_t){.report = ignore}, &real), 0);
  for (int count = 0, all = 1; count <= LONGEST; count++, all *= MOVES) {
    for (int number = 0; number < all; number++) {
      dealt += deal(&games[dealt], count, number);
      if (dealt < AT_ONCE && number < all - 1) continue;
      compare(real, games, dealt);
      played += dealt;
      dealt = 0;
    }
  }
  cr_assert_gt(played, 4000);
  ac_loop_close(real, NULL, NULL);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

AC_COROUTINE(close_on_queue, player_t) {
  ac_listener_t *listener = NULL;
  AC_BEGIN(co);
  cr_assert_eq(ac_tcp_listen(co->loop, "127.0.0.1", 0, &listener), 0);
  AC_OWN(co, self->listener, listener, ac_io_unref);
  AC_LET(co, self->ends[0], ac_tcp_connect(co->loop, "127.0.0.1", ac_io_port(self->listener)));
  AC_DROP(co, self->listener);
  AC_TRY(co, ac_read(self->ends[0], self->got, 1));
  AC_RETURN(co, co->result.error == UV_ECONNRESET ? ac_ok(0) : ac_error(UV_EPROTO));
  AC_END(co);
}

static ac_task_t *start_closing(ac_loop_t *on, void *data) {
  return AC_TASK(on, close_on_queue, .game = data);
}

Test(loopback, a_listener_that_closes_resets_its_queue) {
  ac_loop_t *real = NULL;
  cr_assert_eq(ac_loop_new(uv_default_loop(), NULL, &real), 0);
  cr_assert_eq(ac_run(start_closing(real, NULL)).status, AC_OK);
  ac_loop_close(real, NULL, NULL);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  assert_clean(start_closing, NULL, NULL);
}
