/* The GCC and Clang extensions that the library uses: hints, counting bits, and noticing ASan. */
#ifndef AC_BASE_COMPILER_H
#define AC_BASE_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AC__LIKELY(condition) __builtin_expect(!!(condition), 1)
#define AC__UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define AC__COLD __attribute__((cold, noinline))
#define AC__INLINE inline __attribute__((always_inline))
#define AC__NOINLINE __attribute__((noinline))

#define AC__LOWEST_BIT(word) ((unsigned)__builtin_ctzll(word))
#define AC__HIGHEST_BIT(word) (63U - (unsigned)__builtin_clzll(word))

#define AC__CONTAINER(pointer, type, member) \
  ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Whether the program has ASan, which the library need not have been built with. */
#ifdef __ELF__
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern void __asan_init(void) __attribute__((weak, visibility("default")));
#define AC__HAS_ASAN (&__asan_init != NULL)
#else
#define AC__HAS_ASAN false
#endif

#endif
