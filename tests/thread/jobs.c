/* What a job on a thread of its own is told, and what it leaves behind. */
#include <stdatomic.h>

#include "support/parts.h"

REAL_TIME_SUITE(jobs);

static atomic_bool has_begun, is_released;

static ac_result_t wait_for_cancel(const ac_work_t *work, void *data) {
  (void)data;
  has_begun = true;
  while (!ac_work_cancelled(work)) uv_sleep(1);
  return ac_ok(0);
}

static void raise_flag(void *flag) {
  *(atomic_bool *)flag = true;
}

Test(jobs, one_that_is_left_behind_sees_the_cancel) {
  ac_task_t *job = ac_spawn(ac_blocking(loop, wait_for_cancel, &is_released, raise_flag));
  while (!has_begun) settle_down();
  ac_cancel(job);
  cr_assert_eq(ac_run(job).status, AC_CANCELLED);
  while (!is_released) uv_sleep(1);
}

static ac_result_t answer(const ac_work_t *work, void *data) {
  (void)work, (void)data;
  return ac_ok(42);
}

Test(jobs, more_can_run_one_after_another_than_there_may_be_threads) {
  for (int i = 0; i < 200; i++) cr_assert_eq(number_of(ac_blocking(loop, answer, NULL, NULL)), 42);
}
