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

/* Bits of `phase`. */
enum {
  AC__TOLD = 1,
  AC__SETTLED = 2,
  AC__ABANDONED = 4,
  AC__QUEUED_TO_END = 8,
  AC__LEFT_BEHIND = 16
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
  return !promise->phase && !(promise->flags & AC__CANCEL);
}

static inline void ac__release_promise(ac_task_t *task) {
  const ac__promise_t *promise = (ac__promise_t *)task;
  if (promise->type->release) promise->type->release(promise->data);
}

/* Ends a promise that has been settled. */
static AC__INLINE ac_task_t *ac__end_promise(ac_task_t *task, ac_result_t *result) {
  ac__copy_result(result, &task->result);
  if (AC__UNLIKELY(result->status == AC_ERROR)) ac__seal(task, result);
  ac__release_promise(task);
  return task;
}

ac_task_t *ac__wake_promise(ac_loop_t *loop, ac_task_t *task, ac_result_t *result);

static AC__INLINE ac_task_t *ac__begin_promise(ac_loop_t *loop, ac_task_t *task,
                                               ac_result_t *result) {
  ac__call_promise(task, ((ac__promise_t *)task)->type->start);
  if (task->phase == AC__SETTLED) return ac__end_promise(task, result);
  return ac__is_undisturbed(task) ? NULL : ac__wake_promise(loop, task, result);
}

#endif
