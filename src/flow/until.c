/* Running a task until something else happens: a wrapper around a gather of the two. It is no step,
 * since an error that a step has been shown is no longer reported. */
#include <asynccancel/gather.h>

#include "core/task.h"

typedef struct {
  ac_task_t task;
  int error;
} until_t;

/* What the task gave wins, even if it came after the event. */
static ac_task_t *choose(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)loop, (void)child;
  if (result->status != AC_OK) return task;
  ac_outcomes_t *both = result->ptr;
  ac_status_t event = both->at[1].status;
  bool was_stopped = both->at[0].status == AC_CANCELLED && event != AC_CANCELLED;
  ac_result_t *chosen = &both->at[was_stopped && event != AC_OK];
  *result = *chosen;
  ac__disown(chosen);
  if (was_stopped && event == AC_OK) {
    result->status = AC_ERROR;
    result->error = ((until_t *)task)->error;
    ac__seal(task, result);
  }
  ac_outcomes_free(both);
  return task;
}

ac_task_t *ac_until(ac_task_t *task, ac_task_t *event, int error) {
  static const ac__kind_t kind = {.name = "until", .resume = choose};
  ac_task_t *both = AC_GATHER(ac__require_task(task), AC_FIRST_COMPLETED, task, event);
  if (!error || error == UV_ECANCELED) return ac__refuse(both, AC__INVALID);
  until_t *self = (until_t *)ac__wrap(both, &kind, sizeof *self);
  if (!self) return ac__refuse(both, AC__NO_MEMORY);
  self->error = error;
  return &self->task;
}
