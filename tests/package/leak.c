/* With an argument, it forgets to release a task. */
#include <asynccancel.h>

static void run(void *forgets) {
  uv_loop_t uv;
  ac_loop_t *loop = NULL;
  if (uv_loop_init(&uv) != 0 || ac_loop_new(&uv, NULL, &loop) != 0) return;
  ac_task_t *task = ac_spawn(ac_sleep_ms(loop, 1));
  if (!forgets) ac_unref(task);
  ac_loop_close(loop, NULL, NULL);
  uv_run(&uv, UV_RUN_DEFAULT);
  uv_loop_close(&uv);
}

/* On a thread, so that no stale pointer stays on a stack that the checker looks at. */
int main(int argc, char **argv) {
  uv_thread_t thread;
  return uv_thread_create(&thread, run, argc > 1 ? argv : NULL) || uv_thread_join(&thread);
}
