/* libFuzzer's bytes make the simulation's choices. */
#include <stdio.h>
#include <stdlib.h>

#include "sim/sim.h"

static const uint8_t *bytes;
static size_t bytes_left;

unsigned draw(unsigned bound) {
  if (!bytes_left) return 0;
  bytes_left--;
  return *bytes++ % bound;
}

void broken(const char *rule) {
  fprintf(stderr, "broken: %s\n", rule);
  abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const size_t failures[] = {0, 0, 1, SIZE_MAX};
  bytes = data;
  bytes_left = size;
  size_t count = failures[draw(4)];
  simulate((faults_t){draw(256), count});
  return 0;
}
