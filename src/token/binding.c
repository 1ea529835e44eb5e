/* Where tokens meet tasks: binding a task, and waiting for a token. */
#include <asynccancel/promise.h>

#include "core/clock.h"
#include "core/task.h"
#include "token.h"

static ac_task_t *unbind(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  ac__binding_t *binding = (ac__binding_t *)task;
  if (binding->link.prev) ac__chain_remove(&binding->link);
  ac_token_unref(binding->token);
  return ac__pass_on(loop, task, child, result);
}

static uint64_t nearest_deadline(const ac_task_t *task) {
  uint64_t nearest = AC__NEVER;
  for (const ac_token_t *at = ((const ac__binding_t *)task)->token; at; at = at->parent) {
    if (ac_token_reason(at) == AC_REASON_DEADLINE) return 0;
    uint64_t deadline = at->deadline ? ac__timer_deadline(at->deadline) : AC__NEVER;
    if (deadline < nearest) nearest = deadline;
  }
  return nearest;
}

ac_task_t *ac_with_token(ac_task_t *task, ac_token_t *token) {
  static const ac__kind_t kind = {.name = "with_token",
                                  .resume = unbind,
                                  .passes_on = ac__always_passes_on,
                                  .deadline = nearest_deadline};
  if (!token) return ac__refuse(task, AC__INVALID);
  ac__require_same_loop(token->loop, task);
  ac__binding_t *binding = (ac__binding_t *)ac__wrap(task, &kind, sizeof *binding);
  if (!binding) return ac__refuse(task, AC__NO_MEMORY);
  binding->token = ac_token_ref(token);
  binding->link.prev = NULL;
  if (ac_token_is_cancelled(token)) {
    ac_cancel_because(&binding->task, ac_token_reason(token));
  } else {
    ac__chain_push(&token->bindings, &binding->link);
  }
  return &binding->task;
}

/* ---- Waiting for a token ---- */

typedef struct {
  ac_token_t *token;
  ac_hook_t hook;
} token_wait_t;

static void on_token_cancelled(void *data) {
  const token_wait_t *wait = data;
  ac_settle(ac_promise_of(data), ac_ok(ac_token_reason(wait->token)));
}

static void start_wait(ac_task_t *promise, void *data) {
  (void)promise;
  token_wait_t *wait = data;
  ac_token_on_cancel(wait->token, &wait->hook, on_token_cancelled, wait);
}

static void cancel_wait(ac_task_t *promise, void *data) {
  ac_hook_remove(&((token_wait_t *)data)->hook);
  ac_settle(promise, ac_cancelled());
}

static void release_wait(void *data) {
  ac_token_unref(((token_wait_t *)data)->token);
}

ac_task_t *ac_token_wait(ac_token_t *token) {
  static const ac_promise_type_t type = {"token", start_wait, cancel_wait, release_wait};
  if (!token) ac__fatal("NULL was passed as ", "a token");
  ac_loop_t *loop = token->loop;
  token_wait_t *wait = ac_promise_alloc(loop, &type, sizeof *wait);
  if (!wait) return ac__no_memory(loop);
  wait->token = ac_token_ref(token);
  return ac_promise_of(wait);
}
