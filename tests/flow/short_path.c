/* Awaits that need not wait: ac_on_await. */
#include <asynccancel/coroutine.h>

#include "support/parts.h"

SUITE(short_path);

static int tries, starts, releases;
static int64_t stock; /* how many tries still succeed */

static int64_t try_now(void *data) {
  (void)data;
  tries++;
  return stock ? stock-- : -1;
}

static void start(ac_task_t *promise, void *data) {
  (void)data;
  starts++;
  ac_settle(promise, ac_ok(0));
}

static ac_task_t *quick(void) {
  static const ac_promise_type_t type = {"quick", start, NULL, increment};
  ac_task_t *promise = ac_promise(loop, &type, &releases);
  ac_on_await(promise, try_now);
  return promise;
}

typedef struct {
  ac_task_t *first, *second;
} pair_t;

AC_COROUTINE(in_turn, pair_t) {
  AC_BEGIN(co);
  AC_AWAIT(co, self->first);
  AC_RETURN_FROM(co, self->second);
  AC_END(co);
}

static ac_task_t *awaited(ac_task_t *task) {
  return AC_TASK(loop, in_turn, ac_ready(loop, ac_ok(0)), task);
}

Test(short_path, it_is_taken_under_each_kind_of_deadline_and_falls_back_to_start) {
  stock = 4;
  ac_task_t *lazy = quick();
  cr_assert_eq(tries, 0);
  cr_assert_eq(number_of(awaited(lazy)), 4);
  cr_assert_eq(number_of(awaited(ac_wait_for_ms(quick(), 0))), 3);
  cr_assert_eq(number_of(awaited(ac_wait_until(quick(), 0))), 2);
  cr_assert_eq(number_of(awaited(ac_wait_for_idle_ms(quick(), 1))), 1);
  cr_assert_eq(number_of(awaited(ac_wait_for_ms(quick(), 1))), 0);
  cr_assert(tries == 5 && starts == 1 && releases == 5);
  cr_assert_eq(ac_counters(loop).live_tasks, 0);
}

Test(short_path, a_pending_cancel_keeps_it_from_being_tried) {
  stock = 9;
  ac_task_t *shielded = ac_shield(ac_sleep_ms(loop, 2));
  assert_ends(cancelled_at(1, AC_TASK(loop, in_turn, shielded, quick())), AC_CANCELLED, 2);
  cr_assert(!tries && !starts && releases == 1);
}

Test(short_path, the_loser_of_a_race_takes_nothing) {
  stock = 9;
  ac_task_t *loser = AC_TASK(loop, in_turn, ac_shield(ac_sleep_ms(loop, 2)), quick());
  cr_assert_eq(number_of(AC_RACE(loop, loser, ok_after(1, 7))), 7);
  cr_assert_eq(stock, 9);
}

Test(short_path, a_task_that_others_can_see_ends_in_the_usual_way) {
  stock = 9;
  ac_task_t *held = quick();
  ac_task_t *deadline = ac_wait_for_ms(quick(), 1);
  number_of(awaited(ac_wait_for_ms(ac_ref(held), 1)));
  number_of(awaited(ac_ref(deadline)));
  number_of(awaited(noted(quick(), "cleanup")));
  cr_assert(ac_ended(held) && ac_ended(deadline) && starts == 3 && releases == 3);
  assert_trace("cleanup@0");
  ac_unref(held);
  ac_unref(deadline);
}

typedef struct {
  const char *kept;
  int rounds;
} rounds_t;

AC_COROUTINE(keep_values, rounds_t) {
  AC_BEGIN(co);
  AC_LET(co, self->kept, ac_ready(loop, owned("variable")));
  for (; self->rounds < 2; self->rounds++) {
    AC_AWAIT(co, quick());
    note("taken");
    AC_AWAIT(co, ac_ready(loop, owned("plain")));
  }
  AC_END(co);
}

Test(short_path, values_live_exactly_as_long_as_on_the_long_path) {
  stock = 9;
  number_of(AC_TASK(loop, keep_values, 0));
  cr_assert_eq(starts, 0);
  assert_trace("taken@0 plain@0 taken@0 plain@0 variable@0");
}

AC_COROUTINE(take_all, int) {
  AC_BEGIN(co);
  while (stock) AC_AWAIT(co, ac_wait_for_ms(quick(), 1));
  AC_END(co);
}

Test(short_path, a_long_run_of_them_lets_other_tasks_in) {
  stock = 100000;
  number_of(AC_RACE(loop, AC_TASK(loop, take_all, 0), ac_yield(loop)));
  cr_assert_gt(stock, 90000);
}
