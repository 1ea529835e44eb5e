/* What the processes of a run share: events in time, hosts, links and endpoints. */
#include <stdlib.h>
#include <string.h>

#include "sim.h"

enum { FIRST_PORT = 49152, PORTS = 16384, NETWORK = 10 << 24, LOOPBACK_NETWORK = 127 };
enum { DEFAULT_WINDOW = 64 * 1024, SMALLEST_WINDOW = 2048, MOST_RANDOM_MS = 10 };

typedef struct {
  ac__ring_t link;
  const ac__host_t *a, *b;
  ac_sim_link_t settings;
} link_t;

void *ac__sim_alloc(size_t size) {
  void *memory = calloc(1, size);
  if (!memory) ac__fatal("out of memory ", "in the simulator");
  return memory;
}

ac__process_t **ac__home_of_process(ac_loop_t *loop) {
  static const char key = 0;
  return ac_loop_local(loop, &key, sizeof(ac__process_t *));
}

ac__process_t *ac__process_of(ac_loop_t *loop) {
  return ac__system(loop) ? *ac__home_of_process(loop) : NULL;
}

uint64_t ac__draw(ac__run_t *run, uint64_t bound) {
  run->random = run->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (run->random >> 32) % bound;
}

/* ---- Events ---- */

void ac__cancel_event(ac__event_t *event) {
  if (event->link.next) ac__ring_remove(&event->link);
  event->link.next = NULL;
}

void ac__schedule_event(ac__run_t *run, ac__event_t *event, int64_t in_ms) {
  ac__cancel_event(event);
  event->due_ms = run->now_ms + in_ms;
  ac__ring_t *later = &run->events;
  while (later->prev != &run->events && ((ac__event_t *)later->prev)->due_ms > event->due_ms) {
    later = later->prev;
  }
  ac__ring_append(later, &event->link);
}

/* ---- Hosts ---- */

ac__host_t *ac__host_named(ac__run_t *run, const char *name) {
  if (!name || !*name || strlen(name) >= AC__HOST_NAME_SIZE) return NULL;
  uint32_t number = 1;
  for (ac__ring_t *at = run->hosts.next; at != &run->hosts; at = at->next, number++) {
    if (strcmp(((ac__host_t *)at)->name, name) == 0) return (ac__host_t *)at;
  }
  ac__host_t *host = ac__sim_alloc(sizeof *host);
  host->number = number;
  memcpy(host->name, name, strlen(name));
  ac__ring_append(&run->hosts, &host->link);
  return host;
}

