/* The ledger of lent values, and the calls that move a value out of it. */
#include "loan.h"

#include <asynccancel/adapter.h>
#include <asynccancel/memory.h>
#include <stdatomic.h>
#include <string.h>

#include "report.h"
#include "variable.h"

/* A ticket is, from the top: its ledger's number, its entry, the entry's serial, and a 1. */
enum { LEDGER_BITS = 14, INDEX_BITS = 27, SERIAL_BITS = 22 };
enum { LEDGERS = 1 << LEDGER_BITS, MAX_LOANS = 1 << INDEX_BITS, SERIALS = 1 << SERIAL_BITS };
enum { INDEX_SHIFT = 1 + SERIAL_BITS, LEDGER_SHIFT = INDEX_SHIFT + INDEX_BITS };

/* ac_move() is given no loop, and a result may outlive its own. Numbers are handed out in order, so
 * that such a result finds an empty place. `most_used` tells an expired ticket from a `loan` field
 * that holds garbage. */
static struct {
  atomic_uintptr_t loop; /* negated, or a leak checker would count a leaked loop as reachable */
  atomic_uint most_used;
} lenders[LEDGERS];
static atomic_uint last_number;

static void shrink(ac__ledger_t *ledger) {
  if (ledger->size > AC__FIRST_LOANS) ac_free(ledger->at);
  for (size_t i = 0; i < AC__FIRST_LOANS; i++) ledger->first[i].bucket = 0;
  ledger->at = ledger->first;
  ledger->size = AC__FIRST_LOANS;
  ledger->used = 1;
  ledger->free = 0;
}

static void close_ledger(ac__pool_t *pool) {
  atomic_store(&lenders[((ac_loop_t *)pool)->ledger.number].loop, 0);
}

int ac__open_ledger(ac_loop_t *loop) {
  shrink(&loop->ledger);
  for (int tries = 0; tries < LEDGERS; tries++) {
    unsigned number = atomic_fetch_add(&last_number, 1) % LEDGERS;
    uintptr_t none = 0;
    uintptr_t hidden = 0 - (uintptr_t)loop;
    if (!number || !atomic_compare_exchange_strong(&lenders[number].loop, &none, hidden)) continue;
    loop->ledger.number = number;
    loop->pool.at_end = close_ledger;
    return 0;
  }
  return UV_EMFILE;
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
  ac__rehash_variables(ledger);
  return true;
}

static AC__NOINLINE ac__loans_t new_entry(ac_loop_t *loop) {
  ac__ledger_t *ledger = &loop->ledger;
  if (ledger->used == ledger->size && !grow(loop)) return 0;
  atomic_uint *most_used = &lenders[ledger->number].most_used;
  if (ledger->used > atomic_load(most_used)) atomic_store(most_used, ledger->used);
  return ledger->used++;
}

bool ac__lend(ac_loop_t *loop, ac__loans_t *loans, ac_result_t *result) {
  ac__ledger_t *ledger = &loop->ledger;
  ac__loans_t index = ledger->free;
  if (index) {
    ledger->free = ledger->at[index].next;
  } else if (!(index = new_entry(loop))) {
    return false;
  }
  if (++ledger->serial == SERIALS) ledger->serial = 1;
  ac__loan_t *loan = &ledger->at[index];
  loan->ptr = result->ptr;
  loan->drop = result->drop;
  loan->share = result->loan;
  loan->serial = ledger->serial;
  loan->next = *loans;
  loan->variable_type = loan->line = 0;
  loan->shared_by = NULL;
  loan->is_jumped_over = false;
  ledger->open++;
  *loans = index;
  result->loan = scramble((uint64_t)ledger->number << LEDGER_SHIFT |
                              (uint64_t)index << INDEX_SHIFT | ledger->serial << 1 | 1,
                          result);
  return true;
}

void ac__end_loan(ac_loop_t *loop, ac__loans_t *loans) {
  ac__ledger_t *ledger = &loop->ledger;
  ac__loan_t *loan = &ledger->at[*loans];
  ac_result_t value = {.ptr = loan->ptr, .drop = loan->drop, .loan = loan->share};
  ac__loans_t older = loan->next;
  loan->serial = 0;
  loan->next = ledger->free;
  ledger->free = *loans;
  *loans = older;
  if (!--ledger->open && AC__UNLIKELY(ledger->size > AC__FIRST_LOANS)) shrink(ledger);
  ac__discard(&value);
}

bool ac__is_newer(const ac_loop_t *loop, ac__loans_t a, ac__loans_t b) {
  uint32_t now = loop->ledger.serial;
  return (now - ac__loan_at(loop, a)->serial) % SERIALS <
         (now - ac__loan_at(loop, b)->serial) % SERIALS;
}

