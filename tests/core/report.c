#include <string.h>
#include <unistd.h>

#include "support/parts.h"

SUITE(report);

Test(report, an_error_that_nobody_was_given_is_reported_with_its_name) {
  ac_detach(ac_named(noted(ac_then(fail_after(1, UV_EPIPE), ok_step, NULL), "x"), "uplink"), NULL,
            NULL);
  drain();
  expect_report(AC_REPORT_ERROR, "uplink: returned: nobody handled: EPIPE (broken pipe)");
}

Test(report, an_error_is_reported_when_the_last_handle_goes) {
  ac_task_t *task = ac_spawn(fail_after(1, 3));
  drain();
  cr_assert_eq(report_count, 0);
  ac_unref(task);
  expect_report(AC_REPORT_ERROR, "error 3");
}

Test(report, an_error_that_was_seen_is_not_and_nor_is_a_timeout) {
  ac_result_t kept = {0};
  ac_detach(ac_catch(fail_after(1, 1), note_step, "catch"), NULL, NULL);
  ac_detach(ac_finally(fail_after(1, 2), note_step, "finally"), NULL, NULL);
  ac_detach(ac_then(AC_GATHER(loop, AC_RETURN_EXCEPTIONS, fail_after(1, 3)), note_step, "slot"),
            NULL, NULL);
  ac_detach(fail_after(1, 4), keep_result, &kept);
  ac_detach(ac_wait_for_ms(forever(), 1), NULL, NULL);
  drain();
  cr_assert(report_count == 0 && kept.error == 4 && kept.drop == NULL);
}

Test(report, errors_in_nested_slots_reach_the_program_plain) {
  ac_task_t *inner = AC_GATHER(loop, AC_RETURN_EXCEPTIONS, fail_after(1, 3));
  ac_result_t all = ac_run(AC_GATHER(loop, 0, ac_yield(loop), inner));
  const ac_outcomes_t *slots = ((ac_outcomes_t *)all.ptr)->at[1].ptr;
  cr_assert(slots->at[0].error == 3 && slots->at[0].drop == NULL && slots->at[0].num == 0);
  ac_result_clear(&all);
}

Test(report, the_default_hook_writes_ten_lines_a_second_and_counts_the_rest) {
  ac_loop_t *plain = NULL;
  cr_assert_eq(ac_loop_new(&uv, NULL, &plain), 0);
  FILE *captured = tmpfile();
  int saved = dup(STDERR_FILENO);
  dup2(fileno(captured), STDERR_FILENO);
  for (int i = 0; i < 100; i++) {
    ac_detach(ac_named(ac_ready(plain, ac_error(UV_EIO)), "flood"), NULL, NULL);
  }
  drain();
  ac_loop_close(plain, NULL, NULL);
  drain();
  dup2(saved, STDERR_FILENO);
  close(saved);

  rewind(captured);
  long shown = 0;
  long counted = 0;
  for (char line[256]; fgets(line, sizeof line, captured);) {
    shown += strcmp(line, "asynccancel: flood: returned: nobody handled: EIO (i/o error)\n") == 0;
    counted += strtol(line + strlen("asynccancel:"), NULL, 10);
  }
  fclose(captured);
  cr_assert(shown >= 10 && shown <= 20, "%ld lines", shown); /* a second may begin among them */
  cr_assert_eq(shown + counted, 100);
}

Test(report, a_result_reads_as_text) {
  char text[AC_TEXT_SIZE];
  const ac_result_t results[] = {
      ac_ok(1), ac_cancelled(), {.status = AC_TIMEOUT}, ac_error(7), ac_error(UV_EOF)};
  const char *expected[] = {"ok", "cancelled", "timed out", "error 7", "EOF (end of file)"};
  for (int i = 0; i < 5; i++) {
    cr_assert_str_eq(ac_result_text(&results[i], text, sizeof text), expected[i]);
  }
  cr_assert_str_eq(ac_result_text(&results[1], text, 4), "can");
}

static STEP(block_the_loop) {
  uv_sleep(110);
  return NULL;
}

static void cancel_task(void *task) {
  ac_cancel(task);
}

Test(report, debug_mode_tells_of_likely_bugs) {
  putenv("ASYNCCANCEL_DEBUG=1");
  reopen_loop((ac_loop_options_t){.virtual_time = true});
  number_of(cancelled_at(1, ac_named(stubborn(forever(), 1), "mule")));
  expect_report(AC_REPORT_ABSORBED, "mule: catch_cancel: it swallowed a cancel");
  ac_unref(ac_named(forever(), "forgotten"));
  expect_report(AC_REPORT_NEVER_STARTED, "forgotten");
  number_of(ac_named(ac_then(ac_yield(loop), block_the_loop, NULL), "hog"));
  expect_report(AC_REPORT_SLOW, "hog: yield");
  number_of(ac_named(cleaned_in(ac_yield(loop), 1000), "dawdler"));
  expect_report(AC_REPORT_SLOW, "dawdler: finally: its cleanup took");

  uv_thread_t thread;
  ac_task_t *task = ac_spawn(forever());
  uv_thread_create(&thread, cancel_task, task);
  uv_thread_join(&thread);
  expect_report(AC_REPORT_MISUSE, "ac_cancel: it was called from a thread");
  ac_unref(task);
}
