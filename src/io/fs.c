/* File operations. Each is one `submit`, and what it comes to depends on the request's type. */
#include <string.h>
#include <sys/stat.h>

#include "transport.h"

enum { MOST_AT_ONCE = 256 * 1024 }; /* a larger read would hold up the loop, though it is cached */

typedef struct {
  ac_fs_submit_cb submit;
  void *data;       /* for `submit`; the operation itself, unless the call is the program's */
  uv_fs_t *request; /* apart from the promise, since it may become the value */
  uv_file file;
  int flags, mode;
  bool writes;
  char *bytes;
  size_t size, done;
  int64_t offset;
  char path[];
} fs_t;

/* What ac_fs gives. */
typedef struct {
  uv_fs_t request;
  char *names; /* of a readdir */
} request_t;

static void drop_descriptor(void *descriptor) {
  ac__close_file((uv_file)(intptr_t)descriptor);
}

static ac_result_t owned_descriptor(uv_file file) {
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): a drop is given only the pointer */
  return ac_ok_ptr((void *)(intptr_t)file, drop_descriptor);
}

void ac_fs_free(void *request) {
  uv_fs_t *uv = request;
  if (!uv) return;
  if (uv->fs_type == UV_FS_MKSTEMP && uv->result > 0) ac__close_file((uv_file)uv->result);
  if (uv->fs_type == UV_FS_OPENDIR && uv->ptr) {
    uv_fs_t closing;
    uv_fs_closedir(NULL, &closing, uv->ptr, NULL);
    uv_fs_req_cleanup(&closing);
  }
  if (uv->fs_type != UV_FS_READDIR || !((request_t *)request)->names) uv_fs_req_cleanup(uv);
  ac_free(((request_t *)request)->names);
  ac_free(request);
}

/* libuv frees a readdir's names through its directory, which may be closed or read again before the
 * value is dropped. So that is done now, and the entries get copies. */
static bool copy_names(ac_loop_t *loop, request_t *request) {
  uv_dir_t *directory = request->request.ptr;
  size_t count = (size_t)request->request.result;
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += strlen(directory->dirents[i].name) + 1;
  char *name = request->names = ac_alloc(loop, size);
  if (!name) return false;
  for (size_t i = 0; i < count; i++, name += size) {
    size = strlen(directory->dirents[i].name) + 1;
    memcpy(name, directory->dirents[i].name, size);
  }
  uv_fs_req_cleanup(&request->request);
  request->request.ptr = directory;
  name = request->names;
  for (size_t i = 0; i < count; i++, name += strlen(name) + 1) directory->dirents[i].name = name;
  return true;
}

static ac_result_t value_of(ac_loop_t *loop, fs_t *fs) {
  uv_fs_t *request = fs->request;
  if (request->fs_type == UV_FS_OPEN) return owned_descriptor((uv_file)request->result);
  if (fs->data == fs) return ac_ok((int64_t)fs->done);
  if (request->fs_type == UV_FS_READDIR && !copy_names(loop, (request_t *)request)) {
    return ac_error(UV_ENOMEM);
  }
  fs->request = NULL;
  return ac_ok_ptr(request, ac_fs_free);
}

static void on_done(uv_fs_t *request);

static void send_request(ac_task_t *promise, fs_t *fs) {
  *fs->request = (uv_fs_t){.data = fs};
  int error = fs->submit(ac_loop_uv(ac_task_loop(promise)), fs->request, on_done, fs->data);
  if (error < 0) ac_settle(promise, ac__counted(ac_error(error), fs->done));
}

static void on_done(uv_fs_t *request) {
  fs_t *fs = request->data;
  ac_task_t *promise = ac_promise_of(fs);
  if (request->result < 0 && !fs->writes && fs->done) {
    ac_settle(promise, ac_ok((int64_t)fs->done)); /* the part that was cached has been read */
    return;
  }
  if (request->result < 0) {
    ac_settle(promise, ac__counted(ac_error((int)request->result), fs->done));
    return;
  }
  fs->done += (size_t)request->result;
  if (!fs->writes || fs->done >= fs->size) {
    ac_settle(promise, value_of(ac_task_loop(promise), fs));
  } else if (ac_cancel_requested(promise) || !request->result) {
    ac_settle(promise, ac__counted(ac_error(request->result ? UV_ECANCELED : UV_EIO), fs->done));
  } else {
    uv_fs_req_cleanup(request);
    send_request(promise, fs);
  }
}

static void start(ac_task_t *promise, void *data) {
  fs_t *fs = data;
  request_t *request = ac_alloc(ac_task_loop(promise), sizeof *request);
  if (request) {
    request->names = NULL;
    fs->request = &request->request;
    send_request(promise, fs);
  } else {
    ac_settle(promise, ac_error(UV_ENOMEM));
  }
}

static void cancel(ac_task_t *promise, void *fs) {
  (void)promise;
  uv_fs_t *request = ((fs_t *)fs)->request;
  if (request->fs_type != UV_FS_CLOSE && request->fs_type != UV_FS_CLOSEDIR) {
    uv_cancel((uv_req_t *)request);
  }
}

static void release(void *data) {
  const fs_t *fs = data;
  if (fs->request) ac_fs_free(fs->request);
}

/* NULL if there is no memory. */
static fs_t *new_fs(ac_loop_t *loop, const ac_promise_type_t *type, fs_t fields, const char *path) {
  size_t size = strlen(path) + 1;
  fs_t *fs = ac_promise_alloc(loop, type, sizeof *fs + size);
  if (!fs) return NULL;
  *fs = fields;
  fs->data = fs;
  memcpy(fs->path, path, size);
  return fs;
}

