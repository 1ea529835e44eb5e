/* Finding the context scopes and idle deadlines around a task, which are its *landmarks*. */
#ifndef AC_FLOW_LANDMARK_H
#define AC_FLOW_LANDMARK_H

#include "core/node.h"

/* A phase of the kinds with `has_spare_word`. One that is queued again has to clear it. */
enum { AC__HAS_SHORTCUT = AC__PHASE << 5 };

/* `task` if it is a landmark, or else the nearest one around it, or else its root. */
ac_task_t *ac__nearest_landmark(ac_task_t *task);

#endif
