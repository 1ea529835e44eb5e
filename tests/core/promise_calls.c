/* Every short order of the calls that a promise's own callbacks may make, wherever it
 * is awaited. */
#include <string.h>

#include "support/parts.h"

SUITE(promise_calls);

enum { NOTHING, SETTLE, ABANDON, CANCEL, CALLS };
enum { ALONE, DEFERRING, GATHERED, REPEATED, WATCHED, PLACES };
enum { CALLS_IN_A_CALLBACK = 3, SCRIPTS = CALLS * CALLS * CALLS };

typedef struct {
  int in_start, in_cancel; /* a call in each digit */
  ac_task_t *promise;
  bool settled, abandoned;
  int rounds, drops, releases;
} work_t;

/* Nothing here waits for as long as a second. */
static void check_line(const char *line, void *data) {
  (void)data;
  const char *age = strstr(line, "[for ");
  cr_assert(!age || strstr(age, " ms]"), "%s", line);
}

static void check_dump(void) {
  ac_dump_lines(loop, NULL, check_line, NULL);
}

static void drop(void *work) {
  ((work_t *)work)->drops++;
  check_dump();
}

static void settle(void *data) {
  work_t *work = data;
  if (work->settled) return;
  work->settled = true;
  ac_settle(work->promise, ac_ok_ptr(work, drop));
}

static void play(work_t *work, int script) {
  for (int i = 0; i < CALLS_IN_A_CALLBACK && !work->settled; i++, script /= CALLS) {
    if (script % CALLS == SETTLE) settle(work);
    if (script % CALLS == CANCEL) ac_cancel(work->promise);
    if (script % CALLS == ABANDON) ac_abandon(work->promise);
    work->abandoned |= script % CALLS == ABANDON;
    check_dump();
  }
}

static void start(ac_task_t *promise, void *data) {
  work_t *work = data;
  work->promise = promise;
  play(work, work->in_start);
}

static void cancel(ac_task_t *promise, void *work) {
  (void)promise;
  play(work, ((work_t *)work)->in_cancel);
}

static void release(void *work) {
  ((work_t *)work)->releases++;
  check_dump();
}

static ac_task_t *new_promise(work_t *work) {
  static const ac_promise_type_t type = {"scripted", start, cancel, release};
  return ac_promise(loop, &type, work);
}

static STEP(one_round) {
  return ((work_t *)data)->rounds++ ? NULL : new_promise(data);
}

static void after(void *data) {
  (void)data;
  check_dump();
}

static ac_task_t *placed(work_t *work, int place) {
  if (place == REPEATED) return ac_repeat(loop, one_round, work);
  ac_task_t *promise = new_promise(work);
  if (place == DEFERRING) return ac_defer(promise, after, NULL);
  if (place == GATHERED) return AC_GATHER(loop, 0, ac_yield(loop), promise, ac_yield(loop));
  if (place == WATCHED) ac_detach(ac_watch(promise), NULL, NULL);
  return promise;
}

Test(promise_calls, it_ends_as_its_calls_say_and_loses_nothing) {
  for (int script = 0; script < SCRIPTS * SCRIPTS; script++) {
    for (int place = 0; place < PLACES; place++) {
      work_t work = {.in_start = script % SCRIPTS, .in_cancel = script / SCRIPTS};
      at_ms(20, settle, &work);
      ac_result_t result = ac_run(cancelled_at(10, placed(&work, place)));
      ac_result_clear(&result);
      drain();
      cr_assert_eq(result.status, work.abandoned ? AC_CANCELLED : AC_OK, "%d, %d", script, place);
      cr_assert(work.drops == 1 && work.releases == 1, "%d, %d", script, place);
    }
  }
}

Test(promise_calls, a_dump_from_the_drop_of_a_skipped_value_shows_no_age) {
  work_t work = {0};
  ac_unref(ac_ready(loop, ac_ok_ptr(&work, drop)));
  drain();
  cr_assert_eq(work.drops, 1);
}
