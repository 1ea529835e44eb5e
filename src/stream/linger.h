/* The clock of closes that linger. One real timer looks at them all. */
#ifndef AC_STREAM_LINGER_H
#define AC_STREAM_LINGER_H

#include "stream.h"

/* From now on, the stream's `go_on_closing` is called from time to time, and its `cut` at a limit.
 * False if there is no memory, or no timer. */
bool ac__begin_lingering(ac_stream_t *stream);

/* Notes how many bytes the peer has yet to get. Any change is progress. */
void ac__note_lingering(ac_stream_t *stream, size_t bytes_left);

void ac__end_lingering(ac_stream_t *stream);

#endif
