/* ac_hung_up. */
#include "stream.h"

typedef struct {
  ac__link_t link;
  ac_stream_t *stream;
} hang_up_t;

static void start(ac_task_t *promise, void *data) {
  hang_up_t *wait = data;
  int error = ac__refusal(wait->stream);
  if (error || wait->stream->hung_up) {
    ac_settle(promise, ac__ok_unless(error));
    return;
  }
  ac__chain_push(&wait->stream->hang_up_waiters, &wait->link);
  ac__update(wait->stream);
}

static void cancel(ac_task_t *promise, void *data) {
  hang_up_t *wait = data;
  ac__chain_remove(&wait->link);
  ac_settle(promise, ac_cancelled());
  ac__update(wait->stream);
}

static void release(void *wait) {
  ac_io_unref(((hang_up_t *)wait)->stream);
}

ac_task_t *ac_hung_up(ac_stream_t *stream) {
  static const ac_promise_type_t type = {"hang-up", start, cancel, release};
  AC__REQUIRE(stream, AC__IO);
  hang_up_t *wait = ac_promise_alloc(ac__loop_of_stream(stream), &type, sizeof *wait);
  if (wait) wait->stream = ac_io_ref(stream);
  return ac__task_of(ac__loop_of_stream(stream), wait);
}
