/* Cancel a task, as in cancel.c, written from top to bottom. */
#include <asynccancel/coroutine.h>

#include "tour.h"

typedef struct {
  ac_stream_t *stream;
  char buffer[64];
} worker_t;

static ac_task_t *work(ac_co_t *co, void *state) {
  worker_t *self = state;
  AC_BEGIN(co);
  do {
    AC_AWAIT(co, ac_read(self->stream, self->buffer, sizeof self->buffer));
    say("worker: read %d bytes", (int)co->result.num);
  } while (co->result.num);
  AC_FINALLY(co);
  if (co->status == AC_CANCELLED) say("worker: cancelled while reading");
  say("worker: cleanup closes the stream");
  AC_AWAIT(co, ac_io_close(self->stream));
  AC_END(co);
}

static ac_task_t *supervise(ac_co_t *co, void *state) {
  ac_task_t *worker = *(ac_task_t **)state;
  AC_BEGIN(co);
  AC_AWAIT(co, ac_sleep_ms(co->loop, 200));
  AC_FINALLY(co);
  ac_cancel(worker);
  say("main: asked the worker to stop, and awaits it");
  AC_AWAIT(co, worker);
  AC_END(co);
}

static ac_task_t *pattern(ac_loop_t *loop) {
  worker_t state = {.stream = connect_device(loop, 2, 50)};
  ac_task_t *worker = ac_spawn(ac_coroutine(loop, work, &state, sizeof state));
  return ac_coroutine(loop, supervise, &worker, sizeof(ac_task_t *));
}

int main(void) {
  return run_pattern("1, again. Cancel a task, with coroutines", pattern, AC_CANCELLED);
}
