/* Groups, their members and their joins. A group is a fan that runs from birth. Each child is
 * wrapped in a member, which is its place in the list. The group ends when it is empty, once it has
 * been joined or stopped. */
#include <asynccancel/group.h>

#include "core/watch.h"
#include "coroutine.h"
#include "fan.h"

/* The group's own flags. */
enum { MAY_END = AC__FAN_PHASES, KEEPS_GOING = AC__FAN_PHASES << 1 };

/* A member's, and a join's. */
enum { IS_BODY = AC__PHASE, IS_FIRST_JOIN = AC__PHASE };

static const ac__policy_t policy = {{[AC_CANCELLED] = 1, [AC_ERROR] = 2, [AC_TIMEOUT] = 2},
                                    1 << AC_ERROR | 1 << AC_TIMEOUT};

struct ac_group {
  ac__fan_t fan;
  ac__ring_t members;      /* the body, then those that run, then those that wait for a place */
  ac__ring_t *next_to_run; /* `&members` if none waits */
  ac__ring_t room_waiters;
  size_t limit, running;
  ac_hook_t on_maker; /* in debug mode, until something is sure to wait for it */
};

static ac_group_t *group_of(const ac_task_t *task) {
  return (ac_group_t *)task;
}

static ac_task_t *member_at(const ac__ring_t *link) {
  return AC__CONTAINER(link, ac_task_t, peers);
}

static bool is_stopped(const ac_group_t *group) {
  return group->fan.task.flags & (AC__STOPPING | AC__CANCEL);
}

/* ---- Waiting for room. Only the first waiter is woken, and it looks again when its turn comes, so
 * no place is promised that a cancel could take with it. ---- */

static bool has_answer(const ac_group_t *group) {
  return group->running < group->limit || is_stopped(group) || ac_ended(&group->fan.task);
}

static void offer_room(ac_loop_t *loop, ac_group_t *group) {
  if (ac__ring_empty(&group->room_waiters) || !has_answer(group)) return;
  ac__enqueue_once(loop, member_at(group->room_waiters.next));
}

typedef struct {
  ac_task_t task;
  ac_group_t *group;
} room_t;

static ac_task_t *wake_room(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac_group_t *group = ((room_t *)task)->group;
  bool cancelled = task->flags & AC__CANCEL;
  if (!cancelled && (group->room_waiters.next != &task->peers || !has_answer(group))) return NULL;
  cancelled |= is_stopped(group) || ac_ended(&group->fan.task);
  ac__ring_remove(&task->peers);
  offer_room(loop, group);
  ac__set_state(task, AC__DONE); /* letting go may run a drop that cancels it */
  ac_unref(&group->fan.task);
  return ac__end_with(task, result, cancelled ? ac_cancelled() : ac_ok(0));
}

static ac_task_t *start_room(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac__ring_append(&((room_t *)task)->group->room_waiters, &task->peers);
  return wake_room(loop, task, result);
}

ac_task_t *ac_group_room(ac_group_t *group) {
  static const ac__kind_t kind = {.name = "room in a group",
                                  .start = start_room,
                                  .wake = wake_room,
                                  .interrupt = ac__enqueue_once};
  ac_loop_t *loop = ac__require_task((ac_task_t *)group);
  room_t *room = (room_t *)ac__new_task(loop, &kind, sizeof *room, 0);
  if (!room) return ac__no_memory(loop);
  room->group = ac_group_ref(group);
  return &room->task;
}

/* ---- The group ---- */

static void report_orphan(void *group) {
  ac_report(
      group, AC_REPORT_MISUSE,
      "the group outlives the coroutine that made it, so its children may too: use ac_with_group");
}

static void forget_maker(ac_group_t *group) {
  if (group->on_maker.link.prev) ac__chain_remove(&group->on_maker.link);
}

static ac_task_t *member_after(const ac_task_t *task, const ac_task_t *member) {
  const ac__ring_t *members = &group_of(task)->members;
  const ac__ring_t *next = member ? member->peers.next : members->next;
  return next == members ? NULL : member_at(next);
}

static void launch(ac_loop_t *loop, ac_task_t *member) {
  ac__set_flags(member, AC__AWAITED);
  ac__launch(loop, member);
}

