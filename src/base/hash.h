/* The hash of the tables whose keys are addresses. */
#ifndef AC_BASE_HASH_H
#define AC_BASE_HASH_H

#include <stdint.h>

/* An address's low bits are mostly zero, so this takes the high half of a product. */
static inline uint32_t ac__hash_address(uintptr_t address) {
  return (uint32_t)(address * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

#endif
