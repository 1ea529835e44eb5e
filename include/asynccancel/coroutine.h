/**
 * @file
 * Tasks that read from top to bottom. Optional: `#include <asynccancel/coroutine.h>`.
 *
 * A coroutine is a function that is called again after each await, and jumps to where it was. So
 * its locals do not last: keep what must in the state, which lives inside the task. Write one
 * await to a line. An await inside a `switch` of your own cannot be resumed: the coroutine reports
 * the line, runs its AC_FINALLY() and fails with UV_EINVAL.
 */
#ifndef ASYNCCANCEL_COROUTINE_H
#define ASYNCCANCEL_COROUTINE_H

#include <string.h>

#include "result.h"

AC_BEGIN_DECLS

/** What a running coroutine sees. */
typedef struct {
  /** Its loop. */
  ac_loop_t *loop;
  /** What the last await gave. The value lives until the next await has ended, as in a step. */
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
 * @param state     Copied into the task, so no result may point into it. If NULL, it is zeroed.
 * @param size      The size of the state.
 */
AC_API AC_MUST_USE ac_task_t *ac_coroutine(ac_loop_t *loop, ac_coroutine_cb function,
                                           const void *state, size_t size);

/** @cond */
enum { AC_CO_START = 0, AC_CO_FINALLY = -1 };
enum { AC_CO_END, AC_CO_AWAIT, AC_CO_TRY, AC_CO_RETURN, AC_CO_LOST };

/* Whether an argument is spelled `co->result`. Values cannot tell: two permits are equal. */
#define AC_CO_IS_RESULT(co_text, text) (strcmp(co_text "->result", text) == 0)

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

/** AC_AWAIT(), but a failure goes on too, in `co->result`. A cancel still ends the body, but not
 * the cleanup. */
#define AC_TRY(co, task) AC_CO_SUSPEND(co, AC_CO_TRY, task)

/**
 * Ends the body with `outcome`, which is consumed. `AC_RETURN(co, co->result)`, written just so,
 * moves the value of the last await. Any other copy of it needs `ac_move(&co->result)`.
 */
#define AC_RETURN(co, outcome)                                                               \
  do {                                                                                       \
    (co)->asks = AC_CO_RETURN;                                                               \
    if (AC_CO_IS_RESULT(#co, #outcome)) return ac_ready((co)->loop, ac_move(&(co)->result)); \
    return ac_ready((co)->loop, outcome);                                                    \
  } while (0)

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
