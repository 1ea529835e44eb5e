/**
 * @file
 * Futures, events, conditions, semaphores and channels, between the tasks of one loop.
 *
 * Waiters are served in the order they began. On cancel: a waiter takes no permit or item, and
 * strands no other waiter; one that had been served already delivers what it got.
 *
 * Each `_new` returns NULL if there is no memory. Each `_unref` takes NULL too, fits ac_defer(),
 * and frees the object once its last handle, task and permit are gone. All other functions borrow
 * it. For a step that has it as `data`, take a handle:
 * `ac_defer(task, ac_channel_unref, ac_channel_ref(channel))`. Debug mode catches a use after the
 * last release.
 */
#ifndef ASYNCCANCEL_SYNC_H
#define ASYNCCANCEL_SYNC_H

#include "result.h"

AC_BEGIN_DECLS

/**
 * A task that ends with what another gives to ac_fulfill(), like asyncio's Future. The giver holds
 * an ac_ref(), and releases it afterwards. For several waiters, spawn it and use ac_watch().
 *
 * On cancel: it ends AC_CANCELLED, and a later ac_fulfill() returns false.
 */
AC_API AC_MUST_USE ac_task_t *ac_future(ac_loop_t *loop);

/**
 * Gives a future its result, before it is awaited or after.
 *
 * @param future  Borrowed.
 * @param result  Consumed. It is dropped if the future has been cancelled, or has a result already.
 * @return Whether the future took it.
 */
AC_API bool ac_fulfill(ac_task_t *future, ac_result_t result);

/** A flag that tasks can wait for. */
typedef struct ac_event ac_event_t;

/** Makes an event that is not set. */
AC_API AC_MUST_USE ac_event_t *ac_event_new(ac_loop_t *loop);

/** Returns a second handle to the event. */
AC_API ac_event_t *ac_event_ref(ac_event_t *event);

/** Releases a handle. */
AC_API void ac_event_unref(void *event);

/** Sets the event, which lets every waiter go, now and until it is reset. */
AC_API void ac_event_set(ac_event_t *event);

/** Makes later waiters wait again. */
AC_API void ac_event_reset(ac_event_t *event);

/** Whether it is set. */
AC_API bool ac_event_is_set(const ac_event_t *event);

/** Waits until the event is set. */
AC_API AC_MUST_USE ac_task_t *ac_event_wait(ac_event_t *event);

/** A place to wait until something is true. It needs no lock, since steps do not overlap. */
typedef struct ac_condition ac_condition_t;

/** Makes a condition. */
AC_API AC_MUST_USE ac_condition_t *ac_condition_new(ac_loop_t *loop);

/** Returns a second handle to the condition. */
AC_API ac_condition_t *ac_condition_ref(ac_condition_t *condition);

/** Releases a handle. */
AC_API void ac_condition_unref(void *condition);

/** Says that something has changed: every waiter tests again, from the loop and in order. */
AC_API void ac_condition_notify(ac_condition_t *condition);

/** Waits until `holds(data)` is true, which it tests at its start and after each notify. No other
 * waiter runs between that test and the next step, unless a race, a gather or a cleanup waits in
 * between. */
AC_API AC_MUST_USE ac_task_t *ac_condition_wait(ac_condition_t *condition,
                                                bool (*holds)(void *data), void *data);

/** A number of permits. With one, it is a lock. */
typedef struct ac_semaphore ac_semaphore_t;

/** Makes a semaphore. With no permits, ac_acquire() waits for ac_semaphore_add(). */
AC_API AC_MUST_USE ac_semaphore_t *ac_semaphore_new(ac_loop_t *loop, size_t permits);

/** Returns a second handle to the semaphore. */
AC_API ac_semaphore_t *ac_semaphore_ref(ac_semaphore_t *semaphore);

/** Releases a handle. */
AC_API void ac_semaphore_unref(void *semaphore);

/**
 * Waits for a permit, and holds it until `task`, which is consumed, has ended. If no permit comes,
 * `task` runs only its cleanups.
 */
AC_API AC_MUST_USE ac_task_t *ac_with_permit(ac_task_t *task, ac_semaphore_t *semaphore);

