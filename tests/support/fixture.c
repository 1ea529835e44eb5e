#include "fixture.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define malloc_usable_size(memory) ((memory) ? _msize(memory) : 0)
#endif

enum { KEPT_REPORTS = 16, LOOP_BYTES = 256 * 1024 };

uv_loop_t uv;
ac_loop_t *loop;
bool loop_closed;
size_t blocks_out, bytes_out, allocations_refused, report_count;

static bool closing;
static ac_loop_options_t chosen;
static int64_t opened_ms;
static size_t to_skip, to_refuse, descriptors_before, heap_before;
static struct {
  ac_report_kind_t kind;
  char text[1024];
} reports[KEPT_REPORTS];

/* Criterion passes a test that leaks, unless the sanitizer aborts. */
const char *__asan_default_options(void) { /* NOLINT(bugprone-reserved-identifier) */
  return "abort_on_error=1:allocator_may_return_null=1";
}

static void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "teardown: %s\n", what);
  abort();
}

static void *allocate(size_t size, void *data) {
  (void)data;
  if (to_skip) {
    to_skip--;
  } else if (to_refuse) {
    to_refuse--;
    allocations_refused++;
    return NULL;
  }
  void *memory = malloc(size);
  blocks_out += memory != NULL;
  bytes_out += malloc_usable_size(memory);
  return memory;
}

static void deallocate(void *memory, void *data) {
  (void)data;
  blocks_out--;
  bytes_out -= malloc_usable_size(memory);
  free(memory);
}

void refuse_allocations(size_t skipped, size_t count) {
  to_skip = skipped;
  to_refuse = count;
  allocations_refused = 0;
}

static void record(const ac_report_t *report, void *data) {
  (void)data;
  if (report_count++ >= KEPT_REPORTS) return;
  reports[report_count - 1].kind = report->kind;
  snprintf(reports[report_count - 1].text, sizeof reports[0].text, "%s: %s", report->task,
           report->message);
}

void expect_report(ac_report_kind_t kind, const char *text) {
  cr_assert_gt(report_count, 0, "no report with '%s'", text);
  cr_assert(reports[0].kind == kind && strstr(reports[0].text, text), "wanted '%s', got '%s'", text,
            reports[0].text);
  report_count--;
  memmove(reports, reports + 1, sizeof reports - sizeof reports[0]);
}

bool was_reported(const char *text) {
  for (size_t i = 0; i < report_count && i < KEPT_REPORTS; i++) {
    if (strstr(reports[i].text, text)) return true;
  }
  return false;
}

void forget_reports(void) {
  report_count = 0;
}

static size_t count_descriptors(void) {
  size_t count = 0;
#ifdef _WIN32
  for (uv_file descriptor = 0; descriptor < 256; descriptor++) {
    count += uv_get_osfhandle(descriptor) != INVALID_HANDLE_VALUE;
  }
#else
  uv_fs_t listing;
  count = (size_t)uv_fs_scandir(NULL, &listing, "/proc/self/fd", 0, NULL);
  require(listing.result > 0, "cannot list descriptors");
  uv_fs_req_cleanup(&listing);
#endif
  return count;
}

size_t heap_bytes(void) {
#ifdef __GLIBC__
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
#else
  return 0;
#endif
}

void forget_heap(void) {
  heap_before = heap_bytes();
}

static void open_with(ac_loop_options_t options) {
  /* libuv's first loop opens descriptors that stay. */
  require(uv_loop_init(&uv) == 0 && uv_loop_close(&uv) == 0, "no uv loop");
  descriptors_before = count_descriptors();
  heap_before = heap_bytes();
  if (!getenv("TEST_WITH_POOL")) {
    options.allocate = allocate;
    options.deallocate = deallocate;
  }
  options.report = record;
  chosen = options;
  require(uv_loop_init(&uv) == 0 && ac_loop_new(&uv, &options, &loop) == 0, "no loop");
  closing = loop_closed = false;
  opened_ms = ac_now_ms(loop);
}

void open_loop(void) {
  open_with((ac_loop_options_t){.virtual_time = true});
}

void open_real_loop(void) {
  open_with((ac_loop_options_t){0});
}

void reopen_loop(ac_loop_options_t options) {
  close_and_check();
  open_with(options);
}

void count_allocations(void) {
  chosen.allocate = allocate;
  chosen.deallocate = deallocate;
  reopen_loop(chosen);
}

static void on_closed(void *data) {
  (void)data;
  loop_closed = true;
}

void begin_closing(void) {
  closing = true;
  ac_loop_close(loop, on_closed, NULL);
}

void close_and_check(void) {
  to_refuse = 0;
  if (!closing) begin_closing();
  drain();
  require(loop_closed, "the loop never closed");
  require(uv_loop_close(&uv) == 0, "uv_loop_close failed");
  require(report_count == 0, reports[0].text);
  require(blocks_out == 0, "memory leaked");
  /* With the pool on, one block that leaks keeps the whole loop. */
  require(heap_bytes() < heap_before + LOOP_BYTES, "the loop was not freed");
  require(count_descriptors() == descriptors_before, "a descriptor leaked");
}

void drain(void) {
  uv_run(&uv, UV_RUN_DEFAULT);
}

void settle_down(void) {
  /* Virtual time stands still while a request is in flight. */
  uv.active_reqs.count++;
  for (int i = 0; i < 8; i++) uv_run(&uv, UV_RUN_NOWAIT);
  uv.active_reqs.count--;
}

int64_t elapsed_ms(void) {
  return ac_now_ms(loop) - opened_ms;
}
