/* ac_copy and ac_relay. A *pump* is the reader of one stream and a writer of another. It writes
 * straight from the inbox and takes out only what went, so a cancel leaves the rest there. */
#include "outbox.h"

enum { BULK_DOUBLINGS = 4 }; /* once reads are this large, the kernel had better do the copying */

typedef enum { IDLE, PUMPING, ENDING, DONE, BROKEN } stage_t;

typedef struct {
  ac__pump_writer_t in_line;
  uint64_t sent;
} pump_t;

typedef struct {
  uint64_t limit;
  int error; /* the first */
  bool is_relay, found_idle;
  uint8_t stages[2];
  pump_t pumps[];
} copy_t;

static ac_stream_t *target_of(const pump_t *pump) {
  return pump->in_line.writer.waiter.object;
}

static int pump_count(const copy_t *copy) {
  return 1 + copy->is_relay;
}

/* ---- One direction ---- */

static size_t transfer(pump_t *pump, size_t most) {
  ac_stream_t *from = pump->in_line.from;
  ac_stream_t *to = target_of(pump);
  bool is_bulk = from->read_doublings >= BULK_DOUBLINGS;
  if (!is_bulk || !from->is_native || !ac__native(to)->transfer || from->read_error) return 0;
  size_t sent = ac__native(to)->transfer(to->data, from, most);
  to->has_written |= sent != 0;
  to->needs_push &= !sent;
  return sent;
}

/* Returns how many bytes went, which may be none, or a libuv code: UV_EOF at the end. */
static ssize_t move_some(pump_t *pump, size_t most) {
  ac_stream_t *from = pump->in_line.from;
  if (!from->inbox) {
    size_t sent = transfer(pump, most);
    if (sent) return (ssize_t)sent;
  }
  if (!from->inbox) {
    ssize_t got = ac__fill_inbox(from);
    from->told_of_read_error |= got == from->read_error && got != UV_EOF;
    if (got < 0) return got;
  }
  uv_buf_t bytes = ac__buffer(from->inbox->bytes.data, ac__smaller(most, from->inbox->bytes.size));
  ssize_t sent = ac__send(target_of(pump), &bytes, 1, 0);
  if (sent > 0) ac__box_consume(&from->inbox, (size_t)sent);
  return sent < 0 && sent != UV_EAGAIN ? 0 : sent; /* the next round tells of an error */
}

static void take(ac_task_t *promise, void *data);

static int refusal_of_target(pump_t *pump) {
  ac_stream_t *to = target_of(pump);
  int error = ac__write_refusal(to);
  if (error) return error;
  return to->blocked || !ac__is_first_writer(&pump->in_line.writer) ? UV_EAGAIN : 0;
}

/* Returns 0 once it is done, or a libuv code. */
static int run_pump(ac_task_t *promise, copy_t *copy, int which) {
  pump_t *pump = &copy->pumps[which];
  ac_stream_t *to = target_of(pump);
  if (to->io.closing || pump->in_line.from->io.closing) return UV_EBADF;
  uint64_t before = pump->sent;
  int error = 0;
  while (!error && copy->stages[which] == PUMPING) {
    error = refusal_of_target(pump);
    if (error) break;
    size_t most = ac__smaller(copy->limit - pump->sent, AC__BYTES_IN_A_TURN);
    ssize_t sent = most ? move_some(pump, most) : UV_EOF;
    if (sent == UV_EOF) copy->stages[which] = ENDING;
    if (sent < 0 && sent != UV_EOF) error = (int)sent;
    if (sent > 0) pump->sent += (size_t)sent;
    if (!error && pump->sent - before >= AC__BYTES_IN_A_TURN) {
      ac_offer(promise, take);
      error = UV_EAGAIN;
    }
  }
  if (pump->sent != before) {
    copy->found_idle = false;
    ac_progress(promise);
  }
  if (error) return error;
  error = copy->is_relay ? ac__end_transport(to) : ac__flush_transport(to);
  return error && error != UV_EAGAIN ? ac__write_refusal(to) : error;
}

static bool is_running(const copy_t *copy, int which) {
  return copy->stages[which] == PUMPING || copy->stages[which] == ENDING;
}

static void stop_pump(copy_t *copy, int which, stage_t stage, bool tears) {
  pump_t *pump = &copy->pumps[which];
  ac_stream_t *to = target_of(pump);
  copy->stages[which] = (uint8_t)stage;
  ac__stop_being_reader(pump->in_line.from);
  ac__leave_writers(&pump->in_line.writer);
  if (to->io.closing) return;
  if (tears) ac__tear(to, pump->in_line.writer.position);
  ac__advance_writers(to);
}

/* ---- The task ---- */

static void settle(ac_task_t *promise, const copy_t *copy, ac_result_t result) {
  ac_settle(promise,
            ac__counted(result, copy->pumps[0].sent + (copy->is_relay ? copy->pumps[1].sent : 0)));
}