/**
 * Waits for a permit, which is the owned value: dropping it gives it back. So a coroutine holds it
 * as it does any value, and a step until its task has ended.
 *
 * If the tasks that await it hold every permit, it reports a deadlock and fails with UV_EBUSY,
 * unless the semaphore began with none or has been added to.
 */
AC_API AC_MUST_USE ac_task_t *ac_acquire(ac_semaphore_t *semaphore);

/** ac_acquire() without waiting: a result that owns a permit, or the error UV_EAGAIN. */
AC_API AC_MUST_USE ac_result_t ac_try_acquire(ac_semaphore_t *semaphore);

/** How many permits are free. */
AC_API size_t ac_free_permits(const ac_semaphore_t *semaphore);

/** Adds permits, for good. Returns 0, or UV_EINVAL if there would be too many to count. */
AC_API int ac_semaphore_add(ac_semaphore_t *semaphore, size_t permits);

/** Gives back a permit after ac_take(). NULL is fine. */
AC_API void ac_release(void *permit);

/** A queue of results, for any number of senders and receivers. */
typedef struct ac_channel ac_channel_t;

/**
 * Makes a channel that holds `capacity` items. With zero, a send waits for its receiver. With
 * AC_NO_LIMIT it grows as needed, and no send waits.
 */
AC_API AC_MUST_USE ac_channel_t *ac_channel_new(ac_loop_t *loop, size_t capacity);

/** Returns a second handle to the channel. */
AC_API ac_channel_t *ac_channel_ref(ac_channel_t *channel);

/** Releases a handle. The items left in it are dropped when it is freed. */
AC_API void ac_channel_unref(void *channel);

/** Fails waiting and later sends with UV_EPIPE. Receives get what is left, and then UV_EOF. */
AC_API void ac_channel_close(ac_channel_t *channel);

/** @cond */
AC_API ac_task_t *ac_send_fields(ac_channel_t *channel, ac_status_t status, int error,
                                 int64_t value, ac_cleanup_cb drop, uint64_t loan);
/** @endcond */

/** Waits for room and puts `item` in. It is consumed: dropped, if it is not sent. */
AC_INLINE AC_MUST_USE ac_task_t *ac_send(ac_channel_t *channel, ac_result_t item) {
  return ac_send_fields(channel, item.status, item.error, item.num, item.drop, item.loan);
}

/**
 * Puts `item` in without waiting, for callback code. There is room for one more item for each
 * receiver that waits. If that receiver then loses a race, the item stays for the next.
 *
 * @return 0, and `*item` has been moved; or UV_EAGAIN, UV_EPIPE or UV_ENOMEM, and it is still the
 *         caller's.
 */
AC_API int ac_try_send(ac_channel_t *channel, ac_result_t *item);

/** Waits for the oldest item, and ends with it. */
AC_API AC_MUST_USE ac_task_t *ac_receive(ac_channel_t *channel);

/**
 * ac_receive() without waiting. It takes no item from receivers that wait.
 *
 * @return 0, and `*item` is the caller's; or UV_EAGAIN or UV_EOF, which `*item` is then too.
 */
AC_API int ac_try_receive(ac_channel_t *channel, ac_result_t *item);

/** How many items wait to be received, those of waiting senders included. */
AC_API size_t ac_channel_count(const ac_channel_t *channel);

/** Waits until that is none: every item has been taken. */
AC_API AC_MUST_USE ac_task_t *ac_until_empty(ac_channel_t *channel);

/** @cond */
#define ac_event_unref(...) ac_event_unref(AC_CHECKED(ac_event_t * : 0, __VA_ARGS__))
#define ac_condition_unref(...) ac_condition_unref(AC_CHECKED(ac_condition_t * : 0, __VA_ARGS__))
#define ac_semaphore_unref(...) ac_semaphore_unref(AC_CHECKED(ac_semaphore_t * : 0, __VA_ARGS__))
#define ac_channel_unref(...) ac_channel_unref(AC_CHECKED(ac_channel_t * : 0, __VA_ARGS__))
/** @endcond */

AC_END_DECLS

#endif
