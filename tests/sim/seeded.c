/* simulate FIRST_SEED COUNT [faults]. With "faults", each allocation of each program fails in
 * turn: once, and from then on. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim.h"

static uint64_t state;
static char this_run[128];

unsigned draw(unsigned bound) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(((state >> 32) * bound) >> 32);
}

void broken(const char *rule) {
  fprintf(stderr, "broken: %s\n", rule);
  abort();
}

/* A sanitizer ends the run with an abort, so that the seed is shown then too. */
const char *__asan_default_options(void) { /* NOLINT(bugprone-reserved-identifier) */
  return "abort_on_error=1";
}

static void show_seed(int number) {
  /* NOLINTNEXTLINE(bugprone-signal-handler): strlen is safe here */
  _exit(write(STDERR_FILENO, this_run, strlen(this_run)) < 0 ? 1 : 128 + number);
}

static bool run_seed(uint64_t seed, faults_t faults) {
  snprintf(this_run, sizeof this_run, "seed %" PRIu64 ", with %zu allocations failing after %zu\n",
           seed, faults.count, faults.skipped);
  state = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
  state ^= state >> 29;
  return simulate(faults);
}

int main(int argc, char **argv) {
  if (argc < 3 || argc > 4) {
    fprintf(stderr, "usage: simulate FIRST_SEED COUNT [faults]\n");
    return 2;
  }
  signal(SIGABRT, show_seed);
  signal(SIGSEGV, show_seed);
  uint64_t first = strtoull(argv[1], NULL, 10);
  uint64_t count = strtoull(argv[2], NULL, 10);
  uint64_t runs = 0;
  for (uint64_t seed = first; seed < first + count; seed++) {
    runs++;
    run_seed(seed, (faults_t){0});
    for (size_t skipped = 0; argc == 4 && run_seed(seed, (faults_t){skipped, 1}); skipped++) {
      run_seed(seed, (faults_t){skipped, SIZE_MAX});
      runs += 2;
    }
  }
  printf("%" PRIu64 " runs of %" PRIu64 " programs kept every rule\n", runs, count);
  return runs == 0;
}