/* Once the group has stopped, those that waited run too: they have cleanups. */
static void fill_places(ac_loop_t *loop, ac_group_t *group) {
  while (group->next_to_run != &group->members &&
         (group->running < group->limit || is_stopped(group))) {
    ac_task_t *member = member_at(group->next_to_run);
    group->next_to_run = group->next_to_run->next;
    group->running++;
    launch(loop, member);
  }
  offer_room(loop, group);
}

static void let_end(ac_loop_t *loop, ac_task_t *task) {
  ac_group_t *group = group_of(task);
  ac__set_flags(task, MAY_END);
  ac_task_t *first = member_after(task, NULL);
  if (first && first->flags & IS_BODY && ac__state(first) == AC__NEW) launch(loop, first);
  fill_places(loop, group);
  if (!group->fan.task.waiting) ac__enqueue_once(loop, task);
}

static ac_task_t *end_if_empty(ac_loop_t *loop, ac_task_t *task, ac_result_t *result) {
  ac_group_t *group = group_of(task);
  if (group->fan.task.waiting) return NULL;
  if (!ac__take_best(&group->fan, result)) *result = ac_ok(0);
  /* With no join, nobody else will hear why it stopped. */
  if (ac__is_failure(result) && !(task->flags & AC__CLAIMED) && !ac__is_sealed(result)) {
    ac__seal(task, result);
  }
  forget_maker(group);
  ac__set_flags(task, AC__STOPPING); /* for whatever is added from now on */
  offer_room(loop, group);
  loop->must_end = task; /* before anything is added */
  return task;
}

static ac_task_t *hear_group(ac_loop_t *loop, ac_task_t *task, ac_task_t *member,
                             ac_result_t *result) {
  ac_group_t *group = group_of(task);
  bool counts = result->status == AC_CANCELLED ? task->flags & AC__CANCEL : result->status != AC_OK;
  if (!(member->flags & IS_BODY)) group->running--;
  if (AC__UNLIKELY(counts || member->flags & IS_BODY)) {
    ac__weigh(loop, &group->fan, &policy, member, result);
  } else {
    ac__discard(result);
  }
  fill_places(loop, group);
  return ac__was_last(&group->fan) && task->flags & MAY_END ? end_if_empty(loop, task, result)
                                                            : NULL;
}

ac_group_t *ac_group_new(ac_loop_t *loop, size_t limit, unsigned flags) {
  static const ac__kind_t kind = {.name = "group",
                                  .wake = end_if_empty,
                                  .resume = hear_group,
                                  .is_fan = true,
                                  .interrupt = let_end,
                                  .child_after = member_after};
  ac_task_t *task = ac__new_vital_task(loop, &kind, sizeof(ac_group_t), AC__STARTED_INSIDE);
  ac_group_t *group = group_of(task);
  ac__ring_init(&group->members);
  ac__ring_init(&group->room_waiters);
  group->next_to_run = &group->members;
  group->limit = limit;
  group->running = group->fan.task.waiting = 0;
  group->on_maker.link.prev = NULL;
  if (loop->options.debug) ac__at_end_of_coroutine(loop, &group->on_maker, report_orphan, group);
  if (flags & AC_KEEP_GOING) ac__set_flags(task, KEEPS_GOING);
  if (!limit || flags & ~AC_KEEP_GOING) ac__set_flags(task, AC__INVALID);
  ac__set_state(task, AC__RUNNING);
  if (loop->state != AC__OPEN) ac_cancel_because(task, AC_REASON_CLOSING);
  return group_of(ac__finish_vital(task));
}

ac_group_t *ac_group_ref(ac_group_t *group) {
  return group_of(ac_ref((ac_task_t *)group));
}

/* ---- Members ---- */

static void report_failure(ac_loop_t *loop, const ac_task_t *member, const ac_task_t *child,
                           const ac_result_t *failure) {
  if (ac__is_sealed(failure)) return; /* dropping it will */
  char name[AC__NAME_SIZE];
  ac__full_name(child->kind == &ac__named_kind ? child : member, name);
  ac__report_lost(loop, name, failure);
}

static ac_task_t *resume_member(ac_loop_t *loop, ac_task_t *member, ac_task_t *child,
                                ac_result_t *result) {
  if (AC__UNLIKELY(ac__is_failure(result)) && !(member->flags & IS_BODY) &&
      member->awaiter->flags & KEEPS_GOING) {
    report_failure(loop, member, child, result);
    ac__discard(result);
    *result = ac_ok(0);
  }
  ac__ring_remove(&member->peers); /* now, since a result that is kept would overwrite it */
  return member;
}

