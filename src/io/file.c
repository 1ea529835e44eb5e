/* The transport of a file. A file is read and written on the thread pool, through buffers of its
 * own, so a cancel has nothing to wait for. What the system has cached is read at once. */
#include "file.h"

#include "stream/queue.h"
#include "transport.h"

enum { PIECE = 64 * 1024, COPY_PIECE = 512 * 1024, FIRST_OWN_DESCRIPTOR = 3 };

typedef struct {
  uv_file descriptor;
  enum { IDLE, READING, WRITING } doing; /* one at a time, since they share the position */
  ac__buffer_t *read, *unwritten;
  int read_error, write_error;
  bool is_immutable;
  uv_fs_t request;
} file_t;

static ac_loop_t *loop_of(file_t *file) {
  return ac__loop_of_stream(ac__stream_of(file));
}

static void close_file(void *data, bool is_complete) {
  (void)is_complete;
  file_t *file = data;
  if (file->doing == READING) uv_cancel((uv_req_t *)&file->request);
  if (file->doing != IDLE) return;
  ac__clear_bytes(&file->read);
  ac__clear_bytes(&file->unwritten);
  if (file->descriptor >= FIRST_OWN_DESCRIPTOR) ac__close_file(file->descriptor);
  ac_transport_closed(file);
}

static void on_done(uv_fs_t *request);

static void write_rest(file_t *file) {
  uv_buf_t rest = ac__uv_buf(file->unwritten->bytes.data, file->unwritten->bytes.size);
  file->doing = WRITING;
  uv_fs_write(ac_loop_uv(loop_of(file)), &file->request, file->descriptor, &rest, 1, -1, on_done);
}

static void fail_write(file_t *file, int error) {
  ac_stream_t *stream = ac__stream_of(file);
  file->write_error = error;
  ac__uncount(stream, file->unwritten->bytes.size);
  if (!ac__has_transport(stream)) stream->io.close_error = error;
}

static void on_done(uv_fs_t *request) {
  file_t *file = AC__CONTAINER(request, file_t, request);
  ssize_t size = request->result;
  uv_fs_req_cleanup(request);
  if (file->doing == READING) {
    if (size <= 0) file->read_error = size ? (int)size : UV_EOF;
    if (size > 0) file->read->bytes.size = (size_t)size;
    ac__consume_bytes(&file->read, 0);
  } else {
    if (size <= 0) fail_write(file, size ? (int)size : UV_EIO);
    ac__consume_bytes(&file->unwritten, size > 0 ? (size_t)size : file->unwritten->bytes.size);
  }
  file->doing = IDLE;
  if (file->unwritten) {
    write_rest(file);
  } else if (!ac__has_transport(ac__stream_of(file))) {
    close_file(file, true);
  } else {
    ac_transport_ready(file, UV_READABLE | UV_WRITABLE);
  }
}

static ssize_t read_file(void *data, void *buffer, size_t size) {
  file_t *file = data;
  if (file->doing != IDLE) return UV_EAGAIN;
  if (file->read) return (ssize_t)ac__take_bytes(&file->read, buffer, size);
  if (file->read_error) return file->read_error == UV_EOF ? 0 : file->read_error;
  ssize_t got = ac__read_cached(file->descriptor, buffer, ac__smaller(AC__WORK_LIMIT, size), -1);
  if (got != UV_EAGAIN) return got;
  uv_buf_t room = ac__make_room(loop_of(file), &file->read, PIECE, PIECE);
  if (!room.len) return UV_ENOMEM;
  file->doing = READING;
  uv_fs_read(ac_loop_uv(loop_of(file)), &file->request, file->descriptor, &room, 1, -1, on_done);
  return UV_EAGAIN;
}

static int flush_file(void *data) {
  const file_t *file = data;
  return file->unwritten ? UV_EAGAIN : file->write_error;
}

static ssize_t write_file(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  (void)flags;
  file_t *file = data;
  if (file->write_error) return file->write_error;
  if (file->doing != IDLE) return UV_EAGAIN;
  ssize_t taken = ac__gather_bytes(loop_of(file), &file->unwritten, buffers, count, PIECE);
  if (taken > 0) write_rest(file);
  return taken;
}

/* Whether its position is that of the next byte to be read. */
static bool has_read_nothing_ahead(const file_t *file) {
  return file->doing == IDLE && !file->read && !file->read_error;
}

/* Reads a large piece from the cache, straight into the buffer for one write. copy_file_range would
 * save that copy, but it would read the source later, which may be after a cancel. */
static ssize_t copy_from_file(void *data, ac_stream_t *from, size_t most) {
  file_t *file = data;
  const file_t *source = (void *)from->data;
  if (!ac__native(from)->is_file || file->write_error || !has_read_nothing_ahead(source)) return 0;
  if (file->doing != IDLE) return UV_EAGAIN;
  size_t size = ac__smaller(most, COPY_PIECE);
  char *room = ac__make_room(loop_of(file), &file->unwritten, size, size).base;
  ssize_t got = room ? ac__read_cached(source->descriptor, room, size, -1) : 0;
  if (got <= 0) { /* an ordinary read will find the end, the error, or the bytes on the disk */
    ac__clear_bytes(&file->unwritten);
    return 0;
  }
  file->unwritten->bytes.size = (size_t)got;
  write_rest(file);
  return got;
}

static const ac__native_t native = {.transport = {.read = read_file,
                                                  .write = write_file,
                                                  .end = flush_file,
                                                  .close = close_file,
                                                  .flush = flush_file},
                                    .is_file = true,
                                    .transfer = copy_from_file};

uv_file ac__file_to_send(const ac_stream_t *stream) {
  const file_t *file = (const void *)stream->data;
  bool may_send = ac__native(stream) == &native && file->is_immutable;
  return may_send && has_read_nothing_ahead(file) ? file->descriptor : -1;
}

int ac_allow_sendfile(ac_stream_t *stream) {
  file_t *file = ac_transport_data(stream, &native.transport);
  if (file) file->is_immutable = true;
  return file ? 0 : UV_EINVAL;
}

int ac__stream_on_file(ac_loop_t *loop, uv_file descriptor, uint64_t size, ac_stream_t **stream) {
  file_t *file = ac__native_new(loop, &native, sizeof *file);
  if (!file) return UV_ENOMEM;
  file->descriptor = descriptor;
  *stream = ac__stream_of(file);
  uint8_t *doublings = &(*stream)->read_doublings; /* so that the first read gets it all */
  while (*doublings < AC__MAX_DOUBLINGS && (uint64_t)AC__SMALLEST_BUFFER << *doublings < size) {
    ++*doublings;
  }
  return 0;
}
