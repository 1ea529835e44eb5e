/* Trips between two threads, settles from a third, and blocking jobs, racing cancels and the close
 * of either loop. A plain program, since TSan and Criterion do not mix. */
#include <asynccancel.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), abort()))

enum { ROUNDS = 600, TRIPS = 12 };

typedef struct {
  uv_loop_t uv;
  ac_loop_t *loop;
  int turns_before_closing; /* negative: it runs until it has nothing to do */
} side_t;

static atomic_int values_made, values_dropped, steps, cleanups;
static int ended[4];

static void count(void *counter) {
  ++*(atomic_int *)counter;
}

static ac_result_t new_value(void) {
  values_made++;
  return ac_ok_ptr(&values_dropped, count);
}

static ac_task_t *give_value(ac_loop_t *loop, ac_result_t *result, void *data) {
  (void)result, (void)data;
  return ac_ready(loop, new_value());
}

static ac_task_t *work(ac_loop_t *loop, ac_result_t *result, void *data) {
  (void)result, (void)data;
  steps++;
  return ac_defer(ac_then(ac_yield(loop), give_value, NULL), count, &cleanups);
}

static uv_thread_t caller;
static bool has_caller;

static void call_back(void *settler) {
  ac_settle_from_thread(settler, new_value());
}

static void start_call(ac_task_t *promise, void *data) {
  (void)data;
  has_caller = true;
  REQUIRE(uv_thread_create(&caller, call_back, ac_settler_new(promise)) == 0);
}

static void abandon_call(ac_task_t *promise, void *data) {
  (void)data;
  ac_abandon(promise);
}

static atomic_int jobs_released;

static ac_result_t job(const ac_work_t *running, void *data) {
  (void)running, (void)data;
  return new_value();
}

static void check_outcome(ac_result_t *result, void *data) {
  (void)data;
  REQUIRE(result->status != AC_ERROR || result->error == UV_ESHUTDOWN);
  ended[result->status]++;
}

static void run_and_close(void *data) {
  side_t *side = data;
  if (side->turns_before_closing < 0) uv_run(&side->uv, UV_RUN_DEFAULT);
  for (int i = 0; i < side->turns_before_closing; i++) uv_run(&side->uv, UV_RUN_NOWAIT);
  ac_loop_close(side->loop, NULL, NULL);
  uv_run(&side->uv, UV_RUN_DEFAULT);
}

static void run_round(int round) {
  static const ac_promise_type_t call = {"call", start_call, abandon_call, NULL};
  side_t here = {.turns_before_closing = round % 3 == 1 ? round % 7 : -1};
  side_t there = {.turns_before_closing = round % 3 == 2 ? round % 50 : -1};
  ac_portal_t *portal = NULL;
  REQUIRE(uv_loop_init(&here.uv) == 0 && ac_loop_new(&here.uv, NULL, &here.loop) == 0);
  REQUIRE(uv_loop_init(&there.uv) == 0 && ac_loop_new(&there.uv, NULL, &there.loop) == 0);
  REQUIRE(ac_portal_new(there.loop, &portal) == 0);
  uv_thread_t thread;
  REQUIRE(uv_thread_create(&thread, run_and_close, &there) == 0);
  for (int i = 0; i < TRIPS; i++) {
    ac_task_t *trip = ac_run_on(here.loop, portal, work, NULL);
    ac_detach(i % 2 ? ac_wait_for_ms(trip, 0) : trip, check_outcome, NULL);
  }
  ac_portal_release(portal);
  has_caller = false;
  ac_detach(ac_promise(here.loop, &call, NULL), check_outcome, NULL);
  ac_detach(ac_blocking(here.loop, job, &jobs_released, count), check_outcome, NULL);
  run_and_close(&here);
  while (jobs_released <= round) uv_sleep(0); /* one that was left behind */
  uv_thread_join(&thread);
  if (has_caller) uv_thread_join(&caller);
  REQUIRE(uv_loop_close(&here.uv) == 0 && uv_loop_close(&there.uv) == 0);
  REQUIRE(values_made == values_dropped && steps == cleanups);
}

int main(void) {
  for (int round = 0; round < ROUNDS; round++) run_round(round);
  printf("%d succeeded, %d met a closed loop, %d were cancelled and %d timed out\n", ended[AC_OK],
         ended[AC_ERROR], ended[AC_CANCELLED], ended[AC_TIMEOUT]);
  REQUIRE(ended[0] + ended[1] + ended[2] + ended[3] == ROUNDS * (TRIPS + 2));
  REQUIRE(ended[AC_OK] >= ROUNDS && ended[AC_CANCELLED] > 0);
  return 0;
}
