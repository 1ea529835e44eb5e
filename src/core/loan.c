/* The ledger of lent values, and the calls that move a value out of it. */
#include "loan.h"

#include <stdatomic.h>
#include <string.h>

#include "report.h"

/* A ticket is, from the top: its ledger's number, its entry, the entry's serial, and a 1. */
enum { LEDGER_BITS = 14, INDEX_BITS = 27, SERIAL_BITS = 22 };
enum { LEDGERS = 1 << LEDGER_BITS, MAX_LOANS = 1 << INDEX_BITS, SERIALS = 1 << SERIAL_BITS };
enum { INDEX_SHIFT = 1 + SERIAL_BITS, LEDGER_SHIFT = INDEX_SHIFT + INDEX_BITS };

/* ac_move() is given no loop, and a result may outlive its own. Numbers are handed out in turn, so
 * that such a result finds an empty place. */
static _Atomic(ac_loop_t *) lenders[LEDGERS];
static atomic_uint last_number;

static void shrink(ac__ledger_t *ledger) {
  if (ledger->size > AC__FIRST_LOANS) ac_free(ledger->at);
  ledger->at = ledger->first;
  ledger->size = AC__FIRST_LOANS;
  ledger->used = 1;
  ledger->free = 0;
}

int ac__open_ledger(ac_loop_t *loop) {
  shrink(&loop->ledger);
  for (int tries = 0; tries < LEDGERS; tries++) {
    unsigned number = atomic_fetch_add(&last_number, 1) % LEDGERS;
    ac_loop_t *none = NULL;
    if (!number || !atomic_compare_exchange_strong(&lenders[number], &none, loop)) continue;
    loop->ledger.number = number;
    return 0;
  }
  return UV_EMFILE;
}

void ac__close_ledger(ac_loop_t *loop) {
  loop->ledger.closing = true;
  if (loop->ledger.open) return;
  atomic_store(&lenders[loop->ledger.number], NULL);
  loop->ledger.number = 0;
}

/* ---- Lending ---- */

/* Binds a ticket to its value, so that it is void in a copy whose fields were filled anew. */
static uint64_t scramble(uint64_t ticket, const ac_result_t *result) {
  uint64_t bits = (uintptr_t)result->ptr * UINT64_C(0x9e3779b97f4a7c15) ^ (uintptr_t)result->drop;
  return ticket ^ (bits ^ bits >> 32) * UINT64_C(0xbf58476d1ce4e5b9) << 1;
}

static AC__COLD bool grow(ac_loop_t *loop) {
  ac__ledger_t *ledger = &loop->ledger;
  size_t bytes = ledger->size * sizeof(ac__loan_t);
  ac__loan_t *larger = ledger->size < MAX_LOANS ? ac_alloc(loop, 2 * bytes) : NULL;
  if (!larger) return false;
  memcpy(larger, ledger->at, bytes);
  if (ledger->size > AC__FIRST_LOANS) ac_free(ledger->at);
  ledger->at = larger;
  ledger->size *= 2;
  return true;
}

bool ac__lend(ac_loop_t *loop, ac__loans_t *loans, ac_result_t *result) {
  ac__ledger_t *ledger = &loop->ledger;
  if (AC__UNLIKELY(!ledger->number)) return true; /* after the close, nothing consumes results */
  ac__loans_t index = ledger->free;
  if (index) {
    ledger->free = ledger->at[index].next;
  } else {
    if (ledger->used == ledger->size && !grow(loop)) return false;
    index = ledger->used++;
    if (index > ledger->most_used) ledger->most_used = index;
  }
  if (++ledger->serial == SERIALS) ledger->serial = 1;
  ledger->at[index] =
      (ac__loan_t){result->ptr, result->drop, result->loan, NULL, ledger->serial, *loans, 0};
  ledger->open++;
  *loans = index;
  result->loan = scramble((uint64_t)ledger->number << LEDGER_SHIFT |
                              (uint64_t)index << INDEX_SHIFT | ledger->serial << 1 | 1,
                          result);
  return true;
}

static void close_entry(ac_loop_t *loop, ac__loans_t *loans) {
  ac__ledger_t *ledger = &loop->ledger;
  ac__loans_t index = *loans;
  *loans = ledger->at[index].next;
  ledger->at[index].serial = 0;
  ledger->at[index].next = ledger->free;
  ledger->free = index;
  if (--ledger->open) return;
  if (AC__UNLIKELY(ledger->size > AC__FIRST_LOANS)) shrink(ledger);
  if (AC__UNLIKELY(ledger->closing)) ac__close_ledger(loop);
}

