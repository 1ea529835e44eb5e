/* Waiting until something is true. Each waiter tests that in its own turn, so it is still true in
 * the step that follows. */
#include <asynccancel/sync.h>

#include "line.h"

struct ac_condition {
  ac__object_t object;
  ac__line_t line;
};

typedef struct {
  ac__waiter_t waiter;
  bool (*holds)(void *data);
  void *data;
} tester_t;

ac_condition_t *ac_condition_new(ac_loop_t *loop) {
  ac_condition_t *condition = ac_alloc(loop, sizeof *condition);
  if (!condition) return NULL;
  condition->object = (ac__object_t){AC__CONDITION, 1, loop};
  ac__ring_init(&condition->line);
  return condition;
}

ac_condition_t *ac_condition_ref(ac_condition_t *condition) {
  return ac__ref_object(condition, AC__CONDITION, __func__);
}

void(ac_condition_unref)(void *condition) {
  if (ac__was_last_ref(condition, AC__CONDITION, __func__)) ac__free_object(condition);
}

static void test(ac_task_t *promise, void *data) {
  (void)promise;
  tester_t *tester = data;
  if (tester->holds(tester->data)) ac__serve(&tester->waiter, ac_ok(0));
}

void ac_condition_notify(ac_condition_t *condition) {
  AC__REQUIRE(condition, AC__CONDITION);
  for (ac__ring_t *link = condition->line.next; link != &condition->line; link = link->next) {
    ac_offer(ac_promise_of(ac__waiter_at(link)), test);
  }
}

static void start(ac_task_t *promise, void *waiter) {
  ac__join_line(&((ac_condition_t *)((ac__waiter_t *)waiter)->object)->line, waiter);
  ac_offer(promise, test);
}

static void release(void *waiter) {
  ac_condition_unref(((ac__waiter_t *)waiter)->object);
}

ac_task_t *ac_condition_wait(ac_condition_t *condition, bool (*holds)(void *data), void *data) {
  static const ac_promise_type_t type = {"condition", start, ac__leave_line, release};
  AC__REQUIRE(condition, AC__CONDITION);
  if (!holds) return ac__failed(condition->object.loop, UV_EINVAL);
  tester_t *tester = ac__alloc_waiter(&condition->object, &type, sizeof *tester);
  if (!tester) return ac__failed(condition->object.loop, UV_ENOMEM);
  tester->holds = holds;
  tester->data = data;
  return ac_promise_of(tester);
}
