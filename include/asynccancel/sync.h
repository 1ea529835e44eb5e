/**
 * @file
 * Futures, events, conditions, semaphores and channels, for the tasks of one loop.
 *
 * Waiters are served in the order in which they started. On cancel: a waiter takes no permit or
 * item, and does not block the waiters behind it. If it had already been served, it delivers what
 * it got.
 *
 * Each `_new` function returns NULL if memory has run out. Each `_unref` function ignores NULL, and
 * works as a cleanup for ac_defer(). An object is freed when no reference, task or permit uses it
 * any more. All other functions borrow the object.
 *
 * If a step has an object as its `data`, keep the object alive with a reference: `ac_defer(task,
 * ac_channel_unref, ac_channel_ref(channel))`. Debug mode catches a use after the last release.
 */
#ifndef ASYNCCANCEL_SYNC_H
#define ASYNCCANCEL_SYNC_H

#include "result.h"

AC_BEGIN_DECLS

/**
 * Makes a task that ends with the result that is passed to ac_fulfill(), like asyncio's Future. The
 * code that will fulfill it takes a reference with ac_ref(), and releases that afterwards. If
 * several tasks need the result, spawn the future and use ac_watch().
 *
 * On cancel: it ends with AC_CANCELLED, and a later ac_fulfill() returns false. But if it is
 * already being awaited, a result that comes before the loop has acted on the cancel is still
 * delivered.
 */
AC_API AC_MUST_USE ac_task_t *ac_future(ac_loop_t *loop);

/**
 * Gives a future its result. That can happen before or after the future is awaited.
 *
 * @param future  Borrowed.
 * @param result  Consumed. It is dropped if the future does not accept it.
 * @return Whether the future accepted the result.
 */
AC_API bool ac_fulfill(ac_task_t *future, ac_result_t result);

/** A flag that tasks can wait for. */
typedef struct ac_event ac_event_t;

/** Makes an event that is not set. */
AC_API AC_MUST_USE ac_event_t *ac_event_new(ac_loop_t *loop);

/** Returns another reference to the event. */
AC_API ac_event_t *ac_event_ref(ac_event_t *event);

/** Releases a reference. */
AC_API void ac_event_unref(void *event);

/** Sets the event. All waiters go on, and so do new ones until the event is reset. */
AC_API void ac_event_set(ac_event_t *event);

/** Resets the event, so that new waiters have to wait again. */
AC_API void ac_event_reset(ac_event_t *event);

/** Returns whether the event is set. */
AC_API bool ac_event_is_set(const ac_event_t *event);

/** Waits until the event is set. */
AC_API AC_MUST_USE ac_task_t *ac_event_wait(ac_event_t *event);

/**
 * Lets tasks wait until something is true. It needs no lock, since only one step runs at a time.
 */
typedef struct ac_condition ac_condition_t;

/** Makes a condition. */
AC_API AC_MUST_USE ac_condition_t *ac_condition_new(ac_loop_t *loop);

/** Returns another reference to the condition. */
AC_API ac_condition_t *ac_condition_ref(ac_condition_t *condition);

/** Releases a reference. */
AC_API void ac_condition_unref(void *condition);

/** Says that something has changed. Every waiter repeats its test, from the loop and in order. */
AC_API void ac_condition_notify(ac_condition_t *condition);

/**
 * Waits until `holds(data)` is true. It tests that when it starts, and after each notify. No other
 * waiter runs between the test and the next step, so it is still true in that step, unless a race,
 * a gather or a cleanup has to wait in between.
 */
AC_API AC_MUST_USE ac_task_t *ac_condition_wait(ac_condition_t *condition,
                                                bool (*holds)(void *data), void *data);

/** A number of permits. A semaphore with one permit is a lock. */
typedef struct ac_semaphore ac_semaphore_t;

/** Makes a semaphore. With no permits, ac_acquire() waits until ac_semaphore_add() is called. */
AC_API AC_MUST_USE ac_semaphore_t *ac_semaphore_new(ac_loop_t *loop, size_t permits);

/** Returns another reference to the semaphore. */
AC_API ac_semaphore_t *ac_semaphore_ref(ac_semaphore_t *semaphore);

/** Releases a reference. */
AC_API void ac_semaphore_unref(void *semaphore);

/**
 * Waits for a permit, runs `task`, which is consumed, and gives the permit back when `task` has
 * ended. If it is cancelled before it has a permit, `task` runs only its cleanups.
 */
AC_API AC_MUST_USE ac_task_t *ac_with_permit(ac_task_t *task, ac_semaphore_t *semaphore);

