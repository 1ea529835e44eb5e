#include <signal.h>
#include <unistd.h>
#include <tutorial.inc>

#include "support/sockets.h"

REAL_TIME_SUITE(tutorial);

Test(tutorial, the_server_outlives_bad_clients_and_loses_no_reply_at_a_signal) {
  enum { LINES = 10000 };
  static char lines[2 * LINES + 1];
  ac_listener_t *listener = listen_on_loopback();
  int port = ac_io_port(listener);
  ac_task_t *server = ac_spawn(serve_until_signal(listener));
  int clients[3];
  for (int i = 0; i < 3; i++) {
    clients[i] = connect_to_port(port);
    send_text(clients[i], "hi\nha");
    assert_gets(clients[i], "hi\n");
  }
  reset_socket(clients[0]);
  while (!report_count) number_of(ac_sleep_ms(loop, 1));
  expect_report(AC_REPORT_ERROR, "ECONNRESET");
  raise(SIGTERM);
  number_of(ac_sleep_ms(loop, 5));
  send_text(clients[1], "lf\n");
  assert_gets(clients[1], "half\n");
  assert_gets(clients[1], "");
  for (int i = 0; i < 2 * LINES; i++) lines[i] = "x\n"[i % 2];
  send_text(clients[2], lines);
  number_of(server);
  cr_assert_eq(recv(clients[2], lines, 2, MSG_WAITALL), 2);
  cr_assert_eq(recv(clients[2], lines, sizeof lines, MSG_WAITALL), 2 * LINES);
  close(clients[1]), close(clients[2]);
}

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
