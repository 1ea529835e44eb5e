/* Looking up a name. That cannot be interrupted, so it is a detached job, which equal lookups
 * share. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "address.h"
#include "handle/system.h"
#include "thread/detached_job.h"

enum { LONGEST_NAME = 1024 };

typedef struct {
  ac_addresses_t shown;
  struct sockaddr_storage at[];
} addresses_t;

typedef struct {
  ac__job_t job;
  int error;
  struct addrinfo *answer;
  void (*free_answer)(struct addrinfo *answer);
  char host[];
} lookup_t;

typedef struct {
  ac__job_waiter_t waiter;
  int port;
} asker_t;

/* ---- On the job's thread ---- */

static int translate(int code) {
  switch (code) {
    case 0:
      return 0;
    case EAI_AGAIN:
      return UV_EAI_AGAIN;
    case EAI_MEMORY:
      return UV_EAI_MEMORY;
    case EAI_NONAME:
      return UV_EAI_NONAME;
#ifdef EAI_SYSTEM
    case EAI_SYSTEM:
      return errno ? uv_translate_sys_error(errno) : UV_EAI_FAIL;
#endif
    default:
      return code == EAI_FAIL ? UV_EAI_FAIL : UV_EAI_NODATA;
  }
}

static void free_own_answer(struct addrinfo *answer) {
  freeaddrinfo(answer);
}

/* libuv turns an international name into ASCII, but only for a call on a loop, which has
 * descriptors. */
static int look_up_with_libuv(lookup_t *lookup, const struct addrinfo *hints) {
  uv_loop_t uv;
  uv_getaddrinfo_t request;
  int error = uv_loop_init(&uv);
  if (error) return error;
  error = uv_getaddrinfo(&uv, &request, NULL, lookup->host, "0", hints);
  if (!error) lookup->answer = request.addrinfo;
  lookup->free_answer = uv_freeaddrinfo;
  uv_loop_close(&uv);
  return error;
}

static void look_up(ac__job_t *job) {
  lookup_t *lookup = (lookup_t *)job;
  /* Without a socket type, each address would come once for every type. */
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
  const char *non_ascii = lookup->host;
  while (*non_ascii && !(*non_ascii & 0x80)) non_ascii++;
  lookup->free_answer = free_own_answer;
  lookup->error = *non_ascii ? look_up_with_libuv(lookup, &hints)
                             : translate(getaddrinfo(lookup->host, "0", &hints, &lookup->answer));
}

static void destroy(ac__job_t *job) {
  lookup_t *lookup = (lookup_t *)job;
  if (!lookup->error && lookup->answer) lookup->free_answer(lookup->answer);
  free(lookup);
}

/* ---- On the loop's ---- */

static bool equals(const ac__job_t *job, const ac__job_t *other) {
  return strcmp(((const lookup_t *)job)->host, ((const lookup_t *)other)->host) == 0;
}

static ac_result_t copy_answer(ac_loop_t *loop, const struct addrinfo *answer, int port) {
  size_t room = 0;
  for (const struct addrinfo *entry = answer; entry; entry = entry->ai_next) room++;
  addresses_t *addresses = ac_alloc(loop, sizeof *addresses + room * sizeof addresses->at[0]);
  if (!addresses) return ac_error(UV_ENOMEM);
  addresses->shown = (ac_addresses_t){0, addresses->at};
  for (const struct addrinfo *entry = answer; entry; entry = entry->ai_next) {
    struct sockaddr_storage *address = &addresses->at[addresses->shown.count];
    if (ac__copy_address(entry->ai_addr, address) != 0) continue;
    ac__set_port(address, port);
    addresses->shown.count++;
  }
  if (addresses->shown.count) return ac_ok_ptr(addresses, ac_free);
  ac_free(addresses);
  return ac_error(UV_EAI_NODATA);
}

static ac_result_t result_of(ac__job_t *job, ac_task_t *promise, void *asker) {
  const lookup_t *lookup = (lookup_t *)job;
  return lookup->error
             ? ac_error(lookup->error)
             : copy_answer(ac_task_loop(promise), lookup->answer, ((asker_t *)asker)->port);
}

ac_task_t *ac_resolve(ac_loop_t *loop, const char *host, int port) {
  static const ac_promise_type_t type = {"resolve", ac__await_job, ac__leave_job, ac__release_job};
  static ac__job_pool_t pool = {
      .run = look_up, .result_of = result_of, .destroy = destroy, .equals = equals};
  size_t size = host ? strlen(host) + 1 : 0;
  if (size <= 1 || size > LONGEST_NAME || port < 0 || port > UINT16_MAX) {
    return ac__failed(loop, UV_EINVAL);
  }
  struct sockaddr_storage number;
  int error = ac__parse_address(host, port, &number);
  if (!error) {
    return ac_ready(
        loop, copy_answer(loop, &(struct addrinfo){.ai_addr = (struct sockaddr *)&number}, port));
  }
  if (error == UV_ENODEV) return ac__failed(loop, error);
  if (ac__system(loop)) return ac__system(loop)->resolve(loop, host, port);
  lookup_t *lookup = calloc(1, sizeof *lookup + size);
  asker_t *asker = lookup ? ac_promise_alloc(loop, &type, sizeof *asker) : NULL;
  if (!asker) {
    free(lookup);
    return ac__failed(loop, UV_ENOMEM);
  }
  ac__init_job(&lookup->job, &pool);
  memcpy(lookup->host, host, size);
  asker->waiter.job = &lookup->job;
  asker->port = port;
  return ac_promise_of(asker);
}
