/**
 * @file
 * Tasks that read from top to bottom. Optional: `#include <asynccancel/coroutine.h>`.
 *
 * A coroutine is a function that is called again after each await, and jumps to where it was. So
 * its locals do not last: keep what must in the state, which lives inside the task. Write one
 * await to a line. An await inside a `switch` of your own cannot be resumed: the coroutine reports
 * the line, runs its AC_FINALLY() and fails with UV_EINVAL.
 *
 * **A coroutine keeps its values.** An owned value that an await gave lives until the coroutine has
 * ended, its AC_FINALLY() part included, or until it jumps back to that await or to one above it.
 * It is then dropped before that await's task starts, newest first. Leaving a block drops nothing.
 * The value in `co->result` always lasts until the next await has ended.
 *
 * To drop a value early, save a copy of `co->result` in the state, and ac_result_clear() it later.
 */
#ifndef ASYNCCANCEL_COROUTINE_H
#define ASYNCCANCEL_COROUTINE_H

#include <string.h>

#include "task.h"

AC_BEGIN_DECLS

/** What a running coroutine sees. */
typedef struct {
  /** Its loop. */
  ac_loop_t *loop;
  /** What the last await gave, which is lent. */
  ac_result_t result;
  /** After AC_FINALLY(): how the body ended. */
  ac_status_t status;
  /** After AC_FINALLY(): the `error` of that outcome. */
  int error;
  /** @cond */
  int line;
  int asks;
  /** @endcond */
} ac_co_t;

/** A coroutine's function. Its body stands between AC_BEGIN() and AC_END(). */
typedef ac_task_t *(*ac_coroutine_cb)(ac_co_t *co, void *state);

/**
 * Makes a task of a coroutine. On cancel: the await that meets the request leaves the body.
 * Cancelled or released before it starts, it runs only the part after AC_FINALLY().
 *
 * @param loop      The loop to run on.
 * @param function  The coroutine.
 * @param state     Copied into the task; if NULL, it is zeroed. It goes with the task, so the
 *                  result cannot point into it, which debug mode checks.
 * @param size      The size of the state.
 */
AC_API AC_MUST_USE ac_task_t *ac_coroutine(ac_loop_t *loop, ac_coroutine_cb function,
                                           const void *state, size_t size);

/** @cond */
enum { AC_CO_START = 0, AC_CO_FINALLY = -1 };
enum { AC_CO_END, AC_CO_AWAIT, AC_CO_TRY, AC_CO_RETURN, AC_CO_LOST };

#define AC_CO_SUSPEND(co, how, task) \
  do {                               \
    (co)->line = __LINE__;           \
    (co)->asks = (how);              \
    return (task);                   \
    case __LINE__:;                  \
  } while (0)
/** @endcond */

/** Opens the body. What stands before it runs again at every await. */
#define AC_BEGIN(co)                                            \
  switch ((co)->line) {                                         \
    default:                                                    \
      if ((co)->line != AC_CO_FINALLY) (co)->asks = AC_CO_LOST; \
      return NULL;                                              \
    case AC_CO_START:

/** Awaits `task`, which is consumed. If it ends other than AC_OK, the body ends the same way. */
#define AC_AWAIT(co, task) AC_CO_SUSPEND(co, AC_CO_AWAIT, task)

/**
 * AC_AWAIT(), but any outcome goes on, in `co->result`. Only the coroutine's own cancel ends the
 * body. A token inside the await is not that, so a loop has to look at the status.
 */
#define AC_TRY(co, task) AC_CO_SUSPEND(co, AC_CO_TRY, task)

/** Awaits `task`, which is consumed, and ends the body as that ends. It drops no kept value. */
#define AC_RETURN_FROM(co, task) \
  do {                           \
    (co)->asks = AC_CO_RETURN;   \
    return (task);               \
  } while (0)

/** Ends the body with `outcome`, which is consumed. */
#define AC_RETURN(co, outcome) AC_RETURN_FROM(co, ac_ready((co)->loop, outcome))

/**
 * Ends the body, and opens a cleanup that always begins and that no cancel interrupts. An
 * AC_AWAIT() that does not succeed ends the cleanup too, so use AC_TRY() if more must follow.
 */
#define AC_FINALLY(co) \
  return NULL;         \
  case AC_CO_FINALLY:

/** Closes the coroutine. A body that gets here ends with ac_ok(0). */
#define AC_END(co) \
  }                \
  return NULL

AC_END_DECLS

#endif
