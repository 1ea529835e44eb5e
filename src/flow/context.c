/* Values that the tasks inside a task can see. A lookup walks up through the awaiters, and leaves
 * shortcuts for the next. Those stay true, since a task's awaiters change only above its root. */
#include <asynccancel/context.h>

#include "chain.h"
#include "core/task.h"

typedef struct {
  ac_task_t task;
  const void *key;
  void *value;
} scope_t;

static const ac__kind_t scope_kind = {
    .name = "context", .resume = ac__pass_on, .passes_on = ac__always_passes_on};

ac_task_t *ac_with_context(ac_task_t *task, const void *key, void *value) {
  if (!key) return ac__refuse(task, AC__INVALID);
  scope_t *scope = (scope_t *)ac__wrap(task, &scope_kind, sizeof *scope);
  if (!scope) return ac__refuse(task, AC__NO_MEMORY);
  scope->key = key;
  scope->value = value;
  return &scope->task;
}

static ac_task_t *nearest_scope_or_root(ac_task_t *task) {
  ac_task_t *found = task;
  while (found->kind != &scope_kind && found->awaiter) found = ac__next_around(found);
  for (ac_task_t *next = NULL; task != found; task = next) {
    next = ac__next_around(task);
    ac__leave_shortcut(task, found);
  }
  return found;
}

void *ac_context(const ac_task_t *task, const void *key) {
  if (!task || ac_ended(task)) return NULL;
  for (ac_task_t *at = (ac_task_t *)task; at; at = at->awaiter) {
    at = nearest_scope_or_root(at);
    if (at->kind == &scope_kind && ((scope_t *)at)->key == key) return ((scope_t *)at)->value;
  }
  return NULL;
}
