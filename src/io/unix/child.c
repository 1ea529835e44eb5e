/* A child process on Unix: finding its program, its group, and whether someone else reaped it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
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

#ifdef __linux__

static bool is_zombie(int pid) {
  char text[128];
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  int file = open(text, O_RDONLY | O_CLOEXEC);
  ssize_t size = file >= 0 ? read(file, text, sizeof text - 1) : -1;
  if (file >= 0) close(file);
  text[size > 0 ? size : 0] = '\0';
  const char *end_of_name = strrchr(text, ')');
  return end_of_name && strncmp(end_of_name, ") Z", 3) == 0;
}

/* The child leads a session, in which a descendant may have made a group of its own, as timeout(1)
 * does. Signals the members of such groups, and returns whether the session has any that lives. In
 * a container, the first process may never reap the orphans, so zombies do not count. */
static bool signal_session(ac_process_t *process, int number, bool has_group) {
  int leader = process->own.uv.pid;
  int *member = &process->live_member;
  if (!number && *member && getsid(*member) == leader && !is_zombie(*member)) return true;
  bool saw_any = false;
  DIR *all = opendir("/proc");
  *member = 0;
  for (const struct dirent *entry = NULL; all && (number || !*member) && (entry = readdir(all));) {
    int pid = (int)strtol(entry->d_name, NULL, 10);
    if (!pid || getsid(pid) != leader) continue;
    saw_any = true;
    if (number && getpgid(pid) != leader) kill(pid, number);
    if (!is_zombie(pid)) *member = pid;
  }
  if (all) closedir(all);
  return saw_any ? *member != 0 : has_group;
}

#else
#define signal_session(process, number, has_group) (has_group)
#endif

/* Reading /proc takes long, so it waits until the process is being stopped. */
bool ac__signal_group(ac_process_t *process, int number) {
  bool has_group = uv_kill(-process->own.uv.pid, number) == 0;
  if (!process->is_terminating) return has_group || ac__lifeline_is_held(&process->lifeline);
  if (signal_session(process, number, has_group)) return true;
  if (has_group) uv_kill(-process->own.uv.pid, SIGKILL); /* a zombie may still have threads */
  return false;
}
