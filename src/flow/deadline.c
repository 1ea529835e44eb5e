/* Sleeps and deadlines. Until one starts, its `timer.when` is its duration, or its instant. */
#include <asynccancel/deadline.h>
#include <math.h>

#include "core/clock.h"
#include "core/promise.h"
#include "core/task.h"
#include "landmark.h"

static ac_task_t *start_sleep(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (AC__UNLIKELY(task->flags & AC__CANCEL)) return ac__end_with(task, result, ac_cancelled());
  ac__arm(loop, task, task->timer.when);
  return NULL;
}

static void expire_sleep(ac_loop_t *loop, ac_task_t *task) {
  ac__end_from_loop(loop, task, ac_ok(0));
}

static const ac__kind_t sleep_kind = {
    .name = "sleep", .start = start_sleep, .expire = expire_sleep};

static AC__INLINE ac_task_t *new_sleep(ac_loop_t *loop, const ac__kind_t *kind, uint64_t when) {
  ac_task_t *task = ac__new_task(loop, kind, sizeof(ac__leaf_t), AC__CAN_DEFER);
  if (AC__UNLIKELY(!task)) return ac__no_memory(loop);
  task->timer.when = when;
  return task;
}

ac_task_t *ac_sleep(ac_loop_t *loop, double seconds) {
  if (isunordered(seconds, seconds)) return ac_ready(loop, ac_error(UV_EINVAL));
  return new_sleep(loop, &sleep_kind, ac__ticks_of_seconds(seconds));
}

ac_task_t *ac_sleep_ms(ac_loop_t *loop, int64_t ms) {
  return new_sleep(loop, &sleep_kind, ac__ticks_of_ms(ms));
}

static ac_task_t *start_sleep_until(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  task->timer.when = ac__ticks_until(loop, (int64_t)task->timer.when);
  return start_sleep(loop, task, result);
}

ac_task_t *ac_sleep_until(ac_loop_t *loop, int64_t time_ms) {
  static const ac__kind_t kind = {
      .name = "sleep", .start = start_sleep_until, .expire = expire_sleep};
  return new_sleep(loop, &kind, (uint64_t)time_ms);
}

/* ---- Deadlines ---- */

enum { EXPIRED = AC__PHASE };

static void expire_deadline(ac_loop_t *loop, ac_task_t *task) {
  loop->clock.deadlines_fired++;
  ac__set_flags(task, EXPIRED);
  ac__request(loop, task->child, AC_REASON_DEADLINE);
}

static ac_task_t *resume_deadline(ac_loop_t *loop, ac_task_t *task, ac_task_t *child,
                                  ac_result_t *result) {
  (void)loop, (void)child;
  if (task->flags & EXPIRED && result->status == AC_CANCELLED && !(task->flags & AC__CANCEL)) {
    result->status = AC_TIMEOUT;
    result->error = UV_ETIMEDOUT;
  }
  return task;
}

static bool passes_on(const ac_task_t *task, ac_status_t status) {
  (void)task;
  return status != AC_CANCELLED;
}

static uint64_t deadline_of(const ac_task_t *task) {
  return task->flags & EXPIRED ? 0 : ac__timer_deadline(task);
}

static const ac__kind_t deadline_kind = {.name = "wait_for",
                                         .resume = resume_deadline,
                                         .only_sets_timer = true,
                                         .expire = expire_deadline,
                                         .passes_on = passes_on,
                                         .deadline = deadline_of};

static AC__INLINE ac_task_t *new_deadline(ac_task_t *task, const ac__kind_t *kind, uint64_t when) {
  ac_task_t *deadline = ac__wrap(task, kind, sizeof *deadline);
  if (AC__UNLIKELY(!deadline)) return ac__refuse(task, AC__NO_MEMORY);
  deadline->timer.when = when;
  return deadline;
}

ac_task_t *ac_wait_for(ac_task_t *task, double seconds) {
  if (isunordered(seconds, seconds)) return ac__refuse(task, AC__INVALID);
  return new_deadline(task, &deadline_kind, ac__ticks_of_seconds(seconds));
}

