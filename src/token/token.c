/* The life of a token: its tree, its deadline, its cleanups and its cancel. */
#include "token.h"

#include <asynccancel/deadline.h>

#include "core/clock.h"
#include "core/task.h"

/* For the loop's own thread, which is the only one that writes it. */
static ac_reason_t reason_of(const ac_token_t *token) {
  return (ac_reason_t)atomic_load_explicit(&token->reason, memory_order_relaxed);
}

static ac_token_t *init(ac_loop_t *loop, ac_token_t *token, ac_reason_t reason) {
  token->refs = 1;
  token->loop = loop;
  token->parent = NULL;
  token->link.prev = NULL;
  token->children = token->hooks = token->bindings = NULL;
  token->deadline = NULL;
  atomic_init(&token->reason, (unsigned char)reason);
  token->due = false;
  return token;
}

static AC__COLD ac_token_t *out_of_memory(ac_loop_t *loop) {
  ac_token_t **shared = &loop->tokens.out_of_memory;
  if (*shared) return ac_token_ref(*shared);
  return *shared = init(loop, ac__take_reserve(loop, sizeof **shared), AC_REASON_TOKEN);
}

ac_token_t *ac_token_new(ac_loop_t *loop, ac_token_t *parent) {
  ac__require_loop(loop);
  if (parent && parent->loop != loop) ac__fatal("tokens of two loops ", "were mixed");
  ac_token_t *token = ac__pool_take(&loop->pool, sizeof *token);
  if (AC__UNLIKELY(!token)) return out_of_memory(loop);
  init(loop, token, parent ? reason_of(parent) : AC_REASON_NONE);
  if (parent && !reason_of(parent)) {
    token->parent = ac_token_ref(parent);
    ac__chain_push(&parent->children, &token->link);
  }
  return token;
}

ac_token_t *ac_token_ref(ac_token_t *token) {
  if (token) token->refs++;
  return token;
}

/* ---- A deadline is a node that is only a timer. It is no task, so closing the loop neither
 * cancels it nor waits for it, and a cleanup can rely on it. ---- */

static void drop_deadline(ac_token_t *token) {
  ac__disarm(token->loop, token->deadline);
  ac__pool_free(&token->deadline->block);
  token->deadline = NULL;
  ac__wake_loop(token->loop); /* so that its alarm does not keep the loop alive */
}

typedef struct {
  ac_task_t node;
  ac_token_t *token;
} deadline_t;

static void expire(ac_loop_t *loop, ac_task_t *node) {
  (void)loop;
  ac_token_cancel_because(((deadline_t *)node)->token, AC_REASON_DEADLINE);
}

void ac_token_cancel_after_ms(ac_token_t *token, int64_t ms) {
  static const ac__kind_t kind = {.expire = expire};
  if (!token || reason_of(token)) return;
  if (token->deadline) drop_deadline(token);
  if (ms == AC_FOREVER || token->loop->state == AC__CLOSED) return;
  deadline_t *deadline = ac__pool_take(&token->loop->pool, sizeof *deadline);
  if (!deadline) {
    ac_token_cancel_because(token, AC_REASON_DEADLINE);
    return;
  }
  *deadline = (deadline_t){{.block = deadline->node.block, .kind = &kind}, token};
  token->deadline = &deadline->node;
  ac__arm(token->loop, token->deadline, ac__ticks_of_ms(ms));
  ac__wake_loop(token->loop);
}

/* ---- Releasing ---- */

void ac_token_unref(ac_token_t *token) {
  while (token && --token->refs == 0) {
    ac_token_t *parent = token->parent;
    if (token->link.prev) ac__chain_remove(&token->link);
    if (token->deadline) drop_deadline(token);
    if (token == token->loop->tokens.out_of_memory) token->loop->tokens.out_of_memory = NULL;
    ac__pool_free(&token->block);
    token = parent;
  }
}

ac_reason_t ac_token_reason(const ac_token_t *token) {
  if (!token) return AC_REASON_NONE;
  return (ac_reason_t)atomic_load_explicit(&token->reason, memory_order_acquire);
}

bool ac_token_is_cancelled(const ac_token_t *token) {
  return ac_token_reason(token) != AC_REASON_NONE;
}

/* ---- Cleanups. Each stays on its token until it begins, so it can still be removed. ---- */

