/* The simulator. A *run* has hosts, on which processes run, each with a loop of its own. They share
 * one uv loop and one clock. All of the simulator's own memory is from malloc, so no count has it.
 */
#ifndef AC_SIM_SIM_H
#define AC_SIM_SIM_H

#include <asynccancel/sim.h>

#include "debug/check.h"
#include "handle/system.h"
#include "io/address.h"

enum { AC__HOST_NAME_SIZE = 64, AC__KEY_SIZE = 48 };

typedef struct ac__run ac__run_t;
typedef struct ac__socket ac__socket_t;

/* The faults, in the order of their bits. */
typedef enum {
  AC__BY_CANCEL,
  AC__BY_ABORT,
  AC__BY_EOF,
  AC__BY_RESET,
  AC__BY_STALL,
  AC__BY_NOMEM,
  AC__BY_SIGTERM,
  AC__NO_FAULT
} ac__fault_t;

/* The kinds of point at which a fault can come. */
typedef enum { AC__AT_WAIT, AC__AT_BYTE, AC__AT_ALLOCATION, AC__POINT_KINDS } ac__point_kind_t;

/* All that decides a run. */
typedef struct {
  unsigned seed;
  ac__fault_t fault;
  uint64_t point; /* the first is 1 */
} ac__key_t;

/* Something that is due at a time. */
typedef struct {
  ac__ring_t link; /* `next` is NULL unless it is scheduled */
  int64_t due_ms;
  ac_cleanup_cb happen;
  void *data;
} ac__event_t;

/* It is made when its name is first used, and exists once a process is to run on it. */
typedef struct {
  ac__ring_t link;
  uint32_t number; /* the first is 1 */
  bool exists, is_off;
  int last_port;
  int64_t lookup_ms;
  char name[AC__HOST_NAME_SIZE];
} ac__host_t;

typedef enum {
  AC__PROCESS_RUNNING,
  AC__PROCESS_ENDED,   /* its task has, and orphans have a moment to follow */
  AC__PROCESS_CLOSING, /* its loop is */
  AC__PROCESS_GONE
} ac__process_state_t;

typedef struct {
  ac__check_t check;
  ac__ring_t link;
  ac__run_t *run;
  ac__host_t *host;
  ac_loop_t *loop;
  ac__process_state_t state;
  ac_task_t *task;   /* until it has ended */
  ac_task_t *parent; /* the promise of ac_sim_host, or NULL for the script */
  ac_result_t outcome;
  int killed_by;
  bool is_target; /* of the faults */
  ac__event_t alarm, grace;
} ac__process_t;

/* A listener, a UDP socket or a catcher of a signal. */
typedef enum { AC__LISTENER, AC__UDP, AC__CATCHER } ac__endpoint_kind_t;

typedef struct {
  ac__ring_t link;
  ac__endpoint_kind_t kind;
  ac__process_t *process;
  ac__io_t *io;
  int number; /* its port, or its signal */
  bool is_shared;
  struct sockaddr_storage address;
} ac__endpoint_t;

struct ac__run {
  ac_sim_options_t options;
  uv_loop_t *uv;
  uv_timer_t *patience; /* limits the wait for files and threads */
  ac__key_t key;
  uint64_t random;
  int64_t now_ms;
  uint64_t bytes_moved;
  ac__ring_t hosts, links, endpoints, connections;
  ac__ring_t events;          /* the soonest first */
  ac__ring_t processes, gone; /* the script is the first */
  ac__process_t *script;
  unsigned process_count;

  uint64_t points[AC__POINT_KINDS]; /* that it has passed */
  bool has_fault;                   /* its point has come */
  int64_t fault_ms;
  ac__socket_t *stalled; /* the end of a stalled connection that the target has */
  size_t orphans;
  bool has_stopped_target; /* the fault has cancelled or signalled it */
  char where[AC__NAME_IN_MESSAGE + 2 * AC__HOST_NAME_SIZE];
  char failure[AC__FAULT_SIZE + AC__HOST_NAME_SIZE];
};

/* calloc. A simulation cannot go on without its own memory, so that ends the program. */
void *ac__sim_alloc(size_t size);

/* NULL if the loop is not a simulated one. */
ac__process_t *ac__process_of(ac_loop_t *loop);
ac__process_t **ac__home_of_process(ac_loop_t *loop);

/* ---- world.c: the clock's events, hosts, links and endpoints ---- */

/* A number below `bound`, which the run's seed decides. */
uint64_t ac__draw(ac__run_t *run, uint64_t bound);

/* Events that are due at one time happen in the order scheduled, once no task is ready. */
void ac__schedule_event(ac__run_t *run, ac__event_t *event, int64_t in_ms);
void ac__cancel_event(ac__event_t *event);

/* NULL if the name is empty or too long. */
ac__host_t *ac__host_named(ac__run_t *run, const char *name);

/* The host that `address` is, as seen from `from`; NULL if there is none. */
ac__host_t *ac__host_at(ac__run_t *run, ac__host_t *from, const struct sockaddr *address);

/* The address that `viewer` knows `host` by. */
struct sockaddr_storage ac__address_of(const ac__host_t *host, const ac__host_t *viewer, int port);

ac_sim_link_t *ac__link_between(ac__run_t *run, const ac__host_t *a, const ac__host_t *b);
void ac__set_link(ac_sim_link_t *link, const ac_sim_link_t *to);

/* Returns 0 or a libuv code. A port of 0 picks a free one. */
int ac__add_endpoint(ac__io_t *io, ac__endpoint_t endpoint);
ac__endpoint_t *ac__find_endpoint(ac__run_t *run, const ac__host_t *host, ac__endpoint_kind_t kind,
                                  int number);
ac__endpoint_t *ac__endpoint_of(const ac__io_t *io);
int ac__free_port(ac__run_t *run, ac__host_t *host);

void ac__free_world(ac__run_t *run);

/* ---- faults.c ---- */

extern const char *const ac__fault_names[];

ac__point_kind_t ac__point_kind_of(ac__fault_t fault);

/* Passes `count` points. Returns which of them has the fault, from 1, or 0. */
uint64_t ac__pass_points(ac__run_t *run, ac__point_kind_t kind, uint64_t count);

/* Keeps the run's first failure: the host of `process`, which may be NULL, and then `what`. */
void ac__fail_run(ac__run_t *run, const ac__process_t *process, const char *what);

/* ---- process.c ---- */

void ac__signal_process(ac__process_t *process, int signal);
ac__process_t *ac__start_process(ac__run_t *run, ac__host_t *host, ac_main_cb main, void *data,
                                 ac_task_t *parent);

/* ---- run.c ---- */

/* Makes one run of `run->key`. Returns false if it had to leave loops open. */
bool ac__perform_run(ac__run_t *run, ac_main_cb script, void *data, int64_t plain_ms);

/* ---- system.c ---- */

extern const ac__system_t ac__simulated_system;

/* Whether a task waits to read or to write on the stream of `socket`. */
bool ac__is_waited_on(const ac__socket_t *socket);

#endif
