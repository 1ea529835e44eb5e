/* What the kinds of task are built with: making a node, taking a child, and running a step. */
#ifndef AC_CORE_TASK_H
#define AC_CORE_TASK_H

#include "cancel.h"
#include "report.h"
#include "value.h"

static AC__INLINE ac_task_t *ac__init_task(ac_loop_t *loop, ac_task_t *task, const ac__kind_t *kind,
                                           unsigned flags) {
  ac__set_state(task, AC__NEW);
  task->refs = 1;
  task->flags = flags;
  task->place = (uint32_t)loop->made++;
  task->kind = kind;
  task->awaiter = NULL;
  task->watchers = NULL;
  return task;
}

/* NULL if there is no memory. */
static AC__INLINE ac_task_t *ac__new_task(ac_loop_t *loop, const ac__kind_t *kind, size_t size,
                                          unsigned flags) {
  ac__require_loop(loop);
  ac_task_t *task = ac__pool_take(&loop->pool, size);
  return AC__LIKELY(task) ? ac__init_task(loop, task, kind, flags) : NULL;
}

/* Memory that cleanups depend on: from the pool, else from the reserve, else the program ends. */
AC__COLD void *ac__take_reserve(ac_loop_t *loop, size_t size);

/* For a task that carries a cleanup, and so cannot be done without. Never NULL, but one from the
 * reserve is marked AC__NO_MEMORY: fill it in all the same, and return it through ac__finish_vital.
 */
static AC__INLINE ac_task_t *ac__new_vital_task(ac_loop_t *loop, const ac__kind_t *kind,
                                                size_t size, unsigned flags) {
  ac_task_t *task = ac__new_task(loop, kind, size, flags);
  if (AC__LIKELY(task)) return task;
  return ac__init_task(loop, ac__take_reserve(loop, size), kind, flags | AC__NO_MEMORY);
}

/* One that is refused is cancelled, but stays lazy: its cleanups must not run ahead of their turn.
 */
static inline ac_task_t *ac__finish_vital(ac_task_t *task) {
  if (AC__UNLIKELY(task->flags & AC__REFUSED)) {
    ac__request(ac__loop_of(task), task, AC_REASON_BY_HAND);
  }
  return task;
}

/* The task to return for one that had nothing to clean up and could not be allocated. */
AC__COLD ac_task_t *ac__no_memory(ac_loop_t *loop);

/* The task to return for a wrapper that cannot be made: `task` itself, cancelled and bound to end
 * with `why`, which is AC__NO_MEMORY or AC__INVALID. It needs no memory. */
AC__COLD ac_task_t *ac__refuse(ac_task_t *task, unsigned why);

/* Replaces `*result` with the error of `why`. */
void ac__fail_as_refused(ac_task_t *task, ac_result_t *result, unsigned why);

/* What a second awaiter gets in the place of `task`. */
AC__COLD ac_task_t *ac__stand_in(ac_task_t *task);

/* Makes `parent` the awaiter of `child`, or of its stand-in. Returns which. */
static AC__INLINE ac_task_t *ac__adopt(ac_task_t *parent, ac_task_t *child) {
  if (AC__UNLIKELY(child->flags & (AC__CLAIMED | AC__STARTED_INSIDE))) {
    if (child->flags & AC__CLAIMED) child = ac__stand_in(child);
    ac__set_flags(parent, child->flags & AC__STARTED_INSIDE);
  }
  ac__set_flags(child, AC__CLAIMED);
  child->awaiter = parent;
  return child;
}

static inline void ac__require_same_loop(const ac_loop_t *loop, const ac_task_t *task) {
  if (AC__UNLIKELY(ac__require_task(task) != loop)) ac__fatal("tasks of two loops ", "were mixed");
}

/* A new wrapper around `task`. NULL if there is no memory: then return ac__refuse(). */
static AC__INLINE ac_task_t *ac__wrap(ac_task_t *task, const ac__kind_t *kind, size_t size) {
  ac_task_t *wrapper = ac__new_task(ac__require_task(task), kind, size, 0);
  if (AC__LIKELY(wrapper)) wrapper->child = ac__adopt(wrapper, task);
  return wrapper;
}

static AC__INLINE ac_task_t *ac__wrap_vital(ac_task_t *task, const ac__kind_t *kind, size_t size) {
  ac_task_t *wrapper = ac__new_vital_task(ac__require_task(task), kind, size, 0);
  wrapper->child = ac__adopt(wrapper, task);
  return wrapper;
}

