/* The other features, as N workers that each loop on one operation. */
#include <asynccancel/coroutine.h>

#include "bench.h"

static ac_task_t *give_one(ac_loop_t *on, ac_result_t *result, void *data) {
  (void)result, (void)data;
  return ac_ready(on, ac_ok(1));
}

static ac_task_t *gives_one(ac_task_t *task) {
  return ac_then(task, give_one, NULL);
}

static ac_task_t *(*operation)(void); /* which gives 1 */

static ac_task_t *next_operation(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)on, (void)data;
  total += (uint64_t)last->num;
  return last->num && !again() ? NULL : operation();
}

static ac_task_t *worker(void) {
  return ac_repeat(loop, next_operation, NULL);
}

static void run_operation(ac_task_t *(*make)(void)) {
  operation = make;
  run_workers(worker);
  CHECK(total == operations);
}

#define OPERATION(name, task)    \
  static ac_task_t *name(void) { \
    return task;                 \
  }                              \
  static void run_##name(void) { \
    run_operation(name);         \
  }

static ac_token_t *token;
static ac_semaphore_t *semaphore;
static ac_task_t *watched;

static ac_task_t *take_a_turn(ac_loop_t *on, ac_result_t *result, void *data) {
  (void)on, (void)result, (void)data;
  return turn(1);
}

static ac_task_t *fail_first(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)data;
  return ac_ready(on, last->status == AC_OK ? ac_error(1) : ac_ok(1));
}

static ac_task_t *progress(ac_loop_t *on, ac_result_t *result, void *data) {
  (void)result, (void)data;
  ac_progress(ac_current(on));
  return NULL;
}

OPERATION(promise, ac_wait_for_ms(turn(1), 30000 + random_below(1000)))
static ac_task_t *under_own_token(void) {
  ac_token_t *own = ac_token_new(loop, NULL);
  ac_token_cancel_after_ms(own, 30000);
  ac_task_t *bound = ac_with_token(turn(1), own);
  ac_token_unref(own);
  return bound;
}

OPERATION(token_deadline, under_own_token())
OPERATION(chain, ac_wait_for_ms(gives_one(ac_yield(loop)), 30000 + random_below(1000)))
OPERATION(race, AC_RACE(loop, turn(1), ac_sleep_ms(loop, HOUR_MS)))
OPERATION(any, AC_ANY(loop, 100, turn(1), turn(1)))
OPERATION(retry, ac_retry(loop, take_a_turn, NULL, NULL))
OPERATION(caught, ac_catch(ac_then(ac_yield(loop), fail_first, NULL), give_one, NULL))
OPERATION(finally, ac_finally(turn(1), take_a_turn, NULL))
OPERATION(idle, ac_wait_for_idle_ms(ac_then(turn(1), progress, NULL), 30000))
OPERATION(bound, ac_with_token(turn(1), token))
OPERATION(locked, ac_then(ac_acquire(semaphore), take_a_turn, NULL))
OPERATION(watching, AC_RACE(loop, turn(1), ac_watch(watched)))

static ac_task_t *read_context(ac_loop_t *on, ac_result_t *result, void *data) {
  (void)result, (void)data;
  return ac_ready(on, ac_ok(ac_context(ac_current(on), &token) == &semaphore));
}

static ac_task_t *add_child(ac_loop_t *on, ac_group_t *group, void *data) {
  (void)on, (void)data;
  ac_group_add(group, turn(0));
  return turn(1);
}

static ac_result_t job(const ac_work_t *work, void *data) {
  (void)work, (void)data;
  return ac_ok(1);
}

static const ac_process_options_t nothing = {.args = (const char *const[]){"true", NULL}};

OPERATION(after, ac_after(turn(0), turn(1)))
OPERATION(first, gives_one(AC_GATHER(loop, AC_FIRST_COMPLETED, turn(1), forever())))
OPERATION(with_group, ac_with_group(loop, AC_NO_LIMIT, 0, add_child, NULL))
OPERATION(scoped, ac_with_context(ac_then(turn(0), read_context, NULL), &token, &semaphore))
OPERATION(permitted, ac_with_permit(turn(1), semaphore))
OPERATION(named, ac_named(turn(1), "request"))
OPERATION(blocking, ac_blocking(loop, job, NULL, NULL))
OPERATION(resolve, gives_one(ac_resolve(loop, "localhost", 80)))
OPERATION(command, gives_one(ac_run_process(loop, &nothing, NULL)))

