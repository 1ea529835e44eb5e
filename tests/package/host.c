/* Unloads a plugin whose thread is still blocked, lets that go on, and then forks. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int pipes[4];
  int status = 0;
  void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  int (*run)(int *) = plugin ? (int (*)(int *))dlsym(plugin, "run_plugin") : NULL;
  if (!run || pipe(pipes) != 0 || pipe(pipes + 2) != 0 || run(pipes) != 0 || dlclose(plugin) != 0) {
    return 1;
  }
  if (write(pipes[1], "x", 1) != 1 || read(pipes[2], &(char){0}, 1) != 1) return 1;
  usleep(200000); /* for the thread's way out */
  if (!fork()) _exit(0);
  return wait(&status) < 0 || status;
}
