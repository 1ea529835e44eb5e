/* The GCC and Clang extensions that the library uses: hints, counting bits, and noticing ASan. Each
 * has a fallback in plain C, which AC__PLAIN_C forces. */
#ifndef AC_BASE_COMPILER_H
#define AC_BASE_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(AC__PLAIN_C)

#define AC__LIKELY(condition) __builtin_expect(!!(condition), 1)
#define AC__UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define AC__COLD __attribute__((cold, noinline))
#define AC__INLINE inline __attribute__((always_inline))
#define AC__NOINLINE __attribute__((noinline))

#define AC__LOWEST_BIT(word) ((unsigned)__builtin_ctzll(word))
#define AC__HIGHEST_BIT(word) (63U - (unsigned)__builtin_clzll(word))

#else

#define AC__LIKELY(condition) (!!(condition))
#define AC__UNLIKELY(condition) (!!(condition))
#define AC__COLD
#define AC__INLINE inline
#define AC__NOINLINE

static inline unsigned ac__highest_bit(uint64_t word) {
  unsigned bit = 0;
  for (unsigned step = 32; step; step /= 2) bit += word >> (bit + step) ? step : 0;
  return bit;
}

#define AC__LOWEST_BIT(word) ac__highest_bit((word) & (0 - (uint64_t)(word)))
#define AC__HIGHEST_BIT(word) ac__highest_bit(word)

#endif

#define AC__CONTAINER(pointer, type, member) \
  ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Whether the program has ASan, which the library need not have been built with. */
#if defined(__ELF__) && !defined(AC__PLAIN_C)
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern void __asan_init(void) __attribute__((weak, visibility("default")));
#define AC__HAS_ASAN (&__asan_init != NULL)
#else
#define AC__HAS_ASAN false
#endif

#endif
