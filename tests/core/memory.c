#include <signal.h>
#include <string.h>

#include "support/parts.h"

SUITE(memory);

Test(memory, a_wrapper_that_cannot_be_allocated_fails_after_the_usual_cleanup) {
  count_allocations();
  ac_task_t *running = ac_spawn(noted(cleaned_in(forever(), 30), "inner"));
  settle_down();
  refuse_allocations(0, 4);
  ac_task_t *task =
      ac_finally(ac_then(ac_wait_for_ms(running, 5), note_step, "step"), note_step, "finally");
  cr_assert_eq(error_of(noted(task, "outer")), UV_ENOMEM);
  assert_trace("inner@30 finally@30 outer@30");
}

Test(memory, a_gather_that_cannot_be_allocated_cancels_and_awaits_its_children) {
  for (size_t skipped = 0; skipped < 2; skipped++) {
    count_allocations();
    ac_task_t *ended = ac_spawn(ac_ready(loop, ac_ok(0)));
    drain();
    ac_task_t *children[] = {cleaned_in(forever(), 10), ended, cleaned_in(forever(), 30)};
    refuse_allocations(skipped, 1);
    cr_assert_eq(error_of(ac_gather(loop, children, 3, 0)), UV_ENOMEM);
    cr_assert_eq(elapsed_ms(), 30);
  }
}

Test(memory, an_abort_reaches_the_children_of_a_gather_that_had_no_memory) {
  count_allocations();
  ac_task_t *children[] = {cleaned_in(forever(), 100), cleaned_in(forever(), 300)};
  refuse_allocations(0, 1);
  cr_assert_eq(error_of(aborted_at(10, ac_race(loop, children, 2))), UV_ENOMEM);
  cr_assert_eq(elapsed_ms(), 10);
}

Test(memory, what_was_handed_to_a_leaf_is_released_from_the_loop) {
  count_allocations();
  manual_t work = {0};
  refuse_allocations(0, 2);
  ac_task_t *tasks[] = {ac_ready(loop, owned("dropped")), stoppable(&work)};
  cr_assert(work.releases == 0 && !*trace());
  for (int i = 0; i < 2; i++) cr_assert_eq(error_of(tasks[i]), UV_ENOMEM);
  cr_assert(work.starts == 0 && work.releases == 1);
  assert_trace("dropped@0");
}

Test(memory, tasks_without_cleanups_never_need_the_reserve) {
  enum { COUNT = 20000 };
  static ac_task_t *tasks[COUNT];
  count_allocations();
  refuse_allocations(0, SIZE_MAX);
  for (int i = 0; i < COUNT; i++) {
    tasks[i] = ac_wait_for_ms(ac_then(ac_yield(loop), ok_step, NULL), 1);
  }
  cr_assert_eq(error_of(ac_gather(loop, tasks, COUNT, 0)), UV_ENOMEM);
  expect_report(AC_REPORT_ERROR, "out of memory");
  forget_reports();
}

Test(memory, the_reserve_is_used_again_while_part_of_it_is_held) {
  int cleanups = 0;
  count_allocations();
  refuse_allocations(0, SIZE_MAX);
  ac_task_t *held = ac_defer(ac_yield(loop), increment, &cleanups);
  for (int i = 0; i < 10000; i++) {
    cr_assert_eq(error_of(ac_defer(ac_yield(loop), increment, &cleanups)), UV_ENOMEM);
  }
  ac_unref(held);
  drain();
  cr_assert_eq(cleanups, 10001);
  forget_reports();
}

Test(memory, with_the_reserve_gone_it_aborts_before_it_runs_a_cleanup_early, .signal = SIGABRT) {
  int cleanups = 0;
  count_allocations();
  ac_task_t *task = ac_yield(loop);
  refuse_allocations(0, SIZE_MAX);
  for (int i = 0; i < 100000 && !cleanups; i++) task = ac_defer(task, increment, &cleanups);
  cr_assert_fail("it went on");
}

Test(memory, a_token_that_cannot_be_allocated_is_born_cancelled) {
  count_allocations();
  refuse_allocations(0, 1);
  ac_token_t *token = ac_token_new(loop, NULL);
  cr_assert(ac_token_is_cancelled(token));
  assert_ends(ac_with_token(ac_call(loop, note_step, "step"), token), AC_CANCELLED, 0);
  ac_token_unref(token);
}

static int allowed;

static void *allocate_while_allowed(size_t size, void *out) {
  if (allowed-- <= 0) return NULL;
  ++*(int *)out;
  return malloc(size);
}

static void free_counted(void *memory, void *out) {
  --*(int *)out;
  free(memory);
}

Test(memory, a_loop_that_cannot_be_allocated_leaves_nothing_behind) {
  int out = 0;
  ac_loop_options_t options = {
      .allocate = allocate_while_allowed, .deallocate = free_counted, .data = &out};
  ac_loop_t *made = NULL;
  for (int allow = 0; !made; allow++) {
    cr_assert_eq(out, 0);
    allowed = allow;
    int error = ac_loop_new(&uv, &options, &made);
    cr_assert_eq(error, made ? 0 : UV_ENOMEM);
  }
  ac_loop_close(made, NULL, NULL);
  drain();
  cr_assert_eq(out, 0);
}

Test(memory, blocks_of_every_size_are_aligned_and_apart) {
  enum { SIZES = 1200, EACH = 70 };
  static unsigned char *blocks[SIZES][EACH];
  for (int size = 0; size < SIZES; size++) {
    for (int i = 0; i < EACH; i++) {
      blocks[size][i] = ac_alloc(loop, size);
      cr_assert_eq((uintptr_t)blocks[size][i] % _Alignof(max_align_t), 0);
      memset(blocks[size][i], size + i, size);
    }
  }
  for (int i = 0; i < EACH; i++) {
    for (int size = 0; size < SIZES; size++) {
      int same = 0;
      while (same < size && blocks[size][i][same] == (unsigned char)(size + i)) same++;
      if (same != size) cr_assert_fail("a block of %d was overwritten", size);
      ac_free(blocks[size][i]);
    }
  }
  cr_assert_null(ac_alloc(loop, SIZE_MAX));
  cr_assert_null(ac_alloc(loop, PTRDIFF_MAX));
}

Test(memory, most_is_given_back_after_a_burst_that_ends_in_random_order) {
  size_t before = heap_bytes();
  if (!before) cr_skip_test("This malloc does not tell what it holds.");
  uint32_t random = 1;
  for (int i = 0; i < 1000000; i++) {
    random = random * 1664525 + 1013904223;
    ac_detach(ac_wait_for_ms(forever(), 1 + (random >> 16) % 1000), NULL, NULL);
  }
  size_t peak = heap_bytes();
  drain();
  cr_assert_leq(heap_bytes() - before, (peak - before) / 8);
}
