/* The state of a loop. Each part belongs to the file that is named beside it. */
#ifndef AC_CORE_LOOP_H
#define AC_CORE_LOOP_H

#include <asynccancel/observe.h>
#include <asynccancel/token.h>

#include "node.h"

typedef struct {
  ac_task_t *first, **end;
} ac__queue_t;

typedef struct {
  ac__ring_t unstamped, instant; /* the timers set in this batch; the second are for zero ticks */
  size_t armed;
  uint64_t passed; /* the tick at the last reading; a poll comes before it is acted on */
  uint64_t polled; /* the tick up to which `firer` will fire */
  ac_task_t firer; /* in the ready queue while timers are due */
  uint64_t test_ticks;
  uint64_t batch_ms; /* roughly now, for dumps */
  unsigned quiet_iterations;
  size_t holds; /* waits for other threads, during which virtual time stands still */
  uint64_t deadlines_fired, late_ticks, most_late_ticks;
  bool has_idle_deadlines;
  uv_timer_t alarm;    /* ends the poll at the next deadline */
  uv_prepare_t jumper; /* does so instead under virtual time */
} ac__clock_t;

/* A variable of a coroutine that holds a value. */
typedef struct {
  void *address;
  ac__loans_t *owner; /* the list that the loan is in, which is doubly linked */
  ac__loans_t prev;
  ac__loans_t next_in_bucket;
} ac__variable_t;

typedef struct {
  void *ptr;
  ac_cleanup_cb drop; /* NULL once the value has been moved */
  uint64_t share;     /* the `loan` that the result had before it was lent */
  uint32_t serial;    /* tells it from earlier loans in this place; 0 if it is free */
  ac__loans_t next;
  ac__loans_t bucket; /* no part of this loan: the entries also form the table of variables */
  int variable_type;  /* 0 unless a variable holds it: see AC_CO_TYPE */
  union {
    struct {
      struct ac__share *shared_by; /* set if it is in a slot of a gather that watchers share */
      int line;                    /* of the coroutine's await that gave it */
      bool is_jumped_over;         /* so only `co->result` still keeps it */
    };
    ac__variable_t variable;
  };
} ac__loan_t;

enum { AC__FIRST_LOANS = 64 };

typedef struct {
  ac__loan_t *at; /* the first is never used */
  uint32_t size, used, open;
  ac__loans_t free;
  uint32_t serial;
  uint32_t number;   /* among the ledgers of the process */
  int dropping_line; /* see ac_dropping_line() */
  ac__loan_t first[AC__FIRST_LOANS];
} ac__ledger_t;

typedef struct {
  ac__link_t *resources;
  size_t holds; /* what closing waits for, apart from tasks */
  uint64_t made_at_last_sweep, ended_at_next_sweep;
  unsigned handles_closing;
  unsigned closed_by_program; /* a bit for each handle */
  uv_idle_t sentinel;
  void (*reopen_mailbox)(ac_loop_t *loop); /* once there is one */
  ac_cleanup_cb closed;
  void *data;
} ac__closing_t;

typedef struct {
  uint64_t second;
  unsigned this_second, suppressed;
  size_t names; /* live tasks that have one */
  bool told_of_closed_handles, has_thread;
  uv_thread_t thread;
} ac__reports_t;

typedef struct {
  ac_token_t *out_of_memory; /* shared by all that could not be allocated, while any is held */
  ac_task_t runner;          /* in the ready queue while cleanups are due */
  ac__link_t *due, *last_due;
} ac__tokens_t;

typedef enum { AC__OPEN, AC__CLOSING, AC__CLOSING_HANDLES, AC__CLOSED } ac__loop_state_t;

struct ac_loop {
  ac__pool_t pool; /* first, since it frees the loop */

  /* queue.h and trampoline.c */
  ac__queue_t ready, busy, yielding;
  ac_task_t *continuing; /* a stack of what belongs to the turn that is running */
  ac_task_t *must_end;   /* is not put off, though the turn is used up */
  int turn_left;         /* links */
  uint64_t hurry_at;     /* turns are short once `ended` gets here, since timers are waiting */
  bool awake;            /* a batch is running, or is sure to */
  bool in_batch, is_driven_by_hand;
  bool busy_has_waited; /* for a turn of `ready`, since its own last one */

  ac_task_t *current;
  unsigned running_flags; /* of the task that the trampoline is at, which may be freed by now */
  uint64_t made, ended;   /* counts of tasks */
  uint64_t ended_as[AC_TIMEOUT + 1]; /* but not those that end with `quiet_status` */
  ac_status_t quiet_status; /* tasks that end so are not noted: AC_OK, or none with an observer */
  void (*observer)(const ac_span_t *span, void *data); /* observer.c */
  void *observer_data;
  ac__loop_state_t state;
  unsigned promise_flags; /* for each that begins. Debug mode checks every settle the long way. */
  ac_loop_options_t options;
  ac_task_t *no_memory; /* shared by every task that could not be allocated */
  ac__clock_t clock;    /* clock.c */

  /* driver.c */
  uv_loop_t *uv;
  uv_check_t after_poll; /* runs each batch */
  uv_idle_t no_sleep;    /* active while there is work, so that the poll returns at once */
  ac__link_t *before_poll;
  void (*after_batch)(ac_loop_t *loop); /* set while closing, and called when nothing is ready */
  uint64_t most_live;                   /* since the pool was last tidied */
  uint64_t peak_live;                   /* since the loop last had nothing ready */

  ac__closing_t closing;                        /* close.c and hook.c */
  ac__reports_t reports;                        /* report.c */
  ac__tokens_t tokens;                          /* token/ */
  struct ac__local *locals;                     /* memory.c */
  uint64_t failed_cleanups;                     /* flow/cleanup.c */
  uint64_t random;                              /* flow/retry.c */
  void (*on_wait)(ac_task_t *leaf, void *data); /* debug/sweep.c */
  void *on_wait_data;
  ac__ledger_t ledger; /* loan.c */

  ac__wheel_t wheel; /* last, since most of it is never touched */
};

static inline ac_loop_t *ac__loop_of_block(const ac__block_t *block) {
  return (ac_loop_t *)ac__slab_of(block)->pool;
}

static inline ac_loop_t *ac__loop_of(const ac_task_t *task) {
  return ac__loop_of_block(&task->block);
}

#endif
