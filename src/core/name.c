/* What a task is called, in reports, dumps and timelines. */
#include "name.h"

#include <asynccancel/context.h>
#include <string.h>

enum {
  LONGEST_NAME = 64,
  NAME_SEARCH_DEPTH = 256 /* so that an error at each level of a deep tree is not quadratic */
};

static const char *name_of_named(const ac_task_t *task) {
  return ((const ac__named_t *)task)->name;
}

static ac_task_t *resume_named(ac_loop_t *loop, ac_task_t *task, ac_task_t *child,
                               ac_result_t *result) {
  (void)child, (void)result;
  loop->reports.names--;
  return task;
}

const ac__kind_t ac__named_kind = {
    .resume = resume_named, .passes_on = ac__always_passes_on, .describe = name_of_named};

const char *ac__describe(const ac_task_t *task) {
  return task->kind->describe ? task->kind->describe(task) : task->kind->name;
}

const char *ac__reason_text(ac_reason_t reason) {
  static const char *const texts[] = {[AC_REASON_BY_HAND] = "cancelled",
                                      [AC_REASON_DEADLINE] = "cancelled: deadline",
                                      [AC_REASON_TOKEN] = "cancelled: token",
                                      [AC_REASON_SIBLING] = "cancelled: sibling",
                                      [AC_REASON_SIGNAL] = "cancelled: signal",
                                      [AC_REASON_CLOSING] = "cancelled: closing",
                                      [AC_REASON_ABORT] = "aborted"};
  return texts[reason && reason <= AC_REASON_ABORT ? reason : AC_REASON_BY_HAND];
}

/* Every error is named, so this is too hot for snprintf. Returns where the text now begins. */
static size_t prepend(char name[AC__NAME_SIZE], size_t start, const char *text, size_t most) {
  size_t size = strnlen(text, most < start ? most : start);
  memcpy(name + start - size, text, size);
  return start - size;
}

void ac__full_name(const ac_task_t *task, char name[AC__NAME_SIZE]) {
  name[AC__NAME_SIZE - 1] = '\0';
  size_t start = prepend(name, AC__NAME_SIZE - 1, ac__describe(task), LONGEST_NAME);
  const ac_task_t *around = ac__loop_of(task)->reports.names ? task->awaiter : NULL;
  for (int depth = 0; around && depth < NAME_SEARCH_DEPTH; depth++, around = around->awaiter) {
    if (around->kind != &ac__named_kind) continue;
    if (strnlen(name_of_named(around), LONGEST_NAME) + sizeof ": ...: " > start) {
      start = prepend(name, start, "...: ", LONGEST_NAME);
      break;
    }
    start = prepend(name, prepend(name, start, ": ", 2), name_of_named(around), LONGEST_NAME);
  }
  memmove(name, name + start, AC__NAME_SIZE - start);
}

const char *ac_task_name(const ac_task_t *task) {
  if (!task || ac__state(task) == AC__ENDED || !ac__loop_of(task)->reports.names) return NULL;
  while (task && task->kind != &ac__named_kind) task = task->awaiter;
  return task ? name_of_named(task) : NULL;
}
