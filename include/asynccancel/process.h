/**
 * @file
 * Child processes.
 */
#ifndef ASYNCCANCEL_PROCESS_H
#define ASYNCCANCEL_PROCESS_H

#include "stream.h"

AC_BEGIN_DECLS

/**
 * A child process. It is an I/O object: see io.h.
 *
 * If it is still running when it is closed, it is stopped as for a cancelled ac_process_wait(), so
 * it is always reaped. ac_process_wait() and ac_io_close() wait for that, and ac_io_unref() does
 * not.
 */
typedef struct ac_process ac_process_t;

/** The places to which a standard descriptor of a child can be connected. */
typedef enum {
  AC_STDIO_SHARED,  /**< This process's descriptor of the same number. */
  AC_STDIO_NOWHERE, /**< The null device: the child reads nothing, and its output is discarded. */
  AC_STDIO_FILE,    /**< This process's `descriptor`, a file or a pipe. The call borrows it. */
  AC_STDIO_SAME_AS  /**< The same place as the child's own `descriptor`, as with `2>&1`. */
} ac_stdio_kind_t;

/** Where a standard descriptor of a child is connected. All zero means AC_STDIO_SHARED. */
typedef struct {
  ac_stdio_kind_t kind; /**< The kind of place. */
  uv_file descriptor;   /**< For AC_STDIO_FILE and AC_STDIO_SAME_AS. */
} ac_stdio_t;

/** What to run. Only `args` is required. Everything is borrowed for the call. */
typedef struct {
  /**
   * The program and its arguments, followed by NULL. No shell is used. If the program's name has no
   * slash, it is searched for on the PATH in `env`, or else on this process's PATH.
   */
  const char *const *args;
  /** Strings of the form `NAME=value`, followed by NULL. The default is this process's. */
  const char *const *env;
  /** The working directory. The default is this process's. */
  const char *cwd;
  /** Which of stdin, stdout and stderr become streams, for ac_process_pipe(). */
  bool pipe[3];
  /**
   * If this is set, stopping or closing the process also stops its descendants, even after it has
   * exited. On Unix the process then has no controlling terminal.
   */
  bool own_group;
  /** The time from SIGTERM to SIGKILL, in real time. Default 2,000. */
  unsigned grace_ms;
  /** Where the standard descriptors that are not streams are connected. */
  ac_stdio_t stdio[3];
  /** Leave this zero. */
  void *reserved[4];
} ac_process_options_t;

/** Starts a process. Returns 0, or a libuv code such as UV_ENOENT. */
AC_API int ac_process_spawn(ac_loop_t *loop, const ac_process_options_t *options,
                            ac_process_t **process);

/**
 * Returns the stream that is connected to descriptor 0, 1 or 2 of the process, or NULL if there is
 * none. The stream is borrowed from the process. To end the child's input, use ac_write_end(). If
 * you release the stream instead, it closes, and the misuse is reported.
 */
AC_API ac_stream_t *ac_process_pipe(const ac_process_t *process, int descriptor);

/** Returns the process id. After the process has exited, another process can get the same id. */
AC_API int ac_process_pid(const ac_process_t *process);

/**
 * Sends a signal to the process, but not to its descendants. Returns 0, UV_ESRCH if it has exited,
 * or another libuv code.
 */
AC_API int ac_process_kill(ac_process_t *process, int signal);

/**
 * Waits for `process`, which is borrowed, to exit. Every exit gives AC_OK. `num` is the exit
 * status, or the negated number of the signal that ended the process. If the program has reaped the
 * process itself, the task fails with UV_ESRCH.
 *
 * On cancel, even before the task starts: the process gets SIGTERM and SIGCONT, and SIGKILL after
 * the grace period. The task ends with AC_CANCELLED once the process has been reaped. ac_abort()
 * ends the grace period early.
 */
AC_API AC_MUST_USE ac_task_t *ac_process_wait(ac_process_t *process);

/** What a command printed, and how it ended. Each text is followed by a NUL byte. */
typedef struct {
  ac_chunk_t output; /**< Its standard output. */
  ac_chunk_t errors; /**< Its standard error. */
  int64_t status;    /**< As `num` of ac_process_wait(). It is set only if the task succeeds. */
} ac_output_t;

/** Frees an ac_output_t after ac_take(). It ignores NULL. */
AC_API void ac_output_free(void *output);

/** The settings of ac_run_process(). Zero is the default for every field. */
typedef struct {
  const void *input; /**< The command's input, or NULL. Borrowed until the task has ended. */
  size_t input_size; /**< The size of `input`. The command need not read all of it. */
  size_t limit;      /**< The most that it may print on each of its outputs. Default 16 MiB. */
  /**
   * Keeps the command in this process's group, so its descendants are not stopped. Set this for a
   * command that prompts on the terminal, or that starts a daemon.
   */
  bool shares_group;
  void *reserved[4]; /**< Leave this zero. */
} ac_run_options_t;

/**
 * Runs a command, gives it its input, and collects its standard output and standard error. Every
 * exit gives AC_OK, and the value is an owned ac_output_t. A descriptor that `stdio` redirects is
 * not collected. The task ends when the command exits, even if a background job still has its pipes
 * open.
 *
 * The command runs in a session of its own, and the processes in that session are stopped before
 * the task ends. A descendant escapes if it starts a new session or changes its user. Outside Linux
 * and Windows, it also escapes if it starts a new process group.
 *
 * On Linux, the command's process group gets SIGTERM if this program dies, for example after
 * Ctrl-C. To arrange that, the command inherits a pipe as descriptor 10. If this program forks, the
 * child closes the other end. A descendant that closes the pipe and is in another group is stopped
 * only by a cancel.
 *
 * If the command prints more than the limit, it is stopped, and the task fails with UV_EMSGSIZE. On
 * cancel: it is stopped as for ac_process_wait(). In both cases, and so also after a timeout, the
 * value holds what it had printed. If the command never started, `ptr` is NULL.
 *
 * @param loop     The loop to run on.
 * @param command  Copied, with its strings. Its `pipe` and `own_group` are ignored.
 * @param options  Copied. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_run_process(ac_loop_t *loop, const ac_process_options_t *command,
                                             const ac_run_options_t *options);

AC_END_DECLS

#endif
