/**
 * @file
 * How a task ended, and the value that it ended with.
 */
#ifndef ASYNCCANCEL_RESULT_H
#define ASYNCCANCEL_RESULT_H

#include "base.h"

AC_BEGIN_DECLS

/** The four ways to end. AC_ERROR and AC_TIMEOUT are the *failures*. */
typedef enum {
  AC_OK,        /**< It did its work. */
  AC_ERROR,     /**< It failed, and `error` says why. */
  AC_CANCELLED, /**< It met a cancel. */
  AC_TIMEOUT    /**< It met the cancel of an ac_wait_for(). */
} ac_status_t;

/** An outcome. An owned value that nobody takes is dropped, exactly once. */
typedef struct {
  ac_status_t status; /**< How the task ended. */
  /**
   * For AC_ERROR, a libuv code (negative) or the program's own (positive). For AC_OK it is 0, for
   * AC_CANCELLED UV_ECANCELED, and for AC_TIMEOUT UV_ETIMEDOUT.
   */
  int error;
  AC_FROM_C11 union {
    int64_t num; /**< The value, as a number. */
    void *ptr;   /**< The value, as a pointer. */
  };
  ac_cleanup_cb drop; /**< If set, the result owns `ptr`, and this frees it. */
  /** @cond */
  uint64_t loan; /* the library's: 0 in a result that the program makes */
  /** @endcond */
} ac_result_t;

/** The value of a gather: each child's outcome, in argument order. It owns their values. */
typedef struct {
  size_t count;    /**< How many children there were. */
  ac_result_t *at; /**< Their outcomes, which are lent. */
} ac_outcomes_t;

/** Frees an ac_outcomes_t after ac_take(), and drops the values in it. NULL is fine. */
AC_API void ac_outcomes_free(void *outcomes);

/** Success, with a number. */
AC_INLINE ac_result_t ac_ok(int64_t num) {
  ac_result_t result = {AC_OK, 0, {num}, NULL, 0};
  return result;
}

/** Success, with a pointer. The result owns `ptr` unless `drop` is NULL. */
AC_INLINE ac_result_t ac_ok_ptr(void *ptr, ac_cleanup_cb drop) {
  ac_result_t result = {AC_OK, 0, {0}, drop, 0};
  result.ptr = ptr;
#ifdef __clang_analyzer__ /* which would lose sight of it in `num`, and report a leak */
  void ac_kept_for_the_analyzer(void *kept);
  ac_kept_for_the_analyzer(ptr);
#endif
  return result;
}

/** Failure, with a libuv code (negative) or one of the program's own (positive). */
AC_INLINE ac_result_t ac_error(int error) {
  ac_result_t result = {AC_ERROR, error, {0}, NULL, 0};
  return result;
}

/** The outcome of work that was stopped. */
AC_INLINE ac_result_t ac_cancelled(void) {
  ac_result_t result = {AC_CANCELLED, UV_ECANCELED, {0}, NULL, 0};
  return result;
}

/**
 * Returns a result that owns the value. `*result` keeps its status, and no owned value.
 *
 * If the value has gone already, through another copy of a lent result, that is reported, and the
 * result is the error UV_EINVAL.
 */
AC_API ac_result_t ac_move(ac_result_t *result);

/**
 * Returns `ptr`, which the caller now owns. Each function that gives an owned value says how to
 * release it.
 *
 * @return NULL if the value has gone already. Also NULL, with a report, if it came through
 *         ac_watch() and others still share it: keep such a value with ac_move().
 */
AC_API void *ac_take(ac_result_t *result);

/** Drops an owned value now. Harmless if there is none, or if it has gone already. */
AC_API void ac_result_clear(ac_result_t *result);

/** Room enough for any ac_result_text(). */
#define AC_TEXT_SIZE 128

/**
 * Describes a result: "ok", "cancelled", "timed out", "ECONNRESET (connection reset by peer)" or
 * "error 7". From any thread.
 *
 * @return `text`, cut to `size` bytes with its terminator.
 */
AC_API const char *ac_result_text(const ac_result_t *result, char *text, size_t size);

/**
 * Teaches ac_result_text(), and so the reports, the words for an adapter's own error codes. It
 * holds for the whole process. From any thread.
 *
 * @param describe  Returns a text that lasts until its next call on that thread, or NULL for a code
 * that is not its own. It may be called on any thread. Adding it again does nothing.
 * @return 0, UV_EINVAL, or UV_ENOSPC after 8 such functions.
 */
AC_API int ac_describe_errors(const char *(*describe)(int error));

AC_END_DECLS

#endif
