/**
 * @file
 * Running a function on another thread.
 */
#ifndef ASYNCCANCEL_WORK_H
#define ASYNCCANCEL_WORK_H

#include "result.h"

AC_BEGIN_DECLS

/** A job that runs on another thread. */
typedef struct ac_work ac_work_t;

/**
 * The function of a job. It may make results, and call the functions that are safe on any thread.
 */
typedef ac_result_t (*ac_job_cb)(const ac_work_t *work, void *data);

/**
 * Runs `job` on libuv's thread pool, and ends with the result that it returns.
 *
 * On cancel: a job that is still queued is removed, and the task ends with AC_CANCELLED. A job that
 * is running is awaited, and its result is delivered.
 */
AC_API AC_MUST_USE ac_task_t *ac_work(ac_loop_t *loop, ac_job_cb job, void *data);

/**
 * Like ac_work(), for a call that may hang. The job gets a thread of its own, so it does not delay
 * the thread pool, ac_loop_close() or the exit of the process. A process runs at most 64 such jobs
 * at once, and further ones wait.
 *
 * On cancel: the task ends at once. The job goes on by itself, and its value is dropped when it
 * returns. So the job may use only `data`, and both `release` and the value's drop function can be
 * called on any thread.
 *
 * @param loop     The loop to run on.
 * @param job      The function to call.
 * @param data     Consumed, and passed to `job`.
 * @param release  Frees `data`, after the job has run or instead of it. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_blocking(ac_loop_t *loop, ac_job_cb job, void *data,
                                          ac_cleanup_cb release);

/**
 * Returns whether the job's task has been cancelled. Call it from the job, which should then return
 * ac_cancelled().
 */
AC_API bool ac_work_cancelled(const ac_work_t *work);

AC_END_DECLS

#endif