/* ---- For locks ---- */

/* The next task around `task` that awaits it, and has loans. */
static ac_task_t *next_holder(const ac_task_t *task) {
  while (task->awaiter && task->flags & AC__AWAITED) {
    task = task->awaiter;
    if (task->kind->lends && ac__state(task) == AC__RUNNING) return (ac_task_t *)task;
  }
  return NULL;
}

void ac_drop_jumped_over(const ac_task_t *task, void *ptr, ac_cleanup_cb drop) {
  const ac_loop_t *loop = ac__require_task(task);
  while (drop && (task = next_holder(task))) {
    ac__loan_t *newest = task->loans ? ac__loan_at(loop, task->loans) : NULL;
    if (!newest || !newest->is_jumped_over || newest->ptr != ptr || newest->drop != drop) {
      continue;
    }
    newest->drop = NULL;
    drop(ptr);
  }
}

static size_t count_in(const ac_loop_t *loop, ac__loans_t at, const void *ptr, ac_cleanup_cb drop) {
  size_t count = 0;
  for (; at; at = ac__loan_at(loop, at)->next) {
    count += ac__loan_at(loop, at)->ptr == ptr && ac__loan_at(loop, at)->drop == drop;
  }
  return count;
}

size_t ac_times_held(const ac_task_t *task, const void *ptr, ac_cleanup_cb drop) {
  const ac_loop_t *loop = ac__require_task(task);
  size_t count = 0;
  while (drop && (task = next_holder(task))) {
    count += count_in(loop, task->loans, ptr, drop);
    if (task->kind->has_variables) count += count_in(loop, task->variables, ptr, drop);
  }
  return count;
}

int ac_dropping_line(const ac_loop_t *loop) {
  ac__require_loop(loop);
  return loop->ledger.dropping_line;
}

/* ---- Moving ---- */

static uint32_t index_in(uint64_t ticket) {
  return (uint32_t)(ticket >> INDEX_SHIFT) % MAX_LOANS;
}

/* Serials wrap round, so the value has to match too. */
ac__loans_t ac__loan_of(const ac_loop_t *loop, const ac_result_t *result) {
  uint64_t ticket = scramble(result->loan, result);
  uint32_t index = index_in(ticket);
  if (!index || index >= loop->ledger.used) return 0;
  const ac__loan_t *loan = ac__loan_at(loop, index);
  bool matches = loan->serial == (ticket >> 1) % SERIALS && loan->ptr == result->ptr &&
                 (!loan->drop || loan->drop == result->drop);
  return matches ? index : 0;
}

ac__claim_t ac__claim(ac_result_t *result) {
  if (!(result->loan & 1)) {
    if (result->drop != ac__shared) result->loan = 0;
    return (ac__claim_t){0};
  }
  uint64_t ticket = scramble(result->loan, result);
  size_t number = (size_t)(ticket >> LEDGER_SHIFT);
  uintptr_t hidden = atomic_load_explicit(&lenders[number].loop, memory_order_acquire);
  ac__claim_t claim = {.loop = (ac_loop_t *)(0 - hidden)}; /* NOLINT(performance-no-int-to-ptr) */
  ac__loans_t index = claim.loop ? ac__loan_of(claim.loop, result) : 0;
  ac__loan_t *loan = index ? ac__loan_at(claim.loop, index) : NULL;
  result->loan = 0;
  if (!loan) {
    bool was_lent = index_in(ticket) && index_in(ticket) <= atomic_load(&lenders[number].most_used);
    claim.had_gone = was_lent || result->drop == ac__shared;
  } else if (!loan->drop) {
    claim.had_gone = true;
  } else if (!loan->variable_type && loan->shared_by && loan->shared_by->refs > 1) {
    claim.stays = true;
    *result = ac__with_share(*result, loan->shared_by);
  } else {
    result->loan = loan->share;
    loan->drop = NULL;
    if (loan->variable_type) ac__clear_variable(loan->variable.address, loan->variable_type);
  }
  if (claim.had_gone) ac__disown(result);
  return claim;
}

void ac__recall_loan(ac_loop_t *loop, ac_result_t *result) {
  ac__loans_t loan = ac__loan_of(loop, result);
  ac__claim(result);
  if (loan) ac__end_loan(loop, &loan);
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
    ac__report_misuse(
        claim.loop, "a lent result",
        "its value had already been moved or dropped, through another copy of the result");
  }
  return ac_error(UV_EINVAL);
}

void ac_result_clear(ac_result_t *result) {
  ac_result_t moved;
  move_to(&moved, result);
  ac__discard(&moved);
}
