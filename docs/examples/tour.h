/* What the programs of the tour share: a loop, a device, and a timeline. */
#ifndef TOUR_H
#define TOUR_H

#include <asynccancel.h>

/* A stream to a device that sends `count` readings, one
 * every `period_ms`, and then stays connected and silent. */
ac_stream_t *connect_device(ac_loop_t *loop, int count, int64_t period_ms);

/* Prints a line of the timeline. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

/* Runs the task that `make` returns on a new loop, prints its outcome, and closes the loop.
 * Returns an exit status: 0 if the outcome was `expected`, and nothing was left open. */
int run_pattern(const char *title, ac_task_t *(*make)(ac_loop_t *loop), ac_status_t expected);

#endif
