/* The state of a loop, and its ready queue. */
#ifndef AC_CORE_LOOP_H
#define AC_CORE_LOOP_H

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
  unsigned quiet_turns;
  uv_timer_t alarm;    /* ends the poll at the next deadline */
  uv_prepare_t jumper; /* does so instead under virtual time */
} ac__clock_t;

typedef enum { AC__OPEN, AC__CLOSING, AC__CLOSING_HANDLES, AC__CLOSED } ac__loop_state_t;

struct ac_loop {
  ac__pool_t pool; /* first, since it frees the loop */
  ac__queue_t ready, yielding;
  ac_task_t *current;
  uint64_t made, ended; /* counts of tasks */
  uint64_t slice_end;   /* a batch's slice of work is used up when `ended` gets here */
  uint64_t most_live;   /* since the pool was last tidied */
  uint64_t peak_live;   /* since the loop last had nothing ready */
  bool awake;           /* a batch is running, or is sure to */
  bool in_batch;
  ac__loop_state_t state;
  unsigned promise_flags; /* for each that begins. Debug mode checks every settle the long way. */
  ac_loop_options_t options;
  ac__clock_t clock;

  uv_loop_t *uv;
  uv_check_t after_poll; /* runs each batch */
  uv_idle_t no_sleep;    /* active while there is work, so that the poll returns at once */

  ac_task_t *no_memory; /* shared by everything that could not be allocated */
  ac_token_t *cancelled_token;
  ac_task_t hook_runner; /* in the ready queue while tokens have cleanups due */
  struct ac_link *due_tokens, **due_tokens_end;
  uint64_t random;
  void (*on_wait)(ac_task_t *leaf, void *data); /* for the cancel sweep */
  void *on_wait_data;

  void (*after_turn)(ac_loop_t *loop); /* set while closing, and called when no task is ready */
  struct ac_link *resources;
  size_t holds; /* what closing waits for, apart from tasks */
  uint64_t made_at_last_sweep, ended_at_next_sweep;
  unsigned handles_closing;
  unsigned closed_by_program; /* a bit for each handle */
  uv_idle_t sentinel;
  ac_cleanup_cb closed;
  void *closed_data;

  bool has_idle_deadlines;
  size_t names;
  uint64_t report_second;
  unsigned reports_this_second, reports_suppressed;
  bool told_of_closed_handles, has_thread;
  uv_thread_t thread;

  ac__wheel_t wheel; /* last, since most of it is never touched */
};

static inline ac_loop_t *ac__loop_of_block(const ac__block_t *block) {
  return (ac_loop_t *)ac__slab_of(block)->pool;
}

static inline ac_loop_t *ac__loop_of(const ac_task_t *task) {
  return ac__loop_of_block(&task->block);
}

static inline void ac__queue_init(ac__queue_t *queue) {
  queue->first = NULL;
  queue->end = &queue->first;
}

static inline void ac__queue_push(ac__queue_t *queue, ac_task_t *task) {
  assert(!(task->flags & (AC__QUEUED | AC__ARMED)));
  ac__set_flags(task, AC__QUEUED);
  task->next = NULL;
  *queue->end = task;
  queue->end = &task->next;
}

/* Counts work that ends no task against the slice. False if that is used up. */
static inline bool ac__spend_slice(ac_loop_t *loop) {
  if (loop->ended >= loop->slice_end) return false;
  loop->slice_end--;
  return true;
}

/* The task that is about to end will not be put off to a later slice. */
static inline void ac__end_in_this_slice(ac_loop_t *loop) {
  if (loop->ended >= loop->slice_end) loop->slice_end = loop->ended + 1;
}

/* Makes sure that a batch runs after the next poll, and that the poll does not sleep. */
AC__NOINLINE void ac__wake_loop(ac_loop_t *loop);

static inline void ac__enqueue(ac_loop_t *loop, ac_task_t *task) {
  ac__queue_push(&loop->ready, task);
  if (AC__UNLIKELY(!loop->awake)) ac__wake_loop(loop);
}

static inline void ac__enqueue_once(ac_loop_t *loop, ac_task_t *task) {
  if (!(task->flags & AC__QUEUED)) ac__enqueue(loop, task);
}

/* For a leaf that is neither armed nor queued, and has nothing more to do. */
static inline void ac__end_from_loop(ac_loop_t *loop, ac_task_t *task, ac_result_t result) {
  ac__set_state(task, AC__DONE);
  task->result = result;
  ac__enqueue(loop, task);
}

/* From a batch only: `task` is woken as soon as the running chain waits. */
static inline void ac__enqueue_first(ac_loop_t *loop, ac_task_t *task) {
  ac__set_flags(task, AC__QUEUED);
  task->next = loop->ready.first;
  if (!task->next) loop->ready.end = &task->next;
  loop->ready.first = task;
}

#endif
