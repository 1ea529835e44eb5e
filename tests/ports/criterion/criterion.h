/* The few macros of Criterion that the suites use, for platforms that have no package of it. */
#ifndef TESTS_PORTS_CRITERION_H
#define TESTS_PORTS_CRITERION_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct test {
  const char *name;
  void (*body)(void);
  const struct test *suite;
  void (*init)(void), (*fini)(void);
  int signal, timeout;
  bool disabled;
  struct test *next;
} test_t;

void add_test(test_t *test);
_Noreturn void end_test(int status);

#define TestSuite(suite, ...) static const test_t suite##_suite = {__VA_ARGS__}

#define Test(of, claim, ...)                                                               \
  static void of##_##claim(void);                                                          \
  __attribute__((constructor)) static void add_##of##_##claim(void) {                      \
    static test_t test = {.name = #of "/" #claim, of##_##claim, &of##_suite, __VA_ARGS__}; \
    add_test(&test);                                                                       \
  }                                                                                        \
  static void of##_##claim(void)

#define cr_assert_fail(...) \
  (fprintf(stderr, "%s:%d:", __FILE__, __LINE__), fprintf(stderr, " " __VA_ARGS__), end_test(1))
#define cr_skip_test(...) (fprintf(stderr, "Skipped: " __VA_ARGS__), end_test(0))

#define cr_assert(holds, ...) ((holds) ? (void)0 : cr_assert_fail(__VA_ARGS__))
#define cr_assert_not(holds, ...) cr_assert(!(holds), __VA_ARGS__)
#define cr_assert_null(a, ...) cr_assert((a) == NULL, __VA_ARGS__)
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b), __VA_ARGS__)
#define cr_assert_lt(a, b, ...) cr_assert((a) < (b), __VA_ARGS__)
#define cr_assert_leq(a, b, ...) cr_assert((a) <= (b), __VA_ARGS__)
#define cr_assert_gt(a, b, ...) cr_assert((a) > (b), __VA_ARGS__)
#define cr_assert_geq(a, b, ...) cr_assert((a) >= (b), __VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) cr_assert(strcmp(a, b) == 0, __VA_ARGS__)

#endif
