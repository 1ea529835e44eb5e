/* A child process on Unix: finding its program, its group, and whether someone else reaped it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/process.h"

enum { LONGEST_PATH = 4096 };

/* libuv looks only on the child's PATH. Returns the file to run, which may be in `found`. */
static const char *find_program(const char *name, char **environment, char found[LONGEST_PATH]) {
  char **entry = environment;
  while (entry && *entry && strncmp(*entry, "PATH=", strlen("PATH=")) != 0) entry++;
  const char *path = entry && !*entry && !strchr(name, '/') ? getenv("PATH") : NULL;
  for (size_t length = 0; path && *path; path += length + (path[length] == ':')) {
    length = strcspn(path, ":");
    struct stat status;
    bool fits =
        length && snprintf(found, LONGEST_PATH, "%.*s/%s", (int)length, path, name) < LONGEST_PATH;
    if (fits && stat(found, &status) == 0 && S_ISREG(status.st_mode) && access(found, X_OK) == 0) {
      return found;
    }
  }
  return name;
}

int ac__spawn(uv_loop_t *uv, uv_process_t *handle, uv_process_options_t how) {
  char found[LONGEST_PATH];
  how.file = find_program(how.file, how.env, found);
  return uv_spawn(uv, handle, &how);
}

bool ac__was_reaped_by_another(const ac_process_t *process) {
  siginfo_t info;
  return waitid(P_PID, (id_t)process->own.uv.pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 &&
         errno == ECHILD;
}

/* UV_PROCESS_DETACHED has made the group, and its number is the child's. */
int ac__open_group(ac_process_t *process) {
  (void)process;
  return 0;
}

void ac__close_group(ac_process_t *process) {
  (void)process;
}

bool ac__signal_group(ac_process_t *process, int number) {
  return uv_kill(-process->own.uv.pid, number) == 0;
}
