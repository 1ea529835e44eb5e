/**
 * @file
 * Tasks that read from top to bottom. This header is optional: `#include
 * <asynccancel/coroutine.h>`.
 *
 * A coroutine is a function that is called again after each await, and jumps to where it left off.
 * So its local variables do not survive an await. Keep what you need in the *state*, a struct that
 * lives inside the task. Compile with `-Werror=uninitialized`, which catches some locals that are
 * used across an await.
 *
 * Write at most one await on a line. An await inside a `switch` statement of your own cannot be
 * resumed: the coroutine reports the line, runs its AC_FINALLY() part, and fails with UV_EINVAL.
 *
 * **Variables own their values.** AC_LET() and AC_OWN() store a value in a *variable*, which is a
 * pointer or an integer in the state. The value is dropped when the variable gets another value, at
 * AC_DROP(), or when the coroutine ends, after its AC_FINALLY() part. AC_MOVE() takes it out. If
 * the variable is not in the state, the misuse is reported, and the body ends with UV_EINVAL.
 *
 * **A plain await keeps its value too**, which is useful for a permit. That value lives until the
 * coroutine ends, or until a loop jumps back to that await or to one above it. It is then dropped
 * before the task of that await starts. Leaving a block drops nothing. The value in `co->result`
 * always lasts until the next await has ended, unless it is a permit that the next await is waiting
 * for.
 *
 * Values are dropped newest first.
 */
#ifndef ASYNCCANCEL_COROUTINE_H
#define ASYNCCANCEL_COROUTINE_H

#include <string.h>

#include "task.h"

AC_BEGIN_DECLS

/** What a running coroutine can see of itself. */
typedef struct {
  /** Its loop. */
  ac_loop_t *loop;
  /** The result of the last await. It is lent. */
  ac_result_t result;
  /** In the AC_FINALLY() part, the status with which the body ended. */
  ac_status_t status;
  /** In the AC_FINALLY() part, the error with which the body ended. */
  int error;
  /** @cond */
  int line;
  int asks;
  /** @endcond */
} ac_co_t;

/** The function of a coroutine. Its body goes between AC_BEGIN() and AC_END(). */
typedef ac_task_t *(*ac_coroutine_cb)(ac_co_t *co, void *state);

/**
 * Makes a task that runs a coroutine. AC_TASK() is the usual way to call this.
 *
 * On cancel: the await that is cancelled ends the body. If the task is cancelled or released before
 * it starts, only the AC_FINALLY() part runs.
 *
 * @param loop      The loop to run on.
 * @param function  The coroutine.
 * @param state     Copied into the task. If it is NULL, the state is zeroed. The copy is freed with
 *                  the task, so the result cannot point into it. Debug mode checks that.
 * @param size      The size of the state.
 */
AC_API AC_MUST_USE ac_task_t *ac_coroutine(ac_loop_t *loop, ac_coroutine_cb function,
                                           const void *state, size_t size);

/**
 * Like ac_coroutine(), but `state` is borrowed until the task has ended. If it is part of the state
 * of a coroutine that awaits this one, its variables belong to that outer coroutine, and so outlive
 * this one.
 */
AC_API AC_MUST_USE ac_task_t *ac_coroutine_on(ac_loop_t *loop, ac_coroutine_cb function,
                                              void *state, size_t size);

/**
 * Defines a coroutine as a static function. Its body has `co`, and `self`, which points to a state
 * of the given type.
 */
#define AC_COROUTINE(name, type)                                                     \
  typedef type ac_state_of_##name;                                                   \
  static inline ac_task_t *ac_body_of_##name(ac_co_t *co, ac_state_of_##name *self); \
  static ac_task_t *name(ac_co_t *co, void *state) {                                 \
    return ac_body_of_##name(co, (ac_state_of_##name *)state);                       \
  }                                                                                  \
  static inline ac_task_t *ac_body_of_##name(ac_co_t *co, ac_state_of_##name *self AC_MAY_BE_UNUSED)

