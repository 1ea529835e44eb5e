/* Printing the key of the run in which the program crashes. */
#ifndef AC_SIM_CRASH_H
#define AC_SIM_CRASH_H

#include <signal.h>

enum { AC__CRASH_SIGNALS = 4 };

typedef struct {
#ifdef _WIN32
  void (*of[AC__CRASH_SIGNALS])(int);
#else
  struct sigaction of[AC__CRASH_SIGNALS];
#endif
} ac__crash_handlers_t;

/* `before` takes the program's own handlers, which still get each crash. */
void ac__catch_crashes(ac__crash_handlers_t *before);
void ac__stop_catching_crashes(const ac__crash_handlers_t *before);

void ac__set_crash_key(const char *key);

#endif
