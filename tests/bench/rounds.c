/* The features that are measured in rounds of N tasks. */
#include "bench.h"

static void run_group(void) {
  do {
    ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
    for (uint64_t i = 0; i < n; i++) ac_group_add(group, ac_defer(turn(1), count_cleanup, NULL));
    operations += n;
    CHECK(ac_run(ac_group_join(group, NULL)).status == AC_OK && cleanups == operations);
  } while (lap());
}

static void run_event(void) {
  ac_event_t *event = ac_event_new(loop);
  do {
    ac_event_reset(event);
    for (uint64_t i = 0; i < n; i++) {
      ac_detach(ac_defer(ac_event_wait(event), count_cleanup, NULL), NULL, NULL);
    }
    let_all_park();
    CHECK(cleanups == operations);
    operations += n;
    ac_event_set(event);
    let_all_park();
    CHECK(cleanups == operations);
  } while (lap());
  ac_event_unref(event);
}

static void run_shutdown(void) {
  do {
    ac_token_t *draining = ac_token_new(loop, NULL);
    ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
    for (uint64_t i = 0; i < n; i++) {
      ac_task_t *child = i % 2 ? forever() : ac_with_token(forever(), draining);
      ac_group_add(group, ac_defer(child, count_cleanup, NULL));
    }
    ac_task_t *server = ac_spawn(ac_with_shutdown(ac_group_join(group, NULL), draining, NULL));
    let_all_park();
    operations += n;
    ac_token_cancel(draining);
    ac_token_unref(draining);
    CHECK(ac_run(server).status == AC_CANCELLED && cleanups == operations);
  } while (lap());
}

/* Deadlines of up to a minute, cancelled in random order. */
static void run_mixed(void) {
  ac_task_t **tasks = task_array();
  do {
    for (uint64_t i = 0; i < n; i++) {
      uint64_t place = ((uint64_t)random_below(1 << 15) << 15 | random_below(1 << 15)) % (i + 1);
      ac_task_t *task = ac_defer(forever(), count_cleanup, NULL);
      if (place != i) tasks[i] = tasks[place];
      tasks[place] = ac_spawn(ac_wait_for_ms(task, 10000 + random_below(50000)));
    }
    let_all_park();
    operations += n;
    for (uint64_t i = 0; i < n; i++) {
      CHECK(ac_cancel(tasks[i]));
      ac_unref(tasks[i]);
    }
    uv_run(ac_loop_uv(loop), UV_RUN_DEFAULT);
    CHECK(cleanups == operations);
  } while (lap());
}

/* ---- Channels: `n` senders, and one receiver ---- */

enum { CHANNEL_CAPACITY = 64 };

static ac_task_t *send_next(ac_loop_t *on, ac_result_t *last, void *channel) {
  (void)on, (void)last;
  return ac_send(channel, ac_ok(1));
}

static ac_task_t *receive_next(ac_loop_t *on, ac_result_t *last, void *channel) {
  (void)on;
  total += (uint64_t)last->num;
  return last->num && !again() ? NULL : ac_receive(channel);
}

static void release_channel(void *channel) {
  ac_channel_unref(channel);
}

static void run_channel(void) {
  ac_channel_t *channel = ac_channel_new(loop, CHANNEL_CAPACITY);
  ac_group_t *senders = ac_group_new(loop, AC_NO_LIMIT, 0);
  for (uint64_t i = 0; i < n; i++) ac_group_add(senders, ac_repeat(loop, send_next, channel));
  CHECK(ac_run(ac_repeat(loop, receive_next, channel)).status == AC_OK && total == operations);
  ac_group_close(senders, release_channel, channel); /* a served sender still takes a step */
}

/* ---- Figures other than time ---- */

static uint64_t *lateness_ns;

static void note_lateness(ac_result_t *result, void *due_ns) {
  uint64_t now = uv_hrtime();
  CHECK(result->status == AC_TIMEOUT && now >= *(uint64_t *)due_ns);
  *(uint64_t *)due_ns = now - *(uint64_t *)due_ns;
}

static ac_task_t *start_timed(ac_loop_t *on, ac_result_t *result, void *due_ns) {
  (void)on, (void)result;
  uint32_t ms = 1 + random_below(50);
  *(uint64_t *)due_ns = uv_hrtime() + ms * UINT64_C(1000000);
  return ac_wait_for_ms(forever(), ms);
}

static int compare_times(const void *left, const void *right) {
  return (*(const uint64_t *)left > *(const uint64_t *)right) -
         (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* The 99th percentile of how late the timeouts of `expire` arrive, in microseconds. */
static void run_lateness(void) {
  enum { ROUNDS = 10 };
  lateness_ns = malloc(ROUNDS * n * sizeof *lateness_ns);
  CHECK(lateness_ns);
  for (uint64_t i = 0; i < ROUNDS * n; i++) {
    ac_detach(ac_call(loop, start_timed, &lateness_ns[i]), note_lateness, &lateness_ns[i]);
    if ((i + 1) % n == 0) uv_run(ac_loop_uv(loop), UV_RUN_DEFAULT);
  }
  qsort(lateness_ns, ROUNDS * n, sizeof *lateness_ns, compare_times);
  uint64_t percentile = lateness_ns[ROUNDS * n * 99 / 100];
  figure = (double)percentile / 1000;
  free(lateness_ns);
}

/* The percentage of a burst's memory that is still resident when it has ended. */
static void run_kept(void) {
  double before = resident_bytes();
  for (uint64_t i = 0; i < n; i++) {
    ac_detach(ac_wait_for_ms(forever(), 500 + random_below(500)), count_timeout, NULL);
  }
  double peak = resident_bytes();
  uv_run(ac_loop_uv(loop), UV_RUN_DEFAULT);
  CHECK(total == n);
  figure = 100 * (resident_bytes() - before) / (peak - before);
}

const workload_t round_workloads[] = {{"group", run_group},       {"event", run_event},
                                      {"shutdown", run_shutdown}, {"mixed", run_mixed},
                                      {"channel", run_channel},   {"lateness", run_lateness},
                                      {"kept", run_kept},         {NULL, NULL}};
