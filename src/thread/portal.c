/* Running a task on another thread's loop. A *trip* is a leaf at home, and a root *abroad*. It has
 * messages for the work and its reply, and one for a request, which goes out and comes back. The
 * trip ends once the reply and that are home, so the other thread is done with its memory. */
#include <asynccancel/deadline.h>
#include <asynccancel/portal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/index.h"
#include "core/clock.h"
#include "core/task.h"
#include "mailbox.h"

/* From malloc, since any thread may be the one to free it. */
struct ac_portal {
  ac__message_t farewell;
  ac_loop_t *loop;
  ac__mailbox_t *mailbox;
  bool is_on_test_clock;
  atomic_size_t refs;
};

typedef struct {
  ac_task_t task;
  ac_portal_t *portal;
  ac__mailbox_t *home, *away;
  ac_loop_t *loop_abroad; /* so that the portal's cache line can stay at home */
  bool work_is_out, request_is_out, has_new_request;

  /* Each of these belongs to the thread that has the message. */
  ac__message_t work, reply;
  ac_step_cb step;
  void *data;
  int64_t left_ms, sent_ms; /* the second is -1 if the loops have no clock in common */
  ac_result_t outcome;
  ac__message_t request;
  ac_reason_t reason;

  /* And these to the thread abroad. */
  ac_task_t *root;
  bool was_asked_to_stop;
} trip_t;

/* ---- The portal ---- */

static void free_portal(ac_portal_t *portal) {
  ac__mailbox_unref(portal->mailbox);
  free(portal);
}

static void let_loop_end(ac__message_t *farewell) {
  ac__keep_mailbox_alive(((ac_portal_t *)farewell)->mailbox, -1);
  free_portal((ac_portal_t *)farewell);
}

int ac_portal_new(ac_loop_t *loop, ac_portal_t **portal) {
  if (portal) *portal = NULL;
  if (!loop || !portal) return UV_EINVAL;
  ac__mailbox_t *mailbox = ac__mailbox_of(loop);
  ac_portal_t *made = mailbox ? malloc(sizeof *made) : NULL;
  if (!made) return UV_ENOMEM;
  *made = (ac_portal_t){{.deliver = let_loop_end}, loop, mailbox, ac__is_on_test_clock(loop), 1};
  ac__mailbox_ref(mailbox);
  ac__keep_mailbox_alive(mailbox, +1);
  *portal = made;
  return 0;
}

void ac_portal_release(ac_portal_t *portal) {
  if (!portal || atomic_fetch_sub(&portal->refs, 1) != 1) return;
  if (!ac__post(portal->mailbox, &portal->farewell)) free_portal(portal);
}

/* ---- At home ---- */

static void send_request(ac_loop_t *loop, ac_task_t *task);

static void end_if_home(trip_t *trip) {
  if (trip->work_is_out || trip->request_is_out) return;
  ac__expect_message(trip->home, -1);
  ac_portal_release(trip->portal);
  if (trip->outcome.status == AC_ERROR) ac__seal(&trip->task, &trip->outcome);
  ac__end_from_loop(ac__loop_of(&trip->task), &trip->task, trip->outcome);
}

static void on_reply(ac__message_t *message) {
  trip_t *trip = AC__CONTAINER(message, trip_t, reply);
  trip->work_is_out = false;
  end_if_home(trip);
}

static void on_request_home(ac__message_t *message) {
  trip_t *trip = AC__CONTAINER(message, trip_t, request);
  trip->request_is_out = false;
  ac__uncover(&trip->task); /* it may have been absorbed abroad, so the next must cross too */
  if (trip->has_new_request) send_request(ac__loop_of(&trip->task), &trip->task);
  end_if_home(trip);
}

/* ---- Abroad ---- */

static void send_home(trip_t *trip, ac_result_t outcome) {
  trip->root = NULL;
  trip->outcome = outcome;
  trip->reply.deliver = on_reply;
  ac__send_message(trip->away, trip->home, &trip->reply);
}

static ac_task_t *resume_root(ac_loop_t *loop, ac_task_t *root, ac_task_t *child,
                              ac_result_t *result) {
  (void)child;
  trip_t *trip = root->data;
  ac__unseal(result);
  bool is_local = result->drop && result->drop != free &&
                  (result->drop == ac__shared || ac__pool_contains(&loop->pool, result->ptr));
  if (is_local) {
    ac_report(root, AC_REPORT_MISUSE,
              "its value belongs to this loop, and cannot be passed to another");
    ac__discard(result);
    *result = ac_error(result->status == AC_ERROR ? result->error : UV_EINVAL);
  }
  if (result->status == AC_CANCELLED && root->flags & AC__CANCEL && !trip->was_asked_to_stop) {
    result->status = AC_ERROR;
    result->error = UV_ESHUTDOWN;
  }
  root->data = NULL;
  send_home(trip, *result);
  return ac__end_with(root, result, ac_ok(0));
}

