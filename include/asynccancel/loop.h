/**
 * @file
 * Putting the library on a uv_loop_t that the program owns, and taking it off again.
 */
#ifndef ASYNCCANCEL_LOOP_H
#define ASYNCCANCEL_LOOP_H

#include "report.h"

AC_BEGIN_DECLS

/** The settings of a loop. Zero is the default for every field. */
typedef struct {
  /**
   * Uses a test clock, which starts at 0. It stands still while a task is ready to run or a libuv
   * request is in flight. Otherwise it jumps to the next deadline.
   */
  bool virtual_time;
  /** Uses a test clock that only ac_advance_ms() moves, for tests that wait on real sockets. */
  bool manual_time;
  /** Turns on debug mode, as ASYNCCANCEL_DEBUG=1 in the environment does. */
  bool debug;
  /**
   * Receives each report, which is borrowed. It may log and count, but not call the library. It is
   * not called after the loop has closed. The default writes at most ten lines a second to stderr,
   * but never leaves out a deadlock or a stuck shutdown.
   */
  void (*report)(const ac_report_t *report, void *data);
  /**
   * Replaces malloc and turns the memory pool off, so that it can count or refuse each allocation.
   * It does not see memory that threads share, a command's output, the timeline or OpenSSL. It must
   * keep working until the loop has closed and the program has released all of the loop's objects.
   */
  void *(*allocate)(size_t size, void *data);
  /** Replaces free. Set both `allocate` and `deallocate`, or neither. */
  void (*deallocate)(void *memory, void *data);
  /** Passed to the three callbacks. */
  void *data;
  /** Leave this zero. */
  void *reserved[8];
} ac_loop_options_t;

/**
 * Puts the library on a uv loop. The program goes on calling uv_run() itself, in any mode.
 *
 * The library keeps `uv` alive only while a task waits for something that can still happen.
 *
 * @param uv       Borrowed until the loop has closed.
 * @param options  Copied. May be NULL.
 * @param loop     Set to the new loop, or to NULL on failure. Close it with ac_loop_close().
 * @return 0, UV_EINVAL, UV_ENOMEM, or UV_EMFILE if the process already has 16,383 loops.
 */
AC_API int ac_loop_new(uv_loop_t *uv, const ac_loop_options_t *options, ac_loop_t **loop);

/**
 * Stops all tasks and closes the loop. Keep running the uv loop until `closed` is called.
 *
 * It cancels every task that has no awaiter, oldest first, and any task that starts later. It waits
 * for their cleanups and for abandoned promises. Then it closes the library's libuv handles and
 * calls `closed`. To stop tasks in a certain order, cancel and await them before this call.
 *
 * You can still inspect and release tasks, tokens, values and I/O objects after the loop has
 * closed.
 *
 * @param loop    Valid until `closed` is called.
 * @param closed  May be NULL.
 * @param data    Passed to `closed`.
 */
AC_API void ac_loop_close(ac_loop_t *loop, ac_cleanup_cb closed, void *data);

/** Returns the uv loop that was given to ac_loop_new(). */
AC_API uv_loop_t *ac_loop_uv(const ac_loop_t *loop);

/**
 * Returns whether the library made `handle`. A host that calls uv_walk() should leave such handles
 * alone. A handle that the program has wrapped still belongs to the program.
 */
AC_API bool ac_owns_handle(ac_loop_t *loop, const uv_handle_t *handle);

AC_END_DECLS

#endif
