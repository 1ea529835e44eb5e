/* What a task is made of: a node in a tree, and a kind that says how it behaves.
 *
 * A leaf waits for something outside the tree. A wrapper awaits one child at a time. A fan awaits
 * many. A kind that needs more room declares a struct that begins with the node. */
#ifndef AC_CORE_NODE_H
#define AC_CORE_NODE_H

#include <assert.h>
#include <asynccancel/chain.h>
#include <asynccancel/task.h>

#include "base/chain.h"
#include "base/pool.h"
#include "base/wheel.h"

typedef enum {
  AC__ENDED,   /* all is quiet; also the state of a block that is free or no task */
  AC__NEW,     /* nobody has started it */
  AC__SPAWNED, /* in the ready queue, to be started */
  AC__RUNNING, /* started: waiting, or inside one of its kind's functions */
  AC__DONE     /* it has its result, and only has to end */
} ac__state_t;

enum {
  AC__CANCEL = 1 << 0,   /* a request is pending */
  AC__ABORT = 1 << 1,    /* and it goes through shields, and cannot be absorbed */
  AC__LOST = 1 << 2,     /* and it is that of a race, so no offer is taken */
  AC__COVERED = 1 << 3,  /* and nothing inside has absorbed it, so a second need not go down */
  AC__SKIP = 1 << 4,     /* it came before the first step, so only cleanups run */
  AC__SHIELDED = 1 << 5, /* a request stops here */
  AC__CLEANING = 1 << 6, /* the child is a cleanup */
  AC__CLAIMED = 1 << 7,  /* it has, or had, an awaiter */
  AC__AWAITED = 1 << 8,  /* and the awaiter is waiting for it now */
  AC__STARTED_INSIDE = 1 << 9,  /* it, or a task inside, was spawned: it could be part of a cycle */
  AC__QUEUED = 1 << 10,         /* it is in one of the loop's queues */
  AC__IN_CALL = 1 << 11,        /* its callback is running, and it is looked at when that returns */
  AC__ARMED = 1 << 12,          /* its timer is linked */
  AC__NO_MEMORY = 1 << 13,      /* it ends UV_ENOMEM, whatever its result */
  AC__INVALID = 1 << 14,        /* it ends UV_EINVAL */
  AC__CAN_DEFER = 1 << 15,      /* it is an ac__leaf_t whose cleanup is not set */
  AC__DEFERS = 1 << 16,         /* it is an ac__leaf_t whose cleanup is */
  AC__EXPECTS_SETTLE = 1 << 17, /* it is a promise whose ac_settle() needs no checks */
  AC__REFUSED = AC__NO_MEMORY | AC__INVALID,

  AC__PHASE = 1 << 18, /* the first of six flags, its phase, that each kind defines for itself */
  AC__PHASES = 63 * AC__PHASE,
  AC__GAVE_UP =
      AC__PHASE,        /* of a kind that `awaits_in_turn`: it skips the children that are left */
  AC__REASON_SHIFT = 24 /* the top byte is an ac_reason_t */
};

/* The values that something has lent to the program, newest first: see loan.h. 0 is none. */
typedef uint32_t ac__loans_t;

/* The address of its kind is what a task is known by.
 *
 * `start`, `wake` and `resume` tell the trampoline what comes next, so that it alone has a stack:
 * NULL to wait, the task itself once it has set `*result`, or a child to await. */