/**
 * Waits for a permit. The permit is the owned value, and dropping it gives it back. So a coroutine
 * holds it as it holds any value, and a step holds it until the task that the step returns has
 * ended.
 *
 * If the tasks that await this one hold every permit, it could never get one. It then reports a
 * deadlock, and fails with UV_EBUSY. That check is not made if the semaphore started with no
 * permits, or if ac_semaphore_add() has been called.
 */
AC_API AC_MUST_USE ac_task_t *ac_acquire(ac_semaphore_t *semaphore);

/**
 * Like ac_acquire(), but it does not wait. Returns a result that owns a permit, or the error
 * UV_EAGAIN.
 */
AC_API AC_MUST_USE ac_result_t ac_try_acquire(ac_semaphore_t *semaphore);

/** Returns the number of permits that are free. */
AC_API size_t ac_free_permits(const ac_semaphore_t *semaphore);

/** Adds permits permanently. Returns 0, or UV_EINVAL if the count would overflow. */
AC_API int ac_semaphore_add(ac_semaphore_t *semaphore, size_t permits);

/** Gives back a permit that you got with ac_take(). It ignores NULL. */
AC_API void ac_release(void *permit);

/** A queue of results, for any number of senders and receivers. */
typedef struct ac_channel ac_channel_t;

/**
 * Makes a channel that holds up to `capacity` items. With zero, each send waits for a receiver.
 * With AC_NO_LIMIT the channel grows as needed, and no send waits.
 */
AC_API AC_MUST_USE ac_channel_t *ac_channel_new(ac_loop_t *loop, size_t capacity);

/** Returns another reference to the channel. */
AC_API ac_channel_t *ac_channel_ref(ac_channel_t *channel);

/** Releases a reference. When the channel is freed, the items that are left in it are dropped. */
AC_API void ac_channel_unref(void *channel);

/**
 * Closes the channel. Waiting and later sends fail with UV_EPIPE. Receivers get the items that are
 * left, and then fail with UV_EOF.
 */
AC_API void ac_channel_close(ac_channel_t *channel);

/** @cond */
AC_API ac_task_t *ac_send_fields(ac_channel_t *channel, ac_status_t status, int error,
                                 int64_t value, ac_cleanup_cb drop, uint64_t loan);
/** @endcond */

/**
 * Waits for room, and adds `item` to the channel. `item` is consumed, and is dropped if it is not
 * sent.
 */
AC_INLINE AC_MUST_USE ac_task_t *ac_send(ac_channel_t *channel, ac_result_t item) {
  return ac_send_fields(channel, item.status, item.error, item.num, item.drop, item.loan);
}

/**
 * Like ac_send(), but it does not wait. It is for callback code. Each waiting receiver makes room
 * for one more item. If that receiver then loses a race, the item stays for the next one.
 *
 * @return 0 if `*item` has been moved into the channel. After UV_EAGAIN, UV_EPIPE or UV_ENOMEM, the
 *         caller still owns it.
 */
AC_API int ac_try_send(ac_channel_t *channel, ac_result_t *item);

/** Waits for the oldest item, and ends with it as its result. */
AC_API AC_MUST_USE ac_task_t *ac_receive(ac_channel_t *channel);

/**
 * Like ac_receive(), but it does not wait. It never takes an item that a waiting receiver would
 * get.
 *
 * @return 0, and the caller then owns `*item`. Otherwise UV_EAGAIN or UV_EOF, and `*item` is set to
 *         that error.
 */
AC_API int ac_try_receive(ac_channel_t *channel, ac_result_t *item);

/** Returns the number of items that have not been received, including those of waiting senders. */
AC_API size_t ac_channel_count(const ac_channel_t *channel);

/** Waits until the channel is empty. */
AC_API AC_MUST_USE ac_task_t *ac_until_empty(ac_channel_t *channel);

/** @cond */
#define ac_event_unref(...) ac_event_unref(AC_CHECKED(ac_event_t * : 0, __VA_ARGS__))
#define ac_condition_unref(...) ac_condition_unref(AC_CHECKED(ac_condition_t * : 0, __VA_ARGS__))
#define ac_semaphore_unref(...) ac_semaphore_unref(AC_CHECKED(ac_semaphore_t * : 0, __VA_ARGS__))
#define ac_channel_unref(...) ac_channel_unref(AC_CHECKED(ac_channel_t * : 0, __VA_ARGS__))
/** @endcond */

AC_END_DECLS

#endif
