/* The usual start and end of a promise are here, for the trampoline to inline: most waits are
 * promises. */
#ifndef AC_CORE_PROMISE_H
#define AC_CORE_PROMISE_H

#include <asynccancel/promise.h>

#include "result.h"

typedef struct {
  ac__leaf_t leaf; /* once an abandoned promise has ended, its cleanup is the late value's drop */
  const ac_promise_type_t *type;
  void *data;
} ac__promise_t;

/* A promise's own flags. */
enum {
  AC__TOLD = AC__PHASE,
  AC__SETTLED = AC__PHASE << 1,
  AC__ABANDONED = AC__PHASE << 2,
  AC__QUEUED_TO_END = AC__PHASE << 3,
  AC__LEFT_BEHIND = AC__PHASE << 4
};

extern const ac__kind_t ac__promise_kind;

/* Whatever the callback does to its promise is seen to when it returns, so nothing is queued. */
static AC__INLINE void ac__call_promise(ac_task_t *task, void (*callback)(ac_task_t *, void *)) {
  ac__set_flags(task, AC__QUEUED);
  callback(task, ((ac__promise_t *)task)->data);
  ac__clear_flags(task, AC__QUEUED);
}

/* Whether it has been neither cancelled, nor told, settled or abandoned. */
static inline bool ac__is_undisturbed(const ac_task_t *promise) {
  return !(promise->flags & (AC__PHASES | AC__CANCEL));
}

/* Whether it has been settled, and not abandoned before. */
static inline bool ac__has_its_result(const ac_task_t *promise) {
  return (promise->flags & (AC__SETTLED | AC__ABANDONED)) == AC__SETTLED;
}

static inline bool ac__is_undisturbed_promise(const ac_task_t *task) {
  return task->kind == &ac__promise_kind && AC__LIKELY(ac__is_undisturbed(task));
}

static inline void ac__release_promise(ac_task_t *task) {
  const ac__promise_t *promise = (ac__promise_t *)task;
  if (promise->type->release) promise->type->release(promise->data);
}

/* Ends a promise that has been settled. */
static AC__INLINE ac_task_t *ac__end_promise(ac_task_t *task, ac_result_t *result) {
  ac__set_state(task, AC__DONE); /* its release may look at it */
  ac__copy_result(result, &task->result);
  if (AC__UNLIKELY(result->status == AC_ERROR)) ac__seal(task, result);
  ac__release_promise(task);
  return task;
}

ac_task_t *ac__wake_promise(ac_loop_t *loop, ac_task_t *task, ac_result_t *result);

/* Returns whether it has ended at once. */
static AC__INLINE bool ac__begin_promise(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__set_flags(task, loop->promise_flags);
  ac__call_promise(task, ((ac__promise_t *)task)->type->start);
  if (ac__is_undisturbed(task)) return false;
  if (AC__UNLIKELY(!ac__has_its_result(task))) return ac__wake_promise(loop, task, result);
  ac__end_promise(task, result);
  return true;
}

#endif
