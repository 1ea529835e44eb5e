/**
 * @file
 * Waiting for signals. To stop a server on a signal, see ac_serve_until_signal().
 */
#ifndef ASYNCCANCEL_SIGNAL_H
#define ASYNCCANCEL_SIGNAL_H

#include "base.h"

AC_BEGIN_DECLS

/** Catches one signal. It is an I/O object: see io.h. */
typedef struct ac_signal ac_signal_t;

/**
 * Starts to catch a signal. Signals that arrive while no task is waiting are counted, and delivered
 * later. When the last catcher of a signal closes, libuv restores the default action. Returns 0 or
 * a libuv code.
 */
AC_API int ac_signal_open(ac_loop_t *loop, int number, ac_signal_t **catcher);

/**
 * Waits for one signal on `catcher`, which is borrowed. `num` is the signal's number. On cancel: no
 * signal is lost.
 */
AC_API AC_MUST_USE ac_task_t *ac_signal_wait(ac_signal_t *catcher);

AC_END_DECLS

#endif
