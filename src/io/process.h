/* A child process. */
#ifndef AC_IO_PROCESS_H
#define AC_IO_PROCESS_H

#include "base/lock.h"
#include "stream/stream.h"

enum { AC__PIPES = 3 };
enum { AC__LIFELINE = 10 }; /* scripts use the descriptors up to 9 for themselves */

typedef struct {
  ac__fork_hook_t hook; /* all zero if there is no lifeline */
  uv_file end;
} ac__lifeline_t;

struct ac_process {
  ac__io_t io;
  ac__line_t waiters;
  ac_stream_t *pipes[AC__PIPES];
  bool is_running;  /* it has not been reaped */
  bool group_lives; /* it has its own, and that may have members */
  bool is_terminating, was_killed, handles_are_closing;
  uv_pid_t parent;
  unsigned grace_ms;
  uint64_t kill_at_ms;
  ac_result_t outcome;
  ac__lifeline_t lifeline;
  void *job;       /* the group, on Windows */
  int live_member; /* of the group, when it was last looked for on Linux */
  AC__OWN_HANDLE(uv_process_t) own;
  AC__OWN_HANDLE(uv_timer_t) timer;
};

extern const ac__io_type_t ac__process_type;

void ac__on_process_exit(uv_process_t *uv, int64_t status, int signal_number);

/* ac_process_spawn. With `is_tied`, its group gets SIGTERM when this process dies. */
int ac__spawn_process(ac_loop_t *loop, const ac_process_options_t *options, bool is_tied,
                      ac_process_t **process);

/* ---- unix/ and win/ each have these ---- */

/* Returns 0 or a libuv code. It leaves `*childs_end` alone on a system that has no lifelines. */
int ac__open_lifeline(ac__lifeline_t *lifeline, uv_file *childs_end);
void ac__tie_lifeline(uv_file childs_end, int group);
void ac__close_lifeline(ac__lifeline_t *lifeline);

/* Whether any descendant still has the child's end. Only on Unix. */
bool ac__lifeline_is_held(const ac__lifeline_t *lifeline);

/* uv_spawn. If the child's environment has no PATH, the program is found on this process's. */
int ac__spawn(uv_loop_t *uv, uv_process_t *handle, uv_process_options_t how);

bool ac__was_reaped_by_another(const ac_process_t *process);

/* For a process that has just started. Returns 0 or a libuv code. */
int ac__open_group(ac_process_t *process);

/* Harmless if it has none. */
void ac__close_group(ac_process_t *process);

/* Returns whether the group has members. Signal 0 only asks. */
bool ac__signal_group(ac_process_t *process, int number);

#endif
