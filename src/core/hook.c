/* The hooks that a loop keeps: resources that its closing waits for, and calls before a poll.
 * A hook's `remove` says whose it is. */
#include <asynccancel/adapter.h>

#include "queue.h"
#include "report.h"

bool ac_hook_remove(ac_hook_t *hook) {
  return hook && hook->link.prev && hook->remove(hook);
}

static bool refuse_removal(ac_hook_t *hook) {
  ac__report_misuse(hook->owner, "ac_hook_remove",
                    "that hook is from ac_resource_opened: use ac_resource_closed");
  return false;
}

void ac_resource_opened(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb close, void *data) {
  ac__require_loop(loop);
  if (!hook || !close) ac__fatal("NULL was passed to ", __func__);
  *hook = (ac_hook_t){.owner = loop, .cleanup = close, .data = data, .remove = refuse_removal};
  ac__chain_push(&loop->closing.resources, &hook->link);
  loop->closing.holds++;
  if (loop->state != AC__OPEN) ac__wake_loop(loop);
}

void ac_resource_closed(ac_hook_t *hook) {
  if (!hook || !hook->owner) return;
  if (hook->remove != refuse_removal) {
    ac__fatal("a hook that is not from ac_resource_opened was passed to ", __func__);
  }
  ac_loop_t *loop = hook->owner;
  if (hook->link.prev) ac__chain_remove(&hook->link);
  hook->owner = NULL;
  loop->closing.holds--;
  if (loop->state != AC__OPEN) ac__wake_loop(loop);
}

static bool unlink_hook(ac_hook_t *hook) {
  ac__chain_remove(&hook->link);
  return true;
}

void ac_before_poll(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb callback, void *data) {
  ac__require_loop(loop);
  if (!hook || !callback) ac__fatal("NULL was passed to ", __func__);
  if (loop->state == AC__CLOSED) ac__fatal("a loop that has closed was passed to ", __func__);
  *hook = (ac_hook_t){.owner = loop, .cleanup = callback, .data = data, .remove = unlink_hook};
  ac__chain_push(&loop->before_poll, &hook->link);
  if (!loop->awake) ac__wake_loop(loop);
}