/* It is only told, and never fires: the cancel comes from home. */
static uint64_t deadline_of(const ac_task_t *root) {
  const trip_t *trip = root->data;
  if (!trip || trip->left_ms == AC_FOREVER) return AC__NEVER;
  return ac__ticks_of_ms(trip->sent_ms + trip->left_ms);
}

static void on_work_abroad(ac__message_t *message) {
  static const ac__kind_t kind = {
      .name = "run_on", .wake = ac__await_child, .resume = resume_root, .deadline = deadline_of};
  trip_t *trip = AC__CONTAINER(message, trip_t, work);
  ac_loop_t *loop = trip->loop_abroad;
  if (message->has_bounced) {
    trip->outcome = ac_error(UV_ESHUTDOWN);
    on_reply(&trip->reply);
    return;
  }
  if (loop->state != AC__OPEN) {
    send_home(trip, ac_error(UV_ESHUTDOWN));
    return;
  }
  if (trip->left_ms != AC_FOREVER && trip->sent_ms < 0) trip->sent_ms = ac_now_ms(loop);
  trip->root = ac__wrap_root(ac_call(loop, trip->step, trip->data), &kind);
  trip->root->data = trip;
  trip->root->refs = 0;
  ac__launch(loop, trip->root);
}

static void on_request_abroad(ac__message_t *message) {
  trip_t *trip = AC__CONTAINER(message, trip_t, request);
  if (message->has_bounced) {
    on_request_home(message);
    return;
  }
  trip->was_asked_to_stop = true;
  if (trip->root) ac__request(trip->loop_abroad, trip->root, trip->reason);
  trip->request.deliver = on_request_home;
  ac__send_message(trip->away, trip->home, &trip->request);
}

/* ---- Setting out ---- */

static void send_request(ac_loop_t *loop, ac_task_t *task) {
  (void)loop;
  trip_t *trip = (trip_t *)task;
  if (trip->work_is_out && ac__withdraw_message(trip->home, trip->away, &trip->work)) {
    trip->outcome = ac_cancelled();
    on_reply(&trip->reply);
    return;
  }
  trip->has_new_request = trip->request_is_out;
  if (trip->request_is_out || !trip->work_is_out) return;
  trip->reason = ac__reason(task);
  trip->request.deliver = on_request_abroad;
  trip->request_is_out = true;
  ac__send_message(trip->home, trip->away, &trip->request);
}

static ac_task_t *set_out(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  trip_t *trip = (trip_t *)task;
  if (task->flags & AC__CANCEL) {
    ac_portal_release(trip->portal);
    return ac__end_with(task, result, ac_cancelled());
  }
  trip->left_ms = ac_time_left_ms(task);
  bool shares_clock = !ac__is_on_test_clock(loop) && !trip->portal->is_on_test_clock;
  trip->sent_ms = trip->left_ms != AC_FOREVER && shares_clock ? ac_now_ms(loop) : -1;
  trip->work_is_out = true;
  ac__expect_message(trip->home, +1);
  ac__send_message(trip->home, trip->away, &trip->work);
  return NULL;
}

ac_task_t *ac_run_on(ac_loop_t *loop, ac_portal_t *portal, ac_step_cb step, void *data) {
  static const ac__kind_t kind = {.name = "run_on", .start = set_out, .interrupt = send_request};
  if (!portal || !step) return ac_ready(loop, ac_error(UV_EINVAL));
  ac__mailbox_t *home = ac__mailbox_of(loop);
  trip_t *trip = home ? (trip_t *)ac__new_task(loop, &kind, sizeof *trip, 0) : NULL;
  if (!trip) return ac__no_memory(loop);
  atomic_fetch_add(&portal->refs, 1);
  trip->portal = portal;
  trip->home = home;
  trip->away = portal->mailbox;
  trip->loop_abroad = portal->loop;
  trip->work_is_out = trip->request_is_out = trip->has_new_request = false;
  trip->was_asked_to_stop = false;
  trip->work.deliver = on_work_abroad;
  trip->step = step;
  trip->data = data;
  return &trip->task;
}
