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

/* In a container, the first process may never reap the orphans, and they still count as members. */
static bool has_only_zombies(ac_process_t *process) {
  int group = process->own.uv.pid;
  int *member = &process->live_member;
  if (*member && getpgid(*member) == group && !is_zombie(*member)) return false;
  bool saw_zombie = false;
  DIR *all = opendir("/proc");
  *member = 0;
  for (const struct dirent *entry = NULL; all && !*member && (entry = readdir(all));) {
    int pid = (int)strtol(entry->d_name, NULL, 10);
    if (!pid || getpgid(pid) != group) continue;
    if (is_zombie(pid)) {
      saw_zombie = true;
    } else {
      *member = pid;
    }
  }
  if (all) closedir(all);
  return saw_zombie && !*member;
}

#else
#define has_only_zombies(process) false
#endif

bool ac__signal_group(ac_process_t *process, int number) {
  if (uv_kill(-process->own.uv.pid, number) != 0) return false;
  if (number || !process->is_terminating || !has_only_zombies(process)) return true;
  uv_kill(-process->own.uv.pid, SIGKILL); /* a zombie may still have threads */
  return false;
}
