/* The usual start and end of a promise. The trampoline inlines them, since most waits are promises:
 * that saves a tenth of the time of the `spawn` benchmark. */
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

/* A promise's phase. docs/architecture.md draws it. */
typedef enum {
  AC__WAITING = 0 * AC__PHASE,      /* for its start, or for its settle */
  AC__OFFERED = 1 * AC__PHASE,      /* its `take` is due */
  AC__TOLD = 2 * AC__PHASE,         /* its `cancel` has been called */
  AC__TOLD_OFFERED = 3 * AC__PHASE, /* both */
  AC__SETTLED = 4 * AC__PHASE,      /* it has its result */
  AC__ABANDONED = 5 * AC__PHASE,    /* it ends cancelled, and its settle is still to come */
  AC__SETTLED_LATE = 6 * AC__PHASE  /* that has come */
} ac__promise_state_t;

static inline ac__promise_state_t ac__promise_state(const ac_task_t *promise) {
  return (ac__promise_state_t)ac__phase(promise);
}

static inline bool ac__is_open_promise(const ac_task_t *promise) {
  return ac__promise_state(promise) < AC__SETTLED;
}

/* Only an offer is ever taken back. A promise that is no longer open expects no quick settle. */
static inline void ac__set_promise_state(ac_task_t *promise, ac__promise_state_t to) {
  assert(to == AC__SETTLED_LATE ? ac__promise_state(promise) == AC__ABANDONED
         : to < AC__TOLD        ? ac__promise_state(promise) < AC__TOLD
                                : ac__is_open_promise(promise));
  ac__clear_flags(promise, AC__PHASES | (to >= AC__SETTLED ? AC__EXPECTS_SETTLE : 0));
  ac__set_flags(promise, to);
}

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

static inline bool ac__has_its_result(const ac_task_t *promise) {
  return ac__promise_state(promise) == AC__SETTLED;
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
