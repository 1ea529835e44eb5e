/* Time out: the camera sends one frame in time, and never a second. */
#include "tour.h"

static char frame[7];

static ac_task_t *power_down(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  say("camera: cancelled, and its cleanup takes 30 ms");
  return ac_sleep_ms(loop, 30);
}

static ac_task_t *grab_frame(ac_loop_t *loop, ac_result_t *last, void *camera) {
  if (last->num) say("main: got a frame in time");
  say("main: waits 200 ms for a frame");
  ac_task_t *grab = ac_on_cancel(ac_read_exactly(camera, frame, sizeof frame), power_down, NULL);
  return ac_wait_for(grab, 0.2);
}

static ac_task_t *pattern(ac_loop_t *loop) {
  ac_stream_t *camera = connect_device(loop, 1, 50);
  return ac_defer(ac_repeat(loop, grab_frame, camera), ac_io_unref, camera);
}

int main(void) {
  return run_pattern("3. Time out", pattern, AC_TIMEOUT);
}
