#include <string.h>

#include "sim.h"

enum { MAX_SCOPES = 600, ROOM = 120, MAX_VALUES = 2000, MAX_COPIES = 16 };

typedef struct value {
  bool dropped;
} value_t;

typedef struct {
  bool seen, reported, overcome;
} failure_t;

static struct {
  scope_t scopes[MAX_SCOPES];
  value_t values[MAX_VALUES];
  failure_t errors[MAX_VALUES];
  ac_result_t copies[MAX_COPIES];
  unsigned scope_count, value_count, error_count, moment;
} model;

int calls_in_progress;

void reset_model(void) {
  model.scope_count = model.value_count = model.moment = 0;
  memset(model.copies, 0, sizeof model.copies);
  model.error_count = 1; /* the code is the index, and 0 is none */
}

bool has_room(void) {
  return model.scope_count < ROOM;
}

/* ---- Scopes ---- */

scope_t *open_scope(scope_t *parent, scope_kind_t kind) {
  REQUIRE(model.scope_count < MAX_SCOPES, "the model has room");
  REQUIRE(!parent || !parent->ended, "5: nothing begins inside a task that has ended");
  scope_t *scope = &model.scopes[model.scope_count++];
  *scope = (scope_t){.parent = parent, .kind = kind};
  if (parent) parent->open_children++;
  return scope;
}

void enter_cleanup(const scope_t *scope) {
  REQUIRE(!calls_in_progress, "6: callbacks run from the loop");
  for (; scope; scope = scope->parent) {
    REQUIRE(!scope->ended, "5: ended means quiet");
    REQUIRE(!scope->must_outlive || !scope->must_outlive->dropped,
            "4: a step's value outlives its task");
  }
}

void enter_step(const scope_t *scope) {
  enter_cleanup(scope);
  for (; scope && scope->kind != CLEANUP; scope = scope->parent) {
    REQUIRE(!scope->skipped, "2: cancelled before its first step, it runs only cleanups");
  }
}

static void end_scope(void *data) {
  scope_t *scope = data;
  enter_cleanup(scope);
  REQUIRE(!scope->open_children, "5: a task ends after its children");
  scope->ended = true;
  if (scope->parent) scope->parent->open_children--;
  if (draw(16) == 15) disturb();
}

ac_task_t *end_scope_with(ac_task_t *task, scope_t *scope) {
  return ac_defer(task, end_scope, scope);
}

scope_t *draw_held_scope(void) {
  unsigned first = model.scope_count ? draw(model.scope_count) : 0;
  for (unsigned i = 0; i < model.scope_count; i++) {
    scope_t *scope = &model.scopes[(first + i) % model.scope_count];
    if (scope->handle && (!scope->ended || i % 8 == 7)) return scope;
  }
  return NULL;
}

/* ---- Requests ---- */

void request(scope_t *scope, bool abort) {
  bool was_live = !ac_ended(scope->handle);
  bool taken = false;
  QUIETLY(taken = abort ? ac_abort(scope->handle) : ac_cancel(scope->handle));
  REQUIRE(taken == was_live && ac_cancel_requested(scope->handle) == was_live,
          "9: a live task takes a request");
  if (!taken) return;
  *(abort ? &scope->aborted : &scope->requested) = ++model.moment;
  check_requests_have_arrived();
}

void absorb(scope_t *scope) {
  for (; scope && scope->kind == PLAIN; scope = scope->parent) scope->absorbed = model.moment;
}

bool request_is_due(const scope_t *scope) {
  unsigned absorbed = 0;
  bool shielded = false;
  for (; scope; scope = scope->parent) {
    if (scope->absorbed > absorbed) absorbed = scope->absorbed;
    shielded |= scope->kind >= SHIELD;
    if (scope->aborted || (!shielded && scope->requested > absorbed)) return true;
  }
  return false;
}

/* ---- Values and errors ---- */

static void drop_value(void *data) {
  value_t *value = data;
  REQUIRE(!value->dropped, "4: a value is dropped once");
  value->dropped = true;
}

ac_result_t new_value(void) {
  REQUIRE(model.value_count < MAX_VALUES, "the model has room");
  model.values[model.value_count] = (value_t){0};
  return ac_ok_ptr(&model.values[model.value_count++], drop_value);
}

