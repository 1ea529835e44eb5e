/* A token's tree, and what is attached to it. */
#ifndef AC_CORE_TOKEN_H
#define AC_CORE_TOKEN_H

#include <stdatomic.h>

#include "loop.h"

struct ac_token {
  union {
    ac__block_t block;
    /* Its `refs` are handles, children, hooks, bound tasks, and its place among the due tokens. */
    struct ac_token_head head;
  };
  ac_loop_t *loop;
  ac_token_t *parent;
  struct ac_link link; /* among its siblings; once cancelled, `next` is for the due tokens */
  struct ac_link *children, *bindings;
  ac_task_t *deadline; /* the timer that will cancel it */
  atomic_uchar reason;
  bool due;
};

/* A wrapper that is cancelled with its token. */
typedef struct {
  ac_task_t task;
  struct ac_link link;
  ac_token_t *token;
} ac__binding_t;

/* False if there is no memory. */
bool ac__init_tokens(ac_loop_t *loop);

#endif
