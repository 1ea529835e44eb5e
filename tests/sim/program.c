/* Random tasks. A wait that might never end gets a deadline, so every program ends by itself.
 * NOLINTBEGIN(misc-no-recursion): a tree is built by recursion, to a small depth. */
#include <asynccancel/coroutine.h>
#include <stdlib.h>

#include "sim.h"

enum { TOKENS = 3, PERMITS = 2, MAX_DEPTH = 6, MAX_CHILDREN = 4, LONG_MS = 20 };

static struct {
  ac_token_t *tokens[TOKENS];
  ac_event_t *event;
  ac_semaphore_t *semaphore;
  ac_channel_t *channel;
  ac_condition_t *condition;
  ac_ticker_t ticker;
  bool is_open; /* what the condition waits for */
} shared;

static int depth;

static ac_task_t *build(scope_t *scope);

/* Few different times, so that many tie. */
static int64_t draw_ms(void) {
  return draw(4);
}

/* `make`'s task in a scope of its own. */
static ac_task_t *scoped(scope_t *parent, scope_kind_t kind, ac_task_t *(*make)(scope_t *scope)) {
  scope_t *scope = open_scope(parent, kind);
  ac_task_t *task = end_scope_with(make(scope), scope);
  if (draw(2)) scope->handle = ac_ref(task);
  return task;
}

static ac_task_t *build_scoped(scope_t *scope) {
  return scoped(scope, PLAIN, build);
}

/* What a coroutine can await by the short path: a bare promise, or one in a deadline. */
static ac_task_t *build_quick(scope_t *scope) {
  ac_task_t *task = new_operation(scope);
  unsigned choice = draw(5);
  if (choice == 4) return ac_wait_until(task, ac_now_ms(loop) + draw_ms());
  return choice < 2 ? task : (choice == 2 ? ac_wait_for_ms : ac_wait_for_idle_ms)(task, draw_ms());
}

/* ---- Steps ---- */

/* A context's value is its own scope. */
static void check_context(ac_loop_t *on, const scope_t *scope) {
  const scope_t *seen = ac_context(ac_current(on), &shared);
  /* A task that was spawned, or added to a group, may not have been awaited yet. */
  const scope_t *nearest = scope;
  while (nearest && !nearest->has_context) nearest = nearest->parent;
  REQUIRE(!seen || seen == nearest || short_of_memory, "a step sees the nearest context");
}

/* The step gives a value of its own in the place of the one that it was lent. */
static ac_task_t *overwrite(ac_result_t *result) {
  if (result->status == AC_OK) *result = draw(2) ? new_value() : ac_ok(0);
  return NULL;
}

static ac_task_t *continuation(scope_t *parent, scope_kind_t kind, ac_result_t *result) {
  see(result);
  keep_copy(result);
  if (draw(6) == 5) disturb();
  if (!has_room() || draw(4) == 0) return NULL;
  if (draw(8) == 7) return ac_ready(loop, *result);
  if (draw(4) == 3) use_up(result);
  if (draw(8) == 7) return overwrite(result);
  if (kind == PLAIN && draw(2)) return build(parent);
  scope_t *scope = open_scope(parent, kind);
  scope->must_outlive = value_in(result);
  return end_scope_with(build(scope), scope);
}

static ac_task_t *step(ac_loop_t *on, ac_result_t *result, void *scope) {
  enter_step(scope);
  check_context(on, scope);
  return continuation(scope, PLAIN, result);
}

static ac_task_t *then_step(ac_loop_t *on, ac_result_t *result, void *scope) {
  REQUIRE(result->status == AC_OK, "then and repeat see only AC_OK");
  return step(on, result, scope);
}

static ac_task_t *catch_step(ac_loop_t *on, ac_result_t *result, void *scope) {
  REQUIRE(result->status == AC_ERROR || result->status == AC_TIMEOUT,
          "11: catch sees only failures");
  return step(on, result, scope);
}

static ac_task_t *absorbing_step(ac_loop_t *on, ac_result_t *result, void *scope) {
  REQUIRE(result->status == AC_CANCELLED, "11: catch_cancel sees only a cancel");
  REQUIRE(ac_cancel_reason(ac_current(on)) != AC_REASON_ABORT, "22: an abort cannot be absorbed");
  enter_step(scope);
  if (!has_room() || draw(2)) return NULL;
  absorb(scope);
  if (draw(6) == 5) disturb();
  return build(scope);
}

static ac_task_t *cleanup_step(ac_loop_t *on, ac_result_t *result, void *scope) {
  enter_cleanup(scope);
  check_context(on, scope);
  return continuation(scope, CLEANUP, result);
}

/* Each round has a scope, which bounds their number. */
static ac_task_t *round_step(ac_loop_t *on, ac_result_t *result, void *scope) {
  ac_task_t *round = then_step(on, result, scope);
  return round ? end_scope_with(round, open_scope(scope, PLAIN)) : NULL;
}

