/**
 * @file
 * Seeing the live tasks, and testing a task's response to cancels.
 */
#ifndef ASYNCCANCEL_DEBUG_H
#define ASYNCCANCEL_DEBUG_H

#include <stdio.h>

#include "result.h"

AC_BEGIN_DECLS

/** Takes one line of a dump, borrowed and with no newline. It must not call the library. */
typedef void (*ac_line_cb)(const char *line, void *data);

/**
 * Describes the live tasks as a tree: what each waits on and for how long, its deadline, and its
 * cancel state. It allocates nothing.
 *
 * @param loop  The loop to describe.
 * @param root  Borrowed. Only this task and those inside it; NULL for all.
 * @param line  Takes each line.
 * @param data  Passed to `line`.
 */
AC_API void ac_dump_lines(ac_loop_t *loop, const ac_task_t *root, ac_line_cb line, void *data);

/** Writes ac_dump_lines() of the whole loop to `file`. */
AC_API void ac_dump(ac_loop_t *loop, FILE *file);

/** Settings of ac_sweep(). All zero is the default. */
typedef struct {
  /** Called after each run, once its loop has closed: whether the program's own state leaked. */
  bool (*leaked)(void *data);
  /** Where to stop, for a task that never ends by itself. Default 1,000. */
  unsigned max_waits;
  /** How long a run may take in real time before it counts as hung. Default 5,000. */
  unsigned patience_ms;
  /** Use the real clock, for a task with deadlines on real I/O. The default is virtual time. */
  bool real_time;
  /** Leave zero. */
  void *reserved[4];
} ac_sweep_options_t;

/** What ac_sweep() found. */
typedef struct {
  bool passed;       /**< Whether every run was clean. */
  unsigned waits;    /**< At how many waits it cancelled. */
  char message[320]; /**< The first fault and its wait; or how the last run ended, to show what was
                        covered. */
} ac_sweep_result_t;

/**
 * Runs a task again and again, each time on a new loop: cancelled before its first step, then at
 * its first wait, its second, and so on, until a run has no further wait.
 *
 * It tries cancels only, not failures or aborts. A run fails if the task hangs, swallows the
 * cancel, or has a cleanup that fails after the cancel. It also fails on a report of a misuse, a
 * deadlock or a stuck shutdown; if it leaves more spawned tasks running, 10 ms after its end, than
 * the uncancelled run does; and if it leaks a task, token, I/O object, libuv handle or ac_alloc()
 * memory. The loop of a run that hung or leaked may be left unfreed.
 *
 * @param make     Makes the task for one run, which is consumed.
 * @param data     Passed to `make` and `options->leaked`.
 * @param options  May be NULL.
 */
AC_API AC_MUST_USE ac_sweep_result_t ac_sweep(ac_task_t *(*make)(ac_loop_t *loop, void *data),
                                              void *data, const ac_sweep_options_t *options);

AC_END_DECLS

#endif