ac_task_t *ac_wait_for_ms(ac_task_t *task, int64_t ms) {
  return new_deadline(task, &deadline_kind, ac__ticks_of_ms(ms));
}

static ac_task_t *start_wait_until(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)result;
  ac__arm(loop, task, ac__ticks_until(loop, (int64_t)task->timer.when));
  return task->child;
}

ac_task_t *ac_wait_until(ac_task_t *task, int64_t time_ms) {
  static const ac__kind_t kind = {.name = "wait_until",
                                  .start = start_wait_until,
                                  .only_sets_timer = true,
                                  .resume = resume_deadline,
                                  .expire = expire_deadline,
                                  .passes_on = passes_on,
                                  .deadline = deadline_of};
  return new_deadline(task, &kind, (uint64_t)time_ms);
}

int64_t ac_time_left_ms(const ac_task_t *task) {
  ac_loop_t *loop = ac__require_task(task);
  ac__stamp_timers(loop);
  uint64_t nearest = AC__NEVER;
  for (const ac_task_t *at = task; at && !ac_ended(at); at = at->awaiter) {
    if (at->flags & AC__SHIELDED) break;
    uint64_t deadline =
        at->kind->deadline && ac__state(at) != AC__DONE ? at->kind->deadline(at) : AC__NEVER;
    if (deadline < nearest) nearest = deadline;
  }
  return ac__ms_until(loop, nearest);
}

/* ---- Idle deadlines ---- */

/* How long ago the promises inside `root` last made progress that they did not tell of. */
static uint64_t quiet_ticks(const ac_task_t *root) {
  int64_t least = AC_FOREVER;
  for (const ac_task_t *task = root; task;) {
    bool is_cancelled = task->flags & AC__COVERED;
    if (!is_cancelled && task->kind == &ac__promise_kind && ac__state(task) == AC__RUNNING &&
        ac__is_open_promise(task) && task->quiet_ms) {
      int64_t quiet = task->quiet_ms(((const ac__promise_t *)task)->data);
      if (quiet < least) least = quiet;
    }
    task = ac__next_in_tree(root, task, !is_cancelled);
  }
  return ac__ticks_of_ms(least);
}

static void expire_idle(ac_loop_t *loop, ac_task_t *task) {
  uint64_t quiet = quiet_ticks(task);
  if (quiet < task->idle_ticks) {
    ac__arm(loop, task, task->idle_ticks - quiet);
  } else {
    expire_deadline(loop, task);
  }
}

static const ac__kind_t idle_kind = {.name = "wait_for_idle",
                                     .resume = resume_deadline,
                                     .expire = expire_idle,
                                     .only_sets_timer = true,
                                     .is_landmark = true,
                                     .passes_on = passes_on};

ac_task_t *ac_wait_for_idle_ms(ac_task_t *task, int64_t ms) {
  ac_task_t *idle = ac__wrap(task, &idle_kind, sizeof *idle);
  if (!idle) return ac__refuse(task, AC__NO_MEMORY);
  idle->timer.when = idle->idle_ticks = ac__ticks_of_ms(ms);
  ac__loop_of(idle)->clock.has_idle_deadlines = true;
  return idle;
}

static AC__NOINLINE void restart_idle_deadlines(ac_loop_t *loop, ac_task_t *task) {
  for (; task; task = task->awaiter) {
    task = ac__nearest_landmark(task);
    if (!(task->flags & AC__ARMED) || task->kind != &idle_kind) continue;
    ac__disarm(loop, task);
    ac__arm(loop, task, task->idle_ticks);
    if (!loop->awake) ac__wake_loop(loop);
  }
}

void ac_progress(ac_task_t *task) {
  if (task && ac__loop_of(task)->clock.has_idle_deadlines) {
    restart_idle_deadlines(ac__loop_of(task), task);
  }
}