ac__host_t *ac__host_at(ac__run_t *run, ac__host_t *from, const struct sockaddr *address) {
  if (address->sa_family == AF_INET6) {
    const struct in6_addr *six = &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(six) || IN6_IS_ADDR_UNSPECIFIED(six) ? from : NULL;
  }
  uint32_t ip = ntohl(((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr);
  if (!ip || ip >> 24 == LOOPBACK_NETWORK) return from;
  for (ac__ring_t *at = run->hosts.next; at != &run->hosts; at = at->next) {
    ac__host_t *host = (ac__host_t *)at;
    if (host->exists && NETWORK + host->number == ip) return host;
  }
  return NULL;
}

struct sockaddr_storage ac__address_of(const ac__host_t *host, const ac__host_t *viewer, int port) {
  struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
  struct sockaddr_storage address = {0};
  four.sin_addr.s_addr = htonl(host == viewer ? INADDR_LOOPBACK : NETWORK + host->number);
  memcpy(&address, &four, sizeof four);
  return address;
}

/* Both families have it in the same place. */
/* ---- Links ---- */

ac_sim_link_t *ac__link_between(ac__run_t *run, const ac__host_t *a, const ac__host_t *b) {
  for (ac__ring_t *at = run->links.next; at != &run->links; at = at->next) {
    link_t *link = (link_t *)at;
    if ((link->a == a && link->b == b) || (link->a == b && link->b == a)) return &link->settings;
  }
  link_t *link = ac__sim_alloc(sizeof *link);
  *link = (link_t){.a = a, .b = b, .settings.window = DEFAULT_WINDOW};
  if (run->key.seed) {
    link->settings.latency_ms = (int64_t)ac__draw(run, MOST_RANDOM_MS + 1);
    link->settings.window = (size_t)SMALLEST_WINDOW << ac__draw(run, 6);
  }
  ac__ring_append(&run->links, &link->link);
  return &link->settings;
}

/* A smaller window would deadlock TLS, whose server sends its tickets before anyone reads. */
void ac__set_link(ac_sim_link_t *link, const ac_sim_link_t *to) {
  link->latency_ms = to->latency_ms;
  link->window = !to->window                    ? DEFAULT_WINDOW
                 : to->window < SMALLEST_WINDOW ? SMALLEST_WINDOW
                                                : to->window;
}

/* ---- Endpoints ---- */

/* The one that is found goes to the back, so that those which share a port take turns. */
ac__endpoint_t *ac__find_endpoint(ac__run_t *run, const ac__host_t *host, ac__endpoint_kind_t kind,
                                  int number) {
  for (ac__ring_t *at = run->endpoints.next; at != &run->endpoints; at = at->next) {
    ac__endpoint_t *endpoint = (ac__endpoint_t *)at;
    if (endpoint->kind != kind || endpoint->number != number || endpoint->process->host != host ||
        endpoint->process->killed_by) {
      continue;
    }
    ac__ring_remove(at);
    ac__ring_append(&run->endpoints, at);
    return endpoint;
  }
  return NULL;
}

ac__endpoint_t *ac__endpoint_of(const ac__io_t *io) {
  const ac__ring_t *all = &ac__process_of(io->object.loop)->run->endpoints;
  for (ac__ring_t *at = all->next; at != all; at = at->next) {
    if (((ac__endpoint_t *)at)->io == io) return (ac__endpoint_t *)at;
  }
  return NULL;
}

int ac__free_port(ac__run_t *run, ac__host_t *host) {
  for (int tries = 0; tries < PORTS; tries++) {
    int port = FIRST_PORT + host->last_port++ % PORTS;
    if (!ac__find_endpoint(run, host, AC__LISTENER, port) &&
        !ac__find_endpoint(run, host, AC__UDP, port)) {
      return port;
    }
  }
  return UV_EADDRINUSE;
}

int ac__add_endpoint(ac__io_t *io, ac__endpoint_t endpoint) {
  ac__process_t *process = endpoint.process = ac__process_of(io->object.loop);
  assert(process);
  ac__run_t *run = process->run;
  if (endpoint.kind != AC__CATCHER) {
    const struct sockaddr *address = (struct sockaddr *)&endpoint.address;
    if (ac__host_at(run, process->host, address) != process->host) return UV_EADDRNOTAVAIL;
    endpoint.number =
        ac__port_of(address) ? ac__port_of(address) : ac__free_port(run, process->host);
    const ac__endpoint_t *rival =
        ac__find_endpoint(run, process->host, endpoint.kind, endpoint.number);
    if (endpoint.number < 0 || (rival && !(rival->is_shared && endpoint.is_shared))) {
      return UV_EADDRINUSE;
    }
    ac__set_port(&endpoint.address, endpoint.number);
  }
  endpoint.io = io;
  ac__endpoint_t *kept = memcpy(ac__sim_alloc(sizeof *kept), &endpoint, sizeof *kept);
  ac__ring_append(&run->endpoints, &kept->link);
  return 0;
}

static void free_all(ac__ring_t *ring, size_t offset) {
  for (ac__ring_t *at = ring->next, *next = NULL; at != ring; at = next) {
    next = at->next;
    free((char *)at - offset);
  }
}

/* The events that are left are datagrams: the others went with their owners. */
void ac__free_world(ac__run_t *run) {
  free_all(&run->hosts, 0);
  free_all(&run->links, 0);
  free_all(&run->events, 0);
  free_all(&run->gone, offsetof(ac__process_t, link));
}
