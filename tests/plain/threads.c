/* One loop for each thread, stopped from other threads and from a signal handler, while some of
 * the loops close by themselves. A plain program, since TSan and Criterion do not mix. */
#include <asynccancel.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), abort()))

enum { ROUNDS = 400, CORES = 3 };

typedef struct {
  uv_thread_t thread;
  uv_loop_t uv;
  uv_sem_t ready;
  int turns_before_closing; /* negative: it waits for the cancel */
  ac_remote_t *remote;
  ac_token_t *token;
  int cleanups;
} core_t;

static core_t cores[CORES];

static void count(void *core) {
  ((core_t *)core)->cleanups++;
}

static void serve(void *data) {
  core_t *core = data;
  uv_loop_t *uv = &core->uv;
  ac_loop_t *loop = NULL;
  REQUIRE(ac_loop_new(uv, NULL, &loop) == 0);
  ac_token_t *token = core->token = ac_token_new(loop, NULL);
  REQUIRE(ac_remote_new(token, AC_REASON_SIGNAL, &core->remote) == 0);
  ac_task_t *server = ac_with_token(ac_defer(ac_sleep_ms(loop, AC_FOREVER), count, core), token);
  int turns = core->turns_before_closing;
  uv_sem_post(&core->ready);

  if (turns < 0) {
    REQUIRE(ac_run(server).status == AC_CANCELLED && ac_token_reason(token) == AC_REASON_SIGNAL);
  } else {
    ac_detach(server, NULL, NULL);
    while (turns--) uv_run(uv, UV_RUN_NOWAIT);
  }
  ac_loop_close(loop, NULL, NULL);
  uv_run(uv, UV_RUN_DEFAULT);
  REQUIRE(uv_loop_close(uv) == 0 && core->cleanups == 1);
}

static void cancel_all(void) {
  for (int i = 0; i < CORES; i++) {
    ac_remote_cancel(cores[i].remote); /* NOLINT(bugprone-signal-handler) */
  }
}

static void on_signal(int number) {
  (void)number;
  cancel_all();
}

static void keep_cancelling(void *data) {
  (void)data;
  for (int i = 0; i < 50; i++) cancel_all();
}

static void run_round(int round) {
  for (int i = 0; i < CORES; i++) {
    cores[i] = (core_t){.turns_before_closing = i == 0 ? -1 : round * i % 40};
    /* Here, since TSan cannot see libuv close a descriptor, and takes its reuse for a race. */
    REQUIRE(uv_loop_init(&cores[i].uv) == 0);
  }
  for (int i = 0; i < CORES; i++) {
    REQUIRE(uv_sem_init(&cores[i].ready, 0) == 0 &&
            uv_thread_create(&cores[i].thread, serve, &cores[i]) == 0);
  }
  for (int i = 0; i < CORES; i++) uv_sem_wait(&cores[i].ready);
  if (round % 2) {
    raise(SIGUSR1);
  } else {
    uv_thread_t other;
    REQUIRE(uv_thread_create(&other, keep_cancelling, NULL) == 0);
    keep_cancelling(NULL);
    uv_thread_join(&other);
  }
  while (!ac_token_is_cancelled(cores[0].token)) uv_sleep(0);
  ac_remote_release(cores[1].remote); /* while its loop may be closing */
  cores[1].remote = NULL;
  for (int i = 0; i < CORES; i++) uv_thread_join(&cores[i].thread);

  cancel_all(); /* the loops have gone */
  for (int i = 0; i < CORES; i++) {
    ac_remote_release(cores[i].remote);
    ac_token_unref(cores[i].token);
    uv_sem_destroy(&cores[i].ready);
  }
}

int main(void) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
  for (int round = 0; round < ROUNDS; round++) run_round(round);
  printf("%d rounds of %d loops ended cleanly\n", ROUNDS, CORES);
  return 0;
}
