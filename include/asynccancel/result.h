/**
 * @file
 * How a task ended, and the value that it ended with.
 */
#ifndef ASYNCCANCEL_RESULT_H
#define ASYNCCANCEL_RESULT_H

#include "base.h"

AC_BEGIN_DECLS

/** The four ways in which a task can end. AC_ERROR and AC_TIMEOUT are the *failures*. */
typedef enum {
  AC_OK,        /**< It succeeded. */
  AC_ERROR,     /**< It failed, and `error` says why. */
  AC_CANCELLED, /**< It was cancelled. */
  AC_TIMEOUT    /**< It was cancelled by the deadline of an ac_wait_for(). */
} ac_status_t;

/** The result of a task. If it owns a value that nobody takes, that is dropped exactly once. */
typedef struct {
  ac_status_t status; /**< How the task ended. */
  /**
   * For AC_ERROR, a libuv code (negative) or one of the program's own (positive). It is 0 for
   * AC_OK, UV_ECANCELED for AC_CANCELLED, and UV_ETIMEDOUT for AC_TIMEOUT.
   */
  int error;
  AC_FROM_C11 union {
    int64_t num; /**< The value, as a number. */
    void *ptr;   /**< The value, as a pointer. */
  };
  ac_cleanup_cb drop; /**< If this is set, the result owns `ptr`, and this function frees it. */
  /** @cond */
  uint64_t loan; /* private, and 0 in a result that the program makes */
  /** @endcond */
} ac_result_t;

/** The value of a gather: the results of its children. It owns their values. */
typedef struct {
  size_t count;    /**< The number of children. */
  ac_result_t *at; /**< Their results, in the order of the arguments. They are lent. */
} ac_outcomes_t;

/** Frees an ac_outcomes_t that you got with ac_take(), and drops its values. It ignores NULL. */
AC_API void ac_outcomes_free(void *outcomes);

/** Makes a successful result with a number. */
AC_INLINE ac_result_t ac_ok(int64_t num) {
  ac_result_t result = {AC_OK, 0, {num}, NULL, 0};
  return result;
}

/** Makes a successful result with a pointer. The result owns `ptr`, unless `drop` is NULL. */
AC_INLINE ac_result_t ac_ok_ptr(void *ptr, ac_cleanup_cb drop) {
  ac_result_t result = {AC_OK, 0, {0}, drop, 0};
  result.ptr = ptr;
#ifdef __clang_analyzer__ /* which would lose sight of it in `num`, and report a leak */
  void ac_kept_for_the_analyzer(void *kept);
  ac_kept_for_the_analyzer(ptr);
#endif
  return result;
}

/** Makes an error, from a libuv code (negative) or one of the program's own (positive). */
AC_INLINE ac_result_t ac_error(int error) {
  ac_result_t result = {AC_ERROR, error, {0}, NULL, 0};
  return result;
}

/** Makes the result of work that was cancelled. */
AC_INLINE ac_result_t ac_cancelled(void) {
  ac_result_t result = {AC_CANCELLED, UV_ECANCELED, {0}, NULL, 0};
  return result;
}

/**
 * Moves the value out of `*result`, and returns a result that owns it. `*result` keeps its status.
 *
 * If the value has already been moved through another copy of a lent result, the misuse is
 * reported, and it returns the error UV_EINVAL.
 */
AC_API ac_result_t ac_move(ac_result_t *result);

/**
 * Moves the value out of `*result`, and returns the pointer. The caller must now free it. Each
 * function that gives an owned value says how.
 *
 * @return The pointer, or NULL if the value has already been moved. A value that ac_watch() shares
 *         with others cannot be taken: that is reported, and gives NULL. Keep such a value with
 *         ac_move().
 */
AC_API void *ac_take(ac_result_t *result);

/** Drops the value of `*result` now. It does nothing if the result owns no value. */
AC_API void ac_result_clear(ac_result_t *result);

/** A buffer of this size holds any text from ac_result_text(). */
#define AC_TEXT_SIZE 128

/**
 * Describes a result, for example as "ok", "cancelled", "timed out", "ECONNRESET (connection reset
 * by peer)" or "error 7". Safe on any thread.
 *
 * @return `text`, which holds at most `size` bytes, the terminator included.
 */
AC_API const char *ac_result_text(const ac_result_t *result, char *text, size_t size);

AC_END_DECLS

#endif
