#include <production.inc>

#include "support/parts.h"

SUITE(production);

static STEP(note_request) {
  note((void *)current_request_id(on));
  return NULL;
}

Test(production, a_request_id_reaches_steps_and_reports_and_no_further) {
  ac_task_t *work = ac_then(ac_call(loop, note_request, NULL), task_step, fail_after(1, UV_EPIPE));
  ac_detach(with_request_id(work, "r7"), NULL, NULL);
  number_of(ac_then(ac_sleep_ms(loop, 2), note_request, NULL));
  assert_trace("r7@0 none@2");
  expect_report(AC_REPORT_ERROR, "r7: ");
}

Test(production, hits_are_counted_through_a_portal) {
  int64_t hits = 4;
  ac_portal_t *portal = NULL;
  cr_assert_eq(ac_portal_new(loop, &portal), 0);
  cr_assert_eq(number_of(record_hit(loop, portal, &hits)), 5);
  ac_portal_release(portal);
}

Test(production, the_metrics_page_counts_a_timeout) {
  char page[256] = "";
  FILE *file = fmemopen(page, sizeof page, "w");
  assert_ends(ac_wait_for_ms(forever(), 1), AC_TIMEOUT, 1);
  write_metrics(loop, file);
  fclose(file);
  cr_assert_str_eq(page,
                   "tasks_live 0\ndeadlines_fired_total 1\nloop_late_microseconds 0\n"
                   "io_objects_open 0\n");
}