ac_result_t draw_result(void) {
  REQUIRE(model.error_count < MAX_VALUES, "the model has room");
  unsigned choice = draw(8);
  if (choice < 6) return choice < 3 ? ac_ok(0) : new_value();
  model.errors[model.error_count] = (failure_t){0};
  return ac_error((int)model.error_count++);
}

const value_t *value_in(const ac_result_t *result) {
  bool is_value = (uintptr_t)result->ptr - (uintptr_t)model.values < sizeof model.values;
  return result->drop && is_value ? result->ptr : NULL;
}

bool is_dropped(const value_t *value) {
  return value->dropped;
}

void use_up(ac_result_t *result) {
  ac_result_t copy = *result;
  unsigned way = draw(4);
  if (way == 0 && result->drop == drop_value) {
    drop_value(ac_take(result));
  } else if (way == 1) {
    copy = ac_move(result);
    ac_result_clear(&copy);
  } else {
    ac_result_clear(result);
  }
  if (way != 1 && draw(2)) ac_result_clear(&copy);
}

void keep_copy(const ac_result_t *result) {
  if (value_in(result)) model.copies[draw(MAX_COPIES)] = *result;
}

void clear_stale_copies(void) {
  for (const ac_result_t *kept = model.copies; kept < model.copies + MAX_COPIES; kept++) {
    ac_result_t copy = *kept;
    if (value_in(kept) && value_in(kept)->dropped) ac_result_clear(&copy);
  }
}

unsigned count_errors(void) {
  return model.error_count;
}

void overcome(const ac_result_t *failure) {
  if (failure->error > 0) model.errors[failure->error].overcome = true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the program */
void see(const ac_result_t *result) {
  REQUIRE((result->status == AC_CANCELLED) == (result->error == UV_ECANCELED) &&
              (result->status == AC_TIMEOUT) == (result->error == UV_ETIMEDOUT) &&
              (result->status == AC_OK) == (result->error == 0),
          "a status has its error code");
  REQUIRE(result->error != UV_ENOMEM || short_of_memory, "3: UV_ENOMEM has a cause");
  if (result->error > 0) model.errors[result->error].seen = true;
  if (value_in(result)) {
    REQUIRE(!value_in(result)->dropped, "4: a value is given before it is dropped");
  } else if (result->drop && !is_permit(result)) {
    REQUIRE(result->status == AC_OK, "an error owns nothing of the library's");
    const ac_outcomes_t *outcomes = result->ptr;
    for (size_t i = 0; i < outcomes->count; i++) see(&outcomes->at[i]);
  }
}

void on_report(const ac_report_t *report, void *data) {
  (void)data;
  bool locks_itself_out = report->kind == AC_REPORT_DEADLOCK && strstr(report->task, "semaphore");
  REQUIRE(report->kind == AC_REPORT_ERROR || locks_itself_out, report->message);
  if (report->error > 0) model.errors[report->error].reported = true;
}

bool all_scopes_have_ended(void) {
  for (unsigned i = 0; i < model.scope_count; i++) {
    if (!model.scopes[i].ended) return false;
  }
  return true;
}

void see_held_outcomes(void) {
  for (unsigned i = 0; i < model.scope_count; i++) {
    if (!model.scopes[i].handle) continue;
    ac_result_t outcome = ac_outcome(model.scopes[i].handle);
    see(&outcome);
    keep_copy(&outcome);
    if (draw(2)) use_up(&outcome);
  }
}

void release_handles(void) {
  for (unsigned i = 0; i < model.scope_count; i++) {
    ac_task_t *handle = model.scopes[i].handle;
    model.scopes[i].handle = NULL;
    ac_unref(handle);
  }
}

void check_model_at_end(void) {
  REQUIRE(all_scopes_have_ended(), "13: every cleanup runs");
  clear_stale_copies();
  for (unsigned i = 0; i < model.value_count; i++) {
    REQUIRE(model.values[i].dropped, "4: every value is dropped");
  }
  for (unsigned i = 1; i < model.error_count && !short_of_memory; i++) {
    REQUIRE(model.errors[i].seen || model.errors[i].reported || model.errors[i].overcome,
            "14: every error is seen or reported");
  }
}
