/* servers WORKLOAD hand|tasks|plain [CLIENTS [DEPTH [REPLY_SIZE]]] prints the serving process's CPU
 * nanoseconds for each operation. The load runs on another core, on loopback, for about a second.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "servers.h"

enum { WARM_UP_MS = 200, MEASURE_MS = 700, FILE_READS = 200000, PATIENCE_S = 60 };

struct settings settings = {
    .depth = 1, .reply_size = 40, .path = P_tmpdir "/asynccancel-bench-XXXXXX"};
char pattern[LARGE_SIZE];

static double nanoseconds(clockid_t clock) {
  struct timespec now;
  CHECK(clock_gettime(clock, &now) == 0);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void keep_to_core(bool last) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  int core = last ? CPU_SETSIZE - 1 : 0;
  while (!CPU_ISSET(core, &cores)) core += last ? -1 : 1;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

void tell_port(int told, int port) {
  CHECK(write(told, &port, sizeof port) == sizeof port);
}

static long load_for(int ms) {
  long operations = 0;
  for (double end = nanoseconds(CLOCK_MONOTONIC) + ms * 1e6; nanoseconds(CLOCK_MONOTONIC) < end;) {
    operations += load_round();
  }
  return operations;
}

static double measure_load(pid_t server) {
  clockid_t clock = 0;
  CHECK(clock_getcpuclockid(server, &clock) == 0);
  load_for(WARM_UP_MS);
  double before = nanoseconds(clock);
  long operations = load_for(MEASURE_MS);
  return (nanoseconds(clock) - before) / (double)operations;
}

static double measure_server(const char *way) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  pid_t server = fork();
  if (!server) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    keep_to_core(true);
    if (strcmp(way, "hand") == 0) serve_by_hand(ends[1]);
    serve_with_tasks(ends[1], strcmp(way, "plain") == 0);
    _Exit(1);
  }
  close(ends[1]);
  CHECK(server > 0 && read(ends[0], &settings.port, sizeof settings.port) == sizeof settings.port);
  keep_to_core(false);
  double figure = settings.workload == FAIR ? flood() : measure_load(server);
  kill(server, SIGKILL);
  waitpid(server, NULL, 0);
  return figure;
}

static double measure_reads(const char *way, int file) {
  double before = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
  (strcmp(way, "hand") == 0 ? read_by_hand : read_with_tasks)(file, FILE_READS);
  return (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - before) / FILE_READS;
}

static bool read_settings(int argc, char **argv) {
  static const struct {
    const char *name;
    int clients, depth;
  } workloads[] = {[PINGPONG] = {"pingpong", 64, 1},    [PIPELINE] = {"pipeline", 64, 16},
                   [BROADCAST] = {"broadcast", 64, 16}, [RELAY] = {"relay", 2, 1},
                   [LARGE] = {"large", 4, 1},           [SENDFILE] = {"sendfile", 4, 1},
                   [CHURN] = {"churn", 64, 1},          [UDP] = {"udp", 1, 64},
                   [READFILE] = {"file", 64, 1},        [FAIR] = {"fair", 500, 1}};
  while (argc >= 3 && settings.workload <= FAIR &&
         strcmp(argv[1], workloads[settings.workload].name) != 0) {
    settings.workload++;
  }
  if (argc < 3 || settings.workload > FAIR) return false;
  settings.clients =
      argc > 3 ? (int)strtol(argv[3], NULL, 10) : workloads[settings.workload].clients;
  settings.depth = argc > 4 ? (int)strtol(argv[4], NULL, 10) : workloads[settings.workload].depth;
  if (settings.workload == LARGE || settings.workload == SENDFILE) settings.reply_size = LARGE_SIZE;
  if (argc > 5) settings.reply_size = strtoul(argv[5], NULL, 10);
  return settings.clients > 0 && settings.clients <= MAX_CLIENTS && settings.depth > 0 &&
         settings.depth <= MAX_DEPTH && settings.reply_size &&
         settings.reply_size <= (size_t)LARGE_SIZE / settings.depth;
}

int main(int argc, char **argv) {
  if (!read_settings(argc, argv)) {
    fprintf(stderr, "usage: servers WORKLOAD hand|tasks|plain [CLIENTS [DEPTH [REPLY_SIZE]]]\n");
    return 2;
  }
  alarm(PATIENCE_S);
  signal(SIGPIPE, SIG_IGN);
  for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (char)(i * 7 % 253);
  int file = mkstemp(settings.path);
  CHECK(file >= 0 && unlink(settings.path) == 0);
  snprintf(settings.path, sizeof settings.path, "/proc/self/fd/%d", file);
  ssize_t size = settings.workload == SENDFILE ? (ssize_t)settings.reply_size : LARGE_SIZE;
  CHECK(write(file, pattern, size) == size);
  printf("%.1f\n",
         settings.workload == READFILE ? measure_reads(argv[2], file) : measure_server(argv[2]));
  return 0;
}
