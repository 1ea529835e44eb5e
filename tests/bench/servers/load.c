/* The clients, in plain blocking calls. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "servers.h"

static int sockets[MAX_CLIENTS];
static char requests[MAX_DEPTH * REQUEST_SIZE], received[LARGE_SIZE];

static int dial(void) {
  struct sockaddr_in address;
  uv_ip4_addr("127.0.0.1", settings.port, &address);
  int fd = socket(AF_INET, settings.workload == UDP ? SOCK_DGRAM : SOCK_STREAM, 0);
  CHECK(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  return fd;
}

static void dial_all(void) {
  for (int i = 0; i < settings.clients; i++) sockets[i] = dial();
  for (int i = 0; i < MAX_DEPTH && !requests[sizeof requests - 1]; i++) {
    memcpy(requests + i * REQUEST_SIZE, REQUEST, REQUEST_SIZE);
  }
  if (settings.workload != CHURN) usleep(100000); /* so that the server knows them all */
}

static void ask(int fd, int times) {
  CHECK(send(fd, requests, (size_t)times * REQUEST_SIZE, 0) == times * REQUEST_SIZE);
}

static void expect(int fd, const char *bytes, size_t size, int times) {
  CHECK(recv(fd, received, size * times, MSG_WAITALL) == (ssize_t)(size * times));
  for (int i = 0; i < times; i++) CHECK(memcmp(received + i * size, bytes, size) == 0);
}

static long echo_datagrams(void) {
  for (int i = 0; i < settings.depth; i++) ask(sockets[0], 1);
  for (int i = 0; i < settings.depth; i++) expect(sockets[0], REQUEST, REQUEST_SIZE, 1);
  return settings.depth;
}

static long send_through(void) {
  size_t sent = 0;
  for (size_t got = 0; got < LARGE_SIZE;) {
    struct pollfd ends[] = {{.fd = sent < LARGE_SIZE ? sockets[0] : -1, .events = POLLOUT},
                            {.fd = sockets[1], .events = POLLIN}};
    CHECK(poll(ends, 2, -1) > 0);
    ssize_t size =
        ends[0].revents ? send(sockets[0], pattern + sent, LARGE_SIZE - sent, MSG_DONTWAIT) : 0;
    if (size > 0) sent += size;
    size = ends[1].revents ? recv(sockets[1], received, BLOCK, 0) : 0;
    CHECK(size >= 0 && (!size || received[size - 1] == pattern[got + size - 1]));
    got += size;
  }
  return LARGE_SIZE / BLOCK;
}

static long fetch_large(void) {
  long blocks = 0;
  for (int i = 0; i < settings.clients; i++) ask(sockets[i], 1);
  for (size_t at = 0; at < settings.reply_size; at += BLOCK, blocks += settings.clients) {
    size_t size = settings.reply_size - at < BLOCK ? settings.reply_size - at : BLOCK;
    for (int i = 0; i < settings.clients; i++) expect(sockets[i], pattern + at, size, 1);
  }
  return blocks;
}

long load_round(void) {
  if (!sockets[0] || settings.workload == CHURN) dial_all();
  if (settings.workload == UDP) return echo_datagrams();
  if (settings.workload == RELAY) return send_through();
  if (settings.workload == LARGE || settings.workload == SENDFILE) return fetch_large();
  for (int i = 0; i < (settings.workload == BROADCAST ? 1 : settings.clients); i++) {
    ask(sockets[i], settings.depth);
  }
  for (int i = 0; i < settings.clients; i++) {
    expect(sockets[i], pattern, settings.reply_size, settings.depth);
  }
  for (int i = 0; i < settings.clients && settings.workload == CHURN; i++) {
    setsockopt(sockets[i], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(sockets[i]); /* with a reset, so that no port is used up */
  }
  return (long)settings.clients * settings.depth;
}

double flood(void) {
  enum { REQUESTS = 10000 };
  static size_t sent[MAX_CLIENTS];
  static size_t got[MAX_CLIENTS];
  dial_all();
  for (int unfinished = settings.clients; unfinished;) {
    for (int i = 0; i < settings.clients; i++) {
      size_t left = (size_t)REQUESTS * REQUEST_SIZE - sent[i];
      size_t from = sent[i] % REQUEST_SIZE;
      ssize_t size =
          left ? send(sockets[i], requests + from,
                      left < sizeof requests - from ? left : sizeof requests - from, MSG_DONTWAIT)
               : 0;
      if (size > 0) sent[i] += size;
      size = recv(sockets[i], received, sizeof received, MSG_DONTWAIT);
      CHECK(size > 0 || errno == EAGAIN);
      if (size > 0) got[i] += size;
      unfinished -= size > 0 && got[i] == REQUESTS * settings.reply_size;
    }
  }
  double longest_ms = 0;
  CHECK(send(sockets[0], "?\r\n\r\n", 5, 0) == 5);
  CHECK(recv(sockets[0], &longest_ms, sizeof longest_ms, MSG_WAITALL) == sizeof longest_ms);
  return longest_ms;
}
