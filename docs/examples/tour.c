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

static void free_pipe(uv_handle_t *pipe) {
  free(pipe);
}

static ac_stream_t *stream_on(ac_loop_t *loop, uv_os_sock_t socket) {
  ac_stream_t *stream = NULL;
  uv_pipe_t *pipe = malloc(sizeof *pipe);
  check(pipe ? uv_pipe_init(ac_loop_uv(loop), pipe, 0) : UV_ENOMEM);
  check(uv_pipe_open(pipe, socket));
  check(ac_stream_wrap(loop, (uv_stream_t *)pipe, free_pipe, &stream));
  return stream;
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
  uv_os_sock_t ends[2];
  check(uv_socketpair(SOCK_STREAM, 0, ends, 0, 0));
  device_t device = {stream_on(loop, ends[0]), count, period_ms};
  ac_detach(ac_coroutine(loop, run_device, &device, sizeof device), NULL, NULL);
  return stream_on(loop, ends[1]);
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
