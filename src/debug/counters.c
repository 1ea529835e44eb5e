/* Reading a loop's counters. Each is kept by the file whose work it counts. */
#include "core/clock.h"
#include "core/report.h"

ac_counters_t ac_counters(const ac_loop_t *loop) {
  ac__require_loop(loop);
  ac_counters_t counters = {.live_tasks = loop->made - loop->ended,
                            .ended[AC_OK] = loop->ended,
                            .deadlines_fired = loop->clock.deadlines_fired,
                            .pool_bytes = ac__pool_bytes(&loop->pool),
                            .late_us = loop->clock.late_ticks * AC__US_PER_TICK,
                            .most_late_us = loop->clock.most_late_ticks * AC__US_PER_TICK};
  for (int status = AC_ERROR; status <= AC_TIMEOUT; status++) {
    counters.ended[status] = loop->ended_as[status];
    counters.ended[AC_OK] -= loop->ended_as[status];
  }
  return counters;
}
