/**
 * @file
 * Tasks that read from top to bottom. Optional: `#include <asynccancel/coroutine.h>`.
 *
 * A coroutine is a function that is called again after each await, and jumps to where it was. So
 * its local variables do not last: keep what must last in the state, which lives inside the task.
 * Compile with `-Werror=uninitialized`, which catches some locals that are used across an await.
 * Write one await to a line. An await inside a `switch` of your own cannot be resumed: the
 * coroutine reports the line, runs its AC_FINALLY() and fails with UV_EINVAL.
 *
 * **Variables own their values.** AC_LET() and AC_OWN() put a value in a variable of the state. It
 * lives until that variable gets another, is dropped or moved, or the coroutine ends, after its
 * AC_FINALLY() part. A variable is a pointer or an integer. One that is not in the state is
 * reported, and ends the body with UV_EINVAL.
 *
 * **A plain await keeps its value too**, which suits a permit. That value lives until the coroutine
 * ends, or until it jumps back to that await or to one above it. It is then dropped before that
 * await's task starts. Leaving a block drops nothing. The value in `co->result` lasts until the
 * next await has ended, unless it is a permit that this await is waiting for.
 *
 * Values are dropped newest first.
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

/**
 * ac_coroutine(), but `state` is borrowed until the task has ended. If it is part of the state of a
 * coroutine that awaits this one, its variables belong to that coroutine, and so outlast this one.
 */
AC_API AC_MUST_USE ac_task_t *ac_coroutine_on(ac_loop_t *loop, ac_coroutine_cb function,
                                              void *state, size_t size);

/** Defines a coroutine: a static function, whose body has `co`, and `self` as a pointer to `type`.
 */
#define AC_COROUTINE(name, type)                                                     \
  typedef type ac_state_of_##name;                                                   \
  static inline ac_task_t *ac_body_of_##name(ac_co_t *co, ac_state_of_##name *self); \
  static ac_task_t *name(ac_co_t *co, void *state) {                                 \
    return ac_body_of_##name(co, (ac_state_of_##name *)state);                       \
  }                                                                                  \
  static inline ac_task_t *ac_body_of_##name(ac_co_t *co, ac_state_of_##name *self AC_MAY_BE_UNUSED)

/** A task of an AC_COROUTINE(), whose state has the given fields, as in `.jobs = jobs`; or 0. */
#define AC_TASK(loop, name, ...) \
  ac_coroutine(loop, name, &(ac_state_of_##name){__VA_ARGS__}, sizeof(ac_state_of_##name))

/** AC_TASK(), with a copy of the state that `state` points to. */
#define AC_TASK_FROM(loop, name, state) \
  ac_coroutine(loop, name, 1 ? (state) : (const ac_state_of_##name *)0, sizeof(ac_state_of_##name))

/** AC_TASK(), on the state that `state` points to, which is borrowed: see ac_coroutine_on(). */
#define AC_TASK_ON(loop, name, state) \
  ac_coroutine_on(loop, name, 1 ? (state) : (ac_state_of_##name *)0, sizeof(ac_state_of_##name))

/** @cond */
AC_API int ac_co_let(ac_co_t *co, void *variable, int type);
AC_API int ac_co_own(ac_co_t *co, void *variable, int type, void *ptr, ac_cleanup_cb drop,
                     int line);
AC_API ac_result_t ac_co_move(ac_co_t *co, void *variable, int type, int line);

static inline void ac_co_drop(ac_result_t value) {
  ac_result_clear(&value);
}

/* 1 for an integer and -1 for a pointer. Any other type does not compile. */
#ifdef __cplusplus
extern "C++" {
template <typename Type>
char (&ac_co_sign(Type *const &))[1];
char (&ac_co_sign(long long))[3];
}
#define AC_CO_SIGN(variable) ((int)sizeof(ac_co_sign(variable)) - 2)
#else
#define AC_CO_SIGN(variable)                                                                   \
  AC_FROM_C11 _Generic((variable), char : 1, signed char : 1, unsigned char : 1, short : 1,    \
                       unsigned short : 1, int : 1, unsigned : 1, long : 1, unsigned long : 1, \
                       long long : 1, unsigned long long : 1, bool : 0, float : 0, double : 0, \
                       long double : 0, default                                                \
                       : -1)
#endif

/* The address of a variable, and its type: its size, which is negative for a pointer. */
#define AC_CO_VARIABLE(variable) \
  (void *)&(variable),           \
      AC_CO_SIGN(variable) * (int)sizeof(char[AC_CO_SIGN(variable) ? AC_CO_SIZE(variable) : -1])
#define AC_CO_SIZE(variable) (int)sizeof(variable) /* NOLINT(bugprone-sizeof-expression) */

#define AC_CO_CHECK(co, call)                              \
  do {                                                     \
    int ac_co_error = (call);                              \
    if (ac_co_error) AC_RETURN(co, ac_error(ac_co_error)); \
  } while (0)

#define AC_CO_LET(co, how, variable, task)                    \
  do {                                                        \
    AC_CO_SUSPEND(co, how, task);                             \
    AC_CO_CHECK(co, ac_co_let(co, AC_CO_VARIABLE(variable))); \
  } while (0)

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

/**
 * AC_AWAIT(), and stores the pointer or the number in `variable`, which owns the value from then
 * on. The variable is evaluated once, after the await, and its old value is dropped after the await
 * too. Taking `co->result` afterwards empties the variable.
 */
#define AC_LET(co, variable, task) AC_CO_LET(co, AC_CO_AWAIT, variable, task)

/** AC_LET(), but it goes on as AC_TRY() does. A failure that owns no value empties the variable. */
#define AC_TRY_LET(co, variable, task) AC_CO_LET(co, AC_CO_TRY, variable, task)

/**
 * Stores `ptr`, which the body has made, in `variable`, with `drop` to free it. NULL ends the body
 * with UV_ENOMEM. The variable's old value is dropped, so `ptr` must be a new one, not a realloc.
 */
#define AC_OWN(co, variable, ptr, drop) \
  AC_CO_CHECK(co, ac_co_own(co, AC_CO_VARIABLE(variable), ptr, drop, __LINE__))

/** The value of `variable` as a result that owns it. The variable becomes NULL, or -1. */
#define AC_MOVE(co, variable) ac_co_move(co, AC_CO_VARIABLE(variable), __LINE__)

/** Drops the value of `variable` now, if it owns one. The variable becomes NULL, or -1. */
#define AC_DROP(co, variable) ac_co_drop(AC_MOVE(co, variable))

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
