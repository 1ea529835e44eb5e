/* The values that a coroutine keeps, and its own cancel. */
#include <asynccancel/coroutine.h>
#include <fcntl.h>
#include <string.h>

#include "support/parts.h"

SUITE(kept);

static ac_semaphore_t *lock;

#define COROUTINE(name) ac_task_t *name(ac_co_t *co, __attribute__((unused)) void *state)

static COROUTINE(locks_and_sleeps_twice) {
  AC_BEGIN(co);
  AC_AWAIT(co, ac_acquire(lock));
  note("in");
  AC_AWAIT(co, ac_sleep_ms(loop, 1));
  AC_AWAIT(co, ac_sleep_ms(loop, 1));
  AC_FINALLY(co);
  AC_AWAIT(co, ac_sleep_ms(loop, 1));
  AC_END(co);
}

Test(kept, a_lock_lets_one_coroutine_in_at_a_time) {
  lock = ac_semaphore_new(loop, 1);
  ac_task_t *three[3];
  for (int i = 0; i < 3; i++) three[i] = ac_coroutine(loop, locks_and_sleeps_twice, NULL, 0);
  assert_ends(ac_defer(ac_gather(loop, three, 3, 0), ac_semaphore_unref, lock), AC_OK, 9);
  assert_trace("in@0 in@3 in@6");
}

static COROUTINE(loops) {
  int *rounds = state;
  AC_BEGIN(co);
  AC_AWAIT(co, owned_after(1, "outer"));
  while (++*rounds <= 2) {
    AC_AWAIT(co, ac_then(ac_call(loop, note_step, "top"), sleep_step, NUMBER(1)));
    note("on");
    AC_AWAIT(co, owned_after(1, "a"));
    AC_AWAIT(co, owned_after(1, "b"));
    AC_AWAIT(co, owned_after(1, "last"));
  }
  AC_END(co);
}

Test(kept, a_jump_back_drops_newest_first_but_the_last_value_outlasts_the_next_await) {
  number_of(ac_coroutine(loop, loops, NULL, sizeof(int)));
  assert_trace("top@1 on@2 b@5 a@5 top@5 last@6 on@6 last@9 b@9 a@9 outer@9");
}

static COROUTINE(drops_one_and_returns_another) {
  ac_result_t *saved = state;
  AC_BEGIN(co);
  AC_AWAIT(co, owned_after(1, "returned"));
  saved[0] = co->result;
  AC_AWAIT(co, owned_after(1, "early"));
  saved[1] = co->result;
  AC_AWAIT(co, ac_sleep_ms(loop, 1));
  ac_result_clear(&saved[1]);
  AC_AWAIT(co, ac_sleep_ms(loop, 1));
  AC_RETURN((co), saved[0]);
  AC_END(co);
}

Test(kept, a_saved_copy_drops_a_value_early_or_returns_it) {
  ac_task_t *task =
      ac_coroutine(loop, drops_one_and_returns_another, NULL, 2 * sizeof(ac_result_t));
  number_of(ac_then(task, sleep_step, NUMBER(1)));
  assert_trace("early@3 returned@5");
}

static COROUTINE(locks_twice) {
  const int *way = state;
  AC_BEGIN(co);
  AC_AWAIT(co, ac_acquire(lock));
  if (*way == 0) AC_AWAIT(co, ac_acquire(lock));
  if (*way == 1) AC_AWAIT(co, ac_wait_for(ac_with_permit(noted(forever(), "cleaned"), lock), 9));
  AC_FINALLY(co);
  if (*way == 2) AC_AWAIT(co, ac_acquire(lock));
  AC_END(co);
}

Test(kept, one_that_takes_its_own_lock_again_fails_with_a_report) {
  lock = ac_semaphore_new(loop, 1);
  for (int way = 0; way < 3; way++) {
    cr_assert_eq(error_of(ac_coroutine(loop, locks_twice, &way, sizeof way)), UV_EBUSY);
    expect_report(AC_REPORT_DEADLOCK, "it waits for itself");
  }
  assert_trace("cleaned@0");
  ac_semaphore_unref(lock);
}

static COROUTINE(outlives_cancelled_tasks) {
  AC_BEGIN(co);
  AC_TRY(co, cancelled_at(1, forever()));
  cr_assert_eq(co->result.status, AC_CANCELLED);
  ac_task_t *other = cancelled_at(1, ac_spawn(forever()));
  ac_task_t *watch = ac_watch(other);
  ac_unref(other);
  AC_TRY(co, watch);
  note("went on");
  AC_TRY(co, forever());
  note("swallowed its own");
  AC_END(co);
}

Test(kept, a_try_leaves_the_body_only_for_the_coroutines_own_cancel) {
  assert_ends(cancelled_at(5, ac_coroutine(loop, outlives_cancelled_tasks, NULL, 0)), AC_CANCELLED,
              5);
  assert_trace("went on@2");
}

static COROUTINE(ignores_a_token) {
  AC_BEGIN(co);
  while (!report_count) AC_TRY(co, ac_with_token(forever(), *(ac_token_t **)state));
  AC_END(co);
}