/**
 * Makes a task of an AC_COROUTINE(). The other arguments initialize its state, as in `.jobs =
 * jobs`. Pass 0 to zero all of it.
 */
#define AC_TASK(loop, name, ...) \
  ac_coroutine(loop, name, &(ac_state_of_##name){__VA_ARGS__}, sizeof(ac_state_of_##name))

/** Like AC_TASK(), with a copy of the state that `state` points to. */
#define AC_TASK_FROM(loop, name, state) \
  ac_coroutine(loop, name, 1 ? (state) : (const ac_state_of_##name *)0, sizeof(ac_state_of_##name))

/** Like AC_TASK(), but it borrows the state that `state` points to. See ac_coroutine_on(). */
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

/** Starts the body. The code before it runs again after every await. */
#define AC_BEGIN(co)                                            \
  switch ((co)->line) {                                         \
    default:                                                    \
      if ((co)->line != AC_CO_FINALLY) (co)->asks = AC_CO_LOST; \
      return NULL;                                              \
    case AC_CO_START:

/** Awaits `task`, which is consumed. If it does not succeed, the body ends with its result. */
#define AC_AWAIT(co, task) AC_CO_SUSPEND(co, AC_CO_AWAIT, task)

/**
 * Like AC_AWAIT(), but the body goes on after any result, which is in `co->result`. The body ends
 * only if the coroutine itself is cancelled. A token that cancels just the awaited task does not
 * end it, so a loop has to check the status.
 */
#define AC_TRY(co, task) AC_CO_SUSPEND(co, AC_CO_TRY, task)

/**
 * Like AC_AWAIT(), and stores the pointer or the number in `variable`, which then owns the value.
 *
 * `variable` is evaluated once, after the await, and its old value is also dropped after the await.
 * If you move the value out of `co->result` afterwards, the variable becomes NULL, or -1.
 */
#define AC_LET(co, variable, task) AC_CO_LET(co, AC_CO_AWAIT, variable, task)

/**
 * Like AC_LET(), but it goes on after a failure, as AC_TRY() does. If the failure owns no value,
 * the variable becomes NULL, or -1.
 */
#define AC_TRY_LET(co, variable, task) AC_CO_LET(co, AC_CO_TRY, variable, task)

/**
 * Stores `ptr` in `variable`, which will free it with `drop`. If `ptr` is NULL, the body ends with
 * UV_ENOMEM. The variable's old value is dropped, so `ptr` must be new memory, and not from a
 * realloc of the old.
 */
#define AC_OWN(co, variable, ptr, drop) \
  AC_CO_CHECK(co, ac_co_own(co, AC_CO_VARIABLE(variable), ptr, drop, __LINE__))

/** Moves the value of `variable` into a result. The variable becomes NULL, or -1. */
#define AC_MOVE(co, variable) ac_co_move(co, AC_CO_VARIABLE(variable), __LINE__)

/** Drops the value of `variable` now, if it owns one. The variable becomes NULL, or -1. */
#define AC_DROP(co, variable) ac_co_drop(AC_MOVE(co, variable))

/**
 * Awaits `task`, which is consumed, and ends the body with its result. The values that the
 * coroutine holds stay valid meanwhile.
 */
#define AC_RETURN_FROM(co, task) \
  do {                           \
    (co)->asks = AC_CO_RETURN;   \
    return (task);               \
  } while (0)

/** Ends the body with `outcome`, a result that is consumed. */
#define AC_RETURN(co, outcome) AC_RETURN_FROM(co, ac_ready((co)->loop, outcome))

/**
 * Ends the body, and starts the cleanup. The cleanup always runs, and a cancel does not interrupt
 * it. An AC_AWAIT() that does not succeed ends the cleanup early, so use AC_TRY() if more cleanup
 * must follow.
 */
#define AC_FINALLY(co) \
  return NULL;         \
  case AC_CO_FINALLY:

/** Ends the coroutine. A body that reaches its end succeeds with ac_ok(0). */
#define AC_END(co) \
  }                \
  return NULL

AC_END_DECLS

#endif
