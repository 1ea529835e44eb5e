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
  union {
    int64_t num; /**< The value, as a number. */
    void *ptr;   /**< The value, as a pointer. */
  };
  ac_cleanup_cb drop; /**< If set, the result owns `ptr`, and this frees it. */
} ac_result_t;

/** The value of a gather: each child's outcome, in argument order. It owns their values. */
typedef struct {
  size_t count;    /**< How many children there were. */
  ac_result_t *at; /**< Their outcomes. Keep a value with ac_take() or ac_move(). */
} ac_outcomes_t;

/** Success, with a number. */
AC_API inline ac_result_t ac_ok(int64_t num) {
  ac_result_t result = {AC_OK, 0, {num}, NULL};
  return result;
}

/** Success, with a pointer. The result owns `ptr` unless `drop` is NULL. */
AC_API inline ac_result_t ac_ok_ptr(void *ptr, ac_cleanup_cb drop) {
  ac_result_t result = {AC_OK, 0, {0}, drop};
  result.ptr = ptr;
#ifdef __clang_analyzer__ /* which would lose sight of it in `num`, and report a leak */
  void ac_kept_for_the_analyzer(void *kept);
  ac_kept_for_the_analyzer(ptr);
#endif
  return result;
}

/** Failure, with a libuv code (negative) or one of the program's own (positive). */
AC_API inline ac_result_t ac_error(int error) {
  ac_result_t result = {AC_ERROR, error, {0}, NULL};
  return result;
}

/** The outcome of work that was stopped. */
AC_API inline ac_result_t ac_cancelled(void) {
  ac_result_t result = {AC_CANCELLED, UV_ECANCELED, {0}, NULL};
  return result;
}

/** Returns a copy that owns the value. `*result` keeps its status, and no owned value. */
AC_API inline ac_result_t ac_move(ac_result_t *result) {
  /* By fields, since GCC copies the whole through the stack. */
  ac_result_t moved = {result->status, result->error, {result->num}, result->drop};
  if (result->drop) {
    result->num = 0;
    result->drop = NULL;
  }
  return moved;
}

/** Returns `ptr`, which the caller now owns. */
AC_API inline void *ac_take(ac_result_t *result) {
  return ac_move(result).ptr;
}

/** Drops an owned value now. Harmless if there is none. */
AC_API inline void ac_result_clear(ac_result_t *result) {
  ac_result_t moved = ac_move(result);
  if (moved.drop) moved.drop(moved.ptr);
}

/** Room enough for any ac_result_text(). */
#define AC_TEXT_SIZE 128

/**
 * Describes a result: "ok", "cancelled", "timed out", "ECONNRESET (connection reset by peer)" or
 * "error 7". From any thread.
 *
 * @return `text`, cut to `size` bytes with its terminator.
 */
AC_API const char *ac_result_text(const ac_result_t *result, char *text, size_t size);

AC_END_DECLS

#endif
