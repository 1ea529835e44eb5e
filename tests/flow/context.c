#include "support/parts.h"

SUITE(context);

static const char id_key, span_key;

static STEP(note_id) {
  char *id = ac_context(ac_current(on), &id_key);
  note(id ? id : "none");
  return NULL;
}

static ac_task_t *looking_after(int64_t ms) {
  return ac_then(ac_sleep_ms(loop, ms), note_id, NULL);
}

Test(context, the_nearest_wins_and_other_keys_do_not_hide_it) {
  ac_task_t *both = AC_GATHER(loop, 0, ac_with_context(looking_after(1), &id_key, "inner"),
                              ac_with_context(looking_after(2), &span_key, "span"),
                              ac_finally(cancelled_at(3, forever()), note_id, NULL));
  assert_ends(ac_finally(ac_with_context(both, &id_key, "outer"), note_id, NULL), AC_CANCELLED, 3);
  assert_trace("inner@1 outer@2 outer@3 none@3");
  cr_assert_eq(error_of(ac_with_context(forever(), NULL, NULL)), UV_EINVAL);
  cr_assert_null(ac_context(NULL, &id_key));
}

static ac_task_t *start_three_ways(ac_loop_t *on, ac_group_t *group, void *data) {
  (void)data;
  ac_group_add(group, looking_after(1));
  ac_detach(looking_after(2), NULL, NULL);
  /* Its first lookup leaves shortcuts to what is then the root. */
  ac_task_t *twice = ac_then(ac_then(looking_after(3), sleep_step, NUMBER(3)), note_id, NULL);
  return ac_then(ac_sleep_ms(on, 5), task_step, ac_spawn(ac_then(twice, ok_step, NULL)));
}

Test(context, children_inherit_it_and_a_spawned_task_does_once_it_is_awaited) {
  number_of(ac_with_context(ac_with_group(loop, 9, 0, start_three_ways, NULL), &id_key, "id"));
  assert_trace("id@1 none@2 none@3 id@6");
}

static STEP(count_if_seen) {
  increment(ac_context(ac_current(on), &id_key));
  return NULL;
}

/* If each lookup walked the chain, this would take hours. */
Test(context, every_step_of_a_very_long_chain_can_look) {
  enum { STEPS = 500000 };
  int seen = 0;
  ac_task_t *chain = ac_yield(loop);
  for (int i = 0; i < STEPS; i++) {
    chain = ac_then(i % 8 ? chain : ac_shield(chain), count_if_seen, NULL);
  }
  number_of(ac_with_context(chain, &id_key, &seen));
  cr_assert_eq(seen, STEPS);
}

static STEP(note_name) {
  note((void *)ac_task_name(ac_current(on)));
  return fail_after(0, UV_EPIPE);
}

Test(context, a_name_can_be_read_and_a_report_has_the_whole_path) {
  ac_task_t *task = ac_named(ac_call(loop, note_name, NULL), "query");
  ac_detach(ac_named(ac_wait_for_ms(ac_named(task, "client 7"), 9), "server"), NULL, NULL);
  drain();
  assert_trace("query@0");
  expect_report(AC_REPORT_ERROR, "server: client 7: query: ");
  task = ac_named(fail_after(0, UV_EPIPE), "innermost");
  for (int i = 0; i < 50; i++) task = ac_named(task, "outer");
  ac_detach(task, NULL, NULL);
  drain();
  expect_report(AC_REPORT_ERROR, "...: outer: outer: ");
}
