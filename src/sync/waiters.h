/* A line of promises that wait for one object, which lives as long as any of them does. */
#ifndef AC_SYNC_WAITERS_H
#define AC_SYNC_WAITERS_H

#include <asynccancel/loop.h>
#include <asynccancel/promise.h>
#include <asynccancel/task.h>
#include <stdio.h>
#include <stdlib.h>

/* Kept out of line, so that the usual path has fewer registers to save. */
#define AC__RARE __attribute__((cold, noinline))

/* With no object there is no loop, and so no way to make a task that fails. */
#define AC__REQUIRE_OBJECT(object) \
  ((object) ? (void)0              \
            : (fprintf(stderr, "asynccancel: fatal: NULL was passed to %s\n", __func__), abort()))

/* The start of a waiting promise's data. A line is a ring of these, and its head is one too. */
typedef struct ac__waiter {
  struct ac__waiter *next, *prev;
  void *object;
} ac__waiter_t;

static inline void ac__init_line(ac__waiter_t *line) {
  line->next = line->prev = line;
}

static inline void ac__join_line(ac__waiter_t *line, ac__waiter_t *waiter) {
  waiter->next = line;
  waiter->prev = line->prev;
  line->prev->next = waiter;
  line->prev = waiter;
}

static inline bool ac__line_is_empty(const ac__waiter_t *line) {
  return line->next == line;
}

static inline void ac__step_out(ac__waiter_t *waiter) {
  waiter->prev->next = waiter->next;
  waiter->next->prev = waiter->prev;
}

/* Takes a waiter out of its line, and settles it. */
static inline void ac__serve(ac__waiter_t *waiter, ac_result_t result) {
  ac__step_out(waiter);
  ac_settle(ac_promise_of(waiter), result);
}

/* The `cancel` of every waiter. */
static inline void ac__leave_line(ac_task_t *promise, void *waiter) {
  (void)promise;
  ac__serve(waiter, ac_cancelled());
}

static inline bool ac__first_is_cancelled(const ac__waiter_t *line) {
  return !ac__line_is_empty(line) && ac_cancel_requested(ac_promise_of(line->next));
}

static AC__RARE void ac__dismiss_cancelled(ac__waiter_t *line) {
  while (ac__first_is_cancelled(line)) ac__serve(line->next, ac_cancelled());
}

/* The first in line, or NULL. Those that are cancelled, but have yet to be told, leave first. */
static inline ac__waiter_t *ac__first_in_line(ac__waiter_t *line) {
  if (ac__first_is_cancelled(line)) ac__dismiss_cancelled(line);
  return ac__line_is_empty(line) ? NULL : line->next;
}

static inline void ac__serve_all(ac__waiter_t *line, ac_result_t result) {
  for (ac__waiter_t *waiter = NULL; (waiter = ac__first_in_line(line));) ac__serve(waiter, result);
}

/* The data of a promise that begins with a waiter for `object`, which takes a reference by counting
 * up `refs`. NULL if there is no memory. */
static inline void *ac__alloc_waiter(ac_loop_t *loop, const ac_promise_type_t *type, size_t size,
                                     void *object, size_t *refs) {
  ac__waiter_t *waiter = ac_promise_alloc(loop, type, size);
  if (!waiter) return NULL;
  waiter->object = object;
  ++*refs;
  return waiter;
}

/* The task of a waiter that has nothing more to fill in. */
static inline ac_task_t *ac__new_waiter(ac_loop_t *loop, const ac_promise_type_t *type,
                                        void *object, size_t *refs) {
  void *waiter = ac__alloc_waiter(loop, type, sizeof(ac__waiter_t), object, refs);
  return waiter ? ac_promise_of(waiter) : ac_ready(loop, ac_error(UV_ENOMEM));
}

#endif
