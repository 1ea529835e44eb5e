#include <string.h>
#include <unistd.h>
#include <tutorial.inc>

#include "support/sockets.h"

REAL_TIME_SUITE(tutorial);

static int uploading, most_at_once, uploaded;

static STEP(begin_upload) {
  if (++uploading > most_at_once) most_at_once = uploading;
  return ac_sleep_ms(on, 1);
}

static STEP(end_upload) {
  uploading--, uploaded++;
  return NULL;
}

static ac_task_t *upload(ac_loop_t *on, size_t number) {
  (void)number;
  return ac_then(ac_call(on, begin_upload, NULL), end_upload, NULL);
}

Test(tutorial, a_group_runs_all_and_permits_bound_them) {
  batch_t batch = {upload, 7, ac_semaphore_new(loop, 2)};
  number_of(upload_all(loop, &batch));
  cr_assert(uploaded == 7 && most_at_once == 2);
  ac_semaphore_unref(batch.radio);
}

Test(tutorial, half_a_frame_outlasts_its_timeout_and_a_cancelled_worker_closes_its_stream) {
  static char frame[1024];
  int peer = -1;
  reopen_loop((ac_loop_options_t){.virtual_time = true});
  ac_stream_t *camera = paired_stream(&peer);
  send_text(peer, "half");
  assert_ends(grab_frame(camera, frame), AC_TIMEOUT, 2000);
  cr_assert_eq(number_of(ac_read(camera, frame, sizeof frame)), 4);
  assert_ends(ac_wait_for_ms(worker(loop, camera), 5), AC_TIMEOUT, 2005);
  assert_gets(peer, "");
  close(peer);
}

static ac_task_t *answer_once(const ac_client_t *client) {
  return ac_after(ac_fill(client->stream, 4), ac_put(client->stream, "+ok\n", 4));
}

static STEP(check_frame) {
  cr_assert_eq(memcmp(result->ptr, "+ok\n+ok\n+ok\n", 12), 0);
  return NULL;
}

static ac_task_t *collect_from_a_server_that_hangs_up(ac_loop_t *on, void *data) {
  ac_listener_t *listener = NULL;
  cr_assert_eq(ac_tcp_listen(on, "localhost", 0, &listener), 0);
  ac_task_t *frame = collect_frame(on, ac_io_port(listener), 3);
  return AC_RACE(on, ac_serve(listener, answer_once, data, NULL),
                 ac_then(frame, check_frame, NULL));
}

Test(tutorial, the_collector_reconnects_and_is_clean_at_any_cancel) {
  ac_sweep_result_t found = ac_sweep(collect_from_a_server_that_hangs_up, NULL, NULL);
  cr_assert(found.passed && found.waits > 9 && strstr(found.message, "ended: ok"), "%s",
            found.message);
}