static void run_with_half_the_permits(void (*run)(void)) {
  semaphore = ac_semaphore_new(loop, (n + 1) / 2);
  run();
  ac_semaphore_unref(semaphore);
}

static void run_semaphore(void) {
  run_with_half_the_permits(run_locked);
}

static void run_permit(void) {
  run_with_half_the_permits(run_permitted);
}

static void count_span(const ac_span_t *span, void *data) {
  (void)span;
  count_cleanup(data);
}

static void run_observe(void) {
  CHECK(ac_observe(loop, count_span, NULL) == 0);
  run_named();
  CHECK(cleanups == 4 * operations);
}

static void run_with_token(void) {
  token = ac_token_new(loop, NULL);
  run_bound();
  ac_token_unref(token);
}

static void run_watch(void) {
  watched = ac_spawn(forever());
  run_watching();
  ac_unref(watched);
}

/* ---- One notify in each turn lets every worker go ---- */

static ac_condition_t *condition;
static uint64_t generation;

static bool has_advanced(void *since) {
  return generation != (uintptr_t)since;
}

static ac_task_t *advance(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)last, (void)data;
  generation++;
  ac_condition_notify(condition);
  return ac_yield(on);
}

/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
OPERATION(notified,
          gives_one(ac_condition_wait(condition, has_advanced, (void *)(uintptr_t)generation)))

static void run_condition(void) {
  condition = ac_condition_new(loop);
  ac_detach(ac_defer(ac_repeat(loop, advance, NULL), ac_condition_unref, condition), NULL, NULL);
  run_notified();
}

/* ---- Coroutines ---- */

static ac_task_t *ticking_coroutine(ac_co_t *co, void *ticker) {
  AC_BEGIN(co);
  do {
    AC_AWAIT(co, ac_tick(co->loop, ticker));
    total += (uint64_t)co->result.num;
  } while (again());
  AC_END(co);
}

static ac_task_t *ticking_worker(void) {
  return ac_coroutine(loop, ticking_coroutine, &(ac_ticker_t){.period_ms = 1}, sizeof(ac_ticker_t));
}

static void run_tick(void) {
  run_workers(ticking_worker);
  CHECK(total >= operations);
}

static ac_task_t *keeping_coroutine(ac_co_t *co, void *state) {
  (void)state;
  AC_BEGIN(co);
  do {
    AC_AWAIT(co, ac_ready(co->loop, ac_ok_ptr(&total, count_cleanup)));
    AC_AWAIT(co, turn(1));
  } while (again());
  AC_END(co);
}

static ac_task_t *keeping_worker(void) {
  return ac_coroutine(loop, keeping_coroutine, NULL, 0);
}

static void run_keep(void) {
  run_workers(keeping_worker);
  CHECK(cleanups == operations);
}

static ac_task_t *deadline_coroutine(ac_co_t *co, void *state) {
  (void)state;
  AC_BEGIN(co);
  do {
    AC_AWAIT(co, ac_wait_for_ms(turn(1), 30000 + random_below(1000)));
    total += (uint64_t)co->result.num;
  } while (again());
  AC_END(co);
}

static ac_task_t *coroutine_worker(void) {
  return ac_coroutine(loop, deadline_coroutine, NULL, 0);
}

static void run_coroutine(void) {
  run_workers(coroutine_worker);
  CHECK(total == operations);
}

const workload_t wide_workloads[] = {{"promise", run_promise},
                                     {"chain", run_chain},
                                     {"token_deadline", run_token_deadline},
                                     {"coroutine", run_coroutine},
                                     {"race", run_race},
                                     {"any", run_any},
                                     {"retry", run_retry},
                                     {"catch", run_caught},
                                     {"finally", run_finally},
                                     {"idle", run_idle},
                                     {"with_token", run_with_token},
                                     {"watch", run_watch},
                                     {"semaphore", run_semaphore},
                                     {"after", run_after},
                                     {"first", run_first},
                                     {"with_group", run_with_group},
                                     {"context", run_scoped},
                                     {"permit", run_permit},
                                     {"condition", run_condition},
                                     {"tick", run_tick},
                                     {"observe", run_observe},
                                     {"keep", run_keep},
                                     {"blocking", run_blocking},
                                     {"resolve", run_resolve},
                                     {"command", run_command},
                                     {NULL, NULL}};