static bool remove_hook(ac_hook_t *hook) {
  ac__chain_remove(&hook->link);
  ac_token_unref(hook->owner);
  return true;
}

static void run_next_hook(ac__tokens_t *tokens) {
  ac_token_t *token = AC__CONTAINER(tokens->due, ac_token_t, link);
  if (token->hooks) {
    ac_hook_t *hook = AC__CONTAINER(token->hooks, ac_hook_t, link);
    remove_hook(hook);
    hook->cleanup(hook->data);
    return;
  }
  tokens->due = token->link.next;
  token->due = false;
  ac_token_unref(token);
}

static ac_task_t *run_hooks(ac_loop_t *loop, ac_task_t *runner, ac_result_t *result) {
  (void)result;
  ac__set_flags(runner, AC__IN_CALL);
  /* They go before the tasks that the cancel has woken, as far as one batch allows. */
  while (loop->tokens.due && loop->turn_left-- > -AC__BATCH_LINKS) run_next_hook(&loop->tokens);
  ac__clear_flags(runner, AC__IN_CALL);
  if (loop->tokens.due) ac__put_off(loop, runner);
  return NULL;
}

static void make_due(ac_loop_t *loop, ac_token_t *token, bool goes_first) {
  static const ac__kind_t kind = {.name = "a token's cleanup", .wake = run_hooks};
  if (token->due) return;
  ac__tokens_t *tokens = &loop->tokens;
  ac__link_t **place = goes_first || !tokens->due ? &tokens->due : &tokens->last_due->next;
  ac_token_ref(token)->due = true;
  token->link.next = *place;
  *place = &token->link;
  if (!token->link.next) tokens->last_due = &token->link;
  tokens->runner.block.state = AC__RUNNING;
  tokens->runner.kind = &kind;
  ac__enqueue_once(loop, &tokens->runner);
}

/* There is no loop left to run them from, and inside the call is better than never. */
static AC__COLD void run_hooks_without_loop(ac_token_t *token) {
  ac_loop_t *loop = ac_token_ref(token)->loop;
  while (loop->tokens.due) run_next_hook(&loop->tokens);
  ac_token_unref(token);
}

void ac_token_on_cancel(ac_token_t *token, ac_hook_t *hook, ac_cleanup_cb cleanup, void *data) {
  if (!token || !hook || !cleanup) ac__fatal("NULL was passed to ", __func__);
  hook->owner = ac_token_ref(token);
  hook->cleanup = cleanup;
  hook->data = data;
  hook->remove = remove_hook;
  ac__chain_push(&token->hooks, &hook->link);
  if (AC__LIKELY(!reason_of(token))) return;
  make_due(token->loop, token, true); /* the newest, and before any ancestor's */
  if (token->loop->state == AC__CLOSED) run_hooks_without_loop(token);
}

/* ---- Cancelling ---- */

static void fire(ac_loop_t *loop, ac_token_t *token, ac_reason_t reason) {
  if (token->link.prev) ac__chain_remove(&token->link);
  make_due(loop, token, false); /* with no hook too: one may yet be added */
  if (token->deadline) drop_deadline(token);
  while (token->bindings) {
    ac__binding_t *binding = AC__CONTAINER(token->bindings, ac__binding_t, link);
    ac__chain_remove(&binding->link);
    ac_cancel_because(&binding->task, reason);
  }
}

void ac_token_cancel_because(ac_token_t *token, ac_reason_t reason) {
  if (!token || reason_of(token)) return;
  if (reason == AC_REASON_NONE || reason > AC_REASON_MAX) reason = AC_REASON_TOKEN;
  ac_loop_t *loop = token->loop;
  ac__check_thread(loop, "ac_token_cancel");
  /* Children first. Each leaves its parent's chain when it fires, so the walk needs no stack. */
  for (ac_token_t *at = token;;) {
    atomic_store_explicit(&at->reason, (unsigned char)reason, memory_order_release);
    if (at->children) {
      at = AC__CONTAINER(at->children, ac_token_t, link);
      continue;
    }
    fire(loop, at, reason);
    if (at == token) break;
    at = at->parent;
  }
  if (loop->state == AC__CLOSED) run_hooks_without_loop(token);
}

void ac_token_cancel(ac_token_t *token) {
  ac_token_cancel_because(token, AC_REASON_TOKEN);
}
