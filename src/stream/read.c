/* The reads. Bytes leave the read buffer only as a complete answer, and in the read's own turn, so
 * neither a cancel nor a lost race has anything to undo. */
#include <string.h>

#include "queue.h"

enum {
  DIRECT_READ = 4096, /* from this size, ac_read skips the read buffer */
  LARGE_BATCH = 2048
};

/* The order matters: those before SOME copy no bytes, and those from UNTIL on have a delimiter. */
typedef enum { CHUNK, READABLE, REQUEST, FILL, SOME, EXACTLY, UNTIL, UNTIL_OR_END, SKIP } goal_t;

typedef struct {
  ac__take_cb take;
  ac_stream_t *stream;
  goal_t goal;
  size_t size;
  char *buffer;
  size_t searched; /* no delimiter begins before this */
  uint64_t skipped;
  size_t delimiter_size;
  char delimiter[];
} read_t;

/* The data of a read for a REQUEST begins in the same way. */
typedef struct {
  ac__take_cb take;
  ac_stream_t *stream;
  goal_t goal;
  ac_token_t *draining;
  ac_hook_t on_draining;
} request_t;

/* ---- Answering from the read buffer ---- */

static AC__INLINE int64_t hand_out(read_t *read, size_t size) {
  ac__take_bytes(&read->stream->input, read->buffer, size);
  ac_progress(ac_promise_of(read));
  return (int64_t)size;
}

/* The size of the frame within the first `size` bytes, or 0. It looks for the delimiter's last
 * byte, so a delimiter of one byte needs nothing more. */
static AC__INLINE size_t find_frame(read_t *read, size_t size) {
  const char *bytes = read->stream->input->bytes.data;
  size_t before = read->delimiter_size - 1;
  for (size_t end = read->searched + before; end < size; end++) {
    const char *last = memchr(bytes + end, read->delimiter[before], size - end);
    if (!last) break;
    end = (size_t)(last - bytes);
    size_t matched = 0;
    while (matched < before && (last - before)[matched] == read->delimiter[matched]) matched++;
    if (matched == before) return end + 1;
  }
  if (size > read->searched + before) read->searched = size - before;
  return 0;
}

static void skip(read_t *read, size_t size) {
  ac__consume_bytes(&read->stream->input, size);
  read->skipped += size;
  read->searched = 0;
}

/* For a read that gives a count, and a read buffer that is not empty. Returns that count, UV_EAGAIN
 * if more bytes are needed, or UV_EMSGSIZE. */
static AC__INLINE int64_t count_from_input(read_t *read) {
  goal_t goal = read->goal;
  size_t have = read->stream->input->bytes.size;
  if (goal < SOME) return goal != FILL || have >= read->size ? (int64_t)have : UV_EAGAIN;
  size_t size = ac__smaller(have, read->size);
  if (goal == EXACTLY && have < read->size) return UV_EAGAIN;
  if (goal >= UNTIL) size = find_frame(read, size);
  if (AC__LIKELY(size)) return hand_out(read, size);
  return have < read->size + (goal == UNTIL_OR_END) ? UV_EAGAIN : UV_EMSGSIZE;
}

static bool answer_from_input(read_t *read, ac_result_t *answer) {
  ac_stream_t *stream = read->stream;
  assert(stream->input);
  if (read->goal == CHUNK || read->goal == SKIP) ac_progress(ac_promise_of(read));
  if (read->goal == CHUNK) {
    *answer = ac_ok_ptr(stream->input, ac_free);
    stream->input = NULL;
    return true;
  }
  if (read->goal == SKIP) {
    size_t frame = find_frame(read, stream->input->bytes.size);
    skip(read, frame ? frame : read->searched);
    return frame;
  }
  int64_t count = count_from_input(read);
  *answer = count < 0 ? ac_error((int)count) : ac_ok(count);
  return count != UV_EAGAIN;
}

/* The short path. It is not for a stream on which ac_hung_up waits: a layer then has to read ahead
 * again, which finish() arranges. */
static int64_t try_now(void *read) {
  ac_stream_t *stream = ((read_t *)read)->stream;
  bool can_answer = stream->input && !stream->reader && !stream->hang_up_waiters;
  return can_answer && ac__is_usable(stream) ? count_from_input(read) : UV_EAGAIN;
}

/* ---- Waiting for more ---- */

static ac_result_t empty_chunk(ac_loop_t *loop) {
  ac__buffer_t *empty = NULL;
  return ac__make_room(loop, &empty, 1, 1).len ? ac_ok_ptr(empty, ac_free) : ac_error(UV_ENOMEM);
}

