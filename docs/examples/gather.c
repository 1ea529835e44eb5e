/* Time out a group: one sensor answers, and the other two are cancelled together. */
#include "tour.h"

typedef struct {
  const char *name;
  int answers;
  int64_t cleanup_ms;
  ac_stream_t *stream;
  char reading[7];
} sensor_t;

static sensor_t sensors[] = {
    {.name = "a", .answers = 1}, {.name = "b", .cleanup_ms = 20}, {.name = "c", .cleanup_ms = 50}};

static ac_task_t *power_down(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  const sensor_t *sensor = data;
  say("sensor %s: %s", sensor->name, outcome->status == AC_OK ? "answered" : "cancelled");
  return ac_sleep_ms(loop, sensor->cleanup_ms);
}

static void disconnect(void *data) {
  const sensor_t *sensor = data;
  ac_io_unref(sensor->stream);
  say("sensor %s: cleaned up", sensor->name);
}

static ac_task_t *ask(ac_loop_t *loop, sensor_t *sensor) {
  sensor->stream = connect_device(loop, sensor->answers, 50);
  ac_task_t *read = ac_read_exactly(sensor->stream, sensor->reading, sizeof sensor->reading);
  return ac_defer(ac_finally(read, power_down, sensor), disconnect, sensor);
}

static ac_task_t *pattern(ac_loop_t *loop) {
  ac_task_t *all =
      AC_GATHER(loop, 0, ask(loop, &sensors[0]), ask(loop, &sensors[1]), ask(loop, &sensors[2]));
  return ac_wait_for(all, 0.2);
}

int main(void) {
  return run_pattern("4. Time out a group", pattern, AC_TIMEOUT);
}
