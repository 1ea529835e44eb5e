/* A plugin that gives up on a blocking call, and closes its loop while that still runs. */
#include <asynccancel.h>
#include <unistd.h>

static ac_result_t wait_for_host(const ac_work_t *job, void *pipes) {
  (void)job;
  char byte = 0;
  return ac_ok(read(((int *)pipes)[0], &byte, 1) + write(((int *)pipes)[3], &byte, 1));
}

__attribute__((visibility("default"))) int run_plugin(int *pipes) {
  uv_loop_t uv;
  ac_loop_t *loop = NULL;
  if (uv_loop_init(&uv) != 0 || ac_loop_new(&uv, NULL, &loop) != 0) return 1;
  ac_result_t outcome = ac_run(ac_wait_for_ms(ac_blocking(loop, wait_for_host, pipes, NULL), 20));
  ac_loop_close(loop, NULL, NULL);
  uv_run(&uv, UV_RUN_DEFAULT);
  return uv_loop_close(&uv) != 0 || outcome.status != AC_TIMEOUT;
}
