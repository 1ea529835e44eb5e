/**
 * @file
 * Child processes, signals, and descriptors that another library reads and writes.
 */
#ifndef ASYNCCANCEL_PROCESS_H
#define ASYNCCANCEL_PROCESS_H

#include "stream.h"

AC_BEGIN_DECLS

/**
 * A child process: an I/O object, see io.h. Closing one that still runs stops it, as a cancelled
 * ac_process_wait() does, so it is always reaped. That and ac_io_close() wait for the reaping, and
 * ac_io_unref() does not.
 */
typedef struct ac_process ac_process_t;

/** The kinds of place that a standard descriptor of a child can go to. */
typedef enum {
  AC_STDIO_SHARED,  /**< This process's descriptor of the same number. */
  AC_STDIO_NOWHERE, /**< It reads the end at once, and what it writes is dropped. */
  AC_STDIO_FILE,    /**< This process's `descriptor`, borrowed for the call: a file, or a pipe. */
  AC_STDIO_SAME_AS  /**< Wherever the child's own `descriptor` goes, as with `2>&1`. */
} ac_stdio_kind_t;

/** Where a standard descriptor of a child goes, if it is not a pipe. All zero shares this
 * process's. */
typedef struct {
  ac_stdio_kind_t kind; /**< What kind of place it is. */
  uv_file descriptor;   /**< For the last two kinds. */
} ac_stdio_t;

/** What to run. Only `args` must be set. All is borrowed for the call. */
typedef struct {
  /** The program and its arguments; then NULL. No shell. A program with no slash is found on the
   * PATH of `env`, or if that has none on this process's. */
  const char *const *args;
  const char *const *env; /**< Each is `NAME=value`; then NULL. The default is this process's. */
  const char *cwd;        /**< The default is this process's. */
  bool pipe[3];           /**< Which of stdin, stdout and stderr are streams. */
  /** Stopping or closing it stops its descendants too, even after it has exited. On Unix it loses
   * the terminal. */
  bool own_group;
  unsigned grace_ms;   /**< From SIGTERM to SIGKILL, in real time. Default 2,000. */
  ac_stdio_t stdio[3]; /**< Where those go that are not streams. */
  void *reserved[4];   /**< Leave zero. */
} ac_process_options_t;

/** Starts a process. Returns 0 or a libuv code, such as UV_ENOENT. */
AC_API int ac_process_spawn(ac_loop_t *loop, const ac_process_options_t *options,
                            ac_process_t **process);

/** The pipe to descriptor 0, 1 or 2 of the process, borrowed from it; NULL if it has none. To end
 * its input, use ac_write_end(). Releasing it instead closes it, and is reported. */
AC_API ac_stream_t *ac_process_pipe(const ac_process_t *process, int descriptor);

/** The id of the process. Once that has exited, the id may be another's. */
AC_API int ac_process_pid(const ac_process_t *process);

/** Sends a signal to the process alone. Returns 0, UV_ESRCH if it has exited, or another libuv
 * code. */
AC_API int ac_process_kill(ac_process_t *process, int signal);

/**
 * Waits for `process`, which is borrowed, to exit. Any exit is AC_OK: `num` is the status, or minus
 * the signal that ended it. If the program has reaped it by itself, it fails with UV_ESRCH.
 *
 * On cancel, also before it starts: SIGTERM and SIGCONT, the grace period, SIGKILL, and it ends
 * AC_CANCELLED once the process has been reaped. ac_abort() cuts the grace period short.
 */
AC_API AC_MUST_USE ac_task_t *ac_process_wait(ac_process_t *process);

/** What a command printed, and how it ended. Each text is followed by a NUL. */
typedef struct {
  ac_chunk_t output; /**< Its standard output. */
  ac_chunk_t errors; /**< Its standard error. */
  int64_t status;    /**< As `num` of ac_process_wait(). Set only if the task ends AC_OK. */
} ac_output_t;

/** Frees an ac_output_t after ac_take(). NULL is fine. */
AC_API void ac_output_free(void *output);

/** What ac_run_process() gives a command, and takes from it. All zero is the default. */
typedef struct {
  const void *input; /**< Its standard input. Borrowed until the task has ended. NULL: none. */
  size_t input_size; /**< The size of `input`. A command need not read it all. */
  size_t limit;      /**< The most that it may print on each of the two. Default 16 MiB. */
  /** For one that asks on the terminal or starts a daemon: its descendants are then not stopped. */
  bool shares_group;
  void *reserved[4]; /**< Leave zero. */
} ac_run_options_t;

/**
 * Runs a command to its end: gives it its input, and collects its output and errors. Any exit is
 * AC_OK. The value is an owned ac_output_t. A descriptor for which `stdio` names a place goes there
 * instead. The task ends when the command has exited, even if a background job still has its pipes.
 *
 * It runs in a session of its own, whose processes are stopped before the task ends. A descendant
 * escapes if it starts a new session or becomes another user; outside Linux and Windows, also if it
 * starts a new group. On Linux the command's group gets SIGTERM if this program dies, as after
 * Ctrl-C. For that it is given a pipe as descriptor 10, whose other end a forked child closes. A
 * descendant in a group of its own that closes that pipe is stopped only by a cancel.
 *
 * One that prints more than the limit is stopped, and the task fails with UV_EMSGSIZE. On cancel:
 * it is stopped as by ac_process_wait(). In both cases, and so after a timeout, the value has what
 * it printed. If the command never began, `ptr` is NULL.
 *
 * @param loop     The loop to run on.
 * @param command  Copied, with its strings. Its `pipe` and `own_group` are not looked at.
 * @param options  Copied. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_run_process(ac_loop_t *loop, const ac_process_options_t *command,
                                             const ac_run_options_t *options);

/** A catcher of one signal: an I/O object, see io.h. */
typedef struct ac_signal ac_signal_t;

/**
 * Catches a signal from now on, and counts those that come while nothing waits. When the last
 * catcher closes, libuv restores the default action. Returns 0 or a libuv code.
 */
AC_API int ac_signal_open(ac_loop_t *loop, int number, ac_signal_t **catcher);

/** Waits for one signal, borrowing `catcher`. `num` is its number. On cancel: no signal is lost. */
AC_API AC_MUST_USE ac_task_t *ac_signal_wait(ac_signal_t *catcher);

/** A watcher of one descriptor: an I/O object, see io.h. */
typedef struct ac_poll ac_poll_t;

/**
 * Watches a socket or, on Unix, a pipe, and makes it non-blocking. Make one for each descriptor,
 * and close or stop it before the descriptor. Returns 0 or a libuv code.
 */
AC_API int ac_poll_open(ac_loop_t *loop, uv_os_sock_t descriptor, ac_poll_t **poll);

/**
 * Waits for any of `events`, such as UV_READABLE. `num` is those that came, which may be a false
 * alarm. An error on the descriptor counts as all of them, and its owner then reads the cause. On
 * cancel: only the waiting stops.
 */
AC_API AC_MUST_USE ac_task_t *ac_poll_wait(ac_poll_t *poll, int events);

AC_END_DECLS

#endif
