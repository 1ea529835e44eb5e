/* The suites replace getaddrinfo, so no test asks a real resolver. A name is a list of numbers
 * with '+' between them. One that begins with "slow+" waits for let_resolver_answer. */
#ifndef TESTS_RESOLVER_H
#define TESTS_RESOLVER_H

#include <stdatomic.h>

extern atomic_int lookups_begun, answers_freed;

void let_resolver_answer(void);

#endif
