#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/sockets.h"

REAL_TIME_SUITE(process);

/* Runs a script that writes a line when it is ready. */
static ac_process_t *start(const char *script, ac_process_options_t options) {
  char line[16];
  ac_process_t *process = NULL;
  const char *args[] = {"sh", "-c", script, NULL};
  options.args = args;
  options.pipe[0] = options.pipe[1] = true;
  cr_assert_eq(ac_process_spawn(loop, &options, &process), 0);
  number_of(ac_read_until(ac_process_pipe(process, 1), line, sizeof line, "\n", 1));
  return process;
}

static void assert_all_reaped(void) {
  cr_assert(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

static const char obedient[] = "echo; exec sleep 100";
static const char deaf[] = "trap '' TERM; echo; exec sleep 100";

Test(process, its_pipes_are_streams_and_its_status_is_the_value) {
  char got[16];
  const char *env[] = {"WORD=a b;$c", NULL};
  ac_process_t *process = start("echo; read line; printf %s \"$line$WORD$PWD\"; exit 3",
                                (ac_process_options_t){.env = env, .cwd = "/"});
  number_of(ac_write(ac_process_pipe(process, 0), "in:\n", 4));
  cr_assert_eq(number_of(ac_process_wait(process)), 3);
  cr_assert(number_of(ac_read_exactly(ac_process_pipe(process, 1), got, 10)) == 10 &&
            !memcmp(got, "in:a b;$c/", 10));
  cr_assert(!ac_process_pipe(process, 2) && !ac_process_pipe(process, 3));
  ac_io_unref(process);
}

static int64_t status_after_timeout(ac_process_t *process) {
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_process_wait(process), 1)).status, AC_TIMEOUT);
  assert_all_reaped();
  return number_of(ac_defer(ac_process_wait(process), ac_io_unref, process));
}

Test(process, a_cancel_sends_sigterm_and_after_the_grace_period_sigkill) {
  cr_assert_eq(status_after_timeout(start(obedient, (ac_process_options_t){0})), -SIGTERM);
  int64_t began = elapsed_ms();
  cr_assert_eq(status_after_timeout(start(deaf, (ac_process_options_t){.grace_ms = 50})), -SIGKILL);
  cr_assert_geq(elapsed_ms() - began, 49);
}

Test(process, an_abort_cuts_the_grace_period_short) {
  ac_process_t *process = start(deaf, (ac_process_options_t){.grace_ms = 1000000});
  cr_assert_eq(ac_run(aborted_at(5, cancelled_at(1, ac_process_wait(process)))).status,
               AC_CANCELLED);
  assert_all_reaped();
  ac_io_unref(process);
}

Test(process, one_that_is_released_or_left_to_the_closing_loop_is_stopped_and_reaped) {
  ac_io_unref(start(deaf, (ac_process_options_t){.grace_ms = 10}));
  drain();
  assert_all_reaped();
  ac_process_t *held = start(obedient, (ac_process_options_t){0});
  begin_closing();
  drain();
  assert_all_reaped();
  ac_io_unref(held);
}

Test(process, with_its_own_group_its_descendants_stop_too) {
  char got[1];
  ac_process_t *process = start("(trap '' TERM; echo; exec sleep 100) & wait",
                                (ac_process_options_t){.own_group = true, .grace_ms = 50});
  ac_stream_t *output = ac_io_ref(ac_process_pipe(process, 1));
  number_of(ac_io_close(process));
  cr_assert_eq(number_of(ac_read(output, got, 1)), 0); /* the last writer has gone */
  ac_io_unref(output);
}

Test(process, its_descendants_get_the_whole_grace_period) {
  char got[8];
  const char *script =
      "(trap 'sleep 0.1; echo done; exit' TERM; echo; while :; do sleep 0.01; done) 2>&-; true";
  ac_process_t *process =
      start(script, (ac_process_options_t){.own_group = true, .grace_ms = 3000});
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_process_wait(process), 0)).status, AC_TIMEOUT);
  cr_assert_eq(number_of(ac_read_exactly(ac_process_pipe(process, 1), got, 5)), 5);
  ac_io_unref(process);
}

Test(process, a_spawn_that_fails_leaves_nothing_behind) {
  ac_process_t *process = NULL;
  const char *args[] = {"/no/such/program", NULL};
  ac_process_options_t options = {.args = args, .pipe = {true, true, true}};
  cr_assert_eq(ac_process_spawn(loop, &options, &process), UV_ENOENT);
  drain();
  exhaust_descriptors();
  int error = ac_process_spawn(loop, &options, &process);
  restore_descriptors();
  cr_assert(error == UV_EMFILE && !process);
  cr_assert_eq(ac_process_spawn(loop, &(ac_process_options_t){0}, &process), UV_EINVAL);
}

static void close_process_handle(uv_handle_t *handle, void *data) {
  (void)data;
  if (handle->type == UV_PROCESS) uv_close(handle, NULL);
}

Test(process, one_whose_handle_the_program_closed_is_killed_and_does_not_hang) {
  ac_process_t *process = start(deaf, (ac_process_options_t){0});
  uv_walk(&uv, close_process_handle, NULL);
  for (int i = 0; i < 2; i++) cr_assert_eq(error_of(ac_process_wait(process)), UV_EBADF);
  int status = 0;
  cr_assert(wait(&status) > 0 && WTERMSIG(status) == SIGKILL);
  ac_io_unref(process);
}

REAL_TIME_SUITE(signal);

