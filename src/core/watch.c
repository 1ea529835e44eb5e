/* Looking at a task's outcome, and waiting for its end, without being its awaiter. */
#include "watch.h"

#include "task.h"

typedef struct {
  ac_task_t task;
  ac_task_t *watched;
} watcher_t;

static ac_task_t *watcher_at(const ac__link_t *link) {
  return AC__CONTAINER(link, ac_task_t, watch);
}

static ac_task_t *watched_by(const ac_task_t *watcher) {
  return ((const watcher_t *)watcher)->watched;
}

static ac_task_t *start_watching(ac_task_t *watcher) {
  ac__chain_push(&watched_by(watcher)->watchers, &watcher->watch);
  return NULL;
}

static void wake_watcher(ac_loop_t *loop, ac_task_t *watcher) {
  if (watcher->flags & AC__QUEUED) return;
  ac__chain_remove(&watcher->watch);
  ac__enqueue(loop, watcher);
}

void ac__wake_watchers(ac_loop_t *loop, ac_task_t *task) {
  ac__link_t *oldest_first = NULL;
  ac__chain_pour(&task->watchers, &oldest_first);
  for (ac__link_t *link = oldest_first; link; link = link->next) {
    ac__enqueue(loop, watcher_at(link));
  }
}

static ac_task_t *stop_watching(ac_task_t *watcher) {
  ac__set_state(watcher, AC__DONE); /* letting go may run a drop that cancels it */
  ac_unref(watched_by(watcher));
  return watcher;
}

/* ---- ac_outcome and ac_watch ---- */

/* Opens the envelope and lends the slots, once. A share has been through that. */
static void open_result(ac_loop_t *loop, ac_result_t *result) {
  if (result->drop && result->drop != ac__shared) ac__show(loop, NULL, result);
}

/* The ticket of the loan stays in the task's result, until that is recalled. */
ac_result_t ac_outcome(ac_task_t *task) {
  if (!ac_ended(task)) return ac_error(UV_EAGAIN);
  ac_loop_t *loop = ac__loop_of(task);
  ac_result_t *kept = &task->result;
  if (kept->drop && kept->loan & 1) {
    if (!ac__loan_at(loop, ac__loan_of(loop, kept))->drop) ac__recall(loop, kept);
  } else {
    open_result(loop, kept);
    bool lends = kept->drop && !(task->flags & AC__CLAIMED);
    if (lends && !ac__lend(loop, &(ac__loans_t){0}, kept)) return ac_error(UV_ENOMEM);
  }
  return task->flags & AC__CLAIMED ? ac__without_value(kept) : *kept;
}

static void share_outcome(ac_loop_t *loop, ac_task_t *watched, ac_result_t *result) {
  bool unseen = ac__is_sealed(&watched->result);
  open_result(loop, &watched->result);
  *result = watched->flags & AC__CLAIMED ? ac__without_value(&watched->result) : watched->result;
  if (watched->result.drop && !(watched->flags & AC__CLAIMED)) {
    bool shared = ac__make_shared(loop, &watched->result);
    *result =
        shared ? ac__with_share(*result, ac__share_of(&watched->result)) : ac_error(UV_ENOMEM);
    unseen |= !shared;
  }
  if (unseen) ac__seal(watched, result);
}

static ac_task_t *wake_watch(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac_task_t *watched = watched_by(task);
  ac__set_state(task, AC__DONE); /* with no memory, showing runs drops */
  if (!ac_ended(watched)) return stop_watching(ac__end_with(task, result, ac_cancelled()));
  ac__recall(loop, &watched->result);
  if (watched->refs == 1) {
    *result = watched->result; /* nobody is left to share it with */
    ac__disown(&watched->result);
  } else {
    share_outcome(loop, watched, result);
  }
  return stop_watching(task);
}

static ac_task_t *start_watch(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (task->flags & AC__CANCEL) return stop_watching(ac__end_with(task, result, ac_cancelled()));
  return ac_ended(watched_by(task)) ? wake_watch(loop, task, result) : start_watching(task);
}

ac_task_t *ac_watch(ac_task_t *task) {
  static const ac__kind_t kind = {
      .name = "watch", .start = start_watch, .wake = wake_watch, .interrupt = wake_watcher};
  ac_loop_t *loop = ac__require_task(task);
  watcher_t *watcher = (watcher_t *)ac__new_task(loop, &kind, sizeof *watcher, 0);
  if (!watcher) return ac__no_memory(loop);
  watcher->watched = ac_ref(task);
  return &watcher->task;
}

/* ---- Watchers that cannot be interrupted, since a cleanup may be waiting behind them ---- */

enum { STANDS_IN = AC__PHASE };

static ac_task_t *outlast(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop;
  /* Also on waking: a group that had ended may have taken a late child. */
  if (!ac_ended(watched_by(task)) && !ac__would_deadlock(task, watched_by(task))) {
    return start_watching(task);
  }
  *result = ac_ok(0);
  if (task->flags & STANDS_IN) ac__fail_with(task, result, UV_EBUSY);
  return stop_watching(task);
}

static const char *describe_outlast(const ac_task_t *task) {
  return task->flags & STANDS_IN ? "second awaiter" : "wait for the end";
}

static const ac__kind_t outlast_kind = {
    .start = outlast, .wake = outlast, .describe = describe_outlast};

ac_task_t *ac__outlast(ac_task_t *task) {
  watcher_t *watcher =
      (watcher_t *)ac__new_vital_task(ac__loop_of(task), &outlast_kind, sizeof *watcher, 0);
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
    for (const ac__link_t *link = task->watchers; link; link = link->next) {
      const ac_task_t *watcher = watcher_at(link);
      if (watcher->kind == &outlast_kind && waits_for(waiter, watcher)) return true;
    }
    if (ac_ended(below)) return false;
    if (below->kind == &outlast_kind) continue; /* only the climb can tell */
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
