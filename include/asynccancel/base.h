/**
 * @file
 * The version, and the words that every other header uses.
 *
 * **Ownership.** A *consumed* argument belongs to the callee from then on, also when the call
 * fails. A *borrowed* one stays the caller's. Every function that returns a task gives the caller
 * one handle, to wrap, run, detach or release.
 *
 * **Failure.** A function that returns a task never returns NULL. A bad argument or a lack of
 * memory gives a task that cancels what it was handed, runs its cleanups, and fails with
 * UV_EINVAL or UV_ENOMEM. A NULL loop, task, token or other object where one is needed, or tasks of
 * two loops in one tree, abort the program with a message.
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
#define AC_VERSION_MINOR 1 /**< The second part. */
#define AC_VERSION_PATCH 0 /**< The third part. */
/** The headers' version as 0xMMmmpp, to compare with ac_version(). */
#define AC_VERSION_HEX (AC_VERSION_MAJOR << 16 | AC_VERSION_MINOR << 8 | AC_VERSION_PATCH)

/** @cond */
#if defined(_WIN32) && defined(AC_BUILDING_SHARED)
#define AC_API __declspec(dllexport)
#elif defined(_WIN32) || !defined(__GNUC__)
#define AC_API
#elif !defined(__clang__) && defined(__x86_64__) && !defined(AC_BUILDING)
/* Calls are many and short, so the jump through the PLT shows. */
#define AC_API __attribute__((visibility("default"), noplt))
#else
#define AC_API __attribute__((visibility("default")))
#endif

#ifdef __GNUC__
#define AC_MUST_USE __attribute__((warn_unused_result))
#else
#define AC_MUST_USE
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

/** The library's state on one uv_loop_t. */
typedef struct ac_loop ac_loop_t;

/** A piece of work that ends once, with a result. */
typedef struct ac_task ac_task_t;

/** Frees or stops something. */
typedef void (*ac_cleanup_cb)(void *data);

/** @cond */
/* A member of a chain: a stack with a one-word head, which any member can leave in constant time.
 */
struct ac_link {
  struct ac_link *next, **prev; /* `prev` is NULL once it has left */
};

AC_API inline void ac_link_push(struct ac_link **head, struct ac_link *link) {
  struct ac_link *first = *head;
  link->next = first;
  link->prev = head;
  if (first) first->prev = &link->next;
  *head = link;
}

AC_API inline void ac_link_remove(struct ac_link *link) {
  struct ac_link *next = link->next;
  *link->prev = next;
  if (next) next->prev = link->prev;
  link->prev = NULL;
}
/** @endcond */

/** Room for one registered cleanup. The caller provides it, so that registering cannot fail. */
typedef struct {
  /** @cond */
  struct ac_link link;
  void *owner;
  ac_cleanup_cb cleanup;
  void *data;
  void *reserved[1];
  /** @endcond */
} ac_hook_t;

/** The version of the library that is running, as 0xMMmmpp. From any thread. */
AC_API unsigned ac_version(void);

AC_END_DECLS

#endif
