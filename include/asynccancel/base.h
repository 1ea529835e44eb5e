/**
 * @file
 * The version, and the words that every other header uses.
 *
 * **Ownership.** A *consumed* argument belongs to the callee from then on, also when the call
 * fails. A *borrowed* one stays the caller's. Every function that returns a task gives the caller
 * one handle, to wrap, run, detach or release.
 *
 * **Lent results.** `*result` in a step or a `done`, `co->result` and a gather's slots are *lent*:
 * the library drops their values, unless you move them first. Any plain copy is as good as the
 * original. Handing one to a function that consumes a result moves the value, and so do ac_move(),
 * ac_take() and ac_result_clear().
 *
 * **Failure.** A function that returns a task never returns NULL. A bad argument or a lack of
 * memory gives a task that cancels what it was handed, runs its cleanups, and fails with
 * UV_EINVAL or UV_ENOMEM. A NULL loop, task or other object where one is needed, an object
 * of the wrong type, or tasks of two loops in one tree, abort the program with a message. A NULL
 * token is one that is never cancelled, but ac_with_token() refuses it and ac_token_wait() aborts.
 *
 * **Callbacks.** Steps, cleanups and promise callbacks run from the loop, never inside the call
 * that registers, spawns, settles or cancels. They may call any function but ac_run().
 *
 * **Threads.** Every call belongs to the loop's thread unless it says otherwise.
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

/** The limit of a group or a channel that has none. */
#define AC_NO_LIMIT SIZE_MAX

/** The library's state on one uv_loop_t. */
typedef struct ac_loop ac_loop_t;

/** A piece of work that ends once, with a result. */
typedef struct ac_task ac_task_t;

/** Frees or stops something. */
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

/** Room for one registered callback. The caller provides it, so that registering cannot fail. */
typedef struct ac_hook {
  /** @cond */
  struct ac_link link;
  void *owner;
  ac_cleanup_cb cleanup;
  void *data;
  bool (*remove)(struct ac_hook *hook);
  /** @endcond */
} ac_hook_t;

/**
 * Removes a hook. True if that kept its callback from running; false if it is zeroed or spent. That
 * of a resource is refused, with a report.
 */
AC_API bool ac_hook_remove(ac_hook_t *hook);

/** The version of the library that is running, as 0xMMmmpp. From any thread. */
AC_API unsigned ac_version(void);

AC_END_DECLS

#endif
