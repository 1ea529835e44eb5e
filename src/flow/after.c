/* One task after another, where the second is there from the start. */
#include <asynccancel/coroutine.h>

#include "core/task.h"

typedef struct {
  ac_task_t *first, *second; /* each until it is awaited */
} pair_t;

static ac_task_t *hand_over(ac_task_t **held) {
  ac_task_t *task = *held;
  *held = NULL;
  return task;
}

static ac_task_t *give_up(ac_loop_t *loop, ac_task_t **held) {
  ac_cancel_because(*held, ac_cancel_reason(ac_current(loop)));
  return hand_over(held);
}

static ac_task_t *run_both(ac_co_t *co, void *state) {
  pair_t *self = state;
  AC_BEGIN(co);
  AC_AWAIT(co, hand_over(&self->first));
  AC_RETURN_FROM(co, hand_over(&self->second));
  AC_FINALLY(co);
  if (self->first) AC_TRY(co, give_up(co->loop, &self->first));
  if (self->second) AC_RETURN_FROM(co, give_up(co->loop, &self->second));
  AC_END(co);
}

ac_task_t *ac_after(ac_task_t *first, ac_task_t *task) {
  ac_loop_t *loop = ac__require_task(first);
  ac__require_same_loop(loop, task);
  ac_task_t *both = ac_coroutine(loop, run_both, &(pair_t){first, task}, sizeof(pair_t));
  /* Otherwise they would be roots until they are awaited, and closing the loop would cancel them.
   */
  if (!first->awaiter && !ac_ended(first)) first->awaiter = both;
  if (!task->awaiter && !ac_ended(task)) task->awaiter = both;
  return both;
}
