/**
 * @file
 * Values that every step inside a task can read, such as the id of a request or a tracing span.
 *
 * A task sees the values that were set by the tasks that await it. So the children of a group see
 * the context of its join, a spawned task sees none until it is awaited, and a detached task never
 * sees any. A task ends after everything inside it, so a value that lives as long as that task is
 * never read after it has been freed.
 */
#ifndef ASYNCCANCEL_CONTEXT_H
#define ASYNCCANCEL_CONTEXT_H

#include "base.h"

AC_BEGIN_DECLS

/**
 * Makes `value` visible to everything inside `task`, including cleanups and promises. If a key is
 * set more than once, the innermost value wins.
 *
 * @param task   Consumed.
 * @param key    Any address that is unique to you, such as that of a static variable.
 * @param value  Borrowed until the task has ended. To free it then, wrap the new task in
 *               ac_defer().
 */
AC_API AC_MUST_USE ac_task_t *ac_with_context(ac_task_t *task, const void *key, void *value);

/**
 * Returns the value that `task` sees for `key`. It returns NULL if there is none, or if the task
 * has ended. The cost does not grow with the length of a chain.
 *
 * @param task  Borrowed. Pass ac_current(), or a promise. May be NULL.
 * @param key   The key that was given to ac_with_context().
 */
AC_API void *ac_context(const ac_task_t *task, const void *key);

/**
 * Returns the name of the nearest ac_named() task, starting at `task` and going outwards. The name
 * is borrowed until that task ends. It returns NULL if there is none, or if `task` is NULL or has
 * ended.
 */
AC_API const char *ac_task_name(const ac_task_t *task);

AC_END_DECLS

#endif