typedef struct {
  scope_t *scope;
  ac_result_t first, second; /* copies of what the two awaits gave */
} frame_t;

static void require_kept(const ac_result_t *copy) {
  REQUIRE(!value_in(copy) || !is_dropped(value_in(copy)), "4: a coroutine keeps its values");
}

static ac_task_t *coroutine(ac_co_t *co, void *state) {
  frame_t *self = state;
  scope_t *scope = self->scope;
  see(&co->result);
  require_kept(&self->first);
  require_kept(&self->second);
  AC_BEGIN(co);
  while (enter_step(scope), has_room() && draw(3)) {
    self->first = self->second = ac_ok(0);
    AC_AWAIT(co, build_scoped(scope));
    self->first = co->result;
    AC_TRY(co, build_scoped(scope));
    self->second = co->result;
    REQUIRE(co->result.status != AC_CANCELLED || !ac_cancel_requested(ac_current(loop)),
            "9: its own cancel ends a coroutine's body");
    if (has_room() && draw(2)) AC_TRY(co, build_quick(scope));
    if (has_room() && draw(2)) AC_TRY(co, draw(2) ? build_scoped(scope) : build_quick(scope));
  }
  ac_result_t outcome = draw(4) == 3 ? self->first : draw_result();
  if (outcome.ptr == self->first.ptr) self->first = ac_ok(0);
  AC_RETURN(co, outcome);
  AC_FINALLY(co);
  enter_cleanup(scope);
  if (has_room() && draw(2)) AC_AWAIT(co, scoped(scope, CLEANUP, build));
  AC_END(co);
}

typedef struct {
  scope_t *scope;
  const struct value *variables[2];
  const struct value *expected[2]; /* what the model says that they hold */
  unsigned which;
} owner_t;

static void require_owned(const owner_t *self) {
  for (int i = 0; i < 2; i++) {
    REQUIRE(!self->expected[i] ||
                (self->variables[i] == self->expected[i] && !is_dropped(self->expected[i])),
            "4: a variable keeps its value");
  }
}

/* The value of a share may have other owners, so the model says nothing of its end. */
static void expect(owner_t *self, const struct value *value) {
  self->expected[self->which] = value;
  require_owned(self);
}

AC_COROUTINE(owner, owner_t) {
  see(&co->result);
  require_owned(self);
  AC_BEGIN(co);
  while (enter_step(self->scope), has_room() && draw(4)) {
    self->which = draw(2);
    if (draw(2)) {
      AC_TRY_LET(co, self->variables[self->which], build_scoped(self->scope));
      bool is_taken = draw(4) == 3 && co->result.drop;
      if (is_taken) ac_result_clear(&co->result);
      REQUIRE(!is_taken || !self->variables[self->which], "4: taking a value empties its variable");
      expect(self, value_in(&co->result));
    } else if (draw(2)) {
      ac_result_t made = new_value();
      AC_OWN(co, self->variables[self->which], made.ptr, made.drop);
      expect(self, made.ptr);
    } else {
      AC_DROP(co, self->variables[self->which]);
      expect(self, NULL);
    }
    if (draw(2)) AC_TRY(co, build_quick(self->scope));
    AC_TRY(co, build_scoped(self->scope));
  }
  if (self->expected[0]) {
    self->expected[0] = NULL;
    AC_RETURN(co, AC_MOVE(co, self->variables[0]));
  }
  AC_FINALLY(co);
  enter_cleanup(self->scope);
  AC_END(co);
}

/* ---- Portals, to a second loop on the same thread ---- */

static ac_task_t *step_abroad(ac_loop_t *other, ac_result_t *none, void *scope) {
  (void)none;
  enter_cleanup(scope);
  ac_task_t *wait = draw(2) ? ac_yield(other) : ac_ready(other, ac_ok(0));
  return ac_after(wait, ac_ready(other, draw(2) ? new_value() : ac_ok(0)));
}

/* ---- Leaves ---- */

static ac_task_t *watch_other(void) {
  const scope_t *other = draw_held_scope();
  return other ? ac_watch(other->handle) : ac_yield(loop);
}

static bool is_true(void *flag) {
  return *(bool *)flag;
}

static ac_task_t *check_condition(ac_loop_t *on, ac_result_t *result, void *flag) {
  (void)on, (void)result;
  REQUIRE(is_true(flag), "a condition still holds in the step that follows its wait");
  return NULL;
}

