/**
 * @file
 * A set of tasks that grows as it runs, and ends after them all.
 *
 * A task uses ac_with_group(). Callback code keeps a group, adds to it, and ends it with
 * ac_group_close() or ac_group_join(). A child may borrow its group's pointer for as long as it
 * runs. A finished child leaves nothing behind: its value is dropped at once.
 */
#ifndef ASYNCCANCEL_GROUP_H
#define ASYNCCANCEL_GROUP_H

#include "base.h"

AC_BEGIN_DECLS

/** A group of tasks. */
typedef struct ac_group ac_group_t;

/** A flag of ac_group_new(), for servers: a child's failure is reported, and the rest go on. */
#define AC_KEEP_GOING 1U

/**
 * A group that is inside its task from birth, so that no child can outlive the caller. It ends as
 * ac_group_join() does.
 *
 * @param loop   The loop of its tasks.
 * @param limit  As for ac_group_new().
 * @param flags  As for ac_group_new().
 * @param body   Called when the task starts, with the group, which is borrowed until the task has
 *               ended. It may add children, and returns the body of the join, or NULL.
 * @param data   Passed to `body`.
 */
AC_API AC_MUST_USE ac_task_t *ac_with_group(ac_loop_t *loop, size_t limit, unsigned flags,
                                            ac_task_t *(*body)(ac_loop_t *loop, ac_group_t *group,
                                                               void *data),
                                            void *data);

/**
 * Makes a group. Never NULL: with a limit of zero, unknown flags or no memory, the group is born
 * failed, with UV_EINVAL or UV_ENOMEM.
 *
 * @param loop   The loop of its tasks.
 * @param limit  How many children run at once, or AC_NO_LIMIT. Others wait their turn, in order.
 * @param flags  0: the first failure cancels the rest, later children too. Or AC_KEEP_GOING.
 * @return One handle, for ac_group_close() or ac_group_join().
 */
AC_API AC_MUST_USE ac_group_t *ac_group_new(ac_loop_t *loop, size_t limit, unsigned flags);

/** Returns a second handle, so that one owner can join the group and another close it. */
AC_API ac_group_t *ac_group_ref(ac_group_t *group);

/**
 * Starts a task in the group. If the group has failed, has been cancelled or has ended, the task
 * runs only its cleanups. A child that is cancelled on its own does not disturb the others.
 *
 * @param group  Borrowed.
 * @param task   Consumed.
 */
AC_API void ac_group_add(ac_group_t *group, ac_task_t *task);

/**
 * Waits until the group is below its limit, first come, first served. Add the child in the step
 * that follows. It ends AC_CANCELLED if the group stops taking children.
 *
 * On cancel: only the waiting stops. `group` is borrowed.
 */
AC_API AC_MUST_USE ac_task_t *ac_group_room(ac_group_t *group);

/** Cancels every child of `group`, which is borrowed, and every later one. */
AC_API void ac_group_cancel(ac_group_t *group);

/**
 * Runs `body`, and waits until it and all the children have ended. The outcome is the earliest
 * failure; else AC_CANCELLED if the group was cancelled and a child ended so; else the body's.
 *
 * The body does not count towards the limit, and its failure always cancels the children. On
 * cancel: the body and the children are cancelled.
 *
 * @param group  Consumed.
 * @param body   Consumed: the task that adds the children, such as an accept loop. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_group_join(ac_group_t *group, ac_task_t *body);

/**
 * Cancels the children, waits for them, and calls `closed` from the loop: what they used may be
 * freed then. A failure that nobody joined for is reported. Once the loop has closed, `closed` is
 * called at once.
 *
 * @param group   Consumed.
 * @param closed  May be NULL.
 * @param data    Passed to `closed`.
 */
AC_API void ac_group_close(ac_group_t *group, ac_cleanup_cb closed, void *data);

AC_END_DECLS

#endif