static ac_result_t answer_at_end(read_t *read) {
  size_t have = ac__size(read->stream->input);
  if (read->goal == CHUNK) return empty_chunk(ac__loop_of_stream(read->stream));
  if (read->goal == FILL || read->goal == EXACTLY) return ac_error(UV_EOF);
  if (!have) return ac_ok(0);
  if (read->goal == UNTIL_OR_END) return ac_ok(hand_out(read, have));
  if (read->goal != SKIP) return ac_error(UV_EOF);
  skip(read, have);
  return ac_ok(0);
}

static void finish(read_t *read, ac_result_t result) {
  if (read->goal == REQUEST) ac_hook_remove(&((request_t *)read)->on_draining);
  read->stream->reader = NULL;
  if (read->stream->watched || read->stream->lower) ac__update(read->stream);
  assert(!ac__has_transport(read->stream) || ac__audit_stream(read->stream));
  ac_settle(ac_promise_of(read), read->goal == SKIP ? ac__counted(result, read->skipped) : result);
}

static int64_t quiet_ms(void *read) {
  return ac__stream_quiet_ms(((read_t *)read)->stream);
}

/* Returns whether there is an answer. */
static bool find_answer(ac_task_t *promise, read_t *read, ac_result_t *answer) {
  ac_stream_t *stream = read->stream;
  if (read->goal == FILL && !read->size && !stream->input) return true;
  while (!stream->input || !answer_from_input(read, answer)) {
    bool is_direct = read->goal == SOME && read->size >= DIRECT_READ;
    ssize_t got = is_direct ? ac__receive(stream, read->buffer, ac__uv_buf(NULL, read->size).len)
                            : ac__fill_input(stream);
    if (got == UV_EAGAIN) return false;
    if (got < 0) {
      stream->gave_read_error |= got != UV_EOF && got != UV_ENOMEM;
      *answer = got == UV_EOF ? answer_at_end(read) : ac_error((int)got);
      break;
    }
    ac_progress(promise);
    *answer = ac_ok(got);
    if (is_direct) break;
  }
  return true;
}

/* Whether bytes have come that a layer has yet to pass up. */
static bool has_hidden_input(ac_stream_t *stream) {
  for (; stream->lower; stream = stream->lower) {
    bool (*holds_input)(void *) = stream->transport->holds_input;
    if (stream->lower->input || (holds_input ? holds_input(stream->data) : stream->took_input)) {
      return true;
    }
  }
  return false;
}

static void wake_to_leave(void *request) {
  ac__wake_reader(((request_t *)request)->stream);
}

/* For a read that has found nothing. Returns false if it is not to wait. */
static bool may_wait(read_t *read) {
  request_t *request = (request_t *)read;
  if (read->goal != REQUEST || !request->draining) return true;
  ac_hook_remove(&request->on_draining);
  if (ac_token_is_cancelled(request->draining)) return has_hidden_input(read->stream);
  ac_token_on_cancel(request->draining, &request->on_draining, wake_to_leave, request);
  return true;
}

/* A reader that has run out of requests has put all its replies. Sending a large batch now reuses
 * its buffer for the next connection, while that is in the cache. */
static void send_early(ac_stream_t *stream) {
  if (stream->flow != AC__BLOCKED && stream->copied >= LARGE_BATCH) ac__send_queue(stream, false);
}

static void take(ac_task_t *promise, void *data) {
  read_t *read = data;
  ac_result_t answer = ac_ok(0);
  ac__unpin_all(&read->stream->shared->pins); /* no step is running */
  if (read->stream->io.state != AC__IO_OPEN) {
    finish(read, ac_error(UV_EBADF));
  } else if (find_answer(promise, read, &answer)) {
    finish(read, answer);
  } else if (!may_wait(read)) {
    finish(read, ac_cancelled());
  } else {
    send_early(read->stream);
    ac__update(read->stream);
    ac_on_idle(promise, quiet_ms);
  }
}

static void cancel(ac_task_t *promise, void *read) {
  (void)promise;
  finish(read, ac_cancelled());
}

static void start(ac_task_t *promise, void *read) {
  int error = ac__become_reader(((read_t *)read)->stream, read, take);
  if (error) {
    ac_settle(promise, ac_error(error));
  } else {
    ac_offer(promise, take);
  }
}

static void release(void *read) {
  ac__unref_stream(((read_t *)read)->stream);
}

static const ac_promise_type_t read_type = {"read", start, cancel, release};

