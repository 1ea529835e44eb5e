/* Looking up a name. */
#include <stdio.h>
#include <string.h>

#include "address.h"
#include "handle/object.h"

typedef struct {
  ac_addresses_t shown;
  struct sockaddr_storage at[];
} addresses_t;

typedef struct {
  uv_getaddrinfo_t request;
  int port;
  char host[];
} lookup_t;

static addresses_t *new_addresses(ac_loop_t *loop, size_t room) {
  addresses_t *addresses = ac_alloc(loop, sizeof *addresses + room * sizeof addresses->at[0]);
  if (addresses) addresses->shown = (ac_addresses_t){0, addresses->at};
  return addresses;
}

static ac_result_t copy_answer(ac_loop_t *loop, const struct addrinfo *answer) {
  size_t room = 0;
  for (const struct addrinfo *entry = answer; entry; entry = entry->ai_next) room++;
  addresses_t *addresses = new_addresses(loop, room);
  if (!addresses) return ac_error(UV_ENOMEM);
  for (const struct addrinfo *entry = answer; entry; entry = entry->ai_next) {
    size_t *count = &addresses->shown.count;
    if (ac__copy_address(entry->ai_addr, &addresses->at[*count]) == 0) ++*count;
  }
  if (addresses->shown.count) return ac_ok_ptr(addresses, ac_free);
  ac_free(addresses);
  return ac_error(UV_EAI_NODATA);
}

static void on_answer(uv_getaddrinfo_t *request, int status, struct addrinfo *answer) {
  ac_task_t *promise = ac_promise_of(request);
  if (ac_ended(promise)) {
    ac_settle(promise, ac_cancelled()); /* abandoned, so a failure is nobody's concern */
  } else {
    ac_settle(promise, status < 0 ? ac_error(status) : copy_answer(ac_task_loop(promise), answer));
  }
  uv_freeaddrinfo(answer);
}

static void start(ac_task_t *promise, void *data) {
  lookup_t *lookup = data;
  ac_loop_t *loop = ac_task_loop(promise);
  struct sockaddr_storage number;
  if (ac__parse_address(lookup->host, lookup->port, &number) == 0) {
    ac_settle(promise,
              copy_answer(loop, &(struct addrinfo){.ai_addr = (struct sockaddr *)&number}));
    return;
  }
  char service[sizeof "-2147483648"];
  snprintf(service, sizeof service, "%d", lookup->port);
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM}; /* or each comes once for every type */
  int error =
      uv_getaddrinfo(ac_loop_uv(loop), &lookup->request, on_answer, lookup->host, service, &hints);
  if (error) ac_settle(promise, ac_error(error));
}

static void cancel(ac_task_t *promise, void *lookup) {
  uv_cancel(lookup);
  ac_abandon(promise);
}

ac_task_t *ac_resolve(ac_loop_t *loop, const char *host, int port) {
  static const ac_promise_type_t type = {"resolve", start, cancel, NULL};
  if (!host || !*host || port < 0 || port > UINT16_MAX) return ac__failed(loop, UV_EINVAL);
  size_t size = strlen(host) + 1;
  lookup_t *lookup = ac_promise_alloc(loop, &type, sizeof *lookup + size);
  if (!lookup) return ac__failed(loop, UV_ENOMEM);
  lookup->port = port;
  memcpy(lookup->host, host, size);
  return ac_promise_of(lookup);
}
