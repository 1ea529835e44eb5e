/* A stream on any descriptor, by what kind it is, or on a handle of the program's. */
#include <sys/stat.h>

#include "file.h"
#include "transport.h"

int ac_stream_open(ac_loop_t *loop, uv_file descriptor, ac_stream_t **stream) {
  if (!stream) return UV_EINVAL;
  *stream = NULL;
  uv_fs_t status = {0};
  /* On Windows it also fails for a pipe or a device, which have no size. */
  if (uv_fs_fstat(NULL, &status, descriptor, NULL) == UV_EBADF) return UV_EBADF;
  bool is_stored = (status.statbuf.st_mode & S_IFMT) == S_IFREG && status.statbuf.st_size;
  uv_handle_type type = is_stored ? UV_FILE : ac__type_of_descriptor(descriptor);
  if (type == UV_FILE) return ac__stream_on_file(loop, descriptor, status.statbuf.st_size, stream);
  return type == UV_UDP || type == UV_UNKNOWN_HANDLE
             ? UV_ENOTSUP
             : ac__stream_on(loop, descriptor, type, false, stream);
}

int ac_stream_wrap(ac_loop_t *loop, uv_stream_t *uv, uv_close_cb closed, ac_stream_t **stream) {
  if (!stream) return UV_EINVAL;
  *stream = NULL;
  int error = ac__check_wrap(loop, uv);
  return error ? error : ac__stream_around(loop, uv, closed, false, stream);
}

int ac_stream_wrap_output(ac_loop_t *loop, uv_stream_t *uv, ac_stream_t **stream) {
  if (!stream) return UV_EINVAL;
  *stream = NULL;
  int error = ac__check_wrap(loop, uv);
  return error && error != UV_EBUSY ? error : ac__stream_around(loop, uv, NULL, true, stream);
}
