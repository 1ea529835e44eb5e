/* Finding the roots. A list of them would cost every task two changes, so they are found in the
 * pool's slabs, and sorted by age. A root has no use for `awaiter`, which links them meanwhile. */
#include "roots.h"

enum { RUNS = 64 };

static ac_task_t *merge(const ac_loop_t *loop, ac_task_t *a, ac_task_t *b) {
  uint32_t now = (uint32_t)loop->made;
  ac_task_t *first = NULL;
  ac_task_t **end = &first;
  while (a && b) {
    ac_task_t **older = now - a->place >= now - b->place ? &a : &b;
    *end = *older;
    end = &(*older)->awaiter;
    *older = *end;
  }
  *end = a ? a : b;
  return first;
}

void ac__visit_roots(ac_loop_t *loop, void (*visit)(ac_task_t *root, void *data), void *data) {
  ac_task_t *runs[RUNS] = {0}; /* each is sorted, and empty or twice as long as the one before */
  for (ac__block_t *block = NULL; (block = ac__pool_next_live(&loop->pool, block));) {
    ac_task_t *run = (ac_task_t *)block;
    if (run->awaiter) continue;
    size_t i = 0;
    for (; runs[i]; runs[i++] = NULL) run = merge(loop, runs[i], run);
    runs[i] = run;
  }
  ac_task_t *root = NULL;
  for (size_t i = 0; i < RUNS; i++) root = merge(loop, runs[i], root);
  for (ac_task_t *next = NULL; root; root = next) {
    next = root->awaiter;
    root->awaiter = NULL;
    visit(root, data);
  }
}
