/* The usual start and end of a promise. The trampoline inlines them, since most waits are promises:
 * that earns a tenth in the `spawn` benchmark. */
#ifndef AC_CORE_PROMISE_H
#define AC_CORE_PROMISE_H

#include <asynccancel/promise.h>

#include "error.h"
#include "queue.h"

typedef struct {
  ac__leaf_t leaf;
  const ac_promise_type_t *type;
  void *data;
} ac__promise_t;

/* A promise's own flags. */
enum {
  AC__TOLD = AC__PHASE,
  AC__SETTLED = AC__PHASE << 1,
  AC__ABANDONED = AC__PHASE << 2,
  AC__QUEUED_TO_END = AC__PHASE << 3,
  AC__LEFT_BEHIND = AC__PHASE << 4, /* it has ended, and its settle is still to come */
  AC__OFFERED = AC__PHASE << 5
};

extern const ac__kind_t ac__promise_kind;

static AC__INLINE void ac__call_promise(ac_task_t *task, void (*callback)(ac_task_t *, void *)) {
  ac__set_flags(task, AC__IN_CALL);
  callback(task, ((ac__promise_t *)task)->data);
  ac__clear_flags(task, AC__IN_CALL);
}

/* Whether it has been neither cancelled, nor offered anything, settled or abandoned. */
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
  *result = task->result;
  if (AC__UNLIKELY(result->status == AC_ERROR)) ac__seal(task, result);
  ac__release_promise(task);
  return task;
}

ac_task_t *ac__wake_promise(ac_loop_t *loop, ac_task_t *task, ac_result_t *result);

/* Returns whether it has ended at once. */
static AC__INLINE bool ac__begin_promise(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__set_flags(task, loop->promise_flags);
  task->since_ms = loop->clock.batch_ms;
  task->quiet_ms = NULL;
  ac__call_promise(task, ((ac__promise_t *)task)->type->start);
  if (ac__is_undisturbed(task)) return false;
  if (AC__UNLIKELY(!ac__has_its_result(task))) return ac__wake_promise(loop, task, result);
  ac__end_promise(task, result);
  return true;
}

#endif
