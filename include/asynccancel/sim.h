/**
 * @file
 * Testing a whole server on hosts and a network that exist only in memory, in virtual time.
 * Optional: `#include <asynccancel/sim.h>`. See docs/simulator.md.
 *
 * Each function but ac_simulate() takes the loop of any simulated process. Given another loop, it
 * fails with UV_EINVAL.
 */
#ifndef ASYNCCANCEL_SIM_H
#define ASYNCCANCEL_SIM_H

#include "debug.h"

AC_BEGIN_DECLS

/** The `main` of a simulated process. The process ends when the task that it returns has. */
typedef ac_task_t *(*ac_main_cb)(ac_loop_t *loop, void *data);

#define AC_SIM_CANCEL 1U   /**< The process's task is cancelled, at each of its waits. */
#define AC_SIM_ABORT 2U    /**< It is aborted, at each of its waits. */
#define AC_SIM_EOF 4U      /**< A peer closes its connection, after each byte. */
#define AC_SIM_RESET 8U    /**< A connection is reset, after each byte. */
#define AC_SIM_STALL 16U   /**< A peer falls silent for ever, after each byte. */
#define AC_SIM_NOMEM 32U   /**< Each allocation fails. */
#define AC_SIM_SIGTERM 64U /**< SIGTERM comes, at each wait. */
#define AC_SIM_ALL 127U    /**< All of those. */

/** For ac_sim_kill(): the host stops, and its peers hear nothing of it. */
#define AC_SIM_POWER_OFF (-1)

/** Settings of ac_simulate(). All zero is one run with no fault. */
typedef struct {
  unsigned seeds;  /**< How many further runs have random latencies, windows and splits. */
  unsigned faults; /**< Which faults to try. Each gets a run for each of its points. */
  /**
   * The host under test. It gets the faults, and must not wait for ever on a stalled peer. With
   * NULL every process gets them, and any may wait.
   */
  const char *host;
  /** A key from a failure: only that run is made. The default is ASYNCCANCEL_REPLAY. */
  const char *replay;
  int64_t limit_ms; /**< How much virtual time a run may take. Default 48 hours. */
  /** Called after each run, once its loops have closed: whether the program's own state leaked. */
  bool (*leaked)(void *data);
  /** Takes the timeline of the replayed run, or else of the first, with a row for each process. */
  FILE *timeline;
  unsigned max_runs; /**< With more points than this, only every nth is tried. Default 20,000. */
  void *reserved[4]; /**< Leave zero. */
} ac_sim_options_t;

/** The path between two hosts, in both directions. */
typedef struct {
  int64_t latency_ms; /**< One way. AC_FOREVER is a partition: TCP waits, and datagrams are lost. */
  size_t window;      /**< The most unread bytes of a connection. Default 64 KiB; at least 2 KiB. */
  bool resets;        /**< Resets the connections that it has now. */
} ac_sim_link_t;

/**
 * Runs `script` as a process on the host "localhost": once plainly, then for each seed, and then
 * for each fault at each point. It stops at the first run that fails, whose dump goes to stderr.
 *
 * A run fails on a leak, a report of a misuse, a deadlock, a stuck shutdown, a swallowed or ignored
 * cancel, a spin, more orphaned tasks than the plain run has, a task of `host` that waits on a
 * stalled peer until the limit, or ac_sim_fail(). If no fault was injected, the script must also
 * succeed. If the program crashes, the key of the run goes to stderr.
 *
 * @param script   Called for each run, which must go the same way each time.
 * @param data     Passed to `script` and `options->leaked`.
 * @param options  May be NULL.
 * @return `waits` is the number of runs. The message of a failure begins "replay KEY ".
 */
AC_API AC_MUST_USE ac_sweep_result_t ac_simulate(ac_main_cb script, void *data,
                                                 const ac_sim_options_t *options);

/**
 * A task that runs `main` as a process on a host, with a loop of its own. It ends when that loop
 * has closed, with the process's outcome but no owned value. If a signal killed the process, it
 * succeeds, and `num` is minus that signal. A host whose power is off starts again.
 *
 * Other hosts reach it by its name, on any address that it listens on. A process that is still
 * running when the script ends is cancelled. On cancel: the request goes to the process's task.
 *
 * @param loop  The caller's loop.
 * @param name  Copied. At most 63 bytes.
 * @param main  Called with the new loop, when the task starts.
 * @param data  Passed to `main`.
 */
AC_API AC_MUST_USE ac_task_t *ac_sim_host(ac_loop_t *loop, const char *name, ac_main_cb main,
                                          void *data);

/** Sets the link between two hosts. NULL heals it. Returns 0 or UV_EINVAL. */
AC_API int ac_sim_link(ac_loop_t *loop, const char *a, const char *b, const ac_sim_link_t *link);

/** Makes later lookups of `name` take `ms`. With AC_FOREVER they hang. Returns 0 or UV_EINVAL. */
AC_API int ac_sim_lookup(ac_loop_t *loop, const char *name, int64_t ms);

/**
 * Sends a signal to the processes of a host. One that does not catch it is killed: its sockets
 * close at once, and its tasks are then aborted, only to free their memory.
 *
 * @param loop    The caller's loop.
 * @param host    The name of the host.
 * @param signal  A signal's number, or AC_SIM_POWER_OFF.
 * @return 0, UV_EINVAL, or UV_ESRCH if nothing runs there.
 */
AC_API int ac_sim_kill(ac_loop_t *loop, const char *host, int signal);

/** Fails this run, with a message, which is copied. The run goes on. Returns 0 or UV_EINVAL. */
AC_API int ac_sim_fail(ac_loop_t *loop, const char *message);

AC_END_DECLS

#endif