void ac__end_loan(ac_loop_t *loop, ac__loans_t *loans) {
  const ac__loan_t *loan = ac__loan_at(loop, *loans);
  ac_result_t value = {.ptr = loan->ptr, .drop = loan->drop, .loan = loan->share};
  close_entry(loop, loans);
  ac__discard(&value);
}

/* The ticket is void from here on, and the copy that was moved by hand is then an owner. */
static void give_away(ac_loop_t *loop, ac__loan_t *loan) {
  loop->ledger.saw_move_by_hand = true;
  loan->serial = 0;
  loan->drop = NULL;
}

void ac__forget_loan(ac_loop_t *loop, ac__loans_t *loans) {
  if (AC__UNLIKELY(ac__loan_at(loop, *loans)->drop)) give_away(loop, ac__loan_at(loop, *loans));
  close_entry(loop, loans);
}

void ac__notice_move_by_hand(ac_loop_t *loop, ac__loans_t loans, const ac_result_t *shown) {
  ac__loan_t *loan = ac__loan_at(loop, loans);
  /* A share has no owner but through its ticket, so it stays. */
  if (!shown->drop && loan->drop && loan->drop != ac__shared) give_away(loop, loan);
}

size_t ac_times_held(const ac_task_t *task, const void *ptr, ac_cleanup_cb drop) {
  const ac_loop_t *loop = ac__require_task(task);
  size_t count = 0;
  for (; task->awaiter && task->flags & AC__AWAITED; task = task->awaiter) {
    const ac_task_t *holder = task->awaiter;
    if (!holder->kind->lends || ac__state(holder) != AC__RUNNING) continue;
    for (ac__loans_t at = holder->loans; at; at = ac__loan_at(loop, at)->next) {
      count += drop && ac__loan_at(loop, at)->ptr == ptr && ac__loan_at(loop, at)->drop == drop;
    }
  }
  return count;
}

/* ---- Moving ---- */

ac__claim_t ac__claim(ac_result_t *result) {
  if (!(result->loan & 1)) {
    if (result->drop != ac__shared) result->loan = 0;
    return (ac__claim_t){0};
  }
  uint64_t ticket = scramble(result->loan, result);
  uint32_t index = (uint32_t)(ticket >> INDEX_SHIFT) % MAX_LOANS;
  ac__claim_t claim = {
      .loop = atomic_load_explicit(&lenders[ticket >> LEDGER_SHIFT], memory_order_acquire)};
  const ac__ledger_t *ledger = claim.loop ? &claim.loop->ledger : NULL;
  ac__loan_t *loan = ledger && index && index < ledger->used ? &ledger->at[index] : NULL;
  result->loan = 0;
  if (!loan || loan->serial != (ticket >> 1) % SERIALS) {
    bool was_lent = ledger && index && index <= ledger->most_used;
    claim.had_gone = (was_lent && !ledger->saw_move_by_hand) || result->drop == ac__shared;
  } else if (!loan->drop) {
    claim.had_gone = true;
  } else if (loan->shared_by && loan->shared_by->refs > 1) {
    claim.stays = true;
    *result = ac__with_share(*result, loan->shared_by);
  } else {
    result->loan = loan->share;
    loan->drop = NULL;
  }
  if (claim.had_gone) ac__disown(result);
  return claim;
}

static ac__claim_t move_to(ac_result_t *moved, ac_result_t *result) {
  *moved = *result;
  if (!result->drop) return (ac__claim_t){0};
  ac__claim_t claim = ac__claim(moved);
  if (!claim.stays) ac__disown(result);
  return claim;
}

ac_result_t ac_move(ac_result_t *result) {
  ac_result_t moved;
  ac__claim_t claim = move_to(&moved, result);
  if (AC__LIKELY(!claim.had_gone)) return moved;
  if (claim.loop) {
    ac__report_misuse(claim.loop, "a lent result",
                      "its value had been handed on or dropped already, through another copy");
  }
  return ac_error(UV_EINVAL);
}

void ac_result_clear(ac_result_t *result) {
  ac_result_t moved;
  move_to(&moved, result);
  ac__discard(&moved);
}
