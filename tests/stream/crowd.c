/* Many sockets that are readable at once. The cost is counted in what the polls report. */
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/sockets.h"

SUITE(crowd);

enum { MOST = 10000, DEPTH = 16 };

static size_t events_polled;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int epoll_pwait(int queue, struct epoll_event *events, int most, int ms, const sigset_t *mask) {
  int count = (int)syscall(SYS_epoll_pwait, queue, events, most, ms, mask, _NSIG / 8);
  if (count > 0) events_polled += (size_t)count;
  return count;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int epoll_wait(int queue, struct epoll_event *events, int most, int ms) {
  return epoll_pwait(queue, events, most, ms, NULL);
}

static size_t requests_read;

static STEP(read_request) {
  static char line[2048];
  requests_read += result->num != 0;
  return ac_wait_for(ac_read_until(data, line, sizeof line, "\n", 1), 3600);
}

/* Returns how often a poll reported each socket. */
static double reports_for_each(size_t clients, const char *request) {
  static int peers[MOST];
  static ac_task_t *handlers[MOST];
  for (size_t i = 0; i < clients; i++) {
    ac_stream_t *stream = paired_stream(&peers[i]);
    handlers[i] = ac_spawn(ac_defer(ac_repeat(loop, read_request, stream), ac_io_unref, stream));
  }
  for (size_t i = 0; i < 4; i++) settle_down();
  for (size_t i = 0; i < clients * DEPTH; i++) send_text(peers[i / DEPTH], request);
  events_polled = requests_read = 0;
  while (requests_read < clients * DEPTH) uv_run(&uv, UV_RUN_NOWAIT);
  double reports = (double)events_polled / (double)clients;
  for (size_t i = 0; i < clients; i++) {
    ac_cancel(handlers[i]);
    ac_unref(handlers[i]);
    close(peers[i]);
  }
  drain();
  return reports;
}

Test(crowd, each_socket_is_reported_a_few_times_however_many_are_readable) {
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  reopen_loop((ac_loop_options_t){.manual_time = true});
  /* The second overfills a read buffer, so its polling stops. Older libuv takes a socket out of the
   * kernel's set only when it is reported once more. */
  const char *requests[] = {"ping\n",
                            "a request of eighty bytes, which is enough to fill the "
                            "smallest buffer at this depth\n"};
  for (size_t clients = 100; clients <= MOST && 2 * clients + 64 < limit.rlim_cur; clients *= 10) {
    for (int i = 0; i < 2; i++) {
      double reports = reports_for_each(clients, requests[i]);
      cr_assert(reports >= 1 && reports <= 2 + i, "%.1f reports with %zu clients", reports,
                clients);
    }
  }
}
