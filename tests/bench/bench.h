/* What the workloads share. docs/performance.md defines them, and how they are measured. */
#ifndef BENCH_H
#define BENCH_H

#include <asynccancel.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(ok) ((ok) ? (void)0 : (fprintf(stderr, "failed: %s\n", #ok), exit(1)))

enum { HOUR_MS = 3600000 };

typedef struct {
  const char *name;
  void (*run)(void);
} workload_t;

/* Each ends with a NULL name. */
extern const workload_t core_workloads[], wide_workloads[], round_workloads[], stream_workloads[],
    cpp_workloads[];

extern ac_loop_t *loop;
extern uint64_t n; /* the operations in a round */
extern uint64_t left_in_round, operations, cleanups, total;
extern uint32_t seed;
extern double figure; /* what is printed */

/* Leaves the time up to now out of the round. */
void begin_round(void);

/* Ends a round. False after the last, and then `figure` is set. */
bool lap(void);

double resident_bytes(void);

/* For workers that live through all rounds, after each operation: whether to do another. */
static inline bool again(void) {
  operations++;
  if (left_in_round && --left_in_round == 0 && lap()) left_in_round = n;
  return left_in_round;
}

static inline uint32_t random_below(uint32_t bound) {
  seed = seed * 1664525 + 1013904223;
  return (seed >> 16) % bound;
}

/* Room for `n` tasks. */
ac_task_t **task_array(void);

/* Runs `n` tasks from `make` to their end. */
void run_workers(ac_task_t *(*make)(void));

/* Runs the loop until all that can start has. */
void let_all_park(void);

void count_cleanup(void *data);
void count_timeout(ac_result_t *result, void *data);

/* Really suspends, and gives `value` on a later turn of the loop. */
ac_task_t *turn(intptr_t value);

/* Ends only by a cancel. */
ac_task_t *forever(void);

#endif
