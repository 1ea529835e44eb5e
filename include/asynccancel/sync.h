/**
 * @file
 * Events, semaphores and channels, between the tasks of one loop.
 *
 * Waiters are served in the order they began. On cancel: a waiter takes no permit or item, and
 * strands no other waiter; one that had been served already delivers what it got.
 *
 * Each `_new` returns NULL if there is no memory. Each `_unref` takes NULL too, and frees the
 * object once its last task and permit are gone. All other functions borrow it. A step that has
 * it as `data` does not hold it, and may still run after a cancel: release the object once those
 * tasks have ended, in ac_defer() or the callback of ac_group_close().
 */
#ifndef ASYNCCANCEL_SYNC_H
#define ASYNCCANCEL_SYNC_H

#include "result.h"

AC_BEGIN_DECLS

/** A flag that tasks can wait for. */
typedef struct ac_event ac_event_t;

/** Makes an event that is not set. */
AC_API AC_MUST_USE ac_event_t *ac_event_new(ac_loop_t *loop);

/** Releases the event. */
AC_API void ac_event_unref(ac_event_t *event);

/** Sets the event, which lets every waiter go, now and until it is reset. */
AC_API void ac_event_set(ac_event_t *event);

/** Makes later waiters wait again. */
AC_API void ac_event_reset(ac_event_t *event);

/** Waits until the event is set. */
AC_API AC_MUST_USE ac_task_t *ac_event_wait(ac_event_t *event);

/** A number of permits. With one, it is a lock. */
typedef struct ac_semaphore ac_semaphore_t;

/** Makes a semaphore. With no permits, each ac_acquire() fails with UV_EINVAL. */
AC_API AC_MUST_USE ac_semaphore_t *ac_semaphore_new(ac_loop_t *loop, size_t permits);

/** Releases the semaphore. */
AC_API void ac_semaphore_unref(ac_semaphore_t *semaphore);

/**
 * Waits for a permit, which is the owned value: dropping it gives it back. So in
 * `ac_then(ac_acquire(semaphore), work, data)` it is held until the task of `work` has ended.
 */
AC_API AC_MUST_USE ac_task_t *ac_acquire(ac_semaphore_t *semaphore);

/** A bounded queue of results, for any number of senders and receivers. */
typedef struct ac_channel ac_channel_t;

/** Makes a channel that holds `capacity` items. With zero, a send waits for its receiver. */
AC_API AC_MUST_USE ac_channel_t *ac_channel_new(ac_loop_t *loop, size_t capacity);

/** Releases the channel. The items left in it are dropped when it is freed. */
AC_API void ac_channel_unref(ac_channel_t *channel);

/** Fails waiting and later sends with UV_EPIPE. Receives get what is left, and then UV_EOF. */
AC_API void ac_channel_close(ac_channel_t *channel);

/** @cond */
AC_API ac_task_t *ac_send_fields(ac_channel_t *channel, ac_status_t status, int error,
                                 int64_t value, ac_cleanup_cb drop);
/** @endcond */

/** Waits for room and puts `item` in. It is consumed: dropped, if it is not sent. */
AC_API AC_MUST_USE inline ac_task_t *ac_send(ac_channel_t *channel, ac_result_t item) {
  return ac_send_fields(channel, item.status, item.error, item.num, item.drop);
}

/**
 * Puts `item` in without waiting, for callback code.
 *
 * @return 0, and `*item` has been moved; or UV_EAGAIN or UV_EPIPE, and it is still the caller's.
 */
AC_API int ac_try_send(ac_channel_t *channel, ac_result_t *item);

/** Waits for the oldest item, and ends with it. */
AC_API AC_MUST_USE ac_task_t *ac_receive(ac_channel_t *channel);

AC_END_DECLS

#endif
