/* A user's program, which is both strict C11 and C++17. It uses every macro that has a body. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>

static ac_task_t *nap(ac_co_t *co, void *state) {
  AC_BEGIN(co);
  AC_TRY(co, AC_ANY(co->loop, 5, ac_yield(co->loop), ac_yield(co->loop)));
  AC_AWAIT(co, AC_RACE(co->loop, ac_sleep(co->loop, 60)));
  AC_RETURN(co, ac_ok(1));
  AC_FINALLY(co);
  ++**(int **)state;
  AC_END(co);
}

int main(void) {
  uv_loop_t *uv = uv_default_loop();
  ac_loop_t *loop = NULL;
  int cleanups = 0;
  int *counter = &cleanups;
  if (ac_version() != AC_VERSION_HEX || ac_loop_new(uv, NULL, &loop) != 0) return 1;
  ac_task_t *both = AC_GATHER(
      loop, 0, ac_coroutine(loop, nap, &counter, sizeof counter),
      AC_GATHER(loop, AC_RETURN_EXCEPTIONS, ac_coroutine(loop, nap, &counter, sizeof counter)));
  ac_result_t outcome = ac_run(ac_wait_for(both, 0.01));
  ac_loop_close(loop, NULL, NULL);
  uv_run(uv, UV_RUN_DEFAULT);
  return outcome.status != AC_TIMEOUT || cleanups != 2 || uv_loop_close(uv) != 0;
}