typedef struct {
  const char *name;
  /* A wrapper that has none just awaits its child, for `timer.when` ticks if it has an `expire`. */
  ac_task_t *(*start)(ac_loop_t *loop, ac_task_t *task, ac_result_t *result);
  /* It was put in the ready queue, and its turn has come. */
  ac_task_t *(*wake)(ac_loop_t *loop, ac_task_t *task, ac_result_t *result);
  /* `child` has ended with `*result`; a leaf has no such function. A wrapper whose timer is still
   * armed then is disarmed, and this is not called: the result goes to its awaiter. */
  ac_task_t *(*resume)(ac_loop_t *loop, ac_task_t *task, ac_task_t *child, ac_result_t *result);
  /* It awaits many children, and has no `child`. */
  bool is_fan;
  /* It starts them one after another. A cancel treats a child that has not started like a task that
   * a step has just returned. */
  bool awaits_in_turn;
  /* It has `loans`, and `variables` too. */
  bool lends, has_variables;
  /* It is a wrapper that does nothing if its child succeeds at once. */
  bool only_sets_timer;
  /* It only joins a task to what started it, so dumps leave it out. */
  bool is_plumbing;
  /* See flow/landmark.h. A kind has a spare word if it is neither queued nor armed while it waits.
   */
  bool is_landmark, has_spare_word;

  /* The rest are optional, and run none of the program's code. */

  /* A request has reached it while it runs. A leaf with only an `expire` just ends cancelled. */
  void (*interrupt)(ac_loop_t *loop, ac_task_t *task);
  /* Its timer has fired. */
  void (*expire)(ac_loop_t *loop, ac_task_t *task);
  /* For a fan with no slots: its next child that has not ended, after `child` or from the start. */
  ac_task_t *(*child_after)(const ac_task_t *task, const ac_task_t *child);
  /* Whether it is sure to end as its child does, if that is with `status`, and run no step. */
  bool (*passes_on)(const ac_task_t *task, ac_status_t status);
  /* The tick at which it will cancel what is inside it, whatever that does. */
  uint64_t (*deadline)(const ac_task_t *task);
  /* A better name than `name`. */
  const char *(*describe)(const ac_task_t *task);
} ac__kind_t;

/* Five words are shared, by what a task is doing:
 *
 *   word  queued  with a result  with a timer  with a step  a fan
 *   0     next    end_order      timer.link
 *   1             status, error  timer.link    step         slots
 *   2             value          timer.when    data         started, count
 *   3             drop           child         child        waiting
 *   4             loan                         loans, tally
 */
struct ac_task {
  ac__block_t block;
  uint32_t place; /* among its siblings: its slot in a fan, or else its number by birth */
  /* These two are stored as one word at birth, and a load from it would stall were it
   * not aligned. */
  uint32_t refs; /* handles, the awaiter's among them. It is freed when it has none, and ended. */
  uint32_t flags;
  const ac__kind_t *kind;
  ac_task_t *awaiter;
  ac__link_t *watchers; /* newest first */
  union {
    struct {
      union {
        ac_task_t *next;    /* while it is queued */
        uint64_t end_order; /* once it has ended */
      };
      ac_result_t result; /* once it has one, if that must be kept */
    };
    struct {
      ac__timer_t timer; /* a task is never armed and queued at once */
      union {
        ac_task_t *child;  /* a wrapper's; NULL or ended in its step, and stale once it ends */
        uint64_t since_ms; /* when a leaf began to wait */
        uint32_t waiting;  /* a fan's children that it has not heard from */
      };
      union {
        struct {
          ac__loans_t loans;
          union {
            uint32_t tally;        /* for a kind's checks in debug mode */
            ac__loans_t variables; /* a coroutine's: see variable.h */
          };
        };
        int64_t (*quiet_ms)(void *data); /* a promise's, while it waits: see ac_on_idle() */
        int64_t (*try_now)(void *data);  /* a promise's, until it begins: see ac_on_await() */
        uint64_t idle_ticks;             /* an idle deadline's */
      };
    };
    struct {
      void *queue_link; /* only skips word 0, which is `next` */
      union {
        struct {
          ac_step_cb step;
          void *data;
        };
        struct {
          ac_cleanup_cb cleanup;
          void *cleanup_data;
        };
        struct {
          ac_done_cb done;
          void *done_data;
        };
        struct {
          ac_result_t *slots; /* a fan's: one for each child */
          uint32_t started, count;
        };
        void (*take)(ac_task_t *promise, void *data); /* a promise's, while it has an offer */
        ac__ring_t peers;                             /* its place in a group */
        ac__link_t watch;                             /* its place among the watchers of a task */
      };
    };
  };
};

