/* A node has no room for a list that is so rarely needed. So the first watcher points the node's
 * `kind` at a copy, inside an audience that holds the list. */
#include "watch.h"

#include "task.h"

typedef struct {
  ac__block_t block;
  ac__kind_t kind;
  const ac__kind_t *own_kind;
  ac__ring_t watchers;
} audience_t;

typedef struct {
  ac_task_t task; /* `timer.link` is its place in the audience, until it is queued */
  ac_task_t *watched;
} watcher_t;

static audience_t *audience_of(const ac_task_t *task) {
  return AC__CONTAINER(task->kind, audience_t, kind);
}

static ac_task_t *watcher_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac_task_t, timer.link);
}

static ac_task_t *watched_by(const ac_task_t *watcher) {
  return ((const watcher_t *)watcher)->watched;
}

static bool join_audience(ac_loop_t *loop, ac_task_t *watcher, bool vital) {
  ac_task_t *watched = watched_by(watcher);
  if (!(watched->flags & AC__WATCHED)) {
    audience_t *audience = ac__pool_take(&loop->pool, sizeof *audience);
    if (!audience && !vital) return false;
    if (!audience) audience = ac__take_reserve(loop, sizeof *audience);
    audience->kind = *watched->kind;
    audience->own_kind = watched->kind;
    ac__ring_init(&audience->watchers);
    watched->kind = &audience->kind;
    ac__set_flags(watched, AC__WATCHED);
  }
  ac__ring_append(&audience_of(watched)->watchers, &watcher->timer.link);
  return true;
}

static void leave_audience(ac_loop_t *loop, ac_task_t *watcher) {
  if (watcher->flags & AC__QUEUED) return;
  ac__ring_remove(&watcher->timer.link);
  ac__enqueue(loop, watcher);
}

void ac__wake_watchers(ac_loop_t *loop, ac_task_t *task) {
  audience_t *audience = audience_of(task);
  while (!ac__ring_empty(&audience->watchers)) {
    leave_audience(loop, watcher_at(audience->watchers.next));
  }
  task->kind = audience->own_kind;
  ac__clear_flags(task, AC__WATCHED);
  ac__pool_give(&loop->pool, &audience->block);
}

/* ---- ac_outcome and ac_watch ---- */

ac_result_t ac_outcome(ac_task_t *task) {
  if (!ac_ended(task)) return ac_error(UV_EAGAIN);
  ac__unseal(&task->result);
  ac_result_t lent = task->result;
  if (lent.drop && task->flags & AC__CLAIMED) lent.num = 0;
  lent.drop = NULL;
  return lent;
}

/* Letting go runs drops, and a cancel from one of them must not find the watcher waiting. */
static ac_task_t *stop_watching(ac_task_t *watcher) {
  ac__set_flags(watcher, AC__QUEUED);
  ac_unref(watched_by(watcher));
  ac__clear_flags(watcher, AC__QUEUED);
  return watcher;
}

static ac_task_t *wake_watch(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop;
  ac_task_t *watched = watched_by(task);
  if (!ac_ended(watched)) {
    *result = ac_cancelled();
  } else if (watched->refs == 1) {
    *result = ac_move(&watched->result); /* nobody is left to lend it */
  } else {
    bool unseen = watched->result.drop == ac__drop_sealed;
    *result = ac_outcome(watched);
    if (unseen) ac__seal(watched, result);
  }
  return stop_watching(task);
}

static ac_task_t *start_watch(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (task->flags & AC__CANCEL) return stop_watching(ac__end_with(task, result, ac_cancelled()));
  if (ac_ended(watched_by(task))) return wake_watch(loop, task, result);
  if (join_audience(loop, task, false)) return NULL;
  return stop_watching(ac__fail_with(task, result, UV_ENOMEM));
}

ac_task_t *ac_watch(ac_task_t *task) {
  static const ac__kind_t kind = {
      .name = "watch", .start = start_watch, .wake = wake_watch, .interrupt = leave_audience};
  ac_loop_t *loop = ac__require_task(task);
  watcher_t *watcher = (watcher_t *)ac__new_task(loop, &kind, sizeof *watcher, 0);
  if (!watcher) return ac__no_memory(loop);
  watcher->watched = ac_ref(task);
  return &watcher->task;
}

/* ---- Watchers that cannot be interrupted, since a cleanup may be waiting behind them ---- */

enum { STANDS_IN = AC__PHASE };

static ac_task_t *outlast(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  /* Also on waking: a group that had ended may have taken a late child. */
  if (!ac_ended(watched_by(task)) && !ac__would_deadlock(task, watched_by(task))) {
    join_audience(loop, task, true);
    return NULL;
  }
  *result = ac_ok(0);
  if (task->flags & STANDS_IN) ac__fail_with(task, result, UV_EBUSY);
  return stop_watching(task);
}

static const char *describe_outlast(const ac_task_t *task) {
  return task->flags & STANDS_IN ? "second awaiter" : "wait for the end";
}

ac_task_t *ac__outlast(ac_task_t *task) {
  static const ac__kind_t kind = {.start = outlast, .wake = outlast, .describe = describe_outlast};
  watcher_t *watcher =
      (watcher_t *)ac__new_vital_task(ac__loop_of(task), &kind, sizeof *watcher, 0);
  ac__clear_flags(&watcher->task, AC__NO_MEMORY); /* it has nothing to give up */
  watcher->watched = task;
  return &watcher->task;
}

ac_task_t *ac__stand_in(ac_task_t *task) {
  if (task == ac__loop_of(task)->no_memory) return task;
  ac_task_t *stand_in = ac__outlast(task);
  ac__set_flags(stand_in, STANDS_IN);
  return stand_in;
}

/* It recurses once for each second awaiter on the way, and a correct program has none. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool waits_for(const ac_task_t *waiter, const ac_task_t *task) {
  /* Walking the tree of `waiter` in step stops the climb early, so a deep tree is not quadratic. */
  for (const ac_task_t *below = waiter; task; task = task->awaiter) {
    if (task == waiter) return true;
    if (task->flags & AC__WATCHED) {
      const ac__ring_t *ring = &audience_of(task)->watchers;
      for (const ac__ring_t *link = ring->next; link != ring; link = link->next) {
        const ac_task_t *watcher = watcher_at(link);
        if (!watcher->kind->interrupt && waits_for(waiter, watcher)) return true;
      }
    }
    if (ac_ended(below)) return false;
    if (below->kind->start == outlast) continue; /* only the climb can tell */
    below = ac__next_in_tree(waiter, below, true);
    if (!below) return false;
  }
  return false;
}

bool ac__would_deadlock(const ac_task_t *parent, const ac_task_t *child) {
  if (!waits_for(child, parent)) return false;
  ac_report(parent, AC_REPORT_DEADLOCK, "deadlock: it awaits a task that waits for it");
  return true;
}
