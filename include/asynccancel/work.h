/**
 * @file
 * Files, and other work on libuv's thread pool.
 *
 * On cancel: a request that is still queued is taken out, and ends AC_CANCELLED. One that is
 * running is awaited, and its result is delivered. Buffers are borrowed until the task has ended.
 */
#ifndef ASYNCCANCEL_WORK_H
#define ASYNCCANCEL_WORK_H

#include "result.h"

AC_BEGIN_DECLS

/** A job on another thread. */
typedef struct ac_work ac_work_t;

/** A job's function. It may make results, and call what says "from any thread". */
typedef ac_result_t (*ac_job_cb)(const ac_work_t *work, void *data);

/** Runs `job` on the thread pool, and ends with what it returns. */
AC_API AC_MUST_USE ac_task_t *ac_work(ac_loop_t *loop, ac_job_cb job, void *data);

/**
 * ac_work() for a call that may hang. It gets a thread of its own, and holds up neither the thread
 * pool, nor ac_loop_close(), nor the exit. A process runs 64 at once, and further ones wait.
 *
 * On cancel: it ends at once. The job is left behind, and its late value is dropped. So it can use
 * only `data`, and both `release` and the value's drop may be called on any thread.
 *
 * @param loop     The loop to run on.
 * @param job      The call.
 * @param data     Consumed, and passed to `job`.
 * @param release  Frees `data`, after the job or instead of it. May be NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_blocking(ac_loop_t *loop, ac_job_cb job, void *data,
                                          ac_cleanup_cb release);

/** From the job's thread: whether its task was cancelled, so it should return ac_cancelled(). */
AC_API bool ac_work_cancelled(const ac_work_t *work);

/**
 * Opens a file, as uv_fs_open() does. `num` is the descriptor, and it is owned: it is closed
 * when the value is dropped. To close it yourself with ac_fs_close(), first keep it with
 * `ac_move(result).num`.
 */
AC_API AC_MUST_USE ac_task_t *ac_fs_open(ac_loop_t *loop, const char *path, int flags, int mode);

/** Opens a file as ac_fs_open() does. The value is an owned ac_stream_t on it. */
AC_API AC_MUST_USE ac_task_t *ac_fs_open_stream(ac_loop_t *loop, const char *path, int flags,
                                                int mode);

/** Reads at `offset`, or with -1 at the file's position. `num` is how many bytes: 0 at the end.
 * On Linux, up to 256 KiB that are cached are read at once, with no thread. */
AC_API AC_MUST_USE ac_task_t *ac_fs_read(ac_loop_t *loop, uv_file file, void *buffer, size_t size,
                                         int64_t offset);

/** Writes all of `buffer`, at `offset` or -1. However it ends, `num` is how much was written. */
AC_API AC_MUST_USE ac_task_t *ac_fs_write(ac_loop_t *loop, uv_file file, const void *buffer,
                                          size_t size, int64_t offset);

/** Closes `file`, which is consumed: it is closed even if the task never begins. */
AC_API AC_MUST_USE ac_task_t *ac_fs_close(ac_loop_t *loop, uv_file file);

/** Makes one uv_fs_ call with the first three arguments, and returns what that returns. */
typedef int (*ac_fs_submit_cb)(uv_loop_t *uv, uv_fs_t *request, uv_fs_cb done, void *data);

/**
 * Any other file operation: `submit` is called when the task starts. The value is the owned
 * uv_fs_t, with its `result`, `statbuf` and `ptr`: see ac_fs_free().
 *
 * An open gives its descriptor instead, as ac_fs_open() does. The file of a mkstemp is closed with
 * the request unless you set its `result` to -1. After an opendir, the directory is closed with the
 * request unless you set its `ptr` to NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_fs(ac_loop_t *loop, ac_fs_submit_cb submit, void *data);

/** Frees the uv_fs_t of an ac_fs() after ac_take(). NULL is fine. */
AC_API void ac_fs_free(void *request);

AC_END_DECLS

#endif
