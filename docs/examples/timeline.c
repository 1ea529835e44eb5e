/* Writes the timeline of a gather that times out, for Perfetto or chrome://tracing. */
#include <asynccancel.h>

static ac_task_t *say_goodbye(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  return ac_sleep_ms(loop, 150);
}

static ac_task_t *ask(ac_loop_t *loop, const char *name, int64_t ms) {
  return ac_named(ac_on_cancel(ac_sleep_ms(loop, ms), say_goodbye, NULL), name);
}

int main(void) {
  ac_loop_t *loop = NULL;
  if (ac_loop_new(uv_default_loop(), &(ac_loop_options_t){.virtual_time = true}, &loop)) return 1;
  int error = ac_record_timeline(loop, stdout);
  ac_task_t *all = AC_GATHER(loop, 0, ask(loop, "cache", 120), ask(loop, "search", 400),
                             ask(loop, "database", 60000));
  ac_run(ac_named(ac_wait_for_ms(all, 750), "request"));
  ac_loop_close(loop, NULL, NULL);
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT) || error;
}
