/* With no argument it lists the tests. With a test's name it runs that, so each has a process. */
#include <signal.h>

#include "criterion.h"

static test_t *tests;

void add_test(test_t *test) {
  test->next = tests;
  tests = test;
}

void end_test(int status) {
  fputc('\n', stderr);
  exit(status);
}

static void pass(int number) {
  (void)number;
  _Exit(0);
}

static int run(const test_t *test) {
  if (test->suite->init) test->suite->init();
  if (test->signal) signal(test->signal, pass);
  test->body();
  if (test->signal) return 1;
  if (test->suite->fini) test->suite->fini();
  return 0;
}

int main(int argc, char **argv) {
  for (const test_t *test = tests; test; test = test->next) {
    if (argc == 1 && !test->disabled) printf("%s ", test->name);
    if (argc > 1 && strcmp(test->name, argv[1]) == 0) return run(test);
  }
  return argc > 1 || !tests;
}