ac_task_t *ac_fs(ac_loop_t *loop, ac_fs_submit_cb submit, void *data) {
  static const ac_promise_type_t type = {"file operation", start, cancel, release};
  if (!submit) return ac__failed(loop, UV_EINVAL);
  fs_t *fs = new_fs(loop, &type, (fs_t){.submit = submit}, "");
  if (fs) fs->data = data;
  return ac__task_of(loop, fs);
}

static int submit_open(uv_loop_t *uv, uv_fs_t *request, uv_fs_cb done, void *data) {
  const fs_t *fs = data;
  return uv_fs_open(uv, request, fs->path, fs->flags, fs->mode, done);
}

static void start_open(ac_task_t *promise, void *data) {
  fs_t *fs = data;
  uv_file file = ac__open_cached(fs->path, fs->flags);
  if (file < 0) {
    start(promise, fs);
  } else {
    ac_settle(promise, owned_descriptor(file));
  }
}

ac_task_t *ac_fs_open(ac_loop_t *loop, const char *path, int flags, int mode) {
  static const ac_promise_type_t type = {"file open", start_open, cancel, release};
  if (!path) return ac__failed(loop, UV_EINVAL);
  fs_t fields = {.submit = submit_open, .flags = flags, .mode = mode};
  return ac__task_of(loop, new_fs(loop, &type, fields, path));
}

static int64_t offset_of(const fs_t *fs) {
  return fs->offset < 0 ? -1 : fs->offset + (int64_t)fs->done;
}

static int submit_transfer(uv_loop_t *uv, uv_fs_t *request, uv_fs_cb done, void *data) {
  const fs_t *fs = data;
  uv_buf_t buffer = ac__uv_buf(fs->bytes + fs->done, fs->size - fs->done);
  return (fs->writes ? uv_fs_write : uv_fs_read)(uv, request, fs->file, &buffer, 1, offset_of(fs),
                                                 done);
}

static ac_task_t *transfer(ac_loop_t *loop, const ac_promise_type_t *type, fs_t fields) {
  if (!fields.size && fields.writes) return ac_ready(loop, ac_ok(0));
  if (!fields.size || !fields.bytes) return ac__failed(loop, UV_EINVAL);
  fields.submit = submit_transfer;
  return ac__task_of(loop, new_fs(loop, type, fields, ""));
}

static bool is_regular(uv_file file) {
  uv_fs_t status;
  return uv_fs_fstat(NULL, &status, file, NULL) == 0 &&
         (status.statbuf.st_mode & S_IFMT) == S_IFREG;
}

/* What is cached is read at once. A file's read is short only at its end, so the rest follows. */
static void start_read(ac_task_t *promise, void *data) {
  fs_t *fs = data;
  ssize_t got = fs->size <= MOST_AT_ONCE ? 1 : UV_EAGAIN;
  while (got > 0 && fs->done < fs->size) {
    got = ac__read_cached(fs->file, fs->bytes + fs->done, fs->size - fs->done, offset_of(fs));
    if (got > 0) fs->done += (size_t)got;
  }
  if (got == UV_EAGAIN && (!fs->done || is_regular(fs->file))) {
    start(promise, fs);
  } else {
    ac_settle(promise, ac_ok((int64_t)fs->done));
  }
}

static ac_task_t *make_stream(ac_loop_t *loop, ac_result_t *opened, void *data) {
  (void)data;
  ac_stream_t *stream = NULL;
  int error = ac_stream_open(loop, (uv_file)opened->num, &stream);
  if (error) return ac__failed(loop, error);
  ac_take(opened);
  *opened = ac_ok_ptr(stream, ac_io_unref);
  return NULL;
}

ac_task_t *ac_fs_open_stream(ac_loop_t *loop, const char *path, int flags, int mode) {
  return ac_then(ac_fs_open(loop, path, flags, mode), make_stream, NULL);
}

ac_task_t *ac_fs_read(ac_loop_t *loop, uv_file file, void *buffer, size_t size, int64_t offset) {
  static const ac_promise_type_t type = {"file read", start_read, cancel, release};
  return transfer(loop, &type,
                  (fs_t){.file = file, .bytes = buffer, .size = size, .offset = offset});
}

ac_task_t *ac_fs_write(ac_loop_t *loop, uv_file file, const void *buffer, size_t size,
                       int64_t offset) {
  static const ac_promise_type_t type = {"file write", start, cancel, release};
  fs_t fields = {
      .file = file, .writes = true, .bytes = (char *)buffer, .size = size, .offset = offset};
  return transfer(loop, &type, fields);
}

static int submit_close(uv_loop_t *uv, uv_fs_t *request, uv_fs_cb done, void *fs) {
  return uv_fs_close(uv, request, ((fs_t *)fs)->file, done);
}

static void release_close(void *data) {
  const fs_t *fs = data;
  if (!fs->request) ac__close_file(fs->file);
  release(data);
}

ac_task_t *ac_fs_close(ac_loop_t *loop, uv_file file) {
  static const ac_promise_type_t type = {"file close", start, NULL, release_close};
  fs_t *fs = new_fs(loop, &type, (fs_t){.submit = submit_close, .file = file}, "");
  if (!fs) ac__close_file(file);
  return ac__task_of(loop, fs);
}
