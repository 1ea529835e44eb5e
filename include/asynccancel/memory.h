/**
 * @file
 * Memory from the loop's pool.
 */
#ifndef ASYNCCANCEL_MEMORY_H
#define ASYNCCANCEL_MEMORY_H

#include "base.h"

AC_BEGIN_DECLS

/**
 * Allocates memory from the loop's pool. It is aligned as by malloc, and is not cleared. For sizes
 * up to 1,000 bytes it seldom calls malloc. ac_sweep() and ac_simulate() find it if it leaks.
 *
 * @return The memory, or NULL if there is none.
 */
AC_API AC_MUST_USE void *ac_alloc(ac_loop_t *loop, size_t size);

/** Frees memory from ac_alloc(), even after the loop has closed. It ignores NULL. */
AC_API void ac_free(void *memory);

AC_END_DECLS

#endif
