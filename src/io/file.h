/* The transport of a file, or of any other descriptor that cannot be polled. */
#ifndef AC_IO_FILE_H
#define AC_IO_FILE_H

#include "stream/stream.h"

/* Returns 0 or a libuv code. */
int ac__stream_on_file(ac_loop_t *loop, uv_file descriptor, uint64_t size, ac_stream_t **stream);

/* The descriptor of a file that sendfile may be used on, if its position is that of the next byte
 * to be read; else -1. */
uv_file ac__file_to_send(const ac_stream_t *stream);

#endif
