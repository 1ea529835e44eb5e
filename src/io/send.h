/* The two things that a cancellable write needs of the system and libuv does not offer: a write
 * that cannot raise SIGPIPE, and word of when there is room. */
#ifndef AC_IO_SEND_H
#define AC_IO_SEND_H

#include "stream.h"

/* Writes what fits now. Returns how much, or a libuv code: UV_EAGAIN if nothing does. */
ssize_t ac__send(ac_stream_t *stream, const char *bytes, size_t size);

/* Calls `on_room` whenever a write may make progress, until stopped. Returns 0 or UV_ENOMEM. */
int ac__watch_room(ac_stream_t *stream, void (*on_room)(ac_stream_t *stream));

void ac__stop_watching_room(ac_stream_t *stream);

#endif
