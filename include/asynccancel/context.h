/**
 * @file
 * Values that every step inside a task can read, such as a request's id or a tracing span.
 *
 * A task sees what the tasks that await it have set. So the children of a group see the context of
 * its join, a spawned task sees none until it is awaited, and a detached task never does. A task
 * ends after all that is inside it, so a value that lasts as long as that task is never seen freed.
 */
#ifndef ASYNCCANCEL_CONTEXT_H
#define ASYNCCANCEL_CONTEXT_H

#include "base.h"

AC_BEGIN_DECLS

/**
 * Makes everything inside `task` see `value`, cleanups and promises too. The nearest wins.
 *
 * @param task   Consumed.
 * @param key    Any address that is yours, such as that of a static variable.
 * @param value  Borrowed until the task has ended. To free it then, wrap this in ac_defer().
 */
AC_API AC_MUST_USE ac_task_t *ac_with_context(ac_task_t *task, const void *key, void *value);

/**
 * The value under `key` for a task, or NULL if there is none or the task has ended. Its cost does
 * not grow with the length of a chain.
 *
 * @param task  Borrowed: ac_current(), or a promise. NULL is fine.
 * @param key   As given to ac_with_context().
 */
AC_API void *ac_context(const ac_task_t *task, const void *key);

/** The nearest name of ac_named() at or around `task`, or NULL if there is none or the task has
 * ended. It is borrowed until the named task ends. `task` may be NULL. */
AC_API const char *ac_task_name(const ac_task_t *task);

AC_END_DECLS

#endif
