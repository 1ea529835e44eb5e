/* The time limits of closes that wait for a peer. One timer looks at them all. */
#ifndef AC_STREAM_LINGER_H
#define AC_STREAM_LINGER_H

#include "stream.h"

typedef struct {
  size_t bytes_left; /* for the peer to get. Any change is progress. */
  bool has_input;    /* the peer has sent something since the last look */
} ac__progress_t;

/* From now on, the stream's `go_on` is called from time to time, and its `cut` at a limit. False if
 * there is no memory, or no timer. */
bool ac__begin_lingering(ac_stream_t *stream);

void ac__note_lingering(ac_stream_t *stream, const ac__progress_t *progress);

/* Whether it has sent something within the last second. */
bool ac__peer_is_sending(const ac_stream_t *stream);

void ac__end_lingering(ac_stream_t *stream);

#endif
