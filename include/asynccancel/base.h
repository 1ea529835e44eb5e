/**
 * @file
 * The version, and the conventions that every other header follows.
 *
 * **Ownership.** A *consumed* argument belongs to the function from then on, even if the call
 * fails. A *borrowed* argument still belongs to the caller. A function that returns a task gives
 * the caller one reference to it. The caller must wrap that task, run it, detach it or release it.
 *
 * **Lent values.** The library *lends* you the results that it shows you: `*result` in a step or a
 * `done` callback, `co->result`, and the results inside a gather. It frees their values for you,
 * unless you move a value out first. ac_move(), ac_take() and ac_result_clear() move a value, and
 * so does any function that consumes a result. You can use a plain copy of a lent result in place
 * of the original.
 *
 * **Errors.** A function that returns a task never returns NULL, so calls can be nested without
 * checks. If an argument is bad or memory runs out, it returns a task that cancels the tasks that
 * it was given, runs their cleanups, and fails with UV_EINVAL or UV_ENOMEM.
 *
 * Some mistakes leave no way to return such a task, and abort the program with a message. They are
 * a NULL loop, task or other object, an object of the wrong type, and tasks of two loops in one
 * tree. A NULL token usually stands for one that is never cancelled, but ac_with_token() fails with
 * UV_EINVAL for it, and ac_token_wait() aborts.
 *
 * **Callbacks.** Steps, cleanups and the callbacks of promises are called from the loop. They are
 * never called from inside the function that registers, spawns, settles or cancels something. They
 * may call any function except ac_run().
 *
 * **Threads.** Call each function on the loop's thread, unless its description says otherwise.
 */
#ifndef ASYNCCANCEL_BASE_H
#define ASYNCCANCEL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uv.h>

#define AC_VERSION_MAJOR 0 /**< The first part of the headers' version. */
#define AC_VERSION_MINOR 3 /**< The second part. */
#define AC_VERSION_PATCH 0 /**< The third part. */
/** The headers' version as 0xMMmmpp, to compare with ac_version(). */
#define AC_VERSION_HEX (AC_VERSION_MAJOR << 16 | AC_VERSION_MINOR << 8 | AC_VERSION_PATCH)

/** @cond */
#if defined(_WIN32) && defined(AC_BUILDING_SHARED)
#define AC_API __declspec(dllexport)
#elif defined(__GNUC__) && defined(AC_BUILDING_SHARED)
#define AC_API __attribute__((visibility("default")))
#else /* so a plugin that links the static library does not export it */
#define AC_API
#endif

/* On Windows, and in the dialect gnu89, every file would define an exported one. */
#if defined(_WIN32) || (defined(__GNUC_GNU_INLINE__) && !defined(__cplusplus))
#define AC_INLINE static __inline
#else
#define AC_INLINE AC_API inline
#endif

#if defined(__GNUC__) && !defined(AC__PLAIN_C)
#define AC_MUST_USE __attribute__((warn_unused_result))
#define AC_MAY_BE_UNUSED __attribute__((unused))
#define AC_FROM_C11 __extension__
#else
#define AC_MUST_USE
#define AC_MAY_BE_UNUSED
#define AC_FROM_C11
#endif

#ifdef __cplusplus
#define AC_BEGIN_DECLS extern "C" {
#define AC_END_DECLS }
#else
#define AC_BEGIN_DECLS
#define AC_END_DECLS
#endif
/** @endcond */

AC_BEGIN_DECLS

/** Pass this as the limit of a group, or the capacity of a channel, to have no limit. */
#define AC_NO_LIMIT SIZE_MAX

/** The library's state on one uv_loop_t. */
typedef struct ac_loop ac_loop_t;

/** A piece of work that ends once, with a result. */
typedef struct ac_task ac_task_t;

/** A function that frees or stops something. */
typedef void (*ac_cleanup_cb)(void *data);

/** @cond */
struct ac_link {
  struct ac_link *next, **prev;
};

/* `pointer`, which does not compile unless its type is in the list of a _Generic, or `void *`. */
#ifdef __cplusplus
#define AC_CHECKED(types, ...) (__VA_ARGS__)
#else
#define AC_CHECKED(types, ...) \
  ((void)AC_FROM_C11 _Generic((__VA_ARGS__), types, void * : 0), (__VA_ARGS__))
#endif
/** @endcond */

/** Returns the version of the running library, as 0xMMmmpp. Safe on any thread. */
AC_API unsigned ac_version(void);

AC_END_DECLS

#endif