/* Idle connections wait in one of these, which needs only the first three fields. */
static ac_task_t *new_bare_read(ac_stream_t *stream, goal_t goal, size_t size) {
  read_t *read = ac_promise_alloc(ac__loop_of_stream(stream), &read_type, offsetof(read_t, buffer));
  if (!read) return ac__failed(ac__loop_of_stream(stream), UV_ENOMEM);
  read->stream = ac__ref_stream(stream);
  read->goal = goal;
  read->size = size;
  if (goal != CHUNK) ac_on_await(ac_promise_of(read), try_now);
  return ac_promise_of(read);
}

static AC__INLINE ac_task_t *new_read(ac_stream_t *stream, goal_t goal, void *buffer, size_t size,
                                      const void *delimiter, size_t delimiter_size) {
  ac_loop_t *loop = ac__loop_of_stream(stream);
  bool lacks_delimiter = goal >= UNTIL && (!delimiter || !delimiter_size || delimiter_size > size);
  if (lacks_delimiter || (goal != SKIP && !buffer) || !size) return ac__failed(loop, UV_EINVAL);
  read_t *read = ac_promise_alloc(loop, &read_type, sizeof *read + delimiter_size);
  if (!read) return ac__failed(loop, UV_ENOMEM);
  read->stream = ac__ref_stream(stream);
  read->goal = goal;
  read->size = ac__smaller(size, PTRDIFF_MAX);
  read->buffer = buffer;
  read->skipped = read->searched = 0;
  read->delimiter_size = delimiter_size;
  for (size_t i = 0; i < delimiter_size; i++) read->delimiter[i] = ((const char *)delimiter)[i];
  if (goal != SKIP) ac_on_await(ac_promise_of(read), try_now);
  return ac_promise_of(read);
}

ac_task_t *ac_read(ac_stream_t *stream, void *buffer, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  return new_read(stream, SOME, buffer, size, NULL, 0);
}

ac_task_t *ac_read_chunk(ac_stream_t *stream) {
  AC__REQUIRE(stream, AC__IO);
  return new_bare_read(stream, CHUNK, 0);
}

ac_task_t *ac_readable(ac_stream_t *stream) {
  AC__REQUIRE(stream, AC__IO);
  return new_bare_read(stream, READABLE, 0);
}

ac_task_t *ac_fill(ac_stream_t *stream, size_t least) {
  AC__REQUIRE(stream, AC__IO);
  return new_bare_read(stream, FILL, least);
}

static void release_request(void *request) {
  ac_token_unref(((request_t *)request)->draining);
  release(request);
}

ac_task_t *ac_next_request(ac_stream_t *stream, ac_token_t *draining) {
  static const ac_promise_type_t type = {"next request", start, cancel, release_request};
  AC__REQUIRE(stream, AC__IO);
  request_t *request = ac_promise_alloc(ac__loop_of_stream(stream), &type, sizeof *request);
  if (!request) return ac__failed(ac__loop_of_stream(stream), UV_ENOMEM);
  *request = (request_t){
      .stream = ac__ref_stream(stream), .goal = REQUEST, .draining = ac_token_ref(draining)};
  ac_on_await(ac_promise_of(request), try_now);
  return ac_promise_of(request);
}

ac_task_t *ac_read_exactly(ac_stream_t *stream, void *buffer, size_t size) {
  AC__REQUIRE(stream, AC__IO);
  if (!size) return ac_ready(ac__loop_of_stream(stream), ac_ok(0)); /* the empty body of a frame */
  return new_read(stream, EXACTLY, buffer, size, NULL, 0);
}

ac_task_t *ac_read_until(ac_stream_t *stream, void *buffer, size_t size, const void *delimiter,
                         size_t delimiter_size) {
  AC__REQUIRE(stream, AC__IO);
  return new_read(stream, UNTIL, buffer, size, delimiter, delimiter_size);
}

ac_task_t *ac_read_until_or_end(ac_stream_t *stream, void *buffer, size_t size,
                                const void *delimiter, size_t delimiter_size) {
  AC__REQUIRE(stream, AC__IO);
  return new_read(stream, UNTIL_OR_END, buffer, size, delimiter, delimiter_size);
}

ac_task_t *ac_skip_until(ac_stream_t *stream, const void *delimiter, size_t delimiter_size) {
  AC__REQUIRE(stream, AC__IO);
  return new_read(stream, SKIP, NULL, PTRDIFF_MAX / 2, delimiter, delimiter_size);
}
