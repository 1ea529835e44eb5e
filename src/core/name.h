/* The names of tasks. */
#ifndef AC_CORE_NAME_H
#define AC_CORE_NAME_H

#include "loop.h"

enum { AC__NAME_SIZE = 160 };

/* What ac_named() makes. */
typedef struct {
  ac_task_t task;
  char name[];
} ac__named_t;

extern const ac__kind_t ac__named_kind;

/* The task's own name, or its kind's. */
const char *ac__describe(const ac_task_t *task);

/* Such as "cancelled: deadline". */
const char *ac__reason_text(ac_reason_t reason);

/* ac__describe(), after the names of the named tasks around it. The outermost may have no room. */
void ac__full_name(const ac_task_t *task, char name[AC__NAME_SIZE]);

#endif
