/* Giving a task a name. Its kind is in core/name.c, which looks for it. */
#include <string.h>

#include "core/task.h"

ac_task_t *ac_named(ac_task_t *task, const char *name) {
  if (!name) return ac__refuse(task, AC__INVALID);
  size_t size = strlen(name) + 1;
  ac__named_t *named = (ac__named_t *)ac__wrap(task, &ac__named_kind, sizeof *named + size);
  if (!named) return ac__refuse(task, AC__NO_MEMORY);
  memcpy(named->name, name, size);
  ac__loop_of(&named->task)->reports.names++;
  return &named->task;
}
