/* Scripts for the simulator: servers on hosts, and clients that talk to them. */
#ifndef TESTS_HOSTS_H
#define TESTS_HOSTS_H

#include <asynccancel.h>
#include <asynccancel/coroutine.h>
#include <asynccancel/sim.h>
#include <criterion/criterion.h>

#include "certificates.h"

#define SIMULATED_SUITE(name) TestSuite(name, .timeout = 120)

/* For a suite whose runs print dumps or a log. */
void silence_stderr(void);

enum { WEB_PORT = 7000 };

/* What `run_service` serves on WEB_PORT, until a signal. */
typedef struct {
  ac_handler_cb handler;
  void *data;
} service_t;

ac_task_t *run_service(ac_loop_t *loop, void *service);

/* A handler that sends back what it gets, until its client has been silent for a second. */
ac_task_t *mirror(const ac_client_t *client);

typedef struct {
  const char *request;
  const char *reply; /* what the reply ends with */
} turn_t;

typedef struct {
  const char *host;
  const turn_t *turns; /* until a NULL request */
  SSL_CTX *tls;
} talk_t;

/* Connects to WEB_PORT, and takes each turn. */
ac_task_t *talk(ac_loop_t *loop, const talk_t *talk);

/* A server's context for the name "web", with which each run has the same bytes to cut. */
SSL_CTX *web_context(void);

/* Returns the number of runs. */
unsigned assert_clean(ac_main_cb script, void *data, const ac_sim_options_t *options);

#endif
