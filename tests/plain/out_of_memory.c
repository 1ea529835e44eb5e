/* Runs out of memory for real, under the limit that `ulimit -v` sets, and then goes on. */
#include <asynccancel.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), abort()))

static long made, cleaned;

static void count_cleanup(void *data) {
  (void)data;
  cleaned++;
}

static ac_task_t *add_children(ac_loop_t *loop, ac_result_t *last, void *group) {
  (void)last;
  for (int i = 0; i < 100; i++, made += 2) {
    ac_task_t *both = AC_GATHER(loop, 0, ac_defer(ac_sleep(loop, 3600), count_cleanup, NULL),
                                ac_sleep(loop, 3600));
    ac_group_add(group, ac_defer(ac_wait_for(both, 3600), count_cleanup, NULL));
  }
  return ac_yield(loop);
}

int main(void) {
  uv_loop_t uv;
  ac_loop_t *loop = NULL;
  REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){96 << 20, 96 << 20}) == 0);
  REQUIRE(uv_loop_init(&uv) == 0 && ac_loop_new(&uv, NULL, &loop) == 0);
  for (int round = 0; round < 3; round++) {
    ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
    ac_result_t outcome = ac_run(ac_group_join(group, ac_repeat(loop, add_children, group)));
    REQUIRE(outcome.error == UV_ENOMEM && cleaned == made && made > 100000L * (round + 1));
  }
  ac_loop_close(loop, NULL, NULL);
  uv_run(&uv, UV_RUN_DEFAULT);
  REQUIRE(uv_loop_close(&uv) == 0);
  printf("%ld cleanups ran, each once\n", cleaned);
  return 0;
}
