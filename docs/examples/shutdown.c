/* Shut down: main stops its two workers, and still ends with its own outcome. */
#include "tour.h"

typedef struct {
  ac_task_t *sender, *watcher;
  int snapshots;
} app_t;

static app_t app;

static ac_task_t *heartbeat(ac_loop_t *loop, ac_result_t *last, void *data) {
  say("uplink: heartbeat");
  return ac_sleep_ms(loop, 120);
}

static ac_task_t *say_goodbye(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  say("uplink: cancelled, and its cleanup says goodbye for 40 ms");
  return ac_sleep_ms(loop, 40);
}

static ac_task_t *uplink(ac_loop_t *loop) {
  return ac_on_cancel(ac_repeat(loop, heartbeat, NULL), say_goodbye, NULL);
}

static ac_task_t *await_press(ac_loop_t *loop, ac_result_t *last, void *button) {
  if (last->ptr) say("button watcher: pressed");
  return ac_read_chunk(button);
}

static void release_button(void *button) {
  say("button watcher: cancelled, and its cleanup closes the stream");
  ac_io_unref(button);
}

static ac_task_t *button_watcher(ac_loop_t *loop) {
  ac_stream_t *button = connect_device(loop, 1, 80);
  return ac_defer(ac_repeat(loop, await_press, button), release_button, button);
}

static ac_task_t *take_snapshot(ac_loop_t *loop, ac_result_t *last, void *data) {
  say("main: snapshot %d of 3", ++app.snapshots);
  return app.snapshots < 3 ? ac_sleep_ms(loop, 100) : NULL;
}

static ac_task_t *stop_workers(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  say("main: stops the workers");
  ac_cancel(app.sender);
  ac_cancel(app.watcher);
  return AC_GATHER(loop, AC_RETURN_EXCEPTIONS, app.sender, app.watcher);
}

static ac_task_t *pattern(ac_loop_t *loop) {
  app.sender = ac_spawn(uplink(loop));
  app.watcher = ac_spawn(button_watcher(loop));
  return ac_finally(ac_repeat(loop, take_snapshot, NULL), stop_workers, NULL);
}

int main(void) {
  return run_pattern("5. Shut down", pattern, AC_OK);
}
