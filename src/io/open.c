/* A stream on any descriptor, by what kind it is. */
#include "file.h"
#include "transport.h"

int ac_stream_open(ac_loop_t *loop, uv_file descriptor, ac_stream_t **stream) {
  if (!stream) return UV_EINVAL;
  *stream = NULL;
  uv_fs_t status;
  int error = uv_fs_fstat(NULL, &status, descriptor, NULL);
  if (error) return error;
  uv_handle_type type = ac__type_of_descriptor(descriptor);
  if (type == UV_FILE) return ac__stream_on_file(loop, descriptor, status.statbuf.st_size, stream);
  return type == UV_UDP || type == UV_UNKNOWN_HANDLE
             ? UV_ENOTSUP
             : ac__stream_on(loop, descriptor, type, false, stream);
}
