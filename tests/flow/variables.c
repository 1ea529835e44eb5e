/* The variables of a coroutine that own their values. */
#include <asynccancel/coroutine.h>
#include <fcntl.h>

#include "support/parts.h"

SUITE(variables);

enum { MANY = 200000 };

typedef struct {
  const char *word, *other;
  int round;
  short small;
  int64_t number;
} state_t;

AC_COROUTINE(made_once_in_a_loop, state_t) {
  AC_BEGIN(co);
  for (; self->round < 3; self->round++) {
    AC_AWAIT(co, ac_sleep_ms(co->loop, 1));
    if (!self->word) AC_LET(co, self->word, owned_after(1, "once"));
    AC_LET(co, self->other, owned_after(1, self->round % 2 ? "odd" : "even"));
  }
  AC_AWAIT(co, owned_after(1, "plain"));
  AC_OWN(co, self->word, "own", note);
  AC_FINALLY(co);
  note((void *)self->word);
  AC_END(co);
}

Test(variables, a_value_lives_until_its_variable_gets_another_and_all_go_newest_first) {
  assert_ends(AC_TASK(loop, made_once_in_a_loop, 0), AC_OK, 8);
  assert_trace("even@5 odd@7 once@8 own@8 own@8 plain@8 even@8");
}

AC_COROUTINE(moves_and_drops, state_t) {
  AC_BEGIN(co);
  AC_LET(co, self->word, owned_after(1, "dropped"));
  AC_DROP(co, self->word);
  cr_assert(!self->word && !ac_take(&co->result));
  AC_LET(co, self->word, owned_after(1, "taken"));
  cr_assert_str_eq(ac_take(&co->result), "taken");
  cr_assert_null(self->word);
  AC_LET(co, self->word, owned_after(1, "replaced by a failure"));
  AC_TRY_LET(co, self->word, fail_after(1, 5));
  cr_assert(!self->word && co->result.error == 5);
  AC_LET(co, self->other, owned_after(1, "moved"));
  ac_result_t moved = AC_MOVE(co, self->other);
  cr_assert_null(self->other);
  AC_RETURN(co, moved);
  AC_END(co);
}

Test(variables, a_drop_a_take_a_failure_and_a_move_each_empty_the_variable) {
  ac_result_t moved = ac_run(AC_TASK(loop, moves_and_drops, 0));
  assert_trace("dropped@1 replaced by a failure@4");
  ac_result_clear(&moved);
  assert_trace("dropped@1 replaced by a failure@4 moved@5");
}

AC_COROUTINE(numbers, state_t) {
  AC_BEGIN(co);
  AC_LET(co, self->number, ac_ready(co->loop, ac_ok(INT64_MIN)));
  AC_LET(co, self->small, ok_after(1, -3));
  cr_assert(self->number == INT64_MIN && AC_MOVE(co, self->small).num == -3 && self->small == -1);
  AC_TRY_LET(co, self->number, fail_after(1, 5));
  AC_LET(co, self->round, ac_fs_open(co->loop, ON_WINDOWS ? "NUL" : "/dev/null", O_RDONLY, 0));
  cr_assert(self->number == -1 && self->round > 2); /* and the teardown sees that it is closed */
  AC_OWN(co, self->word, NULL, note);
  AC_END(co);
}

Test(variables, numbers_and_descriptors_are_stored_and_owning_null_is_no_memory) {
  cr_assert_eq(error_of(AC_TASK(loop, numbers, 0)), UV_ENOMEM);
}

AC_COROUTINE(outside, state_t) {
  static const char *global;
  AC_BEGIN(co);
  if (self->round) AC_OWN(co, global, "owned", note);
  AC_LET(co, global, owned_after(1, "let"));
  AC_END(co);
}

Test(variables, one_that_is_outside_the_state_is_reported) {
  for (int round = 0; round < 2; round++) {
    cr_assert_eq(error_of(AC_TASK(loop, outside, .round = round)), UV_EINVAL);
    expect_report(AC_REPORT_MISUSE, "not in the coroutine's state");
  }
  assert_trace("let@1 owned@1");
}

typedef struct {
  int *dropped;
  size_t count;
  int *at[MANY];
} array_t;

