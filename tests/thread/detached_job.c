#include <glob.h>
#include <stdatomic.h>

#include "support/parts.h"
#include "support/resolver.h"

REAL_TIME_SUITE(detached_job);

enum { THREADS = 64 };

static atomic_int begun, released, dropped;
static atomic_bool may_return;

static void count(void *counter) {
  ++*(atomic_int *)counter;
}

static ac_result_t hang(const ac_work_t *work, void *data) {
  (void)work, (void)data;
  begun++;
  while (!may_return) uv_sleep(1);
  return ac_ok_ptr(&dropped, count);
}

static ac_result_t answer(const ac_work_t *work, void *data) {
  (void)work, (void)data;
  return ac_ok(42);
}

static void wait_until(const atomic_int *counter, int value) {
  while (*counter != value) {
    uv_run(&uv, UV_RUN_NOWAIT);
    uv_sleep(1);
  }
}

static void assert_ok(ac_task_t *task) {
  ac_result_t result = ac_run(task);
  cr_assert_eq(result.status, AC_OK, "error %d", result.error);
  ac_result_clear(&result);
}

Test(detached_job, a_job_that_hangs_holds_up_neither_its_awaiter_nor_the_close) {
  ac_task_t *job = ac_spawn(ac_blocking(loop, hang, &released, count));
  wait_until(&begun, 1);
  cr_assert_eq(ac_run(ac_wait_for_ms(job, 1)).status, AC_TIMEOUT);
  cr_assert_eq(number_of(ac_blocking(loop, answer, NULL, NULL)), 42);
  begin_closing();
  drain();
  cr_assert(loop_closed && !released && !dropped);
  may_return = true;
  wait_until(&released, 1);
  wait_until(&dropped, 1);
}

Test(detached_job, threads_are_bounded_and_a_job_that_waits_for_one_can_be_cancelled) {
  ac_task_t *jobs[THREADS + 2];
  for (int i = 0; i < THREADS + 2; i++) {
    jobs[i] = ac_spawn(ac_blocking(loop, hang, &released, count));
  }
  wait_until(&begun, THREADS);
  cr_assert_eq(ac_run(ac_wait_for_ms(jobs[THREADS + 1], 20)).status, AC_TIMEOUT);
  cr_assert_eq(begun, THREADS);
  assert_ok(ac_resolve(loop, "127.0.0.1+", 80));
  may_return = true;
  assert_ok(ac_gather(loop, jobs, THREADS + 1, 0));
  wait_until(&released, THREADS + 2);
  cr_assert(begun == THREADS + 1 && dropped == THREADS + 1);
}

/* None returns before all have begun, so each has a thread of its own. */
static void run_at_once(int job_count) {
  ac_task_t *jobs[THREADS];
  begun = 0;
  may_return = false;
  for (int i = 0; i < job_count; i++) jobs[i] = ac_spawn(ac_blocking(loop, hang, NULL, NULL));
  wait_until(&begun, job_count);
  may_return = true;
  assert_ok(ac_gather(loop, jobs, (size_t)job_count, 0));
}

Test(detached_job, jobs_that_hang_each_get_one_of_the_idle_threads_or_a_new_one) {
  for (int round = 1; round <= 3; round++) run_at_once(4 * round);
  cr_assert_eq(dropped, 24);
}

static size_t count_threads(void) {
  glob_t threads;
  cr_assert_eq(glob("/proc/self/task/*", 0, NULL, &threads), 0);
  size_t found = threads.gl_pathc;
  globfree(&threads);
  return found;
}

Test(detached_job, idle_threads_end_and_new_ones_take_their_places) {
  size_t before = count_threads();
  run_at_once(THREADS);
  while (count_threads() > before) uv_sleep(1);
  cr_assert_eq(number_of(ac_blocking(loop, answer, NULL, NULL)), 42);
}

Test(detached_job, equal_lookups_share_a_thread_and_one_that_hangs_holds_up_no_other) {
  ac_task_t *slow[100];
  for (int i = 0; i < 100; i++) slow[i] = ac_spawn(ac_resolve(loop, "slow+127.0.0.1", 80 + i));
  wait_until(&lookups_begun, 1);
  assert_ok(ac_resolve(loop, "127.0.0.2+", 80));
  cr_assert_eq(ac_run(ac_wait_for_ms(slow[0], 1)).status, AC_TIMEOUT);
  let_resolver_answer();
  for (int i = 1; i < 100; i++) {
    ac_result_t found = ac_run(slow[i]);
    const ac_addresses_t *addresses = found.ptr;
    cr_assert_eq(ntohs(((struct sockaddr_in *)addresses->at)->sin_port), 80 + i);
    ac_result_clear(&found);
  }
  cr_assert_eq(lookups_begun, 2);
}

Test(detached_job, a_late_answer_is_freed_after_its_loop_has_closed) {
  ac_task_t *lookup = ac_spawn(ac_resolve(loop, "slow+127.0.0.1", 80));
  wait_until(&lookups_begun, 1);
  ac_unref(lookup);
  begin_closing();
  drain();
  cr_assert(loop_closed);
  let_resolver_answer();
  wait_until(&answers_freed, 1);
}
