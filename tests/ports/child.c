/* The child of the tests in windows.c: echo, exit N, sleep, or parent of one that sleeps. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

static int start_sleeper(const char *self) {
  uv_process_t sleeper;
  uv_process_options_t options = {
      .file = self, .args = (char *[]){"child", "sleep", NULL}, .flags = UV_PROCESS_DETACHED};
  if (uv_spawn(uv_default_loop(), &sleeper, &options) != 0) return 1;
  printf("%d\n", sleeper.pid);
  return fflush(stdout);
}

int main(int argc, char **argv) {
  if (argc == 3) return (int)strtol(argv[2], NULL, 10);
  if (argc != 2) return 2;
  if (strcmp(argv[1], "echo") == 0) {
    for (int byte = 0; (byte = getchar()) != EOF;) putchar(byte);
    return fputs("done", stderr) < 0;
  }
  if (strcmp(argv[1], "parent") == 0 && start_sleeper(argv[0]) != 0) return 1;
  uv_sleep(30000);
  return 0;
}