/* A group that has ended runs again for a late task, so that a close still waits for it. */
static AC__COLD void revive(ac_loop_t *loop, ac_group_t *group) {
  ac_task_t *task = &group->fan.task;
  ac__recall(loop, &task->result);
  ac_result_t kept = task->result;
  if (!(task->flags & AC__AWAITED)) ac__weigh(loop, &group->fan, &policy, task, &kept);
  ac__clear_flags(task, AC__AWAITED | AC__REFUSED);
  task->waiting = 0; /* its result was kept in this place */
  ac__set_state(task, AC__NEW);
  ac__set_state(task, AC__RUNNING);
  loop->made++;
}

static ac_task_t *new_member(ac_loop_t *loop, ac_group_t *group, ac_task_t *task) {
  static const ac__kind_t kind = {
      .name = "group child", .wake = ac__await_child, .resume = resume_member, .is_plumbing = true};
  ac_task_t *self = &group->fan.task;
  ac__require_same_loop(loop, task);
  if (AC__UNLIKELY(ac__state(self) == AC__ENDED)) revive(loop, group);
  if (AC__UNLIKELY(task->flags & AC__STARTED_INSIDE)) task = ac__refuse_cycle(self, task);
  ac_task_t *member = ac__wrap_root(task, &kind);
  ac__adopt(self, member);
  group->fan.task.waiting++;
  return member;
}

static void cancel_if_stopped(ac_loop_t *loop, const ac_group_t *group, ac_task_t *member) {
  const ac_task_t *self = &group->fan.task;
  if (AC__LIKELY(!is_stopped(group))) return;
  ac__request(loop, member, ac__reason(self) ? ac__reason(self) : AC_REASON_SIBLING);
}

void ac_group_add(ac_group_t *group, ac_task_t *task) {
  ac_loop_t *loop = ac__require_task((ac_task_t *)group);
  ac__check_thread(loop, "ac_group_add");
  ac_task_t *member = new_member(loop, group, task);
  ac__ring_append(&group->members, &member->peers);
  if (group->next_to_run == &group->members) group->next_to_run = &member->peers;
  cancel_if_stopped(loop, group, member);
  fill_places(loop, group);
}

/* ---- Ending ---- */

static ac_task_t *start_join(ac_loop_t *loop, ac_task_t *join, ac_result_t *result) {
  (void)result;
  bool is_first = join->flags & IS_FIRST_JOIN; /* else the child is a stand-in */
  if (is_first && !ac_ended(join->child)) let_end(loop, join->child);
  return join->child;
}

ac_task_t *ac_group_join(ac_group_t *group, ac_task_t *body) {
  static const ac__kind_t kind = {.name = "join", .start = start_join, .resume = ac__pass_on};
  ac_task_t *task = (ac_task_t *)group;
  ac_loop_t *loop = ac__require_task(task);
  bool first = !(task->flags & AC__CLAIMED);
  forget_maker(group);
  if (body && !first) {
    ac_cancel(body);
    ac_group_add(group, body);
  } else if (body) {
    ac_task_t *member = new_member(loop, group, body);
    ac__set_flags(member, IS_BODY);
    ac__ring_append(group->members.next, &member->peers);
    cancel_if_stopped(loop, group, member);
    if (is_stopped(group)) let_end(loop, task);
  }
  ac_task_t *join = ac__wrap(task, &kind, sizeof *join);
  if (!join) return ac__refuse(task, AC__NO_MEMORY);
  if (first) ac__set_flags(join, IS_FIRST_JOIN);
  return join;
}

void ac_group_cancel(ac_group_t *group) {
  ac_cancel((ac_task_t *)group);
}

void ac_group_close(ac_group_t *group, ac_cleanup_cb closed, void *data) {
  ac_task_t *task = (ac_task_t *)group;
  const ac_loop_t *loop = ac__require_task(task);
  ac_cancel_because(task, AC_REASON_CLOSING);
  if (closed && loop->state != AC__CLOSED) {
    forget_maker(group);
    ac_detach(ac_defer(ac__outlast(task), closed, data), NULL, NULL);
    return;
  }
  ac_unref(task);
  if (closed) closed(data); /* there is no loop left to call it from */
}