/* If each store looked through the others, this would be 10^11 steps. */
AC_COROUTINE(fills_twice, array_t) {
  AC_BEGIN(co);
  while (self->count < 2 * MANY) {
    AC_LET(co, self->at[self->count++ % MANY],
           ac_ready(co->loop, ac_ok_ptr(self->dropped, increment)));
  }
  cr_assert_eq(*self->dropped, MANY);
  AC_END(co);
}

Test(variables, the_variable_is_evaluated_once_and_an_array_of_them_takes_linear_time) {
  static array_t state;
  int dropped = 0;
  state.dropped = &dropped;
  number_of(AC_TASK_FROM(loop, fills_twice, &state));
  cr_assert(dropped == 2 * MANY && !state.count);
}

AC_COROUTINE(fill_in, state_t) {
  AC_BEGIN(co);
  AC_LET(co, self->word, owned_after(1, "filled"));
  AC_END(co);
}

AC_COROUTINE(lends_its_state, state_t) {
  AC_BEGIN(co);
  for (; self->round < 2; self->round++) {
    AC_AWAIT(co, ac_wait_for(AC_TASK_ON(loop, fill_in, self), 9));
  }
  cr_assert_str_eq(self->word, "filled");
  AC_AWAIT(co, ac_sleep_ms(co->loop, 1));
  AC_END(co);
}

Test(variables, those_of_a_borrowed_state_belong_to_the_coroutine_whose_state_it_is) {
  state_t state = {0};
  number_of(AC_TASK_ON(loop, lends_its_state, &state));
  assert_trace("filled@2 filled@3");
  cr_assert(state.round == 2 && !state.word);
}

typedef struct {
  ac_semaphore_t *lock;
  void *permit;
  int rounds;
} locker_t;

AC_COROUTINE(only_acquires, locker_t) {
  AC_BEGIN(co);
  for (; self->rounds < 3; self->rounds++) AC_AWAIT(co, ac_acquire(self->lock));
  AC_END(co);
}

AC_COROUTINE(holds_and_acquires, locker_t) {
  AC_BEGIN(co);
  AC_LET(co, self->permit, ac_acquire(self->lock));
  AC_AWAIT(co, ac_acquire(self->lock));
  AC_END(co);
}

Test(variables, a_loop_can_acquire_again_but_a_permit_in_a_variable_is_still_held) {
  ac_semaphore_t *lock = ac_semaphore_new(loop, 1);
  assert_ends(AC_GATHER(loop, 0, AC_TASK(loop, only_acquires, .lock = lock),
                        AC_TASK(loop, only_acquires, .lock = lock)),
              AC_OK, 0);
  cr_assert_eq(error_of(AC_TASK(loop, holds_and_acquires, .lock = lock)), UV_EBUSY);
  expect_report(AC_REPORT_DEADLOCK, "hold every permit");
  cr_assert_eq(ac_free_permits(lock), 1);
  ac_semaphore_unref(lock);
}

typedef struct {
  ac_stream_t *ends[2];
  bool has_link;
} forgetful_t;

enum { LINE_OF_AWAIT = __LINE__ + 5 };
AC_COROUTINE(uses_what_it_dropped, forgetful_t) {
  AC_BEGIN(co);
  for (;; self->has_link = true) {
    AC_AWAIT(co, ac_yield(co->loop));
    if (!self->has_link) AC_AWAIT(co, ac_ready(co->loop, ac_ok_ptr(self->ends[0], ac_io_unref)));
    AC_AWAIT(co, ac_put(self->ends[0], "x", 1));
  }
  AC_END(co);
}

Test(variables, debug_mode_names_the_await_of_a_stream_that_was_dropped_and_then_used) {
  char words[64];
  forgetful_t state = {0};
  reopen_loop((ac_loop_options_t){.virtual_time = true, .debug = true});
  cr_assert_eq(ac_stream_pair(loop, state.ends), 0);
  cr_assert_eq(error_of(AC_TASK_FROM(loop, uses_what_it_dropped, &state)), UV_EBADF);
  snprintf(words, sizeof words, "await on line %d", LINE_OF_AWAIT);
  cr_assert(was_reported("AC_LET"));
  expect_report(AC_REPORT_MISUSE, words);
  ac_io_unref(state.ends[1]);
}
