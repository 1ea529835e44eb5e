/**
 * @file
 * The library's state on a uv_loop_t that the program owns: its clock, memory and reports.
 */
#ifndef ASYNCCANCEL_LOOP_H
#define ASYNCCANCEL_LOOP_H

#include "base.h"

AC_BEGIN_DECLS

/** What a report is about. */
typedef enum {
  AC_REPORT_ERROR,         /**< A failure that nobody was given. */
  AC_REPORT_DEADLOCK,      /**< A task waits for something that cannot come. */
  AC_REPORT_STUCK,         /**< Tasks outlasted a shutdown. The message is their dump. */
  AC_REPORT_MISUSE,        /**< A call broke the rules. */
  AC_REPORT_ABSORBED,      /**< Debug mode: a step of ac_catch_cancel() swallowed a cancel. */
  AC_REPORT_NEVER_STARTED, /**< Debug mode: a task was released without being started. */
  AC_REPORT_SLOW           /**< Debug mode: a callback took 100 ms, or a cleanup's task 1 s. */
} ac_report_kind_t;

/** Something that the program should hear of, and that no result can carry. */
typedef struct {
  ac_report_kind_t kind; /**< What it is about. */
  int error;             /**< The failure's code, or 0. */
  const char *task;      /**< The name of the task, such as "uplink: read". */
  const char *message;   /**< One line for people; several for AC_REPORT_STUCK. */
} ac_report_t;

/** Settings of a loop. All zero is the default. */
typedef struct {
  /**
   * A test clock. It starts at 0, stands still while a task is ready or a libuv request is in
   * flight, and then jumps to the next deadline.
   */
  bool virtual_time;
  /** A test clock that only ac_advance_ms() moves, for tests that wait on real sockets. */
  bool manual_time;
  /** Debug mode, as with ASYNCCANCEL_DEBUG=1 in the environment. */
  bool debug;
  /**
   * Takes each report, which is borrowed. It may log and count, but not call the library. The
   * default writes to stderr, ten lines a second at most, and all of a deadlock or a stuck
   * shutdown. Not called once the loop has closed.
   */
  void (*report)(const ac_report_t *report, void *data);
  /**
   * Replaces malloc and turns the pool off, so that it sees, and can refuse, every allocation
   * but for what threads share, the timeline's, and OpenSSL's.
   * It must work until the loop's `closed` has returned and all that is held has been released.
   */
  void *(*allocate)(size_t size, void *data);
  /** Replaces free. Set both or neither. */
  void (*deallocate)(void *memory, void *data);
  /** Passed to the three hooks. */
  void *data;
  /** Leave zero. */
  void *reserved[8];
} ac_loop_options_t;

/**
 * Puts the library on a uv loop, which the program goes on running as it likes, in any mode.
 *
 * The library keeps `uv` alive only for a wait that can still end.
 *
 * @param uv       Borrowed until the loop has closed.
 * @param options  Copied. May be NULL.
 * @param loop     Set to the new loop, or to NULL on failure. End it with ac_loop_close().
 * @return 0, UV_EINVAL, UV_ENOMEM, or UV_EMFILE if the process has 16,383 loops already.
 */
AC_API int ac_loop_new(uv_loop_t *uv, const ac_loop_options_t *options, ac_loop_t **loop);

/**
 * Cancels every task that has no awaiter, oldest first and later ones too, waits for all cleanup
 * and for abandoned promises, closes every handle of the library, and calls `closed`. Keep running
 * the uv loop until then.
 *
 * To stop tasks in an order, cancel and await their root first. Tasks, tokens, values and I/O
 * objects that are still held may be inspected and released afterwards.
 *
 * @param loop    Consumed once `closed` has been called.
 * @param closed  May be NULL.
 * @param data    Passed to `closed`.
 */
AC_API void ac_loop_close(ac_loop_t *loop, ac_cleanup_cb closed, void *data);

/** The uv loop underneath, borrowed. */
AC_API uv_loop_t *ac_loop_uv(const ac_loop_t *loop);

/** The loop's clock: the monotonic one, read afresh, or the test clock. */
AC_API int64_t ac_now_ms(const ac_loop_t *loop);

/**
 * Moves a test clock forward. The deadlines that it passes fire after the loop's next poll.
 *
 * @return 0, or UV_EINVAL if `ms` is negative or the loop is on real time.
 */
AC_API int ac_advance_ms(ac_loop_t *loop, int64_t ms);

/**
 * Takes memory from the loop's pool, aligned as by malloc and not cleared. Up to 1,000 bytes it
 * seldom calls malloc, and ac_sweep() sees it leak.
 *
 * @return The memory, or NULL if there is none.
 */
AC_API AC_MUST_USE void *ac_alloc(ac_loop_t *loop, size_t size);

/** Frees what ac_alloc() gave, also after the loop has closed. NULL is fine. */
AC_API void ac_free(void *memory);

/**
 * What an adapter keeps once for each loop: `size` bytes, which are cleared at the first call with
 * `key` and freed when the loop has closed.
 *
 * @return The memory, or NULL if there is none or the loop has closed.
 */
AC_API void *ac_loop_local(ac_loop_t *loop, const void *key, size_t size);

/** Sends a report about `task`, which is borrowed, to its loop's hook. */
AC_API void ac_report(const ac_task_t *task, ac_report_kind_t kind, const char *message);

/** Sends a report that is about no task. All of it is borrowed. */
AC_API void ac_loop_report(ac_loop_t *loop, const ac_report_t *report);

/**
 * Whether the library made `handle`, for a host's uv_walk(), which should leave those alone. A
 * handle that the program has wrapped is still the program's.
 */
AC_API bool ac_owns_handle(ac_loop_t *loop, const uv_handle_t *handle);

AC_END_DECLS

#endif
