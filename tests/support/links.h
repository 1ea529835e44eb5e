/* Two streams that are connected, over each kind of transport. */
#ifndef TESTS_LINKS_H
#define TESTS_LINKS_H

#include "sockets.h"

typedef enum {
  IN_MEMORY,
  OVER_TCP,
  OVER_LOCAL_SOCKET, /* a socket pair, or on Windows a named pipe */
  OVER_PIPE,
  OVER_TLS,
  OVER_TLS_IN_MEMORY
} link_t;

#ifdef WITHOUT_TLS
#define LINKS OVER_TLS
#else
#define LINKS (OVER_TLS_IN_MEMORY + 1)
#endif

/* Ends with an owned gather whose two slots are the streams. OVER_PIPE goes only from the first to
 * the second. */
ac_task_t *open_link(ac_loop_t *on, link_t link);

/* The same on the test's loop, at once. */
void link_streams(link_t link, ac_stream_t *ends[2]);

void release_both(ac_stream_t *ends[2]);

/* Since OpenSSL keeps what it first allocates, a suite that uses TLS sets it up before its loop. */
void open_loop_for_tls(void);
#define TLS_SUITE(name) \
  TestSuite(name, .init = open_loop_for_tls, .fini = close_and_check, .timeout = 120)

#endif
