/**
 * @file
 * Seeing the live tasks, and testing how a task responds to cancellation.
 */
#ifndef ASYNCCANCEL_DEBUG_H
#define ASYNCCANCEL_DEBUG_H

#include <stdio.h>

#include "result.h"

AC_BEGIN_DECLS

/**
 * Receives one line of a dump, which is borrowed and has no newline. It cannot call the library.
 */
typedef void (*ac_line_cb)(const char *line, void *data);

/**
 * Describes the live tasks as a tree. It shows what each is waiting for and for how long, its
 * deadline, and whether it has been cancelled. It allocates no memory.
 *
 * @param loop  The loop to describe.
 * @param root  Borrowed. Only this task and those inside it are described. Pass NULL for all tasks.
 * @param line  Receives each line.
 * @param data  Passed to `line`.
 */
AC_API void ac_dump_lines(ac_loop_t *loop, const ac_task_t *root, ac_line_cb line, void *data);

/** Writes the lines of ac_dump_lines() for all the loop's tasks to `file`. */
AC_API void ac_dump(ac_loop_t *loop, FILE *file);

/**
 * Moves a test clock forward. The deadlines that it passes fire after the loop's next poll.
 *
 * @return 0, or UV_EINVAL if `ms` is negative or the loop uses real time.
 */
AC_API int ac_advance_ms(ac_loop_t *loop, int64_t ms);

/** The settings of ac_sweep(). Zero is the default for every field. */
typedef struct {
  /** Called after each run's loop has closed. It returns whether the program's own state leaked. */
  bool (*leaked)(void *data);
  /** The most waits to try, for a task that never ends by itself. Default 1,000. */
  unsigned max_waits;
  /** How long a run may take, in real time, before it counts as hung. Default 5,000. */
  unsigned patience_ms;
  /** Uses the real clock, for a task with deadlines on real I/O. The default is virtual time. */
  bool real_time;
  /** Leave this zero. */
  void *reserved[4];
} ac_sweep_options_t;

/** What ac_sweep() or ac_simulate() found. */
typedef struct {
  /** Whether every run passed. */
  bool passed;
  /** The number of waits at which the task was cancelled. */
  unsigned waits;
  /** The first problem, and where it happened. If there was none, how the last run ended. */
  char message[320];
} ac_sweep_result_t;

/**
 * Tests a task by running it many times, each time on a new loop. The first run cancels it before
 * it starts. The next runs cancel it at its first wait, at its second, and so on, until it has no
 * more waits. It does not inject failures or aborts.
 *
 * A run fails in these cases:
 *
 * - The task hangs, or absorbs the cancellation.
 * - A cleanup fails after the cancel.
 * - A misuse, a deadlock or a stuck shutdown is reported.
 * - 10 ms after the task's end, more spawned tasks are running than in the run with no cancel.
 * - A task, a token, an I/O object, a libuv handle or memory from ac_alloc() leaks.
 *
 * The loop of a run that hung or leaked may never be freed.
 *
 * @param make     Makes the task for one run. The task is consumed.
 * @param data     Passed to `make` and to `options->leaked`.
 * @param options  May be NULL.
 */
AC_API AC_MUST_USE ac_sweep_result_t ac_sweep(ac_task_t *(*make)(ac_loop_t *loop, void *data),
                                              void *data, const ac_sweep_options_t *options);

AC_END_DECLS

#endif
