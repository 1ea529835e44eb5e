#include "token.h"

#include <asynccancel/deadline.h>

#include "clock.h"
#include "task.h"

static AC__INLINE void init_token(ac_loop_t *loop, ac_token_t *token, ac_token_t *parent,
                                  ac_reason_t reason) {
  token->head.refs = 1;
  token->loop = loop;
  token->parent = parent;
  token->link.prev = NULL;
  token->children = token->head.hooks = token->bindings = NULL;
  token->deadline = NULL;
  atomic_init(&token->reason, (unsigned char)reason);
  token->due = false;
  token->head.cancelled = reason != AC_REASON_NONE;
}

/* For the loop's own thread, which is the only one that writes it. */
static ac_reason_t reason_of(const ac_token_t *token) {
  return (ac_reason_t)atomic_load_explicit(&token->reason, memory_order_relaxed);
}

static AC__INLINE ac_token_t *init_child(ac_token_t *token, ac_token_t *parent) {
  init_token(parent->loop, token, parent, AC_REASON_NONE);
  parent->head.refs++;
  ac_link_push(&parent->children, &token->link);
  return token;
}

static AC__NOINLINE ac_token_t *new_token(ac_loop_t *loop, ac_token_t *parent) {
  ac__require_loop(loop);
  if (parent && parent->loop != loop) ac__fatal("tokens of two loops were mixed");
  ac_token_t *token = ac__pool_take(&loop->pool, sizeof *token);
  if (!token) return ac_token_ref(loop->cancelled_token);
  if (parent && !reason_of(parent)) return init_child(token, parent);
  init_token(loop, token, NULL, parent ? reason_of(parent) : AC_REASON_NONE);
  return token;
}

ac_token_t *ac_token_new(ac_loop_t *loop, ac_token_t *parent) {
  /* The usual case makes no call, and so needs no stack frame. */
  if (AC__UNLIKELY(!parent || parent->loop != loop || reason_of(parent) ||
                   !ac__pool_has_cached(&loop->pool, sizeof *parent))) {
    return new_token(loop, parent);
  }
  return init_child(ac__pool_take(&loop->pool, sizeof *parent), parent);
}

ac_token_t *ac_token_ref(ac_token_t *token) {
  if (token) token->head.refs++;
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

static AC__NOINLINE void free_with_ancestors(ac_token_t *token) {
  do {
    ac_token_t *parent = token->parent;
    if (token->link.prev) ac_link_remove(&token->link);
    if (token->deadline) drop_deadline(token);
    ac__pool_free(&token->block);
    token = parent;
  } while (token && --token->head.refs == 0);
}

void ac_token_unref(ac_token_t *token) {
  if (!token || --token->head.refs) return;
  ac_token_t *parent = token->parent;
  if (AC__UNLIKELY(!token->link.prev || parent->head.refs == 1 || token->deadline ||
                   token->loop->pool.closed)) {
    free_with_ancestors(token);
    return;
  }
  ac_link_remove(&token->link);
  parent->head.refs--;
  ac__pool_give_as(&token->loop->pool, &token->block, ac__size_class(sizeof *token));
}

ac_reason_t ac_token_reason(const ac_token_t *token) {
  if (!token) return AC_REASON_NONE;
  return (ac_reason_t)atomic_load_explicit(&token->reason, memory_order_acquire);
}

bool ac_token_is_cancelled(const ac_token_t *token) {
  return ac_token_reason(token) != AC_REASON_NONE;
}

/* ---- Cleanups. Each stays on its token until it begins, so it can still be removed. ---- */

static void run_next_hook(ac_loop_t *loop) {
  ac_token_t *token = AC__CONTAINER(loop->due_tokens, ac_token_t, link);
  if (token->head.hooks) {
    ac_hook_t *hook = AC__CONTAINER(token->head.hooks, ac_hook_t, link);
    ac_hook_remove(hook);
    hook->cleanup(hook->data);
    return;
  }
  loop->due_tokens = token->link.next;
  if (!loop->due_tokens) loop->due_tokens_end = &loop->due_tokens;
  token->due = false;
  ac_token_unref(token);
}

static ac_task_t *run_hooks(ac_loop_t *loop, ac_task_t *runner, ac_result_t *result) {
  (void)result;
  while (loop->due_tokens && ac__spend_slice(loop)) run_next_hook(loop);
  if (loop->due_tokens) ac__enqueue_once(loop, runner);
  return NULL;
}

static void make_due(ac_loop_t *loop, ac_token_t *token, struct ac_link **place) {
  if (token->due) return;
  token->due = true;
  token->head.refs++;
  token->link.next = *place;
  *place = &token->link;
  if (!token->link.next) loop->due_tokens_end = &token->link.next;
  ac__enqueue_once(loop, &loop->hook_runner);
}

/* There is no loop left to run them from, and inside the call is better than never. */
static AC__COLD void run_hooks_without_loop(ac_token_t *token) {
  ac_loop_t *loop = ac_token_ref(token)->loop;
  while (loop->due_tokens) run_next_hook(loop);
  ac_token_unref(token);
}

extern inline void ac_token_on_cancel(ac_token_t *token, ac_hook_t *hook, ac_cleanup_cb cleanup,
                                      void *data);
extern inline bool ac_hook_remove(ac_hook_t *hook);
extern inline void ac_link_push(struct ac_link **head, struct ac_link *link);
extern inline void ac_link_remove(struct ac_link *link);

void ac_hook_added(ac_hook_t *hook) {
  ac_token_t *token = hook->owner;
  if (!token || !hook->cleanup) ac__fatal("ac_token_on_cancel was given no token or no cleanup");
  ac_loop_t *loop = token->loop;
  make_due(loop, token, &loop->due_tokens); /* the newest, and before any ancestor's */
  if (loop->state == AC__CLOSED) run_hooks_without_loop(token);
}

/* ---- Cancelling ---- */

static void fire(ac_loop_t *loop, ac_token_t *token, ac_reason_t reason) {
  if (token->link.prev) ac_link_remove(&token->link);
  make_due(loop, token, loop->due_tokens_end); /* with no hook too: one may yet be added */
  if (token->deadline) drop_deadline(token);
  while (token->bindings) {
    ac__binding_t *binding = AC__CONTAINER(token->bindings, ac__binding_t, link);
    ac_link_remove(&binding->link);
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
    at->head.cancelled = true;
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

bool ac__init_tokens(ac_loop_t *loop) {
  static const ac__kind_t runner = {.name = "a token's cleanup", .wake = run_hooks};
  loop->hook_runner = (ac_task_t){.block.state = AC__RUNNING, .kind = &runner};
  loop->due_tokens_end = &loop->due_tokens;
  loop->cancelled_token = ac__pool_take(&loop->pool, sizeof(ac_token_t));
  if (loop->cancelled_token) init_token(loop, loop->cancelled_token, NULL, AC_REASON_TOKEN);
  return loop->cancelled_token != NULL;
}
