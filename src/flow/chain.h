/* Shortcuts past the steps of a chain, for context.c. A step that waits has a word to spare. */
#ifndef AC_FLOW_CHAIN_H
#define AC_FLOW_CHAIN_H

#include "core/node.h"

/* The task that a shortcut from `task` leads to, or else its awaiter. */
ac_task_t *ac__next_around(const ac_task_t *task);

/* `around` awaits `task`, maybe through others. Nothing happens unless `task` is such a step. */
void ac__leave_shortcut(ac_task_t *task, ac_task_t *around);

#endif
