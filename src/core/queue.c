/* Keeping the uv loop awake while there is work, and the work that is due before it polls. */
#include "queue.h"

#include "report.h"

void ac__run_before_poll(ac_loop_t *loop) {
  ac__link_t *due = NULL;
  ac__chain_pour(&loop->before_poll, &due);
  ac__run_hooks(&due);
}

/* For the hooks that were added between batches, as from a timer of the program's. */
static void on_idle(uv_idle_t *idle) {
  ac_loop_t *loop = AC__CONTAINER(idle, ac_loop_t, no_sleep);
  if (loop->before_poll && !loop->in_batch) ac__run_before_poll(loop);
}

void ac__wake_loop(ac_loop_t *loop) {
  if (loop->awake || loop->state >= AC__CLOSING_HANDLES) return;
  if (uv_is_closing((uv_handle_t *)&loop->no_sleep)) {
    if (loop->reports.told_of_closed_handles) return;
    loop->reports.told_of_closed_handles = true;
    ac__report_misuse(loop, "loop",
                      "the program closed the library's handles, so no task can run until "
                      "ac_loop_close is called and the uv loop runs again");
    return;
  }
  loop->awake = true;
  uv_idle_start(&loop->no_sleep, on_idle);
}
