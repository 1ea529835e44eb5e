/* What a coroutine is made of, and what it offers the rest of the library. */
#ifndef AC_FLOW_COROUTINE_H
#define AC_FLOW_COROUTINE_H

#include <asynccancel/coroutine.h>

#include "cleanup.h"

enum { AC__SHOWS_LOAN = AC__PHASE }; /* `co.result` was given the newest of `loans` */

typedef struct {
  ac_task_t task;
  ac_coroutine_cb function;
  ac_co_t co;
  ac__cleanup_t cleanup;
  ac__link_t *at_end;
  void *state; /* `own_state`, unless it is borrowed */
  uint32_t size;
  uint32_t spins; /* for debug mode */
  max_align_t own_state[];
} ac__coroutine_t;

/* variable.c: drops every value of a coroutine that is ending, newest first. */
void ac__drop_values(ac_loop_t *loop, ac_task_t *task);

/* If a coroutine is running, it calls `cleanup` when it ends, unless `hook->link` has been taken
 * out of its chain by then. */
void ac__at_end_of_coroutine(ac_loop_t *loop, ac_hook_t *hook, ac_cleanup_cb cleanup, void *data);

#endif
