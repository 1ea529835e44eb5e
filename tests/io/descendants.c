/* What becomes of a command and its descendants, and signals by hand. */
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/sockets.h"

REAL_TIME_SUITE(descendants);

/* Every descendant has `witness` as its stderr, so that pipe ends when the last has gone. */
static ac_task_t *shell(const char *line, int witness, bool shares_group) {
  ac_process_options_t command = {.args = (const char *[]){"sh", "-c", line, NULL},
                                  .stdio[2] = {AC_STDIO_FILE, witness}};
  return ac_run_process(loop, &command, &(ac_run_options_t){.shares_group = shares_group});
}

static void assert_all_go(const int witness[2]) {
  close(witness[1]);
  cr_assert_eq(poll(&(struct pollfd){witness[0], 0, 0}, 1, 20000), 1);
  close(witness[0]);
}

static void assert_prints(ac_task_t *command, const char *text) {
  ac_result_t outcome = ac_run(ac_wait_for_ms(command, 20000));
  cr_assert_eq(outcome.status, AC_OK);
  cr_assert_str_eq(((ac_output_t *)outcome.ptr)->output.data, text);
  ac_result_clear(&outcome);
}

Test(descendants, a_command_ends_at_its_exit_and_takes_its_background_jobs_with_it) {
  int witness[2];
  cr_assert_eq(pipe(witness), 0);
  assert_prints(shell("sleep 60 & echo done", witness[1], false), "done\n");
  assert_prints(
      shell("timeout 60 sh -c 'echo; exec sleep 60' | head -1 & sleep 0.2", witness[1], false),
      "\n");
  assert_all_go(witness);
}

Test(descendants, with_a_shared_group_it_ends_at_its_exit_too_with_all_that_it_printed) {
  ac_result_t outcome = ac_run(ac_wait_for_ms(
      shell("(while echo >&1; do sleep 1; done) 2>&- & head -c 999999 /dev/zero", 2, true), 20000));
  cr_assert(outcome.status == AC_OK && ((ac_output_t *)outcome.ptr)->output.size >= 999999);
  ac_result_clear(&outcome);
}

Test(descendants, a_cancel_stops_one_that_has_made_a_group_of_its_own) {
  int witness[2];
  cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, witness), 0);
  ac_task_t *command =
      ac_spawn(shell("timeout 60 sh -c 'echo >&2; exec sleep 60'; echo", witness[1], false));
  assert_gets(witness[0], "\n");
  ac_cancel(command);
  ac_result_t outcome = ac_run(command);
  ac_result_clear(&outcome);
  assert_all_go(witness);
}

Test(descendants, a_command_goes_when_its_program_is_killed_although_a_fork_of_that_lives) {
  int witness[2];
  int hold[2];
  cr_assert(pipe(witness) == 0 && pipe(hold) == 0);
  pid_t program = fork();
  if (!program) {
    uv_loop_fork(&uv);
    ac_unref(ac_spawn(shell("exec sleep 60", witness[1], false)));
    settle_down();
    if (fork()) raise(SIGKILL);
    close(witness[1]), close(hold[1]);
    _exit((int)read(hold[0], &(char){0}, 1));
  }
  cr_assert_eq(waitpid(program, NULL, 0), program);
  assert_all_go(witness);
  close(hold[0]), close(hold[1]);
}

Test(descendants, a_forked_child_that_closes_its_loop_leaves_the_parents_command_alone) {
  ac_task_t *command = ac_spawn(shell("sleep 0.3; echo done", 2, false));
  settle_down();
  pid_t child = fork();
  if (!child) {
    uv_loop_fork(&uv);
    begin_closing();
    drain();
    _exit(!loop_closed);
  }
  int status = -1;
  cr_assert(waitpid(child, &status, 0) == child && status == 0);
  assert_prints(command, "done\n");
}

Test(descendants, a_missing_program_is_named_whichever_descriptors_are_free) {
  int taken[16];
  const ac_process_options_t missing = {.args = (const char *[]){"/no/such/program", NULL}};
  for (int i = 0; i < 16; i++) {
    cr_assert_eq(error_of(ac_run_process(loop, &missing, NULL)), UV_ENOENT);
    taken[i] = dup(2);
  }
  for (int i = 0; i < 16; i++) close(taken[i]);
}

Test(descendants, a_child_has_a_pid_and_takes_a_signal_until_it_has_exited) {
  ac_process_t *child = NULL;
  cr_assert_eq(
      ac_process_spawn(loop, &(ac_process_options_t){.args = (const char *[]){"sleep", "60", NULL}},
                       &child),
      0);
  cr_assert(ac_process_pid(child) != getpid() && kill(ac_process_pid(child), 0) == 0);
  cr_assert_eq(ac_process_kill(child, SIGUSR2), 0);
  cr_assert_eq(number_of(ac_process_wait(child)), -SIGUSR2);
  cr_assert_eq(ac_process_kill(child, SIGUSR2), UV_ESRCH);
  ac_io_unref(child);
}