static void break_pump(copy_t *copy, int which, int error) {
  const ac_stream_t *to = target_of(&copy->pumps[which]);
  bool failed_to_write = error != UV_EBADF && (to->write_error || to->takes_no_more);
  if (!copy->error) copy->error = error;
  stop_pump(copy, which, BROKEN, copy->is_relay);
  /* A side that cannot be written to may still have answered. One that cannot be read has gone. */
  if (copy->is_relay && !failed_to_write && is_running(copy, !which)) {
    stop_pump(copy, !which, BROKEN, true);
  }
}

static void take(ac_task_t *promise, void *data) {
  copy_t *copy = data;
  for (int i = 0; i < pump_count(copy); i++) {
    int error = is_running(copy, i) ? run_pump(promise, copy, i) : UV_EAGAIN;
    if (!error) stop_pump(copy, i, DONE, false);
    if (error && error != UV_EAGAIN) break_pump(copy, i, error);
  }
  ac__update_watch(copy->pumps[0].in_line.from);
  ac__update_watch(target_of(&copy->pumps[0]));
  if (!is_running(copy, 0) && !is_running(copy, 1)) {
    settle(promise, copy, ac__ok_unless(copy->error));
  }
}

static void cancel(ac_task_t *promise, void *data) {
  copy_t *copy = data;
  bool was_idle =
      copy->found_idle && ac_cancel_reason(promise) == AC_REASON_DEADLINE && !copy->error;
  for (int i = 0; i < pump_count(copy); i++) was_idle &= !copy->pumps[i].in_line.from->inbox;
  for (int i = 0; i < pump_count(copy); i++) {
    bool has_begun = copy->pumps[i].sent || copy->pumps[i].in_line.from->inbox || copy->error;
    if (is_running(copy, i)) stop_pump(copy, i, BROKEN, copy->is_relay && has_begun && !was_idle);
  }
  settle(promise, copy, copy->error ? ac_error(copy->error) : ac_cancelled());
}

static int64_t quiet_ms(void *data) {
  copy_t *copy = data;
  copy->found_idle = true;
  int64_t there = ac__stream_quiet_ms(target_of(&copy->pumps[0]));
  int64_t back = copy->is_relay ? ac__stream_quiet_ms(target_of(&copy->pumps[1])) : AC_FOREVER;
  return there < back ? there : back;
}

static void start(ac_task_t *promise, void *data) {
  static const ac__reader_type_t type = {take, cancel};
  copy_t *copy = data;
  for (int i = 0; i < pump_count(copy) && !copy->error; i++) {
    pump_t *pump = &copy->pumps[i];
    copy->error = ac__refusal(target_of(pump));
    if (!copy->error) copy->error = ac__become_reader(pump->in_line.from, copy, &type);
    if (copy->error) break;
    copy->stages[i] = PUMPING;
    ac__join_writers(target_of(pump), &pump->in_line.writer);
    if (target_of(pump)->outbox) ac__advance_writers(target_of(pump));
  }
  if (copy->error && is_running(copy, 0)) stop_pump(copy, 0, BROKEN, false);
  ac_on_idle(promise, quiet_ms);
  ac_offer(promise, take);
}

static void release(void *data) {
  const copy_t *copy = data;
  ac_io_unref(copy->pumps[0].in_line.from);
  ac_io_unref(target_of(&copy->pumps[0]));
}

static ac_task_t *new_copy(ac_stream_t *a, ac_stream_t *b, const ac_promise_type_t *type,
                           uint64_t limit, bool is_relay) {
  const copy_t fields = {.limit = limit, .is_relay = is_relay};
  ac_loop_t *loop = ac__loop_of_stream(a);
  if (ac__loop_of_stream(b) != loop || (fields.is_relay && a == b)) {
    return ac__failed(loop, UV_EINVAL);
  }
  copy_t *copy =
      ac_promise_alloc(loop, type, sizeof *copy + (size_t)pump_count(&fields) * sizeof(pump_t));
  if (!copy) return ac__failed(loop, UV_ENOMEM);
  *copy = fields;
  copy->pumps[0] =
      (pump_t){.in_line = {{.waiter.object = ac_io_ref(b), .kind = AC__PUMP}, ac_io_ref(a)}};
  if (copy->is_relay) {
    copy->pumps[1] = (pump_t){.in_line = {{.waiter.object = a, .kind = AC__PUMP}, b}};
  }
  return ac_promise_of(copy);
}

ac_task_t *ac_copy(ac_stream_t *from, ac_stream_t *to, uint64_t limit) {
  static const ac_promise_type_t type = {"copy", start, cancel, release};
  AC__REQUIRE(from, AC__IO);
  AC__REQUIRE(to, AC__IO);
  return new_copy(from, to, &type, limit, false);
}

ac_task_t *ac_relay(ac_stream_t *a, ac_stream_t *b) {
  static const ac_promise_type_t type = {"relay", start, cancel, release};
  AC__REQUIRE(a, AC__IO);
  AC__REQUIRE(b, AC__IO);
  return new_copy(a, b, &type, AC_TO_END, true);
}
