#include <asynccancel/sync.h>

#include "waiters.h"

struct ac_event {
  ac_loop_t *loop;
  size_t refs;
  bool is_set;
  ac__waiter_t line;
};

ac_event_t *ac_event_new(ac_loop_t *loop) {
  ac_event_t *event = ac_alloc(loop, sizeof *event);
  if (!event) return NULL;
  *event = (ac_event_t){.loop = loop, .refs = 1};
  ac__init_line(&event->line);
  return event;
}

void ac_event_unref(ac_event_t *event) {
  if (event && --event->refs == 0) ac_free(event);
}

void ac_event_set(ac_event_t *event) {
  event->is_set = true;
  ac__serve_all(&event->line, ac_ok(0));
}

void ac_event_reset(ac_event_t *event) {
  event->is_set = false;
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
  AC__REQUIRE_OBJECT(event);
  return ac__new_waiter(event->loop, &type, event, &event->refs);
}
