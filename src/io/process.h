/* A child process. */
#ifndef AC_IO_PROCESS_H
#define AC_IO_PROCESS_H

#include "stream/stream.h"

enum { AC__PIPES = 3 };

struct ac_process {
  ac__io_t io;
  ac__line_t waiters;
  ac_stream_t *pipes[AC__PIPES];
  bool is_running;  /* it has not been reaped */
  bool group_lives; /* it has its own, and that may have members */
  bool is_terminating, was_killed, handles_are_closing;
  unsigned grace_ms;
  uint64_t kill_at_ms;
  ac_result_t outcome;
  AC__OWN_HANDLE(uv_process_t) own;
  AC__OWN_HANDLE(uv_timer_t) timer;
};

extern const ac__io_type_t ac__process_type;

void ac__on_process_exit(uv_process_t *uv, int64_t status, int signal_number);

#endif
