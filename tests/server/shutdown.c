#include <signal.h>
#include <unistd.h>

#include "support/sockets.h"

SUITE(shutdown);

static void cancel_token(void *token) {
  ac_token_cancel(token);
  ac_token_unref(token);
}

static ac_token_t *draining_at(int64_t ms) {
  ac_token_t *token = ac_token_new(loop, NULL);
  at_ms(ms, cancel_token, token);
  return token;
}

Test(shutdown, a_task_that_ends_by_itself_gives_the_outcome) {
  cr_assert_eq(number_of(ac_with_shutdown(ok_after(5, 7), NULL,
                                          &(ac_shutdown_options_t){.on_signals = true})),
               7);
  cr_assert_eq(error_of(ac_with_shutdown(noted(forever(), "cleaned"), NULL, NULL)), UV_EINVAL);
  assert_trace("cleaned@5");
}

Test(shutdown, idle_work_leaves_at_once_and_a_silent_client_after_the_grace_period) {
  int peer = -1;
  char got[1];
  ac_token_t *draining = draining_at(10);
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *silent = noted(ac_defer(ac_read(stream, got, 1), ac_io_unref, stream), "silent");
  ac_task_t *server =
      AC_GATHER(loop, AC_RETURN_EXCEPTIONS, noted(ac_with_token(forever(), draining), "idle"),
                noted(ac_sleep_ms(loop, 50), "busy"), silent);
  assert_ends(ac_with_shutdown(server, draining, &(ac_shutdown_options_t){.drain_ms = 100}),
              AC_CANCELLED, 110);
  assert_trace("idle@10 busy@50 silent@110");
  cr_assert_eq(read(peer, got, 1), 0);
  close(peer);
}

Test(shutdown, a_cleanup_that_never_ends_is_named_and_aborted) {
  ac_task_t *quick = ac_named(noted(cleaned_in(forever(), 20), "quick"), "quick");
  ac_task_t *stuck = ac_named(noted(cleaned_in(forever(), AC_FOREVER), "stuck"), "stuck");
  ac_shutdown_options_t options = {.cleanup_ms = 100};
  assert_ends(ac_with_shutdown(AC_GATHER(loop, 0, quick, stuck), draining_at(0), &options),
              AC_CANCELLED, 100);
  assert_trace("quick@20 stuck@100");
  expect_report(AC_REPORT_STUCK,
                "gather [cancelled: token]\n    stuck [cancelled: token] > defer > finally "
                "[cleaning up] > sleep [for 100 ms]");
}

Test(shutdown, the_report_of_very_many_stuck_tasks_is_cut_short) {
  ac_group_t *group = ac_group_new(loop, AC_NO_LIMIT, 0);
  for (int i = 0; i < 1000; i++) ac_group_add(group, ac_shield(forever()));
  assert_ends(ac_with_shutdown(ac_group_join(group, NULL), draining_at(0), NULL), AC_CANCELLED,
              5000);
  expect_report(AC_REPORT_STUCK, "shield");
}

static void send_signal(void *number) {
  raise((int)(intptr_t)number);
}

static STEP(note_reason) {
  note(ac_cancel_reason(ac_current(on)) == AC_REASON_SIGNAL ? "signal" : "other");
  return forever();
}

Test(shutdown, each_signal_skips_to_the_next_stage_but_one_that_comes_twice_is_one) {
  ac_token_t *draining = ac_token_new(loop, NULL);
  ac_task_t *server = AC_GATHER(loop, 0, noted(ac_token_wait(draining), "draining"),
                                ac_finally(forever(), note_reason, NULL));
  ac_shutdown_options_t options = {.drain_ms = 1000, .cleanup_ms = AC_FOREVER, .on_signals = true};
  at_ms(10, send_signal, NUMBER(SIGTERM));
  at_ms(59, send_signal, NUMBER(SIGTERM));
  at_ms(60, send_signal, NUMBER(SIGINT));
  at_ms(61, send_signal, NUMBER(SIGINT));
  at_ms(110, send_signal, NUMBER(SIGINT));
  assert_ends(ac_with_shutdown(server, draining, &options), AC_CANCELLED, 110);
  assert_trace("draining@10 signal@60");
  expect_report(AC_REPORT_STUCK, "cleaning up");
  ac_token_unref(draining);
}

Test(shutdown, a_cancel_from_outside_is_followed_by_the_later_stages) {
  ac_task_t *stuck = cleaned_in(forever(), AC_FOREVER);
  at_ms(20, send_signal, NUMBER(SIGTERM));
  assert_ends(
      cancelled_at(10, ac_with_shutdown(stuck, NULL, &(ac_shutdown_options_t){.on_signals = true})),
      AC_CANCELLED, 20);
  expect_report(AC_REPORT_STUCK, "cleaning up");
}
