/**
 * @file
 * Testing a complete server in virtual time, on hosts and a network that exist only in memory. This
 * header is optional: `#include <asynccancel/sim.h>`. See docs/simulator.md.
 *
 * Every function except ac_simulate() takes the loop of any simulated process, and fails with
 * UV_EINVAL for another loop.
 */
#ifndef ASYNCCANCEL_SIM_H
#define ASYNCCANCEL_SIM_H

#include "debug.h"

AC_BEGIN_DECLS

/** The `main` function of a simulated process. The process ends when the returned task does. */
typedef ac_task_t *(*ac_main_cb)(ac_loop_t *loop, void *data);

#define AC_SIM_CANCEL 1U   /**< Cancels the process's task, at each of its waits. */
#define AC_SIM_ABORT 2U    /**< Aborts the process's task, at each of its waits. */
#define AC_SIM_EOF 4U      /**< Makes a peer close its connection, after each byte. */
#define AC_SIM_RESET 8U    /**< Resets a connection, after each byte. */
#define AC_SIM_STALL 16U   /**< Makes a peer stay silent for ever, after each byte. */
#define AC_SIM_NOMEM 32U   /**< Makes each allocation fail. */
#define AC_SIM_SIGTERM 64U /**< Sends SIGTERM, at each wait. */
#define AC_SIM_ALL 127U    /**< All of the faults above. */

/** A signal for ac_sim_kill(): the host stops, and its peers are not told. */
#define AC_SIM_POWER_OFF (-1)

/** The settings of ac_simulate(). If all are zero, it makes one run with no fault. */
typedef struct {
  /** The number of extra runs with random latencies and windows, and with data split at random. */
  unsigned seeds;
  /** The faults to inject. Each fault gets one run for each point at which it can happen. */
  unsigned faults;
  /**
   * The host under test. It gets the faults, and a run fails if it waits for ever on a stalled
   * peer. If this is NULL, every process gets the faults, and any process may wait for ever.
   */
  const char *host;
  /** The key of a failed run, to repeat only that run. The default is $ASYNCCANCEL_REPLAY. */
  const char *replay;
  /** How much virtual time a run may take. Default 48 hours. */
  int64_t limit_ms;
  /** Called after each run's loops have closed. Returns whether the program's own state leaked. */
  bool (*leaked)(void *data);
  /** Receives the timeline of the replayed run, or else of the first. Each process has a row. */
  FILE *timeline;
  /** If there are more points than this, only every nth point is tried. Default 20,000. */
  unsigned max_runs;
  /** Leave this zero. */
  void *reserved[4];
} ac_sim_options_t;

/** The network path between two hosts, in both directions. */
typedef struct {
  /** The delay in one direction. AC_FOREVER is a partition: TCP waits, and datagrams are lost. */
  int64_t latency_ms;
  /** The most unread bytes that a connection can hold. Default 64 KiB, and at least 2 KiB. */
  size_t window;
  /** Resets the connections that are open on this path now. */
  bool resets;
} ac_sim_link_t;

/**
 * Runs `script` as a process on the host "localhost". It runs once with no fault, then once for
 * each seed, and then once for each fault at each point. It stops at the first run that fails, and
 * writes a dump of that run to stderr. If the program crashes, the key of the run is written to
 * stderr.
 *
 * A run fails in these cases:
 *
 * - Something leaks, or a misuse, a deadlock or a stuck shutdown is reported.
 * - A cancellation is absorbed or ignored, or a task spins without waiting.
 * - More spawned tasks are left running than in the run with no fault.
 * - A task of `host` is still waiting on a stalled peer at the time limit.
 * - The program calls ac_sim_fail().
 * - No fault was injected, and the script did not succeed.
 *
 * @param script   Called for each run. It must behave the same way each time.
 * @param data     Passed to `script` and to `options->leaked`.
 * @param options  May be NULL.
 * @return `waits` is the number of runs. After a failure, the message begins with "replay KEY ".
 */
AC_API AC_MUST_USE ac_sweep_result_t ac_simulate(ac_main_cb script, void *data,
                                                 const ac_sim_options_t *options);

/**
 * Makes a task that runs `main` as a process on a host, with a loop of its own. The task ends when
 * that loop has closed. It has the result of the process, but no owned value. If a signal killed
 * the process, it succeeds, and `num` is the negated signal number. If the host's power was off,
 * the host starts again.
 *
 * Other hosts reach the process by the host's name, whichever address it listens on. A process that
 * is still running when the script ends is cancelled. On cancel: the process's task is cancelled.
 *
 * @param loop  The caller's loop.
 * @param name  Copied. At most 63 bytes.
 * @param main  Called with the new loop when the task starts.
 * @param data  Passed to `main`.
 */
AC_API AC_MUST_USE ac_task_t *ac_sim_host(ac_loop_t *loop, const char *name, ac_main_cb main,
                                          void *data);

/** Sets the path between two hosts. NULL restores the default. Returns 0 or UV_EINVAL. */
AC_API int ac_sim_link(ac_loop_t *loop, const char *a, const char *b, const ac_sim_link_t *link);

/** Makes later lookups of `name` take `ms`. With AC_FOREVER they hang. Returns 0 or UV_EINVAL. */
AC_API int ac_sim_lookup(ac_loop_t *loop, const char *name, int64_t ms);

/**
 * Sends a signal to the processes of a host. A process that does not catch it is killed. Its
 * sockets close at once, and its tasks are then aborted, only to free their memory.
 *
 * @param loop    The caller's loop.
 * @param host    The name of the host.
 * @param signal  The number of a signal, or AC_SIM_POWER_OFF.
 * @return 0, UV_EINVAL, or UV_ESRCH if no process is running there.
 */
AC_API int ac_sim_kill(ac_loop_t *loop, const char *host, int signal);

/**
 * Marks this run as failed, with a message, which is copied. The run goes on. Returns 0 or
 * UV_EINVAL.
 */
AC_API int ac_sim_fail(ac_loop_t *loop, const char *message);

AC_END_DECLS

#endif
