/* The variables of a coroutine that own their values. Such a value is a loan in a list of its own,
 * which a jump back leaves alone. */
#include "core/variable.h"

#include <stdio.h>

#include "coroutine.h"

static ac__coroutine_t *coroutine_of(ac_co_t *co) {
  return AC__CONTAINER(co, ac__coroutine_t, co);
}

static bool has_in_state(const ac__coroutine_t *self, const void *address) {
  return (uintptr_t)address - (uintptr_t)self->state < self->size;
}

static AC__COLD int refuse(const ac__coroutine_t *self, int line) {
  char message[96];
  snprintf(message, sizeof message, "the variable on line %d is not in the coroutine's state",
           line);
  ac_report(&self->task, AC_REPORT_MISUSE, message);
  return UV_EINVAL;
}

/* A coroutine that borrows the state of one that awaits it fills that one's variables. */
static ac__loans_t *list_for(ac__coroutine_t *self, const void *address) {
  ac_task_t *owner = &self->task;
  for (ac_task_t *at = owner; self->state != self->own_state && at->flags & AC__AWAITED;) {
    at = at->awaiter;
    if (!at->kind->has_variables || !has_in_state((ac__coroutine_t *)at, address)) continue;
    self = (ac__coroutine_t *)(owner = at);
  }
  return &owner->variables;
}

/* Takes the loan at `*place` from its variable. Returns it, as a list of one. */
static ac__loans_t unbind(const ac_loop_t *loop, ac__loans_t *place) {
  ac__loans_t index = *place;
  if (!index) return 0;
  ac__loan_t *loan = ac__loan_at(loop, index);
  ac__loans_t prev = loan->variable.prev;
  *place = loan->variable.next_in_bucket;
  *(prev ? &ac__loan_at(loop, prev)->next : loan->variable.owner) = loan->next;
  if (loan->next) ac__loan_at(loop, loan->next)->variable.prev = prev;
  loan->next = 0;
  return index;
}

/* Stores `value`, whose loan is the newest of `*loans` if it is owned, and then drops the old one.
 */
static AC__INLINE void assign(ac__coroutine_t *self, void *address, int type,
                              const ac_result_t *value, ac__loans_t *loans) {
  ac_loop_t *loop = self->co.loop;
  ac__loans_t *place = ac__place_of_variable(&loop->ledger, address);
  ac__loans_t old = unbind(loop, place);
  if (loans) {
    ac__loans_t index = *loans;
    ac__loan_t *loan = ac__loan_at(loop, index);
    ac__loans_t *list = list_for(self, address);
    *loans = loan->next;
    loan->variable_type = type;
    loan->variable = (ac__variable_t){address, list, 0, *place};
    loan->next = *list;
    if (*list) ac__loan_at(loop, *list)->variable.prev = index;
    *place = *list = index;
  }
  if (value) {
    ac__store_variable(address, type, value);
  } else {
    ac__clear_variable(address, type);
  }
  if (old) ac__end_loan(loop, &old);
}

int ac_co_let(ac_co_t *co, void *variable, int type) {
  ac__coroutine_t *self = coroutine_of(co);
  if (AC__UNLIKELY(!has_in_state(self, variable))) return refuse(self, co->line);
  bool is_owned = self->task.flags & AC__SHOWS_LOAN;
  ac__clear_flags(&self->task, AC__SHOWS_LOAN);
  assign(self, variable, type, is_owned || co->result.status == AC_OK ? &co->result : NULL,
         is_owned ? &self->task.loans : NULL);
  return 0;
}

int ac_co_own(ac_co_t *co, void *variable, int type, void *ptr, ac_cleanup_cb drop, int line) {
  ac__coroutine_t *self = coroutine_of(co);
  if (!ptr) return UV_ENOMEM;
  ac_result_t value = ac_ok_ptr(ptr, drop);
  ac__loans_t loan = 0;
  int error = has_in_state(self, variable) ? 0 : refuse(self, line);
  if (!error && drop && !ac__lend(co->loop, &loan, &value)) error = UV_ENOMEM;
  if (error) {
    ac__discard(&value);
  } else {
    assign(self, variable, type, &value, drop ? &loan : NULL);
  }
  return error;
}

/* What a variable that owns nothing holds. */
static ac_result_t load(const void *address, int type) {
  union {
    void *ptr;
    int64_t i64;
    int32_t i32;
    int16_t i16;
    int8_t i8;
  } as = {.i64 = 0};
  memcpy(&as, address, type < 0 ? sizeof as.ptr : (size_t)type);
  if (type < 0) return ac_ok_ptr(as.ptr, NULL);
  if (type >= (int)sizeof as.i32) return ac_ok(type == sizeof as.i64 ? as.i64 : as.i32);
  return ac_ok(type == sizeof as.i16 ? as.i16 : as.i8);
}

ac_result_t ac_co_move(ac_co_t *co, void *variable, int type, int line) {
  ac__coroutine_t *self = coroutine_of(co);
  if (!has_in_state(self, variable)) return ac_error(refuse(self, line));
  ac_result_t value = load(variable, type);
  ac__clear_variable(variable, type);
  ac__loans_t index = unbind(co->loop, ac__place_of_variable(&co->loop->ledger, variable));
  if (!index) return value;
  ac__loan_t *loan = ac__loan_at(co->loop, index);
  if (loan->drop) value = ac_ok_ptr(loan->ptr, loan->drop);
  if (loan->drop) value.loan = loan->share;
  loan->drop = NULL;
  ac__end_loan(co->loop, &index);
  return value;
}

void ac__drop_values(ac_loop_t *loop, ac_task_t *task) {
  while (task->variables) {
    ac__loans_t loan = task->variables;
    if (task->loans && ac__is_newer(loop, task->loans, loan)) {
      ac__end_loan(loop, &task->loans);
      continue;
    }
    void *address = ac__loan_at(loop, loan)->variable.address;
    ac__clear_variable(address, ac__loan_at(loop, loan)->variable_type);
    unbind(loop, ac__place_of_variable(&loop->ledger, address));
    ac__end_loan(loop, &loan);
  }
  ac__drop_lent(loop, task);
}