Test(signal, those_that_come_while_nothing_waits_are_counted) {
  ac_signal_t *catcher = NULL;
  cr_assert_eq(ac_signal_open(loop, SIGKILL, &catcher), UV_EINVAL);
  cr_assert_eq(ac_signal_open(loop, SIGUSR1, &catcher), 0);
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_signal_wait(catcher), 1)).status, AC_TIMEOUT);
  cr_assert_not(uv_loop_alive(&uv));
  raise(SIGUSR1);
  raise(SIGUSR1);
  for (int i = 0; i < 2; i++) cr_assert_eq(number_of(ac_signal_wait(catcher)), SIGUSR1);
  ac_task_t *waiting = ac_spawn(ac_signal_wait(catcher));
  number_of(ac_io_close(catcher));
  cr_assert_eq(error_of(waiting), UV_EBADF);
}

SUITE(poll);

Test(poll, a_reader_and_a_writer_share_a_descriptor) {
  int ends[2];
  ac_poll_t *poll = NULL;
  cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  cr_assert_eq(ac_poll_open(loop, -1, &poll), UV_EBADF);
  cr_assert_eq(ac_poll_open(loop, ends[0], &poll), 0);
  cr_assert_eq(error_of(ac_poll_wait(poll, 0)), UV_EINVAL);
  assert_ends(ac_wait_for_ms(ac_poll_wait(poll, UV_READABLE), 5), AC_TIMEOUT, 5);
  cr_assert_not(uv_loop_alive(&uv));

  ac_task_t *reader = ac_spawn(ac_poll_wait(poll, UV_READABLE));
  cr_assert_eq(number_of(ac_poll_wait(poll, UV_READABLE | UV_WRITABLE)), UV_WRITABLE);
  cr_assert_not(ac_ended(reader));
  send_text(ends[1], "x");
  cr_assert_eq(number_of(reader), UV_READABLE);
  number_of(ac_io_close(poll));
  close(ends[0]);
  close(ends[1]);
}

Test(poll, an_error_on_the_descriptor_makes_it_ready_for_its_owner_to_read_the_cause) {
  int ends[2];
  ac_poll_t *poll = NULL;
  cr_assert(pipe(ends) == 0 && ac_poll_open(loop, ends[1], &poll) == 0);
  close(ends[0]);
  for (int i = 0; i < 2; i++) cr_assert_eq(number_of(ac_poll_wait(poll, UV_WRITABLE)), UV_WRITABLE);
  number_of(ac_io_close(poll));
  close(ends[1]);
}

Test(poll, once_stopped_its_descriptors_number_may_be_used_again) {
  for (int i = 0; i < 2; i++) {
    int ends[2];
    ac_poll_t *poll = NULL;
    cr_assert(pipe(ends) == 0 && ac_poll_open(loop, ends[0], &poll) == 0);
    ac_detach(ac_catch(ac_poll_wait(poll, UV_READABLE), note_step, "stopped"), NULL, NULL);
    settle_down();
    ac_io_stop(poll);
    ac_io_unref(poll);
    close(ends[0]);
    close(ends[1]);
  }
  drain();
  assert_trace("stopped@0 stopped@0");
}

Test(process, a_suspended_child_gets_to_handle_its_stop) {
  ac_process_t *process = start("trap 'echo bye; exit' TERM; echo; while :; do sleep 0.01; done",
                                (ac_process_options_t){.grace_ms = 100000});
  char got[4];
  int pid = ((uv_process_t *)ac_io_handle(process))->pid;
  siginfo_t info;
  kill(pid, SIGSTOP);
  cr_assert_eq(waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOWAIT), 0);
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_process_wait(process), 1)).status, AC_TIMEOUT);
  cr_assert_eq(number_of(ac_read_exactly(ac_process_pipe(process, 1), got, 4)), 4);
  ac_io_unref(process);
}

Test(process, closing_stops_a_group_whose_leader_has_gone) {
  char got[1];
  ac_process_t *process = start("sleep 100 & echo", (ac_process_options_t){.own_group = true});
  ac_stream_t *output = ac_io_ref(ac_process_pipe(process, 1));
  cr_assert_eq(number_of(ac_process_wait(process)), 0);
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_read(output, got, 1), 5)).status, AC_TIMEOUT);
  ac_io_unref(process);
  cr_assert_eq(number_of(ac_read(output, got, 1)), 0); /* only the sleep held it open */
  ac_io_unref(output);
}

Test(process, a_child_that_the_program_has_reaped_is_an_error_and_no_hang) {
  const char *args[] = {"true", NULL};
  ac_process_t *process = NULL;
  cr_assert_eq(ac_process_spawn(loop, &(ac_process_options_t){.args = args}, &process), 0);
  cr_assert_gt(waitpid(-1, NULL, 0), 0);
  cr_assert_eq(error_of(ac_process_wait(process)), UV_ESRCH);
  ac_io_unref(process);
}

Test(process, ending_its_input_works_and_releasing_the_borrowed_pipe_is_caught) {
  for (int is_mistaken = 0; is_mistaken < 2; is_mistaken++) {
    ac_process_t *process = start("echo; cat", (ac_process_options_t){0});
    ac_stream_t *input = ac_process_pipe(process, 0);
    number_of(is_mistaken ? ac_io_close(input) : ac_write_end(input));
    cr_assert_eq(number_of(ac_process_wait(process)), 0);
    ac_io_unref(process);
    drain();
    if (is_mistaken) expect_report(AC_REPORT_MISUSE, "ac_write_end");
  }
}
