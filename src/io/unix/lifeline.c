/* Ending a command's group when this process dies. The command holds the reading end of a pipe
 * whose writing end only this process has, and Linux signals the group when that closes. Other
 * systems can only send SIGIO, which they ignore. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for F_SETSIG */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "io/process.h"

static void let_go(ac__fork_hook_t *hook) {
  ac__lifeline_t *lifeline = AC__CONTAINER(hook, ac__lifeline_t, hook);
  if (lifeline->end >= 0) close(lifeline->end);
  lifeline->end = -1;
}

int ac__open_lifeline(ac__lifeline_t *lifeline, uv_file *childs_end) {
#ifdef F_SETSIG
  uv_file ends[2];
  int error = uv_pipe(ends, 0, 0);
  if (error) return error;
  /* With that number taken, libuv cannot give it to the pipe that tells of a failed exec. */
  *childs_end = fcntl(ends[0], F_DUPFD_CLOEXEC, AC__LIFELINE);
  if (*childs_end < 0) error = uv_translate_sys_error(errno);
  close(ends[0]);
  lifeline->end = ends[1];
  ac__add_fork_hook(&lifeline->hook, let_go);
  return error;
#else
  (void)lifeline, (void)childs_end;
  return 0;
#endif
}

void ac__tie_lifeline(uv_file childs_end, int group) {
#ifdef F_SETSIG
  fcntl(childs_end, F_SETOWN, -group);
  fcntl(childs_end, F_SETSIG, SIGTERM);
  fcntl(childs_end, F_SETFL, O_ASYNC);
#endif
  (void)childs_end, (void)group;
}

bool ac__lifeline_is_held(const ac__lifeline_t *lifeline) {
  return lifeline->hook.in_child && lifeline->end >= 0 &&
         poll(&(struct pollfd){lifeline->end, 0, 0}, 1, 0) == 0;
}

void ac__close_lifeline(ac__lifeline_t *lifeline) {
  if (!lifeline->hook.in_child) return;
  ac__remove_fork_hook(&lifeline->hook);
  let_go(&lifeline->hook);
}
