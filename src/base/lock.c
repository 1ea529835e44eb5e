/* The process's mutexes. A fork takes them all, or the child could inherit one that a thread which
 * it does not have is holding. */
#include "lock.h"

#include "compiler.h"
#include "fatal.h"

static uv_mutex_t mutexes[AC__LOCKS];
static ac__ring_t fork_hooks = {&fork_hooks, &fork_hooks};

#ifndef _WIN32

static void lock_all(void) {
  for (int i = 0; i < AC__LOCKS; i++) uv_mutex_lock(&mutexes[i]);
}

static void unlock_all(void) {
  for (int i = 0; i < AC__LOCKS; i++) uv_mutex_unlock(&mutexes[i]);
}

static void run_fork_hooks(void) {
  for (ac__ring_t *at = fork_hooks.next; at != &fork_hooks; at = at->next) {
    ac__fork_hook_t *hook = AC__CONTAINER(at, ac__fork_hook_t, link);
    hook->in_child(hook);
  }
  unlock_all();
}

#endif

static void make_mutexes(void) {
#ifdef _WIN32
  for (int i = 0; i < AC__LOCKS; i++) uv_mutex_init(&mutexes[i]);
#else
  /* A debug build of libuv makes mutexes that check their owner, which a forked child is not. */
  for (int i = 0; i < AC__LOCKS; i++) mutexes[i] = (uv_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  if (pthread_atfork(lock_all, unlock_all, run_fork_hooks) != 0) {
    ac__fatal("out of memory ", "for a fork handler");
  }
#endif
}

void ac__lock(ac__lock_t lock) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, make_mutexes);
  uv_mutex_lock(&mutexes[lock]);
}

void ac__unlock(ac__lock_t lock) {
  uv_mutex_unlock(&mutexes[lock]);
}

bool ac__wait_in_lock(ac__lock_t lock, uv_cond_t *condition, uint64_t ms) {
  return uv_cond_timedwait(condition, &mutexes[lock], ms * 1000000) == 0;
}

void ac__add_fork_hook(ac__fork_hook_t *hook, void (*in_child)(ac__fork_hook_t *hook)) {
  hook->in_child = in_child;
  ac__lock(AC__FORK_HOOKS);
  ac__ring_append(&fork_hooks, &hook->link);
  ac__unlock(AC__FORK_HOOKS);
}

void ac__remove_fork_hook(ac__fork_hook_t *hook) {
  ac__lock(AC__FORK_HOOKS);
  ac__ring_remove(&hook->link);
  ac__unlock(AC__FORK_HOOKS);
}
