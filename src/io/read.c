/* Reading a stream. Bytes land in the stream's inbox and leave it only as a whole answer, so a
 * cancel has nothing to undo. Stopping libuv's reading costs two system calls, so it stays on
 * between reads, until bytes come that nobody waits for. */
#include <string.h>

#include "stream.h"

enum {
  SMALLEST_READ = 960, /* with the inbox's header, still from the pool */
  MAX_DOUBLINGS = 6,
  DIRECT_READ = 4096 /* from this size, ac_read skips the inbox */
};

typedef struct ac__inbox {
  ac_chunk_t unread;
  size_t capacity;
  char bytes[];
} inbox_t;

typedef enum { SOME, CHUNK, EXACTLY, UNTIL } goal_t;

typedef struct ac__read {
  ac_stream_t *stream;
  goal_t goal;
  char *buffer;
  size_t size;
  size_t searched; /* no delimiter begins before this */
  size_t delimiter_size;
  char delimiter[];
} read_t;

static size_t unread_size(const ac_stream_t *stream) {
  return stream->inbox ? stream->inbox->unread.size : 0;
}

static void free_inbox(ac_stream_t *stream) {
  ac_free(stream->inbox);
  stream->inbox = NULL;
}

static ac_result_t hand_out(read_t *read, size_t size) {
  ac_chunk_t *unread = &read->stream->inbox->unread;
  memcpy(read->buffer, unread->data, size);
  unread->data += size;
  unread->size -= size;
  if (!unread->size) free_inbox(read->stream);
  return ac_ok((int64_t)size);
}

/* The size of the frame within the first `size` bytes, or 0. */
static size_t find_frame(read_t *read, const char *bytes, size_t size) {
  while (read->searched + read->delimiter_size <= size) {
    size_t starts = size - read->delimiter_size - read->searched + 1;
    const char *at = memchr(bytes + read->searched, read->delimiter[0], starts);
    if (!at) {
      read->searched += starts;
    } else if (memcmp(at, read->delimiter, read->delimiter_size) == 0) {
      return (size_t)(at - bytes) + read->delimiter_size;
    } else {
      read->searched = (size_t)(at - bytes) + 1;
    }
  }
  return 0;
}

static bool answer_from_inbox(read_t *read, ac_result_t *answer) {
  ac_stream_t *stream = read->stream;
  size_t have = unread_size(stream);
  if (!have) return false;
  if (read->goal == CHUNK) {
    *answer = ac_ok_ptr(stream->inbox, ac_free);
    stream->inbox = NULL;
    return true;
  }
  size_t size = have < read->size ? have : read->size;
  bool full = size == read->size;
  if (read->goal == UNTIL) size = find_frame(read, stream->inbox->unread.data, size);
  if (!full && (read->goal == EXACTLY || !size)) return false;
  *answer = size ? hand_out(read, size) : ac_error(UV_EMSGSIZE);
  return true;
}

static bool find_answer(read_t *read, ac_result_t *answer) {
  static const ac_chunk_t end_of_stream = {"", 0};
  if (answer_from_inbox(read, answer)) return true;
  int error = read->stream->read_error;
  if (error == UV_EOF && read->stream->stolen_error) error = read->stream->stolen_error;
  if (error != UV_EOF || unread_size(read->stream)) {
    *answer = ac_error(error);
  } else {
    *answer = read->goal == CHUNK ? ac_ok_ptr((void *)&end_of_stream, NULL) : ac_ok(0);
  }
  return error != 0;
}

static void finish(ac_stream_t *stream, ac_result_t result) {
  ac_task_t *promise = ac_promise_of(stream->reader);
  stream->reader = NULL;
  uv_unref(stream->io.handle);
  ac_settle(promise, result);
}

/* Makes room for more bytes after those that wait. An empty buffer if there is no memory. */
static uv_buf_t make_room(ac_stream_t *stream) {
  size_t have = unread_size(stream);
  size_t want = (size_t)SMALLEST_READ << stream->read_doublings;
  inbox_t *inbox = stream->inbox;
  size_t room = inbox ? inbox->capacity - (size_t)(inbox->unread.data - inbox->bytes) - have : 0;
  if (room < want / 2) {
    room = want > have ? want : have; /* doubling keeps the copies of a long frame linear */
    inbox = ac_alloc(stream->io.loop, sizeof *inbox + have + room);
    if (!inbox) return uv_buf_init(NULL, 0);
    inbox->unread = (ac_chunk_t){inbox->bytes, have};
    inbox->capacity = have + room;
    if (have) memcpy(inbox->bytes, stream->inbox->unread.data, have);
    free_inbox(stream);
    stream->inbox = inbox;
  }
  return ac__buffer(inbox->unread.data + have, room);
}

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  (void)suggested;
  ac_stream_t *stream = ac__io_of(handle);
  const read_t *read = stream->reader;
  if (!read) {
    *buffer = uv_buf_init(NULL, 0);
  } else if (read->goal == SOME && read->size >= DIRECT_READ) {
    *buffer = ac__buffer(read->buffer, read->size);
  } else {
    *buffer = make_room(stream);
  }
}

