/* Servers with one bug each, which the simulator has to find, name and replay. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/hosts.h"

TestSuite(planted, .timeout = 120, .init = silence_stderr);

typedef enum {
  NONE,
  LEAK_AT_A_CUT,
  NO_DEADLINE,
  UNCHECKED_ALLOCATION,
  ORPHAN,
  SWALLOWS_CANCEL,
  SPIN,
  OWN_CHECK,
  OWN_LEAK
} bug_t;

static bug_t bug;
static int sessions;

typedef struct {
  ac_stream_t *stream;
  char *line;
} session_t;

static ac_task_t *again(ac_loop_t *on, ac_result_t *last, void *data) {
  (void)last, (void)data;
  return ac_yield(on);
}

AC_COROUTINE(answer, session_t) {
  AC_BEGIN(co);
  sessions++;
  self->line = ac_alloc(co->loop, 8);
  if (!self->line && bug != UNCHECKED_ALLOCATION) AC_RETURN(co, ac_error(UV_ENOMEM));
  if (!self->line) abort();
  AC_AWAIT(co, ac_read_exactly(self->stream, self->line, 2));
  AC_TRY(co, ac_read_exactly(self->stream, self->line + 2, 4));
  if (co->result.error == UV_EOF) {
    if (bug == LEAK_AT_A_CUT) self->line = NULL;
    if (bug == OWN_LEAK) sessions++;
    if (bug == OWN_CHECK) ac_sim_fail(co->loop, "half a line");
    if (bug == ORPHAN) ac_detach(ac_sleep_ms(co->loop, AC_FOREVER), NULL, NULL);
    if (bug == SPIN) AC_AWAIT(co, ac_repeat(co->loop, again, NULL));
  }
  if (!co->result.error) AC_AWAIT(co, ac_put(self->stream, self->line, 6));
  AC_FINALLY(co);
  if (co->status == AC_CANCELLED && bug == SWALLOWS_CANCEL) {
    AC_TRY(co, ac_sleep_ms(co->loop, AC_FOREVER));
  }
  if (self->stream) ac_free(self->line);
  AC_END(co);
}

static void end_session(void *data) {
  (void)data;
  sessions = sessions > 0 ? sessions - 1 : 0;
}

static ac_task_t *handle(const ac_client_t *client) {
  ac_task_t *task =
      ac_defer(AC_TASK(client->loop, answer, .stream = client->stream), end_session, NULL);
  return bug == NO_DEADLINE ? task : ac_wait_for_ms(task, 5000);
}

static ac_task_t *script(ac_loop_t *on, void *data) {
  static const turn_t turns[] = {{"hello\n", "hello\n"}, {0}};
  static service_t service = {.handler = handle};
  (void)data;
  sessions = 0;
  ac_detach(ac_sim_host(on, "web", run_service, &service), NULL, NULL);
  /* A deadline of the script's own must not hide one that the server lacks. */
  ac_task_t *client = ac_wait_for_ms(talk(on, &(talk_t){.host = "web", .turns = turns}), 100);
  return ac_finally(client, again, NULL);
}

static bool has_sessions(void *data) {
  (void)data;
  return sessions;
}

static ac_sim_options_t options = {.faults = AC_SIM_ALL, .host = "web", .leaked = has_sessions};

static void assert_found(bug_t planted, const char *pattern) {
  char key[64];
  bug = planted;
  ac_sweep_result_t found = ac_simulate(script, NULL, &options);
  cr_assert(!found.passed && strstr(found.message, pattern), "%s", found.message);
  cr_assert(strncmp(found.message, "replay ", 7) == 0);
  snprintf(key, sizeof key, "%.*s", (int)strcspn(found.message + 7, " "), found.message + 7);
  setenv("ASYNCCANCEL_REPLAY", key, 1);
  ac_sweep_result_t replayed = ac_simulate(script, NULL, &options);
  cr_assert_str_eq(replayed.message, found.message);
  cr_assert_eq(replayed.waits, 2);
  bug = NONE;
  replayed = ac_simulate(script, NULL, &options);
  cr_assert(replayed.passed, "%s", replayed.message);
}

Test(planted, without_a_bug_every_run_is_clean) {
  cr_assert_gt(assert_clean(script, NULL, &options), 60);
}

Test(planted, a_leak_at_a_cut) {
  assert_found(LEAK_AT_A_CUT,
               "replay 0:eof:3 after byte 2 from localhost to web: web leaked 1 block");
}

Test(planted, a_missing_deadline) {
  assert_found(NO_DEADLINE,
               "web waits for ever on the stalled peer, in finally > defer > coroutine > read");
}

Test(planted, a_task_that_is_left_running) {
  assert_found(ORPHAN, "a spawned task was left running");
}

Test(planted, a_cleanup_that_never_ends) {
  assert_found(SWALLOWS_CANCEL, "web was reported");
}

Test(planted, a_spin) {
  assert_found(SPIN, "web spins");
}

Test(planted, a_check_of_the_tests_own) {
  assert_found(OWN_CHECK, "web failed a check: half a line");
}

Test(planted, a_leak_of_the_programs_own) {
  assert_found(OWN_LEAK, "the program's own state leaked");
}

Test(planted, an_unchecked_allocation_crashes_with_its_key) {
  char said[256] = "";
  int status = 0;
  FILE *errors = tmpfile();
  pid_t child = fork();
  if (!child) {
    signal(SIGABRT, SIG_DFL);
    dup2(fileno(errors), STDERR_FILENO);
    bug = UNCHECKED_ALLOCATION;
    _exit(ac_simulate(script, NULL, &options).passed);
  }
  cr_assert(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGABRT);
  rewind(errors);
  cr_assert(fgets(said, sizeof said, errors) && strstr(said, "crashed: replay 0:nomem:"), "%s",
            said);
  fclose(errors);
}

Test(planted, past_the_most_runs_the_points_are_thinned_out) {
  options.max_runs = 20;
  ac_sweep_result_t found = ac_simulate(script, NULL, &options);
  cr_assert(found.passed && found.waits < 30 && strstr(found.message, "thinned out"), "%s",
            found.message);
}

Test(planted, a_wrong_key_or_host_is_named) {
  cr_assert(strstr(ac_simulate(script, NULL, &(ac_sim_options_t){.replay = "0:oef:3"}).message,
                   "not a replay key"));
  ac_sweep_result_t found = ac_simulate(script, NULL, &(ac_sim_options_t){.host = "wbe"});
  cr_assert(!found.passed && strstr(found.message, "no process ran"));
}

Test(planted, a_replay_has_the_same_timeline_each_time_with_a_row_for_each_host) {
  char *texts[2];
  size_t size = 0;
  options.replay = "7:reset:4";
  for (int i = 0; i < 2; i++) {
    options.timeline = open_memstream(&texts[i], &size);
    assert_clean(script, NULL, &options);
    fclose(options.timeline);
    for (char *at = texts[i]; (at = strstr(at, "\"tid\":"));) { /* a track is named by an address */
      memmove(at, strchr(at, ','), strlen(strchr(at, ',')) + 1);
    }
  }
  cr_assert_str_eq(texts[0], texts[1]);
  cr_assert(strstr(texts[0], "\"localhost\"") && strstr(texts[0], "\"web\"") &&
            strstr(texts[0], "\"pid\":2"));
  cr_assert(texts[0][0] == '[' && strcmp(strchr(texts[0], '\0') - 2, "]\n") == 0);
  free(texts[0]), free(texts[1]);
}
