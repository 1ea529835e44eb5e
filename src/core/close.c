/* Closing a loop: first its tasks end, then its resources close, then its own handles. */
#include "driver.h"
#include "memory.h"
#include "roots.h"
#include "task.h"

static void cancel_root(ac_task_t *root, void *only_new) {
  if (!*(bool *)only_new || ac__state(root) == AC__NEW) ac_cancel_because(root, AC_REASON_CLOSING);
}

static void cancel_roots(ac_loop_t *loop, bool only_new) {
  loop->closing.made_at_last_sweep = loop->made;
  loop->closing.ended_at_next_sweep = loop->ended + (loop->made - loop->ended) / 2;
  ac__visit_roots(loop, cancel_root, &only_new);
}

static bool is_quiet(const ac_loop_t *loop) {
  return loop->made == loop->ended && !loop->closing.holds && !ac__has_ready(loop) &&
         !loop->before_poll;
}

static void finish_closing(ac_loop_t *loop) {
  loop->state = AC__CLOSED;
  loop->options.report = NULL;
  ac__flush_reports(loop);
  if (loop->closing.closed) loop->closing.closed(loop->closing.data);
  ac_unref(loop->no_memory);
  ac__free_locals(loop);
  ac__pool_close(&loop->pool);
}

static void on_handle_closed(uv_handle_t *handle) {
  ac_loop_t *loop = handle->data;
  handle->data = NULL;
  if (--loop->closing.handles_closing) return;
  if (is_quiet(loop)) {
    finish_closing(loop);
    return;
  }
  /* A close callback of the program's made more work in the meantime. */
  for (int i = 0; i < AC__HANDLES; i++) ac__open_handle(loop, i);
  loop->state = AC__CLOSING;
  ac__wake_loop(loop);
}

static void go_on_closing(ac_loop_t *loop) {
  ac__closing_t *closing = &loop->closing;
  if (loop->made != loop->ended) {
    /* A task that is made now and never started is found by a sweep of the whole pool. So that many
     * slow cleanups are not quadratic, that waits until half of the tasks have ended. */
    if (loop->made != closing->made_at_last_sweep && loop->ended >= closing->ended_at_next_sweep) {
      cancel_roots(loop, true);
    }
    return;
  }
  ac__run_hooks(&closing->resources);
  if (loop->made != loop->ended) cancel_roots(loop, true);
  if (!is_quiet(loop)) return;
  loop->state = AC__CLOSING_HANDLES;
  for (int i = 0; i < AC__HANDLES; i++) {
    uv_handle_t *handle = ac__handle(loop, i);
    if (uv_is_closing(handle)) continue;
    handle->data = loop;
    closing->handles_closing++;
    uv_close(handle, on_handle_closed);
  }
}

/* ---- Programs often end by closing every handle with uv_walk, ours among them, just before or
 * after ac_loop_close. The callback of a handle that is closing already still comes, so a sentinel
 * is closed. If that finds ours closing, it waits for the next iteration: by then libuv is done
 * with them, in whatever order it took them, and they can be opened anew. ---- */

static void on_sentinel_closed(uv_handle_t *sentinel);

static void reopen_handles(uv_idle_t *sentinel) {
  ac_loop_t *loop = AC__CONTAINER(sentinel, ac_loop_t, closing.sentinel);
  for (int i = 0; i < AC__HANDLES; i++) {
    if (loop->closing.closed_by_program & 1U << i) ac__open_handle(loop, i);
  }
  if (loop->closing.reopen_mailbox) loop->closing.reopen_mailbox(loop);
  uv_close((uv_handle_t *)sentinel, on_sentinel_closed);
}

static void on_sentinel_closed(uv_handle_t *sentinel) {
  ac_loop_t *loop = AC__CONTAINER(sentinel, ac_loop_t, closing.sentinel);
  loop->closing.closed_by_program = 0;
  for (int i = 0; i < AC__HANDLES; i++) {
    if (uv_is_closing(ac__handle(loop, i))) loop->closing.closed_by_program |= 1U << i;
  }
  if (loop->closing.closed_by_program) {
    uv_idle_init(loop->uv, &loop->closing.sentinel);
    uv_idle_start(&loop->closing.sentinel, reopen_handles);
    return;
  }
  loop->closing.holds--;
  loop->awake = false;
  ac__wake_loop(loop);
}

void ac_loop_close(ac_loop_t *loop, ac_cleanup_cb closed, void *data) {
  ac__require_loop(loop);
  ac__check_thread(loop, "ac_loop_close");
  if (loop->state != AC__OPEN) {
    ac__report_misuse(loop, "loop", "ac_loop_close was called twice");
    return;
  }
  loop->state = AC__CLOSING;
  loop->closing.closed = closed;
  loop->closing.data = data;
  loop->after_batch = go_on_closing;
  loop->closing.holds++;
  uv_idle_init(loop->uv, &loop->closing.sentinel);
  uv_close((uv_handle_t *)&loop->closing.sentinel, on_sentinel_closed);
  loop->awake = true; /* the sentinel will wake it */
  cancel_roots(loop, false);
}