/* A wrapper for ac__launch(). Never NULL: with no memory it is `task` that fails. */
static AC__INLINE ac_task_t *ac__wrap_root(ac_task_t *task, const ac__kind_t *kind) {
  ac_task_t *wrapper = ac__wrap(task, kind, sizeof *wrapper);
  if (AC__LIKELY(wrapper)) return wrapper;
  wrapper = ac__wrap_vital(ac__refuse(task, AC__NO_MEMORY), kind, sizeof *wrapper);
  ac__clear_flags(wrapper, AC__NO_MEMORY);
  return wrapper;
}

/* Starts a wrapper at once, from any call, and its child from the loop. No later request can skip
 * the wrapper, so a result that the child has already is not lost. Its `wake` is ac__await_child.
 */
void ac__launch(ac_loop_t *loop, ac_task_t *wrapper);

/* `child`, unless it waits for `parent`: then a task that fails, since neither could ever end. */
AC__COLD ac_task_t *ac__refuse_cycle(ac_task_t *parent, ac_task_t *child);

/* Makes the task that a step has returned the child of `task`. */
static AC__INLINE ac_task_t *ac__take_child(ac_loop_t *loop, ac_task_t *task, ac_task_t *next) {
  ac__require_same_loop(loop, next);
  if (AC__UNLIKELY(next->flags & AC__STARTED_INSIDE)) next = ac__refuse_cycle(task, next);
  return task->child = ac__adopt(task, next);
}

/* That, and a pending request goes on to the child. */
static AC__INLINE ac_task_t *ac__follow(ac_loop_t *loop, ac_task_t *task, ac_task_t *next) {
  next = ac__take_child(loop, task, next);
  if (AC__UNLIKELY(task->flags & AC__CANCEL)) ac__pass_request(loop, task, next);
  return next;
}

/* A task with no child yet, which will run `step`. NULL if there is no memory. */
static AC__INLINE ac_task_t *ac__new_stepper(ac_loop_t *loop, const ac__kind_t *kind, size_t size,
                                             ac_step_cb step, void *data) {
  ac_task_t *task = ac__new_task(loop, kind, size, 0);
  if (AC__UNLIKELY(!task)) return NULL;
  task->step = step;
  task->data = data;
  task->child = NULL;
  task->loans = 0;
  return task;
}

/* Lends `*result` to the step of `task`, which has no loans, and returns what that does. After a
 * task the value is still lent: ac__drop_lent() it when that has ended. After NULL, `*result` is
 * the library's again. A step that `expects_success` is not run if there is no memory for the loan.
 */
static AC__INLINE ac_task_t *ac__run_step(ac_loop_t *loop, ac_task_t *task, ac_result_t *result,
                                          bool expects_success) {
  if (result->drop && AC__UNLIKELY(!ac__show(loop, &task->loans, result)) && expects_success) {
    ac__seal(task, result);
    return NULL;
  }
  loop->current = task;
  ac_task_t *next = task->step(loop, result, task->data);
  loop->current = NULL;
  if (!next) {
    ac__take_back(loop, &task->loans, result);
  } else if (task->loans && !ac__loan_at(loop, task->loans)->drop) {
    ac__end_loan(loop, &task->loans);
  }
  return next;
}

static inline void ac__drop_lent(ac_loop_t *loop, ac_task_t *task) {
  while (task->loans) ac__end_loan(loop, &task->loans);
}

/* In debug mode, reports a result that points into the memory of `task`, which is ending. */
AC__COLD void ac__check_result_outlives(const ac_task_t *task, const ac_result_t *result);

static inline ac_task_t *ac__end_with(ac_task_t *task, ac_result_t *result, ac_result_t outcome) {
  *result = outcome;
  return task;
}

static inline ac_task_t *ac__fail_with(ac_task_t *task, ac_result_t *result, int error) {
  *result = ac_error(error);
  ac__seal(task, result);
  return task;
}

/* Ends a task that nobody else can see, without the trampoline. */
static inline void ac__dissolve(ac_loop_t *loop, ac_task_t *task) {
  ac__set_state(task, AC__ENDED);
  loop->ended++;
  ac__pool_give(&loop->pool, &task->block);
}

/* The `wake` and the `resume` of a wrapper that has nothing to do then. */
ac_task_t *ac__await_child(ac_loop_t *loop, ac_task_t *task, ac_result_t *result);
ac_task_t *ac__pass_on(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result);

extern const ac__kind_t ac__ready_kind;

#endif
