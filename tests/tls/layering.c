/* TLS hides nothing of what happens on the wire, and loses nothing that it confirmed. */
#include <string.h>

#include "support/certificates.h"
#include "support/links.h"

TLS_SUITE(tls_layering);

static char got[1 << 22];
static ac_stream_t *ends[2]; /* the client's and the server's */
static ac_stream_t *taps[2]; /* what each sends comes out of its tap, and the test passes it on */

static void open_tapped_link(void) {
  ac_stream_t *sides[2][2];
  for (int i = 0; i < 2; i++) link_streams(IN_MEMORY, sides[i]);
  for (int i = 0; i < 2; i++) taps[i] = sides[i][1];
  ac_task_t *relay = ac_spawn(ac_wait_for_idle_ms(ac_relay(taps[0], taps[1]), 5));
  ac_result_t both =
      ac_run(AC_GATHER(loop, 0, ac_tls_connect(sides[0][0], "localhost", client_context()),
                       ac_tls_accept(sides[1][0], server_context())));
  for (int i = 0; i < 2; i++) ends[i] = ac_take(&((ac_outcomes_t *)both.ptr)->at[i]);
  ac_result_clear(&both);
  ac_run(relay);
  for (int i = 0; i < 2; i++) ac_io_unref(sides[i][0]);
}

static void release_all(void) {
  release_both(ends);
  release_both(taps);
}

Test(tls_layering, a_close_notify_is_a_hang_up_even_behind_unread_bytes) {
  open_tapped_link();
  ac_task_t *hung_up = ac_spawn(ac_hung_up(ends[1]));
  number_of(ac_after(ac_put(ends[0], "last", 4), ac_write_end(ends[0])));
  number_of(ac_copy(taps[0], taps[1], AC_TO_END));
  number_of(hung_up);
  cr_assert_eq(number_of(ac_read(ends[1], got, 9)), 4);
  release_all();
}

Test(tls_layering, part_of_a_record_is_progress_and_a_request_that_has_begun) {
  open_tapped_link();
  ac_token_t *draining = ac_token_new(loop, NULL);
  ac_token_cancel(draining);
  cr_assert_eq(ac_run(ac_next_request(ends[1], draining)).status, AC_CANCELLED);
  number_of(ac_write(ends[0], "request", 7));
  int64_t size = number_of(ac_readable(taps[0]));
  number_of(ac_copy(taps[0], taps[1], 1));
  ac_task_t *next = ac_spawn(ac_wait_for_idle_ms(ac_next_request(ends[1], draining), 10));
  for (int i = 1; i < size; i++) {
    number_of(ac_after(ac_sleep_ms(loop, 9), ac_copy(taps[0], taps[1], 1)));
  }
  cr_assert_eq(number_of(next), 7);
  ac_token_unref(draining);
  release_all();
}

Test(tls_layering, a_record_that_comes_a_byte_at_a_time_survives_a_timeout_at_each) {
  open_tapped_link();
  number_of(ac_write(ends[0], "a whole record", 14));
  for (int64_t left = number_of(ac_readable(taps[0])); left; left--) {
    cr_assert_eq(ac_run(ac_wait_for_ms(ac_read(ends[1], got, 99), 1)).status, AC_TIMEOUT);
    number_of(ac_copy(taps[0], taps[1], 1));
  }
  cr_assert(number_of(ac_read(ends[1], got, 99)) == 14 && !memcmp(got, "a whole record", 14));
  release_all();
}

Test(tls_layering, records_with_no_data_get_only_a_little_of_each_loop_iteration) {
  open_tapped_link();
  for (int i = 0; i < 2400; i++) {
    cr_assert(SSL_key_update(ac_tls_ssl(ends[0]), SSL_KEY_UPDATE_NOT_REQUESTED));
    cr_assert_eq(SSL_do_handshake(ac_tls_ssl(ends[0])), 1);
  }
  number_of(ac_write(ends[0], "x", 1));
  int64_t size = number_of(ac_read(taps[0], got, sizeof got));
  number_of(ac_write(taps[1], got, size));
  ac_task_t *read = ac_spawn(ac_read(ends[1], got, 9));
  uv_run(&uv, UV_RUN_NOWAIT);
  cr_assert(size > 60000 && !ac_ended(read));
  cr_assert_eq(number_of(read), 1);
  release_all();
}

Test(tls_layering, what_writes_confirmed_outlasts_the_limit_of_lingering) {
  link_streams(OVER_TLS, ends);
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = 20});
  size_t confirmed = 0;
  ac_result_t last;
  while ((last = ac_run(ac_wait_for_ms(ac_write(ends[0], got, 4096), 1))).status == AC_OK) {
    confirmed += 4096;
  }
  cr_assert(last.status == AC_TIMEOUT && last.num == 4096);
  number_of(ac_io_close(ends[0]));
  drain();
  for (ac_result_t part; confirmed; confirmed -= 4096) {
    part = ac_run(ac_read_exactly(ends[1], got, 4096));
    cr_assert_eq(part.status, AC_OK, "%zu bytes are missing", confirmed);
  }
  ac_io_unref(ends[1]);
}

Test(tls_layering, a_copy_that_is_cancelled_is_an_error_at_the_peer) {
  ac_stream_t *source[2];
  link_streams(IN_MEMORY, source);
  link_streams(OVER_TLS, ends);
  number_of(ac_put(source[0], "part", 4));
  cr_assert_eq(ac_run(cancelled_at(1, ac_copy(source[1], ends[0], AC_TO_END))).num, 4);
  ac_io_unref(ends[0]);
  number_of(ac_read_exactly(ends[1], got, 4));
  cr_assert_lt(error_of(ac_read(ends[1], got, 9)), 0);
  ac_io_unref(ends[1]);
  release_both(source);
}

Test(tls_layering, a_client_that_is_refused_and_had_put_nothing_reports_no_loss) {
  ac_stream_t *plain[2];
  SSL_CTX *strict = context_of((identity_t){.names = "DNS:localhost"});
  SSL_CTX_set_verify(strict, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
  link_streams(IN_MEMORY, plain);
  ac_task_t *client = ac_spawn(ac_tls_connect(plain[0], "localhost", client_context()));
  cr_assert_lt(error_of(ac_tls_accept(plain[1], strict)), 0);
  release_both(plain);
  ac_unref(client);
  drain();
  cr_assert_eq(report_count, 0);
}
