/* A child process on Windows. Its group is a job object, which its descendants are born into. */
#include "io/process.h"

/* libuv adds this process's PATH to an environment that has none. */
int ac__spawn(uv_loop_t *uv, uv_process_t *handle, uv_process_options_t how) {
  how.flags &= ~(unsigned)UV_PROCESS_DETACHED; /* or each descendant would open a console window */
  return uv_spawn(uv, handle, &how);
}

bool ac__was_reaped_by_another(const ac_process_t *process) {
  (void)process;
  return false;
}

int ac__open_group(ac_process_t *process) {
  process->job = CreateJobObjectW(NULL, NULL);
  if (process->job && AssignProcessToJobObject(process->job, process->own.uv.process_handle)) {
    return 0;
  }
  int error = uv_translate_sys_error((int)GetLastError());
  return uv_process_kill(&process->own.uv, 0) == UV_ESRCH ? 0 : error;
}

void ac__close_group(ac_process_t *process) {
  if (process->job) CloseHandle(process->job);
}

bool ac__signal_group(ac_process_t *process, int number) {
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION job;
  if (!process->job ||
      !QueryInformationJobObject(process->job, JobObjectBasicAccountingInformation, &job,
                                 sizeof job, NULL) ||
      !job.ActiveProcesses) {
    return false;
  }
  /* libuv names the signal only if it sent it. */
  if (number && process->is_running) uv_process_kill(&process->own.uv, number);
  return !number || TerminateJobObject(process->job, 1);
}

/* libuv ends its children with this process, through a job of its own. */
int ac__open_lifeline(ac__lifeline_t *lifeline,
                      uv_file *childs_end) { /* NOLINT(readability-non-const-parameter) */
  (void)lifeline, (void)childs_end;
  return 0;
}

void ac__tie_lifeline(uv_file childs_end, int group) {
  (void)childs_end, (void)group;
}

void ac__close_lifeline(ac__lifeline_t *lifeline) {
  (void)lifeline;
}
