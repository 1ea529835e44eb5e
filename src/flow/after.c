/* One task after another, where the second is there from the start. It begins as a fan, so that a
 * request reaches both. Once the first has succeeded it is a wrapper, which keeps that value. */
#include "cleanup.h"

typedef struct {
  ac_task_t task;
  ac_task_t *first, *second; /* the first until it has been heard from */
  ac_result_t outcome;       /* of a first that did not succeed */
} pair_t;

static ac_task_t *end_second(ac_loop_t *loop, ac_task_t *task, ac_task_t *child,
                             ac_result_t *result) {
  (void)child, (void)result;
  ac__drop_lent(loop, task);
  return task;
}

static const ac__kind_t wrapper_kind = {.name = "after",
                                        .resume = end_second,
                                        .lends = true,
                                        .has_spare_word = true,
                                        .passes_on = ac__always_passes_on};

static ac_task_t *hear(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)child;
  pair_t *self = (pair_t *)task;
  if (!self->first) {
    ac__keep_worse(&self->outcome, result);
    return task;
  }
  self->first = NULL;
  if (result->status == AC_OK && result->drop && !ac__lend(loop, &task->loans, result)) {
    ac__discard(result);
    ac__fail_with(task, result, UV_ENOMEM);
  }
  if (result->status == AC_OK) {
    task->kind = &wrapper_kind;
    return task->child = self->second;
  }
  self->outcome = *result;
  ac__set_flags(task, AC__GAVE_UP);
  if (ac__state(self->second) != AC__ENDED) ac__request(loop, self->second, AC_REASON_SIBLING);
  return self->second;
}

static ac_task_t *start(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop, (void)result;
  return ((pair_t *)task)->first;
}

static ac_task_t *if_live(ac_task_t *task) {
  return task && ac__state(task) != AC__ENDED ? task : NULL;
}

static ac_task_t *child_after(const ac_task_t *task, const ac_task_t *child) {
  const pair_t *self = (const pair_t *)task;
  if (!child && if_live(self->first)) return self->first;
  return child == self->second ? NULL : if_live(self->second);
}

ac_task_t *ac_after(ac_task_t *first, ac_task_t *task) {
  static const ac__kind_t kind = {.name = "after",
                                  .start = start,
                                  .resume = hear,
                                  .is_fan = true,
                                  .awaits_in_turn = true,
                                  .has_spare_word = true,
                                  .child_after = child_after};
  ac_loop_t *loop = ac__require_task(first);
  ac__require_same_loop(loop, task);
  pair_t *self = (pair_t *)ac__new_vital_task(loop, &kind, sizeof *self, 0);
  self->task.loans = 0;
  self->first = ac__adopt(&self->task, first);
  self->second = ac__adopt(&self->task, task);
  return ac__finish_vital(&self->task);
}