/* A leaf with room for one ac_defer(). That saves a node, and so a quarter of the time of the
 * `request` benchmark. */
typedef struct {
  ac_task_t task;
  ac_cleanup_cb cleanup;
  void *data;
} ac__leaf_t;

static inline ac__state_t ac__state(const ac_task_t *task) {
  return (ac__state_t)task->block.state;
}

/* Every change of state is made here. Only a group comes back from the end, for a late child. */
static inline void ac__set_state(ac_task_t *task, ac__state_t to) {
  assert(to == AC__NEW       ? ac__state(task) == AC__ENDED
         : to == AC__SPAWNED ? ac__state(task) == AC__NEW
         : to == AC__RUNNING ? ac__state(task) == AC__NEW || ac__state(task) == AC__SPAWNED
         : to == AC__DONE    ? ac__state(task) == AC__RUNNING || ac__state(task) == AC__DONE
                             : ac__state(task) != AC__ENDED && ac__state(task) != AC__SPAWNED);
  task->block.state = (uint8_t)to;
}

static inline bool ac__always_passes_on(const ac_task_t *task, ac_status_t status) {
  (void)task, (void)status;
  return true;
}

static inline bool ac__unstarted(const ac_task_t *task) {
  return ac__state(task) == AC__NEW || ac__state(task) == AC__SPAWNED;
}

static inline bool ac__is_leaf(const ac_task_t *task) {
  return !task->kind->resume;
}

static inline bool ac__has_slots(const ac_task_t *task) {
  return task->kind->is_fan && !task->kind->child_after;
}

static inline void ac__set_flags(ac_task_t *task, unsigned flags) {
  task->flags |= flags;
}

static inline void ac__clear_flags(ac_task_t *task, unsigned flags) {
  task->flags &= ~flags;
}

static inline unsigned ac__phase(const ac_task_t *task) {
  return task->flags & AC__PHASES;
}

static inline ac_reason_t ac__reason(const ac_task_t *task) {
  return (ac_reason_t)(task->flags >> AC__REASON_SHIFT);
}

static inline void ac__set_reason(ac_task_t *task, ac_reason_t reason) {
  ac__clear_flags(task, (unsigned)AC_REASON_MAX << AC__REASON_SHIFT);
  ac__set_flags(task, (unsigned)reason << AC__REASON_SHIFT);
}

/* The status of a slot whose `ptr` is its child, since that has not been heard from. */
#define AC__PENDING ((ac_status_t)(AC_TIMEOUT + 1))

static inline ac_task_t *ac__next_in_slots(const ac_task_t *fan, const ac_task_t *child) {
  for (uint32_t i = child ? child->place + 1 : 0; i < fan->count; i++) {
    const ac_result_t *slot = &fan->slots[i];
    if (slot->status == AC__PENDING && ac__state(slot->ptr) != AC__ENDED) return slot->ptr;
  }
  return NULL;
}

/* The next child that has not ended, after `child` or from the start, of any kind of task. */
static inline ac_task_t *ac__child_after(const ac_task_t *task, const ac_task_t *child) {
  if (ac__state(task) == AC__DONE) return NULL;
  if (ac__has_slots(task)) return ac__next_in_slots(task, child);
  if (task->kind->is_fan) return task->kind->child_after(task, child);
  if (ac__is_leaf(task)) return NULL;
  return !child && task->child && ac__state(task->child) != AC__ENDED ? task->child : NULL;
}

/* The task after `task` in a walk of the tree under `root`, parents first; NULL after the last. */
static inline ac_task_t *ac__next_in_tree(const ac_task_t *root, const ac_task_t *task,
                                          bool descend) {
  ac_task_t *next = descend ? ac__child_after(task, NULL) : NULL;
  for (; !next && task != root; task = task->awaiter) next = ac__child_after(task->awaiter, task);
  return next;
}

#endif
