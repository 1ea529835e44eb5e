/* Every test gets a loop on virtual time. Its teardown aborts, since Criterion ignores a failed
 * assertion there, unless the loop closes, nothing has leaked and every report was expected. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include <asynccancel.h>
#include <criterion/criterion.h>

/* One timeout for all: with different ones, Criterion loses some. */
#define SUITE(name) TestSuite(name, .init = open_loop, .fini = close_and_check, .timeout = 120)
#define REAL_TIME_SUITE(name) \
  TestSuite(name, .init = open_real_loop, .fini = close_and_check, .timeout = 120)

#if defined(__has_feature)
#define UNDER_ASAN __has_feature(address_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define UNDER_ASAN 1
#else
#define UNDER_ASAN 0
#endif

#ifdef _WIN32
#define ON_WINDOWS true
#else
#define ON_WINDOWS false
#endif

extern uv_loop_t uv;
extern ac_loop_t *loop;
extern bool loop_closed;

void open_loop(void);
void open_real_loop(void);
void close_and_check(void);

/* Swaps the loop for one with these options. Reports are still recorded. */
void reopen_loop(ac_loop_options_t options);

/* Calls ac_loop_close, and does not wait. */
void begin_closing(void);

/* Runs the uv loop until it has nothing to do. */
void drain(void);

/* Runs a few turns of it, in which virtual time does not move. */
void settle_down(void);

int64_t elapsed_ms(void);

/* What the whole process holds from malloc. Only glibc tells: elsewhere it is 0. */
size_t heap_bytes(void);

/* Excuses what the process has allocated so far from the check at the close. */
void forget_heap(void);

/* ---- Memory. These need counted allocations, and switch to them if the pool is on. ---- */

void count_allocations(void);
extern size_t blocks_out, bytes_out;

/* Lets `skipped` allocations pass, and then refuses `count`. */
void refuse_allocations(size_t skipped, size_t count);
extern size_t allocations_refused;

/* ---- Reports ---- */

extern size_t report_count;

/* Takes the oldest report, which must be of `kind` and contain `text` in "task: message". */
void expect_report(ac_report_kind_t kind, const char *text);
bool was_reported(const char *text);
void forget_reports(void);

#endif
