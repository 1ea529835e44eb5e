#include <time.h>
#include <unistd.h>

#include "bench.h"

enum { WARM_UP_NS = 100000000, MEASURE_NS = 500000000 };

uint64_t n, left_in_round, operations, cleanups, total;
uint32_t seed = 1;
double figure;

static uint64_t mark;

static uint64_t cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void begin_round(void) {
  mark = cpu_ns();
}

bool lap(void) {
  static uint64_t spent;
  static uint64_t rounds;
  static uint64_t until;
  static bool warm;
  uint64_t cpu = cpu_ns();
  uint64_t wall = uv_hrtime();
  spent += cpu - mark;
  rounds++;
  mark = cpu;
  if (!until) until = wall + WARM_UP_NS - spent;
  if (wall < until) return true;
  if (warm) {
    figure = (double)spent / (double)(rounds * n);
    return false;
  }
  warm = true;
  spent = rounds = 0;
  until = wall + MEASURE_NS;
  return true;
}

double resident_bytes(void) {
  char line[128];
  FILE *statm = fopen("/proc/self/statm", "r");
  CHECK(statm && fgets(line, sizeof line, statm));
  fclose(statm);
  char *field = line;
  strtol(field, &field, 10);
  long pages = strtol(field, &field, 10);
  long backed_by_files = strtol(field, &field, 10);
  return (double)(pages - backed_by_files) * (double)sysconf(_SC_PAGESIZE);
}
