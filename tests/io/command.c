#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/sockets.h"

REAL_TIME_SUITE(command);

static ac_task_t *shell(const char *script, ac_process_options_t command,
                        ac_run_options_t options) {
  const char *args[] = {"sh", "-c", script, NULL};
  command.args = args;
  return ac_run_process(loop, &command, &options);
}

static ac_task_t *plain_shell(const char *script) {
  return shell(script, (ac_process_options_t){0}, (ac_run_options_t){0});
}

static void assert_prints(ac_task_t *task, int error, const char *output, const char *errors) {
  ac_result_t result = ac_run(task);
  const ac_output_t *printed = result.ptr;
  cr_assert_eq(result.error, error);
  cr_assert_str_eq(printed->output.data, output);
  cr_assert_str_eq(printed->errors.data, errors);
  ac_result_clear(&result);
  cr_assert(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

Test(command, more_than_a_pipe_holds_goes_in_and_comes_out_of_both) {
  static char input[1 << 20];
  for (size_t i = 0; i < sizeof input; i++) input[i] = (char)(i % 251);
  ac_result_t result =
      ac_run(shell("tee /dev/stderr; exit 4", (ac_process_options_t){0},
                   (ac_run_options_t){.input = input, .input_size = sizeof input}));
  ac_output_t *printed = ac_take(&result);
  cr_assert(result.status == AC_OK && printed->status == 4);
  cr_assert(printed->output.size == sizeof input && printed->errors.size == sizeof input);
  cr_assert(!memcmp(printed->output.data, input, sizeof input) &&
            !memcmp(printed->errors.data, input, sizeof input));
  ac_output_free(printed);
  assert_prints(shell("echo deaf", (ac_process_options_t){0},
                      (ac_run_options_t){.input = input, .input_size = sizeof input}),
                0, "deaf\n", "");
}

Test(command, its_input_is_a_real_pipe_and_with_none_it_reads_the_end) {
  assert_prints(shell("cat /dev/stdin", (ac_process_options_t){0},
                      (ac_run_options_t){.input = "in", .input_size = 2}),
                0, "in", "");
  assert_prints(plain_shell("cat; echo end"), 0, "end\n", "");
}

Test(command, the_limit_is_exact_and_one_that_passes_it_is_stopped) {
  ac_run_options_t four = {.limit = 4};
  assert_prints(shell("printf abcd", (ac_process_options_t){0}, four), 0, "abcd", "");
  assert_prints(shell("printf abcde; exec sleep 100", (ac_process_options_t){0}, four), UV_EMSGSIZE,
                "abcd", "");
}

Test(command, after_a_stop_what_it_printed_is_still_there) {
  ac_signal_t *has_printed = NULL;
  cr_assert_eq(ac_signal_open(loop, SIGUSR1, &has_printed), 0);
  ac_task_t *command =
      ac_spawn(plain_shell("echo out; echo err >&2; kill -USR1 $PPID; exec sleep 100"));
  number_of(ac_signal_wait(has_printed));
  ac_io_unref(has_printed);
  assert_prints(ac_wait_for_ms(command, 1), UV_ETIMEDOUT, "out\n", "err\n");
}

Test(command, descriptors_go_to_nothing_to_a_file_or_to_each_other) {
  const char *script = "echo out; echo err >&2";
  ac_run_options_t usual = {0};
  assert_prints(shell(script, (ac_process_options_t){.stdio[2] = {AC_STDIO_SAME_AS, 1}}, usual), 0,
                "out\nerr\n", "");
  assert_prints(shell(script, (ac_process_options_t){.stdio[1].kind = AC_STDIO_NOWHERE}, usual), 0,
                "", "err\n");
  char got[8];
  FILE *file = tmpfile();
  ac_process_options_t to_file = {.stdio[1] = {AC_STDIO_FILE, fileno(file)}};
  assert_prints(shell(script, to_file, usual), 0, "", "err\n");
  cr_assert(pread(fileno(file), got, sizeof got, 0) == 4 && !memcmp(got, "out\n", 4));
  fclose(file);
}

Test(command, a_program_is_found_although_its_environment_has_no_path) {
  const char *env[] = {"WORD=found", NULL};
  assert_prints(shell("echo $WORD", (ac_process_options_t){.env = env}, (ac_run_options_t){0}), 0,
                "found\n", "");
  const char *args[] = {"no-such-program", NULL};
  cr_assert_eq(error_of(ac_run_process(loop, &(ac_process_options_t){.args = args}, NULL)),
               UV_ENOENT);
}

Test(command, a_timeout_stops_its_descendants_and_does_not_wait_for_their_zombies) {
  cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0); /* so that nobody reaps them for us */
  for (int shares_group = 0; shares_group < 2; shares_group++) {
    int started[2];
    char line[32] = "";
    cr_assert_eq(pipe(started), 0);
    ac_process_options_t command = {.grace_ms = 600000, .stdio[1] = {AC_STDIO_FILE, started[1]}};
    ac_task_t *run = ac_spawn(shell("sh -c 'echo $$; exec sleep 100' & wait", command,
                                    (ac_run_options_t){.shares_group = shares_group}));
    settle_down();
    cr_assert_gt(read(started[0], line, sizeof line - 1), 0);
    ac_result_t outcome = ac_run(ac_wait_for_ms(run, 0));
    cr_assert_eq(outcome.status, AC_TIMEOUT);
    ac_result_clear(&outcome);
    int sleeper = (int)strtol(line, NULL, 10);
    int status = 0;
    kill(sleeper, SIGKILL);
    cr_assert(waitpid(sleeper, &status, 0) == sleeper &&
              WTERMSIG(status) == (shares_group ? SIGKILL : SIGTERM));
    close(started[0]), close(started[1]);
  }
}
