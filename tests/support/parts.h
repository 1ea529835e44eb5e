/* Small tasks and steps to build tests from, and a trace of what they did. */
#ifndef TESTS_PARTS_H
#define TESTS_PARTS_H

#include "fixture.h"

/* Declares a step, whose body need not use its parameters. */
#define STEP(name)                                       \
  ac_task_t *name(__attribute__((unused)) ac_loop_t *on, \
                  __attribute__((unused)) ac_result_t *result, __attribute__((unused)) void *data)

#define NUMBER(number) ((void *)(intptr_t)(number)) /* NOLINT(performance-no-int-to-ptr) */

/* Adds "word@ms" to the trace. It is a cleanup too. */
void note(void *word);
const char *trace(void);
#define assert_trace(expected) cr_assert_str_eq(trace(), expected)

/* Runs a task, and checks how it ended and when. */
#define assert_ends(task, how, at_ms)                                                  \
  do {                                                                                 \
    ac_result_t ended = ac_run(task);                                                  \
    ac_result_clear(&ended);                                                           \
    cr_assert_eq(ended.status, how, "status %d, error %d", ended.status, ended.error); \
    cr_assert_eq(elapsed_ms(), at_ms, "it ended at %d", (int)elapsed_ms());            \
  } while (0)

/* Runs a task, which must succeed, and returns its number. */
int64_t number_of(ac_task_t *task);

/* Runs a task, which must end AC_ERROR, and returns the code. */
int error_of(ac_task_t *task);

/* A value whose drop notes `word`. */
ac_result_t owned(const char *word);

ac_task_t *ok_after(int64_t ms, int64_t number);
ac_task_t *fail_after(int64_t ms, int error);
ac_task_t *owned_after(int64_t ms, const char *word);
ac_task_t *forever(void);

/* `task`, with a cleanup that notes `word`. */
ac_task_t *noted(ac_task_t *task, const char *word);

/* `task`, with a cleanup that takes `ms`. */
ac_task_t *cleaned_in(ac_task_t *task, int64_t ms);

/* `task`, which swallows one cancel and then sleeps for `ms`. */
ac_task_t *stubborn(ac_task_t *task, int64_t ms);

/* Calls `action` at a time from now. */
void at_ms(int64_t ms, ac_cleanup_cb action, void *data);

/* Returns `task`, which will be cancelled, or aborted, at a time from now. */
ac_task_t *cancelled_at(int64_t ms, ac_task_t *task);
ac_task_t *aborted_at(int64_t ms, ac_task_t *task);

STEP(note_step);      /* notes the word, and passes the result on */
STEP(sleep_step);     /* sleeps for NUMBER(ms) */
STEP(ok_step);        /* gives NUMBER(number) */
STEP(fail_step);      /* fails with NUMBER(error) */
STEP(task_step);      /* goes on with the task, so it must be sure to run */
STEP(time_left_step); /* gives ac_time_left_ms */

void increment(void *counter);                      /* an int */
void close_handle(uv_handle_t *handle, void *data); /* for uv_walk */
void keep_result(ac_result_t *result, void *kept);

/* A promise that the test settles. */
typedef struct {
  ac_task_t *promise; /* once it has begun */
  int starts, cancels, releases;
} manual_t;

ac_task_t *stoppable(manual_t *manual);    /* it settles when it is told of a cancel */
ac_task_t *slow_to_stop(manual_t *manual); /* it is told, and does nothing */
ac_task_t *unstoppable(manual_t *manual);  /* it has no `cancel` */
ac_task_t *abandonable(manual_t *manual);  /* it abandons when it is told */

/* For at_ms: settles with ac_ok(1). */
void settle_manual(void *manual);

#endif
