/* Handles to tasks, and the tasks that need nothing but the ready queue. */
#include "task.h"

#include <string.h>

#include "watch.h"

ac_task_t *ac__await_child(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop, (void)result;
  return task->child;
}

ac_task_t *ac__pass_on(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result) {
  (void)loop, (void)child, (void)result;
  return task;
}

/* ---- Failing to make a task ---- */

void *ac__take_reserve(ac_loop_t *loop, size_t size) {
  void *block = ac__pool_reserve(&loop->pool, size);
  if (!block) ac__fatal("out of memory, with no reserve left to keep a cleanup from running early");
  return block;
}

ac_task_t *ac__no_memory(ac_loop_t *loop) {
  /* One shared task cannot know whether each of its holders saw the error. */
  ac__report(loop, &(ac_report_t){AC_REPORT_ERROR, UV_ENOMEM, "a new task", "out of memory"});
  return ac_ref(loop->no_memory);
}

void ac__fail_as_refused(ac_task_t *task, ac_result_t *result, unsigned why) {
  int error = why & AC__INVALID ? UV_EINVAL : UV_ENOMEM;
  if (result->status == AC_ERROR && result->error == error) return; /* one cause, one error */
  ac_result_clear(result);
  ac__fail_with(task, result, error);
}

ac_task_t *ac__refuse(ac_task_t *task, unsigned why) {
  ac_loop_t *loop = ac__require_task(task);
  if (task->flags & AC__CLAIMED) task = ac__stand_in(task);
  if (ac_cancel(task)) {
    ac__set_flags(task, why);
    return task;
  }
  if (task->refs == 1) {
    ac__fail_as_refused(task, &task->result, why);
    return task;
  }
  if (task == loop->no_memory) return task;
  ac_unref(task); /* its outcome stays with its other holders */
  return ac_ready(loop, ac_error(why == AC__INVALID ? UV_EINVAL : UV_ENOMEM));
}

ac_task_t *ac__refuse_cycle(ac_task_t *parent, ac_task_t *child) {
  if (!ac__would_deadlock(parent, child)) return child;
  ac_unref(child);
  return ac_ready(ac__loop_of(parent), ac_error(UV_EBUSY));
}

/* ---- Ready and yield ---- */

static ac_task_t *start_ready(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop;
  ac__copy_result(result, &task->result);
  if (AC__UNLIKELY(result->status == AC_ERROR)) ac__seal(task, result);
  if (AC__LIKELY(!(task->flags & AC__SKIP))) return task;
  ac__set_state(task, AC__DONE); /* the drop may look at it */
  ac__discard(result);
  return ac__end_with(task, result, ac_cancelled());
}

const ac__kind_t ac__ready_kind = {.name = "returned", .start = start_ready};

static AC__COLD ac_task_t *ready_without_memory(ac_loop_t *loop, ac_result_t result) {
  ac_task_t *task = result.drop ? ac__pool_reserve(&loop->pool, sizeof *task) : NULL;
  if (!task) {
    ac__discard(&result);
    return ac__no_memory(loop);
  }
  ac__init_task(loop, task, &ac__ready_kind, AC__NO_MEMORY)->result = result;
  return ac__finish_vital(task);
}

extern inline ac_task_t *ac_ready(ac_loop_t *loop, ac_result_t result);

ac_task_t *ac_ready_fields(ac_loop_t *loop, ac_status_t status, int error, int64_t value,
                           ac_cleanup_cb drop) {
  ac_task_t *task = ac__new_task(loop, &ac__ready_kind, sizeof *task, 0);
  if (AC__UNLIKELY(!task)) {
    return ready_without_memory(loop, (ac_result_t){status, error, {value}, drop});
  }
  task->result = (ac_result_t){status, error, {value}, drop};
  return task;
}

static ac_task_t *wake_yield(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  (void)loop;
  return ac__end_with(task, result, task->flags & AC__CANCEL ? ac_cancelled() : ac_ok(0));
}

static ac_task_t *start_yield(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  if (AC__UNLIKELY(task->flags & AC__CANCEL)) return ac__end_with(task, result, ac_cancelled());
  ac__queue_push(&loop->yielding, task);
  return NULL;
}

ac_task_t *ac_yield(ac_loop_t *loop) {
  static const ac__kind_t kind = {.name = "yield", .start = start_yield, .wake = wake_yield};
  ac_task_t *task = ac__new_task(loop, &kind, sizeof(ac__leaf_t), AC__CAN_DEFER);
  return AC__LIKELY(task) ? task : ac__no_memory(loop);
}

/* ---- Names ---- */

static ac_task_t *resume_named(ac_loop_t *loop, ac_task_t *task, ac_task_t *child,
                               ac_result_t *result) {
  loop->names--;
  return ac__pass_on(loop, task, child, result);
}

ac_task_t *ac_named(ac_task_t *task, const char *name) {
  static const ac__kind_t kind = {.resume = resume_named, .describe = ac__name_of_named};
  if (!name) return ac__refuse(task, AC__INVALID);
  size_t size = strlen(name) + 1;
  ac__named_t *named = (ac__named_t *)ac__wrap(task, &kind, sizeof *named + size);
  if (!named) return ac__refuse(task, AC__NO_MEMORY);
  memcpy(named->name, name, size);
  ac__loop_of(&named->task)->names++;
  return &named->task;
}

/* ---- Handles ---- */

static void enqueue_start(ac_loop_t *loop, ac_task_t *task) {
  ac__set_state(task, AC__SPAWNED);
  ac__enqueue(loop, task);
}

ac_task_t *ac_spawn(ac_task_t *task) {
  ac_loop_t *loop = ac__require_task(task);
  if (AC__UNLIKELY(ac__state(task) != AC__NEW)) return task;
  ac__check_thread(loop, "ac_spawn");
  if (AC__UNLIKELY(loop->state != AC__OPEN) && !task->awaiter && !(task->flags & AC__SKIP)) {
    ac__request(loop, task, AC_REASON_CLOSING);
  }
  for (ac_task_t *t = task; t && !(t->flags & AC__STARTED_INSIDE); t = t->awaiter) {
    ac__set_flags(t, AC__STARTED_INSIDE);
  }
  enqueue_start(loop, task);
  return task;
}

void ac__launch(ac_loop_t *loop, ac_task_t *wrapper) {
  ac_task_t *child = wrapper->child;
  ac__set_state(wrapper, AC__RUNNING);
  if (ac__state(child) == AC__ENDED) {
    ac__enqueue(loop, wrapper);
    return;
  }
  ac__set_flags(child, AC__AWAITED);
  if (ac__state(child) == AC__NEW) enqueue_start(loop, child);
}

ac_task_t *ac_ref(ac_task_t *task) {
  ac__require_task(task);
  task->refs++;
  return task;
}

void ac_unref(ac_task_t *task) {
  if (!task || --task->refs) return;
  if (ac__state(task) == AC__ENDED) {
    ac__discard(&task->result);
    ac__pool_free(&task->block);
  } else if (ac__state(task) == AC__NEW) {
    if (ac__loop_of(task)->options.debug) {
      ac_report(task, AC_REPORT_NEVER_STARTED, "released without being started");
    }
    ac_cancel(task);
  }
}

bool ac_ended(const ac_task_t *task) {
  ac__require_task(task);
  return ac__state(task) == AC__ENDED;
}

ac_task_t *ac_current(ac_loop_t *loop) {
  ac__require_loop(loop);
  return loop->current;
}

ac_loop_t *ac_task_loop(const ac_task_t *task) {
  return ac__require_task(task);
}
