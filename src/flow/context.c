/* Values that the tasks inside a task can see. */
#include <asynccancel/context.h>

#include "core/task.h"
#include "landmark.h"

typedef struct {
  ac_task_t task;
  const void *key;
  void *value;
} scope_t;

static const ac__kind_t scope_kind = {.name = "context",
                                      .resume = ac__pass_on,
                                      .is_landmark = true,
                                      .passes_on = ac__always_passes_on};

ac_task_t *ac_with_context(ac_task_t *task, const void *key, void *value) {
  if (!key) return ac__refuse(task, AC__INVALID);
  scope_t *scope = (scope_t *)ac__wrap(task, &scope_kind, sizeof *scope);
  if (!scope) return ac__refuse(task, AC__NO_MEMORY);
  scope->key = key;
  scope->value = value;
  return &scope->task;
}

void *ac_context(const ac_task_t *task, const void *key) {
  if (!task || ac_ended(task)) return NULL;
  for (ac_task_t *at = (ac_task_t *)task; at; at = at->awaiter) {
    at = ac__nearest_landmark(at);
    if (at->kind == &scope_kind && ((scope_t *)at)->key == key) return ((scope_t *)at)->value;
  }
  return NULL;
}
