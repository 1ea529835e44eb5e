#include "resolver.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

atomic_int lookups_begun, answers_freed;
static atomic_bool may_answer;

typedef struct {
  struct addrinfo entries[8];
  struct sockaddr_storage addresses[8];
} answer_t;

void let_resolver_answer(void) {
  may_answer = true;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **first) {
  (void)hints;
  lookups_begun++;
  while (strncmp(name, "slow+", 5) == 0 && !may_answer) uv_sleep(1);
  char numbers[256];
  snprintf(numbers, sizeof numbers, "%s", name);
  int port = (int)strtol(service, NULL, 10);
  answer_t *answer = calloc(1, sizeof *answer);
  int count = 0;
  char *rest = NULL;
  for (char *number = strtok_r(numbers, "+", &rest); number; number = strtok_r(NULL, "+", &rest)) {
    void *address = &answer->addresses[count];
    if (uv_ip4_addr(number, port, address) != 0 && uv_ip6_addr(number, port, address) != 0) {
      continue;
    }
    answer->entries[count].ai_addr = address;
    if (count) answer->entries[count - 1].ai_next = &answer->entries[count];
    count++;
  }
  if (!count) {
    free(answer);
    return EAI_NONAME;
  }
  *first = answer->entries;
  return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void freeaddrinfo(struct addrinfo *first) {
  answers_freed++;
  free(first);
}
