/* The process's mutexes. libuv has no static initializer for one. */
#include "lock.h"

#include <uv.h>

#include "fatal.h"

static uv_mutex_t mutexes[AC__LOCKS];

static void make_mutexes(void) {
  for (int i = 0; i < AC__LOCKS; i++) {
    if (uv_mutex_init(&mutexes[i]) != 0) ac__fatal("cannot make ", "a mutex");
  }
}

void ac__lock(ac__lock_t lock) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, make_mutexes);
  uv_mutex_lock(&mutexes[lock]);
}

void ac__unlock(ac__lock_t lock) {
  uv_mutex_unlock(&mutexes[lock]);
}
