/* The loans that variables of coroutines hold, and the table that finds them by address. */
#ifndef AC_CORE_VARIABLE_H
#define AC_CORE_VARIABLE_H

#include <string.h>

#include "base/hash.h"
#include "loop.h"

/* A variable's type is its size, and that is negative for a pointer. */
static inline void ac__store_variable(void *address, int type, const ac_result_t *value) {
  if (type < 0) {
    memcpy(address, &value->ptr, sizeof value->ptr);
  } else if (type == sizeof(int64_t)) {
    memcpy(address, &value->num, sizeof value->num);
  } else if (type == sizeof(int32_t)) {
    memcpy(address, &(int32_t){(int32_t)value->num}, sizeof(int32_t));
  } else if (type == sizeof(int16_t)) {
    memcpy(address, &(int16_t){(int16_t)value->num}, sizeof(int16_t));
  } else {
    memcpy(address, &(int8_t){(int8_t)value->num}, sizeof(int8_t));
  }
}

static inline void ac__clear_variable(void *address, int type) {
  ac__store_variable(address, type, &(ac_result_t){.num = type < 0 ? 0 : -1});
}

/* The link that leads to the loan of a variable, which is 0 if it has none. */
static inline ac__loans_t *ac__place_of_variable(const ac__ledger_t *ledger, const void *address) {
  uint32_t hash = ac__hash_address((uintptr_t)address);
  ac__loans_t *place = &ledger->at[hash & (ledger->size - 1)].bucket;
  while (*place && ledger->at[*place].variable.address != address) {
    place = &ledger->at[*place].variable.next_in_bucket;
  }
  return place;
}

/* For a ledger that has just grown. */
static inline void ac__rehash_variables(ac__ledger_t *ledger) {
  for (ac__loans_t i = 0; i < ledger->size; i++) ledger->at[i].bucket = 0;
  for (ac__loans_t i = 1; i < ledger->used; i++) {
    ac__loan_t *loan = &ledger->at[i];
    if (!loan->serial || !loan->variable_type) continue;
    loan->variable.next_in_bucket = 0;
    *ac__place_of_variable(ledger, loan->variable.address) = i;
  }
}

#endif