Test(kept, debug_mode_reports_a_loop_that_spins_on_a_cancelled_token) {
  reopen_loop((ac_loop_options_t){.virtual_time = true, .debug = true});
  ac_token_t *token = ac_token_new(loop, NULL);
  ac_token_cancel(token);
  number_of(ac_coroutine(loop, ignores_a_token, &token, sizeof(ac_token_t *)));
  expect_report(AC_REPORT_MISUSE, "check co->result.status");
  ac_token_unref(token);
}

static ac_group_t *orphaned;

static COROUTINE(joins_too_late) {
  AC_BEGIN(co);
  orphaned = ac_group_new(loop, AC_NO_LIMIT, 0);
  ac_group_add(orphaned, forever());
  AC_AWAIT(co, ac_sleep_ms(loop, 10));
  AC_AWAIT(co, ac_group_join(orphaned, NULL));
  AC_END(co);
}

Test(kept, debug_mode_reports_a_group_that_outlives_its_coroutine) {
  reopen_loop((ac_loop_options_t){.virtual_time = true, .debug = true});
  assert_ends(cancelled_at(20, ac_coroutine(loop, joins_too_late, NULL, 0)), AC_CANCELLED, 20);
  cr_assert_eq(report_count, 0);
  assert_ends(cancelled_at(5, ac_coroutine(loop, joins_too_late, NULL, 0)), AC_CANCELLED, 25);
  expect_report(AC_REPORT_MISUSE, "use ac_with_group");
  ac_group_close(orphaned, NULL, NULL);
}

static ac_task_t *add_children(ac_loop_t *on, ac_group_t *group, void *body) {
  ac_group_add(group, noted(cleaned_in(ac_sleep_ms(on, 10), 1), "child"));
  return body ? ok_after(1, 7) : NULL;
}

Test(kept, no_child_of_with_group_outlives_it) {
  cr_assert_eq(number_of(ac_with_group(loop, AC_NO_LIMIT, 0, add_children, "a body")), 7);
  assert_ends(ac_wait_for_ms(ac_with_group(loop, 1, 0, add_children, NULL), 5), AC_TIMEOUT, 17);
  ac_unref(ac_with_group(loop, 1, 0, add_children, NULL));
  cr_assert_eq(error_of(ac_with_group(loop, 1, 0, NULL, NULL)), UV_EINVAL);
  assert_trace("child@11 child@17");
}

/* ---- Written with no thought for ownership ---- */

typedef struct {
  ac_semaphore_t *lock;
  ac_stream_t *a[2], *b[2];
  uv_file file;
  char head[2];
} careless_t;

static COROUTINE(careless) {
  careless_t *self = *(careless_t **)state;
  AC_BEGIN(co);
  AC_AWAIT(co, ac_acquire(self->lock));
  AC_AWAIT(co, ac_fs_open(co->loop, __FILE__, O_RDONLY | UV_FS_O_NOCTTY, 0)); /* not cached */
  self->file = (uv_file)co->result.num;
  AC_AWAIT(co, ac_fs_read(co->loop, self->file, self->head, 1, -1));
  AC_AWAIT(co, ac_fs_open(co->loop, __FILE__, O_RDONLY, 0));
  AC_AWAIT(co, ac_fs_read(co->loop, self->file, self->head + 1, 1, -1));
  cr_assert(self->head[0] == '/' && self->head[1] == '*');
  AC_AWAIT(co, AC_GATHER(co->loop, 0, ac_write(self->a[0], "a", 1), ac_write(self->b[0], "b", 1),
                         ac_yield(co->loop)));
  AC_AWAIT(co, AC_RACE(co->loop, ac_read_chunk(self->a[1]), ac_read_chunk(self->b[1])));
  AC_AWAIT(co, AC_RACE(co->loop, ac_read_chunk(self->a[1]), ac_read_chunk(self->b[1])));
  cr_assert_eq(*((ac_chunk_t *)co->result.ptr)->data, 'b');
  AC_RETURN(co, co->result);
  AC_END(co);
}

static void release_careless(void *data) {
  careless_t *self = data;
  ac_semaphore_unref(self->lock);
  for (int i = 0; i < 4; i++) ac_io_unref(i < 2 ? self->a[i] : self->b[i - 2]);
}

static ac_task_t *make_careless(ac_loop_t *on, void *data) {
  careless_t *self = data;
  self->lock = ac_semaphore_new(on, 1);
  cr_assert(ac_stream_pair(on, self->a) == 0 && ac_stream_pair(on, self->b) == 0);
  return ac_defer(ac_coroutine(on, careless, &self, sizeof(careless_t *)), release_careless, self);
}

Test(kept, a_coroutine_that_locks_opens_races_and_passes_on_is_right_at_every_wait) {
  careless_t self;
  ac_sweep_result_t found = ac_sweep(make_careless, &self, NULL);
  cr_assert(found.passed && found.waits >= 3 && strstr(found.message, "ended: ok"), "%s",
            found.message);
}
