#include "support/parts.h"

SUITE(token);

static void cancel_token(void *token) {
  ac_token_cancel(token);
}

Test(token, descendants_are_cancelled_later_ones_too_and_ancestors_are_not) {
  ac_token_t *root = ac_token_new(loop, NULL);
  ac_token_t *parent = ac_token_new(loop, root);
  ac_token_t *child = ac_token_new(loop, parent);
  ac_token_cancel_because(parent, AC_REASON_OWN);
  ac_token_cancel(parent);
  ac_token_t *late = ac_token_new(loop, child);
  cr_assert(ac_token_is_cancelled(child) && !ac_token_is_cancelled(root));
  cr_assert_eq(ac_token_reason(late), AC_REASON_OWN);
  ac_token_t *all[] = {root, parent, child, late};
  for (int i = 0; i < 4; i++) ac_token_unref(all[i]);
}

Test(token, a_bound_task_has_its_request_before_the_cancel_returns) {
  manual_t work = {0};
  ac_token_t *token = ac_token_new(loop, NULL);
  ac_token_t *child = ac_token_new(loop, token);
  ac_task_t *task = ac_spawn(ac_with_token(stoppable(&work), child));
  ac_token_unref(child);
  drain();
  ac_token_cancel(token);
  cr_assert(ac_cancel_requested(work.promise));
  cr_assert_eq(ac_cancel_reason(work.promise), AC_REASON_TOKEN);
  assert_ends(task, AC_CANCELLED, 0);
  assert_ends(ac_with_token(noted(ac_call(loop, note_step, "step"), "cleanup"), token),
              AC_CANCELLED, 0);
  assert_trace("cleanup@0");
  ac_token_unref(token);
}

Test(token, a_task_that_has_ended_is_unbound) {
  ac_token_t *token = ac_token_new(loop, NULL);
  at_ms(15, cancel_token, token);
  assert_ends(ac_then(ac_with_token(ok_after(10, 0), token), sleep_step, NUMBER(10)), AC_OK, 20);
  ac_token_unref(token);
}

Test(token, cleanups_run_from_the_loop_newest_first_and_childrens_first) {
  ac_hook_t hooks[6];
  ac_token_t *parent = ac_token_new(loop, NULL);
  ac_token_t *child = ac_token_new(loop, parent);
  ac_token_t *grandchild = ac_token_new(loop, child);
  ac_token_on_cancel(grandchild, &hooks[0], note, "grandchild");
  ac_token_on_cancel(child, &hooks[1], note, "child");
  ac_token_on_cancel(parent, &hooks[2], note, "old");
  ac_token_on_cancel(parent, &hooks[3], note, "new");
  ac_token_unref(grandchild);
  ac_token_unref(child);
  ac_token_cancel(parent);
  ac_token_on_cancel(parent, &hooks[4], note, "newest");
  assert_trace("");
  drain();
  assert_trace("grandchild@0 child@0 newest@0 new@0 old@0");

  ac_token_on_cancel(parent, &hooks[5], note, "late");
  ac_token_unref(parent);
  drain();
  assert_trace("grandchild@0 child@0 newest@0 new@0 old@0 late@0");
}

Test(token, cleanups_do_not_wait_for_bound_tasks) {
  ac_hook_t hook;
  ac_token_t *token = ac_token_new(loop, NULL);
  ac_token_on_cancel(token, &hook, note, "hook");
  at_ms(10, cancel_token, token);
  assert_ends(ac_with_token(cleaned_in(forever(), 30), token), AC_CANCELLED, 40);
  assert_trace("hook@10");
  ac_token_unref(token);
}

static void remove_other(void *hook) {
  cr_assert(ac_hook_remove(hook));
}

Test(token, a_hook_can_be_removed_until_its_cleanup_begins) {
  ac_hook_t hooks[4] = {0};
  ac_token_t *token = ac_token_new(loop, NULL);
  cr_assert_not(ac_hook_remove(&hooks[0]));
  for (int i = 0; i < 3; i++) ac_token_on_cancel(token, &hooks[i], note, "ran");
  ac_token_on_cancel(token, &hooks[3], remove_other, &hooks[2]);
  cr_assert(ac_hook_remove(&hooks[0]));
  ac_token_cancel(token);
  ac_token_unref(token);
  cr_assert(ac_hook_remove(&hooks[1]));
  drain();
  for (int i = 0; i < 4; i++) cr_assert_not(ac_hook_remove(&hooks[i]));
  assert_trace("");
}

Test(token, releasing_runs_nothing_and_the_last_hook_frees_it) {
  ac_hook_t hook;
  ac_token_t *token = ac_token_new(loop, NULL);
  ac_token_on_cancel(token, &hook, note, "ran");
  ac_token_unref(token);
  drain();
  cr_assert(ac_hook_remove(&hook));
  assert_trace("");
}

Test(token, children_and_hooks_leave_nothing_behind) {
  count_allocations();
  ac_token_t *parent = ac_token_new(loop, NULL);
  size_t before = blocks_out;
  for (int i = 0; i < 1000; i++) {
    ac_hook_t hook;
    ac_token_t *child = ac_token_new(loop, parent);
    ac_token_on_cancel(child, &hook, note, "ran");
    ac_token_unref(child);
    ac_hook_remove(&hook);
  }
  cr_assert_eq(blocks_out, before);
  ac_token_unref(parent);
}

