/**
 * @file
 * File operations. They run on libuv's thread pool, unless the system can do them from its cache.
 *
 * On cancel: an operation that is still queued is removed, and ends with AC_CANCELLED. One that is
 * running is awaited, and its result is delivered. Buffers are borrowed until the task has ended.
 */
#ifndef ASYNCCANCEL_FILE_H
#define ASYNCCANCEL_FILE_H

#include "result.h"

AC_BEGIN_DECLS

/**
 * Opens a file, as uv_fs_open() does. `num` is the descriptor. The result owns it, so it is closed
 * when the value is dropped. To close it yourself with ac_fs_close(), first keep it with
 * `ac_move(result).num`.
 *
 * On Linux, if `flags` is just UV_FS_O_RDONLY and the path of a regular file is cached, the file is
 * opened at once, with no thread. That needs a file system with its own block device, such as ext4
 * or XFS. It does not apply to btrfs, ZFS, overlayfs or NFS.
 */
AC_API AC_MUST_USE ac_task_t *ac_fs_open(ac_loop_t *loop, const char *path, int flags, int mode);

/** Like ac_fs_open(), but the value is an owned ac_stream_t on the file. */
AC_API AC_MUST_USE ac_task_t *ac_fs_open_stream(ac_loop_t *loop, const char *path, int flags,
                                                int mode);

/**
 * Reads at `offset`, or at the file's position if `offset` is -1. `num` is the number of bytes, or
 * 0 at the end of the file. On Linux, up to 256 KiB that are cached are read at once, with no
 * thread.
 */
AC_API AC_MUST_USE ac_task_t *ac_fs_read(ac_loop_t *loop, uv_file file, void *buffer, size_t size,
                                         int64_t offset);

/**
 * Writes all of `buffer` at `offset`, or at the file's position if `offset` is -1. Whatever the
 * result, `num` is the number of bytes that were written.
 */
AC_API AC_MUST_USE ac_task_t *ac_fs_write(ac_loop_t *loop, uv_file file, const void *buffer,
                                          size_t size, int64_t offset);

/** Closes `file`, which is consumed. It is closed even if the task never starts. */
AC_API AC_MUST_USE ac_task_t *ac_fs_close(ac_loop_t *loop, uv_file file);

/** Calls one uv_fs_ function with `uv`, `request` and `done`, and returns what that returns. */
typedef int (*ac_fs_submit_cb)(uv_loop_t *uv, uv_fs_t *request, uv_fs_cb done, void *data);

/**
 * Runs any other file operation. `submit` is called when the task starts. The value is the owned
 * uv_fs_t, with its `result`, `statbuf` and `ptr`. After ac_take(), free it with ac_fs_free().
 *
 * An open gives its descriptor instead, as ac_fs_open() does. The file that mkstemp makes is closed
 * when the request is freed, unless you set `result` to -1. So is the directory of opendir, unless
 * you set `ptr` to NULL.
 */
AC_API AC_MUST_USE ac_task_t *ac_fs(ac_loop_t *loop, ac_fs_submit_cb submit, void *data);

/** Frees the uv_fs_t of ac_fs() after ac_take(). It ignores NULL. */
AC_API void ac_fs_free(void *request);

AC_END_DECLS

#endif
