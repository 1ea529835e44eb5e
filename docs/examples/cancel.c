/* Cancel a task: a worker reads in a loop, and closes its stream however that ends. */
#include "tour.h"

static char buffer[64];

static ac_task_t *read_next(ac_loop_t *loop, ac_result_t *last, void *stream) {
  if (last->num) say("worker: read %d bytes", (int)last->num);
  return ac_read(stream, buffer, sizeof buffer);
}

static ac_task_t *log_cancel(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  say("worker: cancelled while reading");
  return NULL; /* passes the cancel on */
}

static ac_task_t *close_stream(ac_loop_t *loop, ac_result_t *outcome, void *stream) {
  say("worker: cleanup closes the stream");
  return ac_io_close(stream);
}

static ac_task_t *stop_worker(ac_loop_t *loop, ac_result_t *slept, void *worker) {
  ac_cancel(worker);
  say("main: asked the worker to stop, and awaits it");
  return worker;
}

static ac_task_t *pattern(ac_loop_t *loop) {
  ac_stream_t *stream = connect_device(loop, 2, 50);
  ac_task_t *reading = ac_on_cancel(ac_repeat(loop, read_next, stream), log_cancel, NULL);
  ac_task_t *worker = ac_spawn(ac_finally(reading, close_stream, stream));
  return ac_finally(ac_sleep_ms(loop, 200), stop_worker, worker);
}

int main(void) {
  return run_pattern("1. Cancel a task", pattern, AC_CANCELLED);
}
