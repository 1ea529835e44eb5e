/* A simulation: a random program on the public interface, and a model that checks the rules as it
 * runs. Every choice comes from draw(), so a seed or a fuzzer's bytes decide the whole run. */
#ifndef SIM_H
#define SIM_H

#include <asynccancel.h>

/* ---- The driver provides these ---- */

/* A number below `bound`. Zeros must lead to a short run. */
unsigned draw(unsigned bound);

_Noreturn void broken(const char *rule);

#define REQUIRE(holds, rule) ((holds) ? (void)0 : broken(rule))

/* ---- run.c ---- */

typedef struct {
  size_t skipped, count; /* allocations that pass, and then that fail */
} faults_t;

/* Runs one program to its end. Returns whether any allocation was refused. */
bool simulate(faults_t faults);

extern ac_loop_t *loop;
extern bool short_of_memory; /* an allocation has been refused */
extern bool closing;

/* To a second loop, which is made at the first call. */
ac_portal_t *far_portal(void);

/* Something from outside the tasks: a cancel, an abort, a settle, a spawn, a close. */
void disturb(void);

/* ---- model.c ---- */

typedef enum { PLAIN, FAN, SHIELD, CLEANUP } scope_kind_t;

/* What the model knows of a task that has a cleanup of the model's around it. */
typedef struct scope {
  struct scope *parent;
  scope_kind_t kind;
  int open_children;
  bool ended, has_context;
  bool skipped;                     /* it was cancelled before its first step */
  unsigned requested, aborted;      /* the moment of the last one, or 0 */
  unsigned absorbed;                /* requests up to this moment need not reach inside it */
  const struct value *must_outlive; /* the value of the step that returned it */
  ac_task_t *handle;                /* if the run holds one */
} scope_t;

void reset_model(void);
bool all_scopes_have_ended(void);
void see_held_outcomes(void);
void release_handles(void);
void check_model_at_end(void);

/* Whether the program may still grow. */
bool has_room(void);

scope_t *open_scope(scope_t *parent, scope_kind_t kind);

/* `task`, with the cleanup that ends `scope`. */
ac_task_t *end_scope_with(ac_task_t *task, scope_t *scope);

/* A scope that has a handle, or NULL. */
scope_t *draw_held_scope(void);

/* Each callback says that it runs, from inside `scope`. */
void enter_cleanup(const scope_t *scope);
void enter_step(const scope_t *scope);

/* Wraps a call that must run no callback. */
extern int calls_in_progress;
#define QUIETLY(call) (calls_in_progress++, (call), calls_in_progress--)

void request(scope_t *scope, bool abort);
void absorb(scope_t *scope);

/* Whether a request that nothing absorbed should have reached the inside of `scope`. */
bool request_is_due(const scope_t *scope);

ac_result_t new_value(void);
ac_result_t draw_result(void);
const struct value *value_in(const ac_result_t *result);

bool is_dropped(const struct value *value);

/* Moves, takes or clears the value of a lent result, maybe through a copy, and drops it. */
void use_up(ac_result_t *result);

/* Saves a copy of a lent result. Once its value has gone, it is cleared, to no effect. */
void keep_copy(const ac_result_t *result);
void clear_stale_copies(void);

unsigned count_errors(void);

/* An ac_any that succeeded need not report `failure`. */
void overcome(const ac_result_t *failure);

/* The program was given `result`. */
void see(const ac_result_t *result);
void on_report(const ac_report_t *report, void *data);

/* ---- operations.c: promises that the run settles ---- */

void reset_operations(void);
ac_task_t *new_operation(scope_t *scope);
bool settle_an_operation(void);
void check_requests_have_arrived(void);
void check_operations_at_end(void);

/* ---- select.c: races of receives, which must lose no item ---- */

void open_selects(void);
ac_task_t *new_select(void);
ac_task_t *new_feed(void);
void feed_selects(void);
void close_selects(void);

/* ---- program.c ---- */

void open_shared_objects(void);
void release_shared_objects(void);
void disturb_shared_objects(void);
bool is_permit(const ac_result_t *result);

/* Starts a new random tree. */
void start_root(void);

#endif