static ac_task_t *build_waiter(void) {
  unsigned choice = draw(9);
  if (choice == 6 && shared.condition) {
    ac_task_t *wait = ac_condition_wait(shared.condition, is_true, &shared.is_open);
    return ac_then(wait, check_condition, &shared.is_open);
  }
  if (choice == 7 && shared.channel) return ac_until_empty(shared.channel);
  if (choice == 8) return ac_tick(loop, &shared.ticker);
  if (choice == 0 && shared.event) return ac_event_wait(shared.event);
  if (choice == 1 && shared.semaphore) return ac_acquire(shared.semaphore);
  if (choice == 2 && shared.channel) return ac_receive(shared.channel);
  if (choice == 3 && shared.channel) return ac_send(shared.channel, new_value());
  return choice == 4 ? ac_token_wait(shared.tokens[draw(TOKENS)]) : watch_other();
}

static ac_task_t *build_fulfilled(void) {
  ac_task_t *future = ac_future(loop);
  ac_fulfill(future, draw_result());
  return future;
}

static ac_task_t *build_leaf(scope_t *scope) {
  switch (draw(11)) {
    case 10:
      return ac_run_on(loop, far_portal(), step_abroad, scope);
    case 8:
      return new_select();
    case 9:
      return new_feed();
    case 0:
      return ac_yield(loop);
    case 1:
    case 2:
      return draw(4) ? ac_ready(loop, draw_result()) : build_fulfilled();
    case 3:
      return ac_sleep_ms(loop, draw(3) ? draw_ms() : LONG_MS);
    case 4:
      return ac_wait_for_ms(build_waiter(), draw(2) ? draw_ms() : LONG_MS);
    default:
      return new_operation(scope);
  }
}

/* ---- Fans ---- */

typedef struct {
  size_t count;
  ac_task_t *children[MAX_CHILDREN];
} hedge_t;

static void excuse_failures(void *data) {
  hedge_t *hedge = data;
  bool succeeded = false;
  for (size_t i = 0; i < hedge->count; i++) {
    succeeded |= ac_outcome(hedge->children[i]).status == AC_OK;
  }
  for (size_t i = 0; i < hedge->count; i++) {
    ac_result_t outcome = ac_outcome(hedge->children[i]);
    if (succeeded) overcome(&outcome);
    ac_unref(hedge->children[i]);
  }
  free(hedge);
}

static ac_task_t *build_any(ac_task_t **children, size_t count, int64_t stagger_ms) {
  hedge_t *hedge = malloc(sizeof *hedge);
  hedge->count = count;
  for (size_t i = 0; i < count; i++) hedge->children[i] = ac_ref(children[i]);
  return ac_defer(ac_any(loop, children, count, stagger_ms), excuse_failures, hedge);
}

static ac_task_t *build_fan(scope_t *scope) {
  ac_task_t *children[MAX_CHILDREN];
  unsigned choice = draw(6);
  size_t count = draw(MAX_CHILDREN) + (choice >= 2);
  for (size_t i = 0; i < count; i++) children[i] = build_scoped(scope);
  if (choice < 3) return ac_gather(loop, children, count, choice); /* no flag, or one of the two */
  if (choice == 3) return ac_race(loop, children, count);
  return build_any(children, count, choice == 4 ? 0 : draw_ms());
}

/* A group's children run from when they are added, whatever becomes of the join. */
static ac_task_t *build_group(scope_t *scope) {
  ac_group_t *group =
      ac_group_new(loop, draw(2) ? AC_NO_LIMIT : 1 + draw(2), draw(2) ? AC_KEEP_GOING : 0);
  for (unsigned left = draw(MAX_CHILDREN); left; left--) ac_group_add(group, build_scoped(scope));
  if (draw(4) == 3) ac_group_close(ac_group_ref(group), NULL, NULL);
  ac_task_t *body = draw(2) ? build_scoped(scope) : NULL;
  if (!body && draw(2)) body = ac_group_room(group);
  return ac_group_join(group, body);
}

static ac_task_t *build_until(scope_t *scope) {
  ac_task_t *task = build_scoped(scope);
  ac_task_t *event = ac_sleep_ms(loop, draw_ms());
  return ac_until(task, event, UV_EINTR);
}

static ac_task_t *build_shield(scope_t *scope) {
  return ac_shield(build(scope));
}

static ac_task_t *build_context(scope_t *scope) {
  scope->has_context = true;
  return ac_with_context(build(scope), &shared, scope);
}

/* Its errors may never be reached, and then are no news. */
static ac_task_t *build_second(scope_t *scope) {
  unsigned first_error = count_errors();
  ac_task_t *task = build_scoped(scope);
  for (unsigned i = first_error; i < count_errors(); i++) overcome(&(ac_result_t){.error = (int)i});
  return task;
}

static ac_task_t *build_permitted(scope_t *scope) {
  ac_task_t *task = build_second(scope);
  return shared.semaphore ? ac_wait_for_ms(ac_with_permit(task, shared.semaphore), LONG_MS) : task;
}

