#include "sim.h"

enum { MAX_OPERATIONS = 600 };

typedef enum { STOPS_AT_ONCE, STOPS_LATER, ABANDONS, CANNOT_STOP, MANNERS } manner_t;

typedef struct {
  scope_t *scope;
  ac_task_t *task, *promise; /* the second once it has begun */
  manner_t manner;
  bool told, settled, released;
} operation_t;

static operation_t operations[MAX_OPERATIONS];
static unsigned count;

void reset_operations(void) {
  count = 0;
}

static bool is_waiting(const operation_t *operation) {
  return operation->promise && !operation->settled;
}

static bool is_abandoned(const operation_t *operation) {
  return operation->told && operation->manner == ABANDONS;
}

static void settle(operation_t *operation) {
  operation->settled = true;
  ac_result_t result = operation->told && draw(4) < 3 ? ac_error(UV_ECANCELED) : draw_result();
  QUIETLY(ac_settle(operation->promise, result));
}

static void start(ac_task_t *promise, void *data) {
  operation_t *operation = data;
  enter_step(operation->scope);
  REQUIRE(!operation->promise && !operation->settled && !operation->released,
          "12: a promise begins once");
  REQUIRE(operation->manner == CANNOT_STOP || !request_is_due(operation->scope),
          "9: no wait begins under a request");
  operation->promise = promise;
  if (draw(8) == 7) settle(operation);
}

static int64_t try_now(void *data) {
  operation_t *operation = data;
  enter_step(operation->scope);
  REQUIRE(!operation->promise && !operation->settled, "12: a promise is tried before it begins");
  REQUIRE(!request_is_due(operation->scope) && !ac_cancel_requested(operation->task),
          "9, 25: nothing is taken under a cancel");
  if (draw(8) == 7) disturb();
  ac_progress(operation->task);
  operation->settled = draw(4);
  return operation->settled ? 0 : -1;
}

static void cancel(ac_task_t *promise, void *data) {
  operation_t *operation = data;
  enter_cleanup(operation->scope);
  REQUIRE(is_waiting(operation) && !operation->told, "12: told once, and never after the settle");
  REQUIRE(ac_cancel_requested(promise), "9: told only of a request");
  operation->told = true;
  if (operation->manner == STOPS_AT_ONCE) settle(operation);
  if (operation->manner == ABANDONS) ac_abandon(promise);
}

static void release(void *data) {
  operation_t *operation = data;
  enter_cleanup(is_abandoned(operation) ? NULL : operation->scope);
  REQUIRE(!is_waiting(operation) && !operation->released, "12: released once, and last");
  operation->released = true;
}

ac_task_t *new_operation(scope_t *scope) {
  static const ac_promise_type_t types[] = {{"operation", start, cancel, release},
                                            {"operation", start, NULL, release}};
  REQUIRE(count < MAX_OPERATIONS, "the model has room");
  operation_t *operation = &operations[count++];
  *operation = (operation_t){.scope = scope, .manner = (manner_t)draw(MANNERS)};
  operation->task = ac_promise(loop, &types[operation->manner == CANNOT_STOP], operation);
  if (draw(4)) ac_on_await(operation->task, try_now);
  return operation->task;
}

bool settle_an_operation(void) {
  unsigned first = count ? draw(count) : 0;
  for (unsigned i = 0; i < count; i++) {
    operation_t *operation = &operations[(first + i) % count];
    if (!is_waiting(operation)) continue;
    settle(operation);
    return true;
  }
  return false;
}

void check_requests_have_arrived(void) {
  for (const operation_t *operation = operations; operation < operations + count; operation++) {
    if (!is_waiting(operation) || is_abandoned(operation) || !request_is_due(operation->scope)) {
      continue;
    }
    REQUIRE(ac_cancel_requested(operation->promise), "9, 10: no request is lost");
  }
}

void check_operations_at_end(void) {
  for (unsigned i = 0; i < count; i++) {
    REQUIRE(operations[i].released, "12: every promise is released");
  }
}
