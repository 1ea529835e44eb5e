#include <stdlib.h>

#include "sim.h"

enum { DISTURBED_TURNS = 60, MAX_TURNS = 20000 };

ac_loop_t *loop;
bool short_of_memory, closing;

static faults_t faults_left;
static size_t blocks_out;
static bool closed;

static void *allocate(size_t size, void *data) {
  (void)data;
  if (faults_left.skipped) {
    faults_left.skipped--;
  } else if (faults_left.count) {
    faults_left.count--;
    short_of_memory = true;
    return NULL;
  }
  blocks_out++;
  return malloc(size);
}

static void deallocate(void *memory, void *data) {
  (void)data;
  blocks_out--;
  free(memory);
}

static ac_loop_t *far_loop;
static ac_portal_t *portal;

ac_portal_t *far_portal(void) {
  if (portal) return portal;
  ac_loop_options_t options = {.virtual_time = true, .report = on_report};
  REQUIRE(ac_loop_new(ac_loop_uv(loop), &options, &far_loop) == 0 &&
              ac_portal_new(far_loop, &portal) == 0,
          "a second loop can be made");
  return portal;
}

static void close_far_loop(void) {
  if (!portal) return;
  ac_portal_release(portal);
  portal = NULL;
  ac_loop_close(far_loop, NULL, NULL);
}

static void on_closed(void *data) {
  (void)data;
  closed = true;
  check_operations_at_end();
}

static void close_loop(void) {
  if (closing) return;
  closing = true;
  QUIETLY(ac_loop_close(loop, on_closed, NULL));
}

void disturb(void) {
  unsigned choice = draw(32);
  scope_t *scope = choice >= 16 ? draw_held_scope() : NULL;
  if (choice % 4 == 1) clear_stale_copies();
  if (choice < 8) settle_an_operation();
  if (choice >= 8 && choice < 13) QUIETLY(disturb_shared_objects());
  if (choice == 13 || choice == 14) start_root();
  if (choice == 15 && draw(4) == 3) close_loop();
  if (!scope) return;
  if (choice < 29) {
    request(scope, choice >= 27);
  } else if (choice < 31) {
    ac_unref(scope->handle);
    scope->handle = NULL;
  } else if (ac_ended(scope->handle)) {
    ac_result_t outcome = ac_outcome(scope->handle);
    see(&outcome);
    keep_copy(&outcome);
    if (draw(2)) use_up(&outcome);
  }
}

static void ignore_line(const char *line, void *data) {
  (void)line, (void)data;
}

static void run_program(uv_loop_t *uv) {
  open_shared_objects();
  for (unsigned roots = 1 + draw(3); roots; roots--) start_root();
  unsigned calm = 1 + draw(8);
  for (int turn = 0; !closed; turn++) {
    REQUIRE(turn < MAX_TURNS, "every program ends");
    if (turn < DISTURBED_TURNS && draw(calm) == 0) disturb();
    if (draw(64) == 63) ac_dump_lines(loop, NULL, ignore_line, NULL);
    bool alive = uv_run(uv, UV_RUN_NOWAIT);
    if (closed) break;
    check_requests_have_arrived();
    /* The portal keeps the uv loop alive, so it is closed, under calls too. A later call gets
     * another. */
    if (portal && draw(8) == 0) close_far_loop();
    if (alive || settle_an_operation()) continue;
    REQUIRE(!closing, "24: a closing loop closes");
    REQUIRE(all_scopes_have_ended(), "no task is stranded");
    release_handles();
    close_loop();
  }
}

static void count_handle(uv_handle_t *handle, void *count) {
  (void)handle;
  ++*(int *)count;
}

bool simulate(faults_t faults) {
  static uv_loop_t uv; /* one for all runs, since making one takes longer than a run */
  static bool has_uv;
  if (!has_uv) has_uv = uv_loop_init(&uv) == 0;
  ac_loop_options_t options = {.virtual_time = true, .report = on_report};
  bool pooled = draw(4) == 3 && !faults.count;
  if (!pooled) {
    options.allocate = allocate;
    options.deallocate = deallocate;
  }
  faults_left = (faults_t){0};
  short_of_memory = closing = closed = false;
  reset_model();
  reset_operations();
  REQUIRE(ac_loop_new(&uv, &options, &loop) == 0, "a loop can be made");
  faults_left = faults;
  run_program(&uv);
  close_far_loop();
  uv_run(&uv, UV_RUN_DEFAULT);

  see_held_outcomes();
  release_handles();
  release_shared_objects();
  check_model_at_end();
  int handles = 0;
  uv_walk(&uv, count_handle, &handles);
  REQUIRE(!handles && !uv_loop_alive(&uv), "24: every handle is closed");
  REQUIRE(!blocks_out, "nothing leaks");
  return short_of_memory;
}
