/* A token's tree, and what is attached to it. */
#ifndef AC_TOKEN_TOKEN_H
#define AC_TOKEN_TOKEN_H

#include <stdatomic.h>

#include "core/loop.h"

struct ac_token {
  ac__block_t block;
  uint32_t refs; /* handles, children, hooks, bound tasks, and its place among the due tokens */
  ac_loop_t *loop;
  ac_token_t *parent;
  ac__link_t link; /* among its siblings; once cancelled, `next` is for the due tokens */
  ac__link_t *children, *bindings, *hooks;
  ac_task_t *deadline; /* the timer that will cancel it */
  atomic_uchar reason;
  bool due;
};

/* A wrapper that is cancelled with its token. */
typedef struct {
  ac_task_t task;
  ac__link_t link;
  ac_token_t *token;
} ac__binding_t;

#endif
