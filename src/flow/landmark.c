/* A search walks up through the awaiters, and leaves shortcuts for the next, so that a chain of any
 * length costs the same for each task. They stay true, since a task's awaiters change only above
 * its root. */
#include "landmark.h"

/* A shortcut is where the task's place in a queue would be. */
static bool has_room(const ac_task_t *task) {
  return task->kind->has_spare_word && ac__state(task) == AC__RUNNING &&
         !(task->flags & AC__QUEUED);
}

static ac_task_t *next_around(const ac_task_t *task) {
  return has_room(task) && task->flags & AC__HAS_SHORTCUT ? task->next : task->awaiter;
}

ac_task_t *ac__nearest_landmark(ac_task_t *task) {
  ac_task_t *found = task;
  while (!found->kind->is_landmark && found->awaiter) found = next_around(found);
  for (ac_task_t *next = NULL; task != found; task = next) {
    next = next_around(task);
    if (!has_room(task)) continue;
    ac__set_flags(task, AC__HAS_SHORTCUT);
    task->next = found;
  }
  return found;
}
