/* The proxy, as it is, under every fault of the simulator. */
#define main main_of_proxy
#include "../../docs/examples/proxy.c" /* NOLINT(bugprone-suspicious-include): all is static there */
#undef main

#include <stdlib.h>

#include "support/hosts.h"

SIMULATED_SUITE(proxy);

static ac_task_t *script(ac_loop_t *loop, void *tls) {
  static const turn_t turns[] = {{"hello\n", "hello\n"}, {"again\n", "again\n"}, {0}};
  static service_t proxy = {.handler = handle};
  static service_t upstream = {.handler = mirror};
  settings.upstream = (endpoint_t){"upstream", WEB_PORT};
  ac_detach(ac_sim_host(loop, "upstream", run_service, &upstream), NULL, NULL);
  ac_detach(ac_sim_host(loop, "web", run_service, &proxy), NULL, NULL);
  return talk(loop, &(talk_t){"web", turns, tls});
}

static ac_sim_options_t every_fault = {.seeds = 50, .faults = AC_SIM_ALL, .host = "web"};

Test(proxy, survives_every_fault) {
  cr_assert_gt(assert_clean(script, NULL, &every_fault), 200);
}

Test(proxy, survives_every_fault_with_tls) {
  settings.tls = web_context();
  every_fault.max_runs = getenv("ALL_POINTS") ? 0 : 400; /* a handshake takes 4 ms */
  cr_assert_gt(assert_clean(script, client_context(), &every_fault), 300);
}
