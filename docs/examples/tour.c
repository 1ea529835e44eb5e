#include "tour.h"

#include <asynccancel/coroutine.h>
#include <stdarg.h>
#include <stdlib.h>

static uint64_t began_ns;

void say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("%6.0f ms  ", (double)(uv_hrtime() - began_ns) / 1e6);
  vprintf(format, arguments); /* NOLINT(clang-analyzer-valist.Uninitialized): it was started */
  putchar('\n');
  va_end(arguments);
}

static void check(int error) {
  if (!error) return;
  fprintf(stderr, "cannot set up: %s\n", uv_strerror(error));
  exit(1);
}

typedef struct {
  ac_stream_t *stream;
  int left;
  int64_t period_ms;
} device_t;

static ac_task_t *run_device(ac_co_t *co, void *state) {
  device_t *device = state;
  AC_BEGIN(co);
  while (device->left--) {
    AC_AWAIT(co, ac_sleep_ms(co->loop, device->period_ms));
    AC_TRY(co, ac_write(device->stream, "reading", 7));
  }
  AC_AWAIT(co, ac_sleep_ms(co->loop, AC_FOREVER));
  AC_FINALLY(co);
  ac_io_unref(device->stream);
  AC_END(co);
}

ac_stream_t *connect_device(ac_loop_t *loop, int count, int64_t period_ms) {
  ac_stream_t *ends[2];
  check(ac_stream_pair(loop, ends));
  device_t device = {ends[0], count, period_ms};
  ac_detach(ac_coroutine(loop, run_device, &device, sizeof device), NULL, NULL);
  return ends[1];
}

int run_pattern(const char *title, ac_task_t *(*make)(ac_loop_t *loop), ac_status_t expected) {
  uv_loop_t uv;
  ac_loop_t *loop = NULL;
  check(uv_loop_init(&uv));
  check(ac_loop_new(&uv, NULL, &loop));
  printf("%s\n", title);
  began_ns = uv_hrtime();

  char text[AC_TEXT_SIZE];
  ac_result_t outcome = ac_run(make(loop));
  say("outcome: %s\n", ac_result_text(&outcome, text, sizeof text));
  ac_result_clear(&outcome);

  ac_loop_close(loop, NULL, NULL);
  uv_run(&uv, UV_RUN_DEFAULT);
  return uv_loop_close(&uv) != 0 || outcome.status != expected;
}