Test(token, a_deep_tree_is_cancelled_and_freed_with_no_stack) {
  enum { DEPTH = 300000 };
  static ac_hook_t hooks[DEPTH];
  int cleanups = 0;
  ac_token_t *root = ac_token_new(loop, NULL);
  ac_token_t *leaf = ac_token_ref(root);
  for (int i = 0; i < DEPTH; i++) {
    ac_token_t *child = ac_token_new(loop, leaf);
    ac_token_on_cancel(child, &hooks[i], increment, &cleanups);
    ac_token_unref(leaf);
    leaf = child;
  }
  ac_token_cancel(root);
  ac_token_unref(root);
  drain();
  cr_assert(cleanups == DEPTH && ac_token_is_cancelled(leaf));
  ac_token_unref(leaf);
}

Test(token, a_deadline_cancels_it_and_a_later_one_replaces_the_earlier) {
  ac_token_t *token = ac_token_new(loop, NULL);
  ac_token_cancel_after_ms(token, 10);
  ac_token_cancel_after_ms(token, 30);
  cr_assert_eq(number_of(ac_token_wait(token)), AC_REASON_DEADLINE);
  cr_assert_eq(elapsed_ms(), 30);
  cr_assert_eq(number_of(ac_token_wait(token)), AC_REASON_DEADLINE);
  ac_token_unref(token);
}

Test(token, a_deadline_goes_with_its_token_or_when_removed) {
  ac_token_t *tokens[] = {ac_token_new(loop, NULL), ac_token_new(loop, NULL),
                          ac_token_new(loop, NULL)};
  for (int i = 0; i < 3; i++) ac_token_cancel_after_ms(tokens[i], 1000);
  settle_down();
  ac_token_unref(tokens[0]);
  ac_token_cancel(tokens[1]);
  ac_token_cancel_after_ms(tokens[2], AC_FOREVER);
  drain();
  cr_assert(elapsed_ms() == 0 && !ac_token_is_cancelled(tokens[2]));
  ac_token_unref(tokens[1]);
  ac_token_unref(tokens[2]);
}

Test(token, a_wait_for_it_can_time_out) {
  ac_token_t *token = ac_token_new(loop, NULL);
  assert_ends(ac_wait_for_ms(ac_token_wait(token), 10), AC_TIMEOUT, 10);
  cr_assert_not(ac_token_is_cancelled(token));
  ac_token_unref(token);
}

Test(token, a_cancel_after_the_loop_has_closed_still_runs_the_cleanups) {
  ac_hook_t hooks[2];
  ac_token_t *token = ac_token_new(loop, NULL);
  ac_token_on_cancel(token, &hooks[0], note, "before");
  begin_closing();
  drain();
  cr_assert(loop_closed && !ac_token_is_cancelled(token));
  ac_token_cancel(token);
  ac_token_on_cancel(token, &hooks[1], note, "after");
  assert_trace("before@-1 after@-1");
  ac_token_unref(token);
}

Test(token, a_remote_keeps_the_loop_alive_only_while_it_may_still_cancel) {
  for (int way = 0; way < 3; way++) {
    ac_remote_t *remote = NULL;
    ac_token_t *token = ac_token_new(loop, NULL);
    cr_assert_eq(ac_remote_new(token, AC_REASON_SIGNAL, &remote), 0);
    settle_down();
    cr_assert(uv_loop_alive(&uv));
    if (way == 0) ac_remote_cancel(remote);
    if (way == 1) ac_token_cancel(token);
    if (way == 2) ac_remote_release(remote);
    drain();
    const ac_reason_t reasons[] = {AC_REASON_SIGNAL, AC_REASON_TOKEN, AC_REASON_NONE};
    cr_assert_eq(ac_token_reason(token), reasons[way]);
    if (way != 2) ac_remote_release(remote);
    ac_token_unref(token);
  }
}

static STEP(say_goodbye_within_100_ms) {
  ac_token_cancel_after_ms(data, 100);
  return noted(ac_with_token(forever(), data), "gave up");
}

Test(token, a_deadline_still_bounds_a_cleanup_while_the_loop_closes) {
  ac_token_t *tokens[] = {ac_token_new(loop, NULL), ac_token_new(loop, NULL)};
  ac_token_cancel_after_ms(tokens[1], 5000);
  ac_detach(ac_finally(forever(), say_goodbye_within_100_ms, tokens[0]), NULL, NULL);
  begin_closing();
  drain();
  assert_trace("gave up@100");
  cr_assert(loop_closed && !ac_token_is_cancelled(tokens[1]));
  ac_token_unref(tokens[0]);
  ac_token_unref(tokens[1]);
}

Test(token, a_hook_that_is_added_to_a_cancelled_parent_follows_the_childrens) {
  ac_hook_t hooks[2];
  ac_token_t *parent = ac_token_new(loop, NULL);
  ac_token_t *child = ac_token_new(loop, parent);
  ac_token_on_cancel(child, &hooks[0], note, "child");
  ac_token_cancel(parent);
  ac_token_on_cancel(parent, &hooks[1], note, "parent");
  drain();
  assert_trace("child@0 parent@0");
  ac_token_unref(child);
  ac_token_unref(parent);
}
