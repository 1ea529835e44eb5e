/* Closing a loop: first its tasks end, then its resources close, then its own handles. */
#include <asynccancel/promise.h>

#include "driver.h"
#include "task.h"

static void cancel_roots(ac_loop_t *loop, bool only_new) {
  loop->made_at_last_sweep = loop->made;
  loop->ended_at_next_sweep = loop->ended + (loop->made - loop->ended) / 2;
  for (ac__block_t *block = NULL; (block = ac__pool_next_live(&loop->pool, block));) {
    ac_task_t *task = (ac_task_t *)block;
    if (task->awaiter || (only_new && ac__state(task) != AC__NEW)) continue;
    ac_cancel_because(task, AC_REASON_CLOSING);
  }
}

void ac_resource_opened(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb close, void *data) {
  ac__require_loop(loop);
  *hook = (ac_hook_t){.owner = loop, .cleanup = close, .data = data};
  ac_link_push(&loop->resources, &hook->link);
  loop->holds++;
  if (loop->state != AC__OPEN) ac__wake_loop(loop);
}

void ac_resource_closed(ac_hook_t *hook) {
  ac_loop_t *loop = hook->owner;
  if (!loop) return;
  if (hook->link.prev) ac_link_remove(&hook->link);
  hook->owner = NULL;
  loop->holds--;
  if (loop->state != AC__OPEN) ac__wake_loop(loop);
}

static bool is_quiet(const ac_loop_t *loop) {
  return loop->made == loop->ended && !loop->holds && !loop->ready.first;
}

static void finish_closing(ac_loop_t *loop) {
  loop->state = AC__CLOSED;
  loop->options.report = NULL;
  ac__flush_reports(loop);
  if (loop->closed) loop->closed(loop->closed_data);
  ac_unref(loop->no_memory);
  ac_token_unref(loop->cancelled_token);
  ac__pool_close(&loop->pool);
}

static void on_handle_closed(uv_handle_t *handle) {
  ac_loop_t *loop = handle->data;
  handle->data = NULL;
  if (--loop->handles_closing) return;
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
  if (loop->made != loop->ended) {
    /* A task that is made now and never started is found by a sweep of the whole pool. So that many
     * slow cleanups are not quadratic, that waits until half of the tasks have ended. */
    if (loop->made != loop->made_at_last_sweep && loop->ended >= loop->ended_at_next_sweep) {
      cancel_roots(loop, true);
    }
    return;
  }
  while (loop->resources) {
    ac_hook_t *hook = AC__CONTAINER(loop->resources, ac_hook_t, link);
    assert(hook->link.prev);
    ac_link_remove(&hook->link);
    hook->cleanup(hook->data);
  }
  if (loop->made != loop->ended) cancel_roots(loop, true);
  if (!is_quiet(loop)) return;
  loop->state = AC__CLOSING_HANDLES;
  for (int i = 0; i < AC__HANDLES; i++) {
    uv_handle_t *handle = ac__handle(loop, i);
    if (uv_is_closing(handle)) continue;
    handle->data = loop;
    loop->handles_closing++;
    uv_close(handle, on_handle_closed);
  }
}

/* Programs often end by closing every handle with uv_walk, ours among them, just before or after
 * ac_loop_close. The callback of a handle that is closing already still comes. So a sentinel is
 * closed, and if it finds ours closing, closed again: by then they can be opened anew. */
static void on_sentinel_closed(uv_handle_t *sentinel);

static void close_sentinel(ac_loop_t *loop) {
  uv_idle_init(loop->uv, &loop->sentinel);
  uv_close((uv_handle_t *)&loop->sentinel, on_sentinel_closed);
}

static void on_sentinel_closed(uv_handle_t *sentinel) {
  ac_loop_t *loop = AC__CONTAINER(sentinel, ac_loop_t, sentinel);
  unsigned closed_before = loop->closed_by_program;
  loop->closed_by_program = 0;
  for (int i = 0; i < AC__HANDLES; i++) {
    if (closed_before & 1U << i) {
      ac__open_handle(loop, i);
    } else if (uv_is_closing(ac__handle(loop, i))) {
      loop->closed_by_program |= 1U << i;
    }
  }
  if (loop->closed_by_program) {
    close_sentinel(loop);
    return;
  }
  loop->holds--;
  loop->awake = false;
  ac__wake_loop(loop);
}

void ac_loop_close(ac_loop_t *loop, ac_cleanup_cb closed, void *data) {
  ac__require_loop(loop);
  ac__check_thread(loop, "ac_loop_close");
  if (loop->state != AC__OPEN) {
    ac__report(loop, &(ac_report_t){AC_REPORT_MISUSE, 0, "loop", "ac_loop_close was called twice"});
    return;
  }
  loop->state = AC__CLOSING;
  loop->closed = closed;
  loop->closed_data = data;
  loop->after_turn = go_on_closing;
  loop->holds++;
  close_sentinel(loop);
  loop->awake = true; /* the sentinel will wake it */
  cancel_roots(loop, false);
}
