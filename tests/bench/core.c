/* The workloads that every peer has. */
#include "bench.h"

static void run_spawn(void) {
  ac_task_t **tasks = task_array();
  do {
    for (uint64_t i = 0; i < n; i++) tasks[i] = ac_spawn(turn(1));
    operations += n;
    ac_result_t all = ac_run(ac_gather(loop, tasks, n, 0));
    CHECK(all.status == AC_OK);
    for (uint64_t i = 0; i < n; i++) total += (uint64_t)((ac_outcomes_t *)all.ptr)->at[i].num;
    ac_result_clear(&all);
  } while (lap());
  CHECK(total == operations);
}

/* Every worker starts before any round ends, so the first `n` steps follow none. */
static ac_task_t *next_deadline(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)last, (void)data;
  if (++total > n && !again()) return NULL;
  return ac_wait_for_ms(ac_yield(on), 30000 + random_below(1000));
}

static ac_task_t *deadline_worker(void) {
  return ac_repeat(loop, next_deadline, NULL);
}

static void run_deadline(void) {
  run_workers(deadline_worker);
  CHECK(total == n + operations);
}

static ac_task_t *part(intptr_t value) {
  return ac_defer(turn(value), count_cleanup, NULL);
}

static ac_task_t *next_request(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)data;
  const ac_outcomes_t *parts = last->ptr;
  if (parts) {
    total += (uint64_t)(parts->at[0].num + parts->at[1].num + parts->at[2].num);
    ac_result_clear(last);
    if (!again()) return NULL;
  }
  return ac_wait_for_ms(AC_GATHER(on, 0, part(1), part(2), part(3)), 5000);
}

static ac_task_t *request_worker(void) {
  return ac_repeat(loop, next_request, NULL);
}

static void run_request(void) {
  run_workers(request_worker);
  CHECK(total == 6 * operations && cleanups == 3 * operations);
}

static ac_task_t *parked_for(int64_t ms) {
  return ac_wait_for_ms(ac_defer(forever(), count_cleanup, NULL), ms);
}

static void run_expire(void) {
  do {
    for (uint64_t i = 0; i < n; i++) {
      ac_detach(parked_for(1 + random_below(50)), count_timeout, NULL);
    }
    operations += n;
    uv_run(ac_loop_uv(loop), UV_RUN_DEFAULT);
  } while (lap());
  CHECK(total == operations && cleanups == operations);
}

static void run_cancel(void) {
  ac_task_t **children = task_array();
  do {
    for (uint64_t i = 0; i < n; i++) {
      children[i] = ac_defer(ac_sleep_ms(loop, HOUR_MS), count_cleanup, NULL);
    }
    ac_task_t *parent = ac_spawn(ac_gather(loop, children, n, 0));
    let_all_park();
    CHECK(cleanups == operations);
    operations += n;
    begin_round();
    ac_cancel(parent);
    CHECK(ac_run(parent).status == AC_CANCELLED && cleanups == operations);
  } while (lap());
}

static void run_token(void) {
  ac_token_t *parent = ac_token_new(loop, NULL);
  ac_token_t **children = calloc(n, sizeof(ac_token_t *));
  CHECK(children);
  for (uint64_t i = 0; i < n; i++) children[i] = ac_token_new(loop, parent);
  begin_round();
  do {
    for (uint64_t i = 0; i < n; i++) {
      ac_hook_t hook;
      ac_token_t *child = ac_token_new(loop, parent);
      ac_token_on_cancel(child, &hook, count_cleanup, NULL);
      CHECK(ac_hook_remove(&hook));
      ac_token_unref(child);
    }
  } while (lap());
  ac_token_cancel(parent);
  uv_run(ac_loop_uv(loop), UV_RUN_DEFAULT);
  for (uint64_t i = 0; i < n; i++) {
    CHECK(ac_token_is_cancelled(children[i]) && !cleanups);
    ac_token_unref(children[i]);
  }
  ac_token_unref(parent);
  free(children);
}

static void run_parked(void) {
  double before = resident_bytes();
  ac_task_t **tasks = task_array();
  for (uint64_t i = 0; i < n; i++) tasks[i] = ac_spawn(parked_for(HOUR_MS));
  let_all_park();
  figure = (resident_bytes() - before) / (double)n;
  for (uint64_t i = 0; i < n; i++) {
    CHECK(ac_cancel(tasks[i]));
    ac_unref(tasks[i]);
  }
  uv_run(ac_loop_uv(loop), UV_RUN_DEFAULT);
  CHECK(cleanups == n);
}

static ac_portal_t *portal;

static ac_task_t *answer(ac_loop_t *on, ac_result_t *none, void *data) {
  (void)none, (void)data;
  return ac_ready(on, ac_ok(1));
}

static ac_task_t *next_hop(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)data;
  total += (uint64_t)last->num;
  return last->num && !again() ? NULL : ac_run_on(on, portal, answer, NULL);
}

static ac_task_t *hop_worker(void) {
  return ac_repeat(loop, next_hop, NULL);
}

static void run_other_loop(void *other) {
  uv_loop_t *uv = ac_loop_uv(other);
  uv_run(uv, UV_RUN_DEFAULT);
  ac_loop_close(other, NULL, NULL);
  uv_run(uv, UV_RUN_DEFAULT);
}

static void run_hop(void) {
  uv_loop_t uv;
  uv_thread_t thread;
  ac_loop_t *other = NULL;
  CHECK(uv_loop_init(&uv) == 0 && ac_loop_new(&uv, NULL, &other) == 0);
  CHECK(ac_portal_new(other, &portal) == 0 &&
        uv_thread_create(&thread, run_other_loop, other) == 0);
  run_workers(hop_worker);
  ac_portal_release(portal);
  CHECK(uv_thread_join(&thread) == 0 && uv_loop_close(&uv) == 0 && total == operations);
}

const workload_t core_workloads[] = {
    {"hop", run_hop},         {"spawn", run_spawn},   {"deadline", run_deadline},
    {"request", run_request}, {"expire", run_expire}, {"cancel", run_cancel},
    {"token", run_token},     {"parked", run_parked}, {NULL, NULL}};
