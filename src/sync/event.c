/* A flag that tasks wait for. */
#include <asynccancel/sync.h>

#include "line.h"

struct ac_event {
  ac__object_t object;
  bool is_set;
  ac__line_t line;
};

ac_event_t *ac_event_new(ac_loop_t *loop) {
  ac_event_t *event = ac_alloc(loop, sizeof *event);
  if (!event) return NULL;
  *event = (ac_event_t){.object = {AC__EVENT, 1, loop}};
  ac__ring_init(&event->line);
  return event;
}

ac_event_t *ac_event_ref(ac_event_t *event) {
  return ac__ref_object(event, AC__EVENT, __func__);
}

void(ac_event_unref)(void *event) {
  if (ac__was_last_ref(event, AC__EVENT, __func__)) ac__free_object(event);
}

void ac_event_set(ac_event_t *event) {
  AC__REQUIRE(event, AC__EVENT);
  event->is_set = true;
  ac__serve_all(&event->line, ac_ok(0));
}

void ac_event_reset(ac_event_t *event) {
  AC__REQUIRE(event, AC__EVENT);
  event->is_set = false;
}

bool ac_event_is_set(const ac_event_t *event) {
  AC__REQUIRE(event, AC__EVENT);
  return event->is_set;
}

static void start(ac_task_t *promise, void *data) {
  ac__waiter_t *waiter = data;
  ac_event_t *event = waiter->object;
  if (event->is_set) {
    ac_settle(promise, ac_ok(0));
  } else {
    ac__join_line(&event->line, waiter);
  }
}

static void release(void *waiter) {
  ac_event_unref(((ac__waiter_t *)waiter)->object);
}

ac_task_t *ac_event_wait(ac_event_t *event) {
  static const ac_promise_type_t type = {"event", start, ac__leave_line, release};
  AC__REQUIRE(event, AC__EVENT);
  return ac__new_waiter(&event->object, &type, sizeof(ac__waiter_t));
}
