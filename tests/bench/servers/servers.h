/* Whole servers under a load that checks what it gets. docs/performance.md defines
 * the workloads. */
#ifndef SERVERS_H
#define SERVERS_H

#include <asynccancel.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(ok) ((ok) ? (void)0 : (fprintf(stderr, "failed: %s\n", #ok), _Exit(1)))

#define REQUEST "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
enum { REQUEST_SIZE = sizeof REQUEST - 1, MAX_CLIENTS = 1000, MAX_DEPTH = 256 };
enum { BLOCK = 64 * 1024, LARGE_SIZE = 4 << 20, DEADLINE_MS = 30000 };

typedef enum {
  PINGPONG,
  PIPELINE,
  BROADCAST,
  RELAY,
  LARGE,
  SENDFILE,
  CHURN,
  UDP,
  READFILE,
  FAIR
} workload_t;

extern struct settings {
  workload_t workload;
  int clients, depth;
  size_t reply_size; /* a reply is so many bytes of `pattern` */
  int port;
  char path[64]; /* of a file that holds `pattern` */
} settings;

extern char pattern[LARGE_SIZE];

/* Each serves until it is killed, and writes its port to `told` when it is ready. With `plain`,
 * ours uses only ac_write and ac_read_chunk. */
void serve_by_hand(int told);
void serve_with_tasks(int told, bool plain);
void tell_port(int told, int port);

/* Each reads 4 KiB of the file `count` times, with `settings.clients` reads at once. */
void read_by_hand(int file, long count);
void read_with_tasks(int file, long count);

/* One round of the load. Returns how many operations it was. */
long load_round(void);

/* For FAIR: floods the server, and returns the longest of its 10 ms sleeps, in milliseconds. */
double flood(void);

#endif
