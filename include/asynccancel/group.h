/**
 * @file
 * A set of tasks that can grow while it runs, and that ends after all of them.
 *
 * Inside a task, use ac_with_group(). In callback code, make a group with ac_group_new(), add tasks
 * to it, and end it with ac_group_close() or ac_group_join().
 *
 * A child may use the pointer to its group for as long as it runs. The value of a child is dropped
 * as soon as the child ends, so a long-lived group does not grow.
 */
#ifndef ASYNCCANCEL_GROUP_H
#define ASYNCCANCEL_GROUP_H

#include "base.h"

AC_BEGIN_DECLS

/** A group of tasks. */
typedef struct ac_group ac_group_t;

/** A flag for groups, meant for servers: a child's failure is reported, and the others go on. */
#define AC_KEEP_GOING 1U

/**
 * Makes a task that has a group inside it, so that no child can outlive the caller. It ends as
 * ac_group_join() does.
 *
 * @param loop   The loop of the tasks.
 * @param limit  As for ac_group_new().
 * @param flags  As for ac_group_new().
 * @param body   Called when the task starts. The group is borrowed until the task has ended. It may
 *               add children. It returns the `body` task for ac_group_join(), or NULL.
 * @param data   Passed to `body`.
 */
AC_API AC_MUST_USE ac_task_t *ac_with_group(ac_loop_t *loop, size_t limit, unsigned flags,
                                            ac_task_t *(*body)(ac_loop_t *loop, ac_group_t *group,
                                                               void *data),
                                            void *data);

/**
 * Makes a group. It never returns NULL. If the limit is zero, a flag is unknown or memory has run
 * out, the group has already failed, with UV_EINVAL or UV_ENOMEM.
 *
 * @param loop   The loop of the tasks.
 * @param limit  How many children can run at once, or AC_NO_LIMIT. The others wait, in order.
 * @param flags  With 0, the first failure cancels all other children, including later ones. The
 *               only flag is AC_KEEP_GOING.
 * @return One reference, to pass to ac_group_close() or ac_group_join().
 */
AC_API AC_MUST_USE ac_group_t *ac_group_new(ac_loop_t *loop, size_t limit, unsigned flags);

/** Returns another reference, so that one owner can join the group and another can close it. */
AC_API ac_group_t *ac_group_ref(ac_group_t *group);

/**
 * Starts a task in the group. If the group has failed, been cancelled or ended, the task runs only
 * its cleanups. Cancelling one child does not affect the others.
 *
 * @param group  Borrowed.
 * @param task   Consumed.
 */
AC_API void ac_group_add(ac_group_t *group, ac_task_t *task);

/**
 * Waits until `group`, which is borrowed, has fewer children than its limit. Waiters are served in
 * order. Add the child in the step that follows. It ends with AC_CANCELLED if the group stops
 * accepting children.
 *
 * On cancel: only the waiting stops.
 */
AC_API AC_MUST_USE ac_task_t *ac_group_room(ac_group_t *group);

/** Cancels every child of `group`, which is borrowed, and every child that is added later. */
AC_API void ac_group_cancel(ac_group_t *group);

/**
 * Runs `body`, and waits until it and all the children have ended.
 *
 * The result is the earliest failure. If there is none, it is AC_CANCELLED if the group was
 * cancelled and a child ended with AC_CANCELLED. Otherwise it is the result of `body`.
 *
 * `body` does not count towards the limit. If it fails, the children are cancelled, even with
 * AC_KEEP_GOING. On cancel: `body` and the children are cancelled.
 *
 * @param group  Consumed.
 * @param body   Consumed. It is the task that adds the children, such as an accept loop. May be
 *               NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_group_join(ac_group_t *group, ac_task_t *body);

/**
 * Cancels the children, waits for them to end, and then calls `closed` from the loop. At that point
 * you can free what they used. A failure is reported, unless a join received it. If the loop has
 * already closed, `closed` is called at once.
 *
 * @param group   Consumed.
 * @param closed  May be NULL.
 * @param data    Passed to `closed`.
 */
AC_API void ac_group_close(ac_group_t *group, ac_cleanup_cb closed, void *data);

AC_END_DECLS

#endif
