/* The handlers of the signals that end a run. They print, and pass the signal on. */
#include "crash.h"

#include <string.h>

#include "sim.h"

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

static const int signals[AC__CRASH_SIGNALS] = {SIGSEGV, SIGABRT, SIGILL, SIGFPE};
static const char start[] = "asynccancel: the simulation crashed: replay ";

#ifdef __MINGW32__ /* where that would make the library need a DLL of GCC's */
#define PER_THREAD
#else
#define PER_THREAD _Thread_local
#endif

static PER_THREAD char line[sizeof start + AC__KEY_SIZE];
static PER_THREAD const ac__crash_handlers_t *previous_handlers;

void ac__set_crash_key(const char *key) {
  size_t size = strlen(key);
  memcpy(line, start, sizeof start);
  memcpy(line + strlen(start), key, size + 1);
  memcpy(line + strlen(start) + size, "\n", 2);
}

static void print_key(void) {
  if (write(2, line, (unsigned)strlen(line)) > 0) *line = '\0';
}

/* AddressSanitizer ends the program with no signal, but it calls this. */
#ifdef __ELF__
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern void __asan_set_death_callback(void (*callback)(void))
    __attribute__((weak, visibility("default")));
#endif

static void on_crash(int number) {
  print_key(); /* NOLINT(bugprone-signal-handler): it calls only strlen and write */
  if (previous_handlers) {
    ac__stop_catching_crashes(
        previous_handlers); /* NOLINT(bugprone-signal-handler): and that sigaction */
  } else {
    signal(number, SIG_DFL);
  }
  if (number != SIGSEGV || !previous_handlers) {
    raise(number); /* a bad access happens again by itself */
  }
}

void ac__catch_crashes(ac__crash_handlers_t *before) {
  previous_handlers = before;
  for (int i = 0; i < AC__CRASH_SIGNALS; i++) {
#ifdef _WIN32
    before->of[i] = signal(signals[i], on_crash);
#else
    sigaction(signals[i], &(struct sigaction){.sa_handler = on_crash}, &before->of[i]);
#endif
  }
#ifdef __ELF__
  if (__asan_set_death_callback) __asan_set_death_callback(print_key);
#endif
}

void ac__stop_catching_crashes(const ac__crash_handlers_t *before) {
  *line = '\0';
  for (int i = 0; i < AC__CRASH_SIGNALS; i++) {
#ifdef _WIN32
    signal(signals[i], before->of[i]);
#else
    sigaction(signals[i], &before->of[i], NULL);
#endif
  }
#ifdef __ELF__
  if (__asan_set_death_callback) __asan_set_death_callback(NULL);
#endif
}