static ac_task_t *build_branch(scope_t *scope) {
  switch (draw(25)) {
    case 23:
      return AC_TASK(loop, owner, .scope = scope);
    case 24:
      return scoped(scope, FAN, build_until);
    case 20:
      return scoped(scope, PLAIN, build_context);
    case 21:
      return build_permitted(scope);
    case 22: {
      ac_task_t *first = build_scoped(scope);
      return ac_after(first, build_second(scope));
    }
    case 0:
    case 1:
      return ac_then(build(scope), then_step, scope);
    case 2:
      return ac_catch(build(scope), catch_step, scope);
    case 3:
      return ac_catch_cancel(build(scope), absorbing_step, scope);
    case 4:
      return ac_finally(build(scope), cleanup_step, scope);
    case 5:
      return ac_on_cancel(build(scope), cleanup_step, scope);
    case 6:
      return ac_wait_for_ms(build(scope), draw_ms());
    case 7:
      return draw(2) ? ac_wait_for_idle_ms(build(scope), draw_ms())
                     : ac_named(build(scope), "named");
    case 8:
      return ac_with_token(build(scope), shared.tokens[draw(TOKENS)]);
    case 9:
      return scoped(scope, SHIELD, build_shield);
    case 10:
    case 11:
      return scoped(scope, FAN, build_fan);
    case 12:
      return scoped(scope, FAN, build_group);
    case 13:
      return ac_call(loop, then_step, scope);
    case 14:
      return ac_repeat(loop, round_step, scope);
    case 15:
      return ac_retry(loop, step, scope, &(ac_retry_options_t){.delay_ms = 2});
    case 16:
      return ac_coroutine(loop, coroutine, &(frame_t){.scope = scope}, sizeof(frame_t));
    case 17:
      return ac_spawn(build(scope));
    default:
      return build_scoped(scope);
  }
}

static ac_task_t *build(scope_t *scope) {
  if (depth >= MAX_DEPTH || !has_room() || draw(4) == 0) return build_leaf(scope);
  depth++;
  ac_task_t *task = build_branch(scope);
  depth--;
  return task;
}

/* NOLINTEND(misc-no-recursion) */

static void on_done(ac_result_t *result, void *data) {
  const scope_t *root = data;
  enter_cleanup(NULL);
  REQUIRE(root->ended, "5: done follows the cleanups");
  REQUIRE(!root->skipped || result->status != AC_OK,
          "2: cancelled before its first step, it does not succeed");
  see(result);
}

void start_root(void) {
  if (!has_room()) return;
  scope_t *root = open_scope(NULL, PLAIN);
  calls_in_progress++;
  ac_task_t *task = end_scope_with(build(root), root);
  unsigned choice = draw(8);
  root->skipped = closing || choice >= 6;
  if (choice < 4 || choice == 6) root->handle = ac_ref(task);
  if (choice == 6) ac_cancel(task);
  if (choice == 7) {
    ac_unref(task);
  } else {
    ac_detach(task, choice % 2 ? NULL : on_done, root);
  }
  calls_in_progress--;
}

/* ---- What the tasks share ---- */

bool is_permit(const ac_result_t *result) {
  return result->ptr == shared.semaphore;
}

void open_shared_objects(void) {
  for (int i = 0; i < TOKENS; i++) {
    shared.tokens[i] = ac_token_new(loop, i ? shared.tokens[draw(i)] : NULL);
  }
  shared.event = ac_event_new(loop);
  shared.semaphore = ac_semaphore_new(loop, PERMITS);
  shared.channel = ac_channel_new(loop, draw(3));
  shared.condition = ac_condition_new(loop);
  shared.ticker = (ac_ticker_t){.period_ms = 2};
  shared.is_open = false;
  open_selects();
}

void disturb_shared_objects(void) {
  unsigned choice = draw(9);
  if (choice >= 6) feed_selects();
  if (choice == 0 && shared.event) ac_event_set(shared.event);
  if (choice == 1 && shared.event) ac_event_reset(shared.event);
  if (choice == 2 && shared.channel && draw(4) == 3) ac_channel_close(shared.channel);
  if (choice == 3) ac_token_cancel(shared.tokens[draw(TOKENS)]);
  if (choice == 4) ac_token_cancel_after_ms(shared.tokens[draw(TOKENS)], draw_ms());
  if (choice < 2) shared.is_open = !choice;
  if (choice == 0 && shared.condition) ac_condition_notify(shared.condition);
  if (choice == 5) ac_progress(ac_current(loop));
}

void release_shared_objects(void) {
  for (int i = 0; i < TOKENS; i++) ac_token_unref(shared.tokens[i]);
  ac_event_unref(shared.event);
  ac_semaphore_unref(shared.semaphore);
  ac_channel_unref(shared.channel);
  ac_condition_unref(shared.condition);
  close_selects();
}