static void note_arrival(ac_stream_t *stream, size_t size, size_t room) {
  stream->inbox->unread.size += size;
  if (size == room && stream->read_doublings < MAX_DOUBLINGS) stream->read_doublings++;
  if (size < room / 4 && stream->read_doublings) stream->read_doublings--;
}

static void pause_reading(ac_stream_t *stream) {
  if (stream->reading && !uv_is_closing(stream->io.handle)) uv_read_stop(ac__uv_stream(stream));
  stream->reading = false;
}

static void on_read(uv_stream_t *uv, ssize_t size, const uv_buf_t *buffer) {
  ac_stream_t *stream = ac__io_of(uv);
  /* libuv 1.44 takes a hang-up after a short read for the end, without reading. There
   * may be more bytes, or a reset. */
  if (size == UV_EOF && !buffer->base && uv_read_stop(uv) == 0 &&
      uv_read_start(uv, on_alloc, on_read) == 0) {
    return;
  }
  if (size > 0) ac_progress(ac_promise_of(stream->reader));
  if (size > 0 && !stream->inbox) {
    finish(stream, ac_ok(size));
    return;
  }
  if (size > 0) note_arrival(stream, (size_t)size, buffer->len);
  if (!unread_size(stream)) free_inbox(stream);
  if (size < 0) pause_reading(stream);
  bool had_no_buffer = size == UV_ENOBUFS && !buffer->len;
  if (size < 0 && !had_no_buffer) stream->read_error = (int)size;
  if (!stream->reader) return;
  ac_result_t answer = ac_error(UV_ENOMEM);
  if (had_no_buffer || find_answer(stream->reader, &answer)) finish(stream, answer);
}

static int wait_for_bytes(read_t *read) {
  ac_stream_t *stream = read->stream;
  int error = stream->reading ? 0 : uv_read_start(ac__uv_stream(stream), on_alloc, on_read);
  if (error) return error;
  stream->reading = true;
  stream->reader = read;
  uv_ref(stream->io.handle);
  return 0;
}

static void start(ac_task_t *promise, void *data) {
  read_t *read = data;
  ac_stream_t *stream = read->stream;
  if (stream->reader && ac_cancel_requested(ac_promise_of(stream->reader))) {
    finish(stream, ac_cancelled());
  }
  ac_result_t answer = ac_ok(0);
  int error = stream->reader ? UV_EALREADY : 0;
  if (ac__io_is_closed(&stream->io)) error = UV_EBADF;
  if (!error && !find_answer(read, &answer)) {
    error = wait_for_bytes(read);
    if (!error) return;
  }
  ac_settle(promise, error ? ac_error(error) : answer);
}

static void cancel(ac_task_t *promise, void *read) {
  (void)promise;
  finish(((read_t *)read)->stream, ac_cancelled());
}

static void release(void *read) {
  ac_io_unref(((read_t *)read)->stream);
}

void ac__stop_reading(ac_stream_t *stream) {
  if (stream->reader) finish(stream, ac_error(UV_EBADF));
  pause_reading(stream);
  free_inbox(stream);
}

static ac_task_t *new_read(ac_stream_t *stream, goal_t goal, void *buffer, size_t size,
                           const void *delimiter, size_t delimiter_size) {
  static const ac_promise_type_t type = {"read", start, cancel, release};
  if (goal != CHUNK && (!buffer || !size)) return ac__failed(stream->io.loop, UV_EINVAL);
  /* Idle connections wait in a chunk's read, which needs only the first two fields. */
  size_t needed = goal == CHUNK ? offsetof(read_t, buffer) : sizeof(read_t) + delimiter_size;
  read_t *read = ac_promise_alloc(stream->io.loop, &type, needed);
  if (!read) return ac__failed(stream->io.loop, UV_ENOMEM);
  read->stream = ac_io_ref(stream);
  read->goal = goal;
  if (goal != CHUNK) *read = (read_t){stream, goal, buffer, size, 0, delimiter_size};
  if (delimiter) memcpy(read->delimiter, delimiter, delimiter_size);
  return ac_promise_of(read);
}

ac_task_t *ac_read(ac_stream_t *stream, void *buffer, size_t size) {
  AC__REQUIRE_OBJECT(stream);
  return new_read(stream, SOME, buffer, size, NULL, 0);
}

ac_task_t *ac_read_chunk(ac_stream_t *stream) {
  AC__REQUIRE_OBJECT(stream);
  return new_read(stream, CHUNK, NULL, 0, NULL, 0);
}

ac_task_t *ac_read_exactly(ac_stream_t *stream, void *buffer, size_t size) {
  AC__REQUIRE_OBJECT(stream);
  if (!size) return ac_ready(stream->io.loop, ac_ok(0)); /* the empty body of a frame */
  return new_read(stream, EXACTLY, buffer, size, NULL, 0);
}

ac_task_t *ac_read_until(ac_stream_t *stream, void *buffer, size_t size, const void *delimiter,
                         size_t delimiter_size) {
  AC__REQUIRE_OBJECT(stream);
  if (!delimiter || !delimiter_size || delimiter_size > size) {
    return ac__failed(stream->io.loop, UV_EINVAL);
  }
  return new_read(stream, UNTIL, buffer, size, delimiter, delimiter_size);
}
