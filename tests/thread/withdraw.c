/* Calls through a portal to a loop that is not running, or that holds much. */
#include "support/parts.h"

SUITE(far_loop);

static uv_loop_t far_uv;
static ac_loop_t *far_loop;
static ac_portal_t *portal;

static void open_far_loop(uv_loop_t *on) {
  cr_assert_eq(ac_loop_new(on, &(ac_loop_options_t){0}, &far_loop), 0);
  cr_assert_eq(ac_portal_new(far_loop, &portal), 0);
}

static void close_far_loop(uv_loop_t *on) {
  ac_portal_release(portal);
  ac_loop_close(far_loop, NULL, NULL);
  uv_run(on, UV_RUN_DEFAULT);
}

Test(far_loop, calls_that_have_not_been_taken_up_are_withdrawn_and_the_others_still_run) {
  static const char *const words[] = {"first", "second", "third", "fourth"};
  ac_task_t *calls[4];
  cr_assert_eq(uv_loop_init(&far_uv), 0);
  open_far_loop(&far_uv);
  for (int i = 0; i < 4; i++) {
    calls[i] = ac_spawn(ac_run_on(loop, portal, note_step, (void *)words[i]));
  }
  settle_down();
  for (int i = 3; i >= 0; i--) {
    if (i == 2) continue;
    ac_cancel(calls[i]);
    cr_assert_eq(ac_run(calls[i]).status, AC_CANCELLED);
  }
  ac_task_t *later = ac_spawn(ac_run_on(loop, portal, note_step, "later"));
  settle_down();
  for (int i = 0; i < 4; i++) uv_run(&far_uv, UV_RUN_NOWAIT);
  cr_assert(!number_of(calls[2]) && !number_of(later));
  assert_trace("third@0 later@0");
  close_far_loop(&far_uv);
  cr_assert_eq(uv_loop_close(&far_uv), 0);
}

static int dropped;

static STEP(give_value) {
  return ac_ready(on, ac_ok_ptr(&dropped, increment));
}

static STEP(call_again) {
  ac_result_clear(result);
  return dropped < *(int *)data ? ac_run_on(on, portal, give_value, NULL) : NULL;
}

/* If each call looked at every block, this would be 10^10 loads that miss the cache. */
Test(far_loop, the_cost_of_a_call_does_not_grow_with_what_the_loop_holds) {
  enum { BLOCKS = 100000 };
  static void *held[BLOCKS];
  open_far_loop(&uv);
  for (int i = 0; i < BLOCKS; i++) {
    held[i] = ac_alloc(far_loop, 1100);
    if (i % 1000 == 0) number_of(ac_repeat(loop, call_again, &(int){i}));
  }
  for (int i = 0; i < BLOCKS; i++) {
    ac_free(held[i]);
    if (i % 1000 == 0) number_of(ac_repeat(loop, call_again, &(int){BLOCKS + i / 1000}));
  }
  cr_assert_eq(dropped, BLOCKS + 99);
  close_far_loop(&uv);
}
