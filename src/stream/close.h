/* Closing a stack of streams. These are the functions of a stream's ac__io_type_t. */
#ifndef AC_STREAM_CLOSE_H
#define AC_STREAM_CLOSE_H

#include "stream.h"

void ac__stop_stream(ac__io_t *io);
void ac__go_on_closing(ac_stream_t *bottom);
void ac__cut_stream(ac__io_t *bottom);

#endif
