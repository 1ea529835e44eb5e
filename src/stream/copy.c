/* ac_copy and ac_relay. Each direction is the reader of one stream, and a segment in the queue of
 * another. The send loop moves the bytes. */
#include "queue.h"

typedef struct {
  ac__take_cb take;
  int error; /* the first */
  int count;
  ac__writer_t ways[];
} copy_t;

static bool is_running(const ac__writer_t *way) {
  return way->outcome == UV_EAGAIN;
}

static void stop_all(copy_t *copy, int error) {
  for (ac__writer_t *way = copy->ways; way < copy->ways + copy->count; way++) {
    if (!is_running(way)) continue;
    ac__finish_writer(way, error);
    ac__wake_writers(way->stream);
  }
}

/* Lets go of the sources that are done with, and settles once all are. */
static void conclude(ac_task_t *promise, copy_t *copy) {
  uint64_t sent = 0;
  bool is_done = true;
  for (ac__writer_t *way = copy->ways; way < copy->ways + copy->count; way++) {
    sent += way->sent;
    is_done &= !is_running(way);
    if (is_running(way) || way->from->reader != copy) continue;
    if (!copy->error) copy->error = way->outcome;
    way->from->reader = NULL;
    ac__update(way->from);
  }
  if (is_done) ac_settle(promise, ac__counted(ac__ok_unless(copy->error), sent));
}

static void take(ac_task_t *promise, void *data) {
  copy_t *copy = data;
  if (ac_deliver_cancel(promise)) return;
  for (ac__writer_t *way = copy->ways; way < copy->ways + copy->count; way++) {
    if (way->from->io.state != AC__IO_OPEN) stop_all(copy, UV_EBADF);
    if (is_running(way) && way->stream->flow != AC__BLOCKED) ac__send_queue(way->stream, false);
    /* A side that cannot be written to may still have answered. One that cannot be read is gone. */
    if (!is_running(way) && way->outcome && way->stream->writing <= AC__INTERRUPTED) {
      stop_all(copy, way->outcome);
    }
  }
  conclude(promise, copy);
}

static void cancel(ac_task_t *promise, void *data) {
  copy_t *copy = data;
  /* A direction of a relay that has carried nothing is not cut, unless a deadline gave up on it. */
  bool is_benign = !copy->error && ac_cancel_reason(promise) != AC_REASON_DEADLINE;
  for (ac__writer_t *way = copy->ways; is_benign && way < copy->ways + copy->count; way++) {
    if (way->segment.passes_end && !way->sent && !way->from->input) way->segment.kind = AC__FLUSH;
  }
  stop_all(copy, UV_ECANCELED);
  conclude(promise, copy);
}

static int64_t quiet_ms(void *data) {
  const copy_t *copy = data;
  int64_t there = ac__stream_quiet_ms(copy->ways->stream);
  int64_t here = ac__stream_quiet_ms(copy->ways->from);
  return there < here ? there : here;
}

static void start(ac_task_t *promise, void *data) {
  copy_t *copy = data;
  for (ac__writer_t *way = copy->ways; way < copy->ways + copy->count && !copy->error; way++) {
    copy->error = ac__refusal(way->stream);
    if (!copy->error) copy->error = ac__become_reader(way->from, copy, take);
  }
  for (ac__writer_t *way = copy->ways; way < copy->ways + copy->count && !copy->error; way++) {
    way->promise = promise;
    way->take = take;
    way->interruptions = way->stream->interruptions;
    ac__join_queue(way);
  }
  ac_on_idle(promise, quiet_ms);
  if (copy->error) conclude(promise, copy);
  ac_offer(promise, take);
}

static void release(void *data) {
  const copy_t *copy = data;
  ac__unref_stream(copy->ways->from);
  ac__unref_stream(copy->ways->stream);
}

static ac_task_t *new_copy(ac_stream_t *a, ac_stream_t *b, uint64_t limit, int count) {
  static const ac_promise_type_t types[] = {{"copy", start, cancel, release},
                                            {"relay", start, cancel, release}};
  ac_loop_t *loop = ac__loop_of_stream(a);
  if (ac__loop_of_stream(b) != loop || (count > 1 && a == b)) return ac__failed(loop, UV_EINVAL);
  copy_t *copy =
      ac_promise_alloc(loop, &types[count - 1], sizeof *copy + (size_t)count * sizeof *copy->ways);
  if (!copy) return ac__failed(loop, UV_ENOMEM);
  *copy = (copy_t){.count = count};
  ac_stream_t *ends[] = {ac__ref_stream(a), ac__ref_stream(b)};
  for (int i = 0; i < count; i++) {
    copy->ways[i] =
        (ac__writer_t){.segment = {.kind = AC__COPY, .is_of_copy = true, .passes_end = count > 1},
                       .stream = ends[!i],
                       .from = ends[i],
                       .left = limit};
  }
  return ac_promise_of(copy);
}

ac_task_t *ac_copy(ac_stream_t *from, ac_stream_t *to, uint64_t limit) {
  AC__REQUIRE(from, AC__IO);
  AC__REQUIRE(to, AC__IO);
  return new_copy(from, to, limit, 1);
}

ac_task_t *ac_relay(ac_stream_t *a, ac_stream_t *b) {
  AC__REQUIRE(a, AC__IO);
  AC__REQUIRE(b, AC__IO);
  return new_copy(a, b, AC_TO_END, 2);
}
