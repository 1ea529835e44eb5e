/* What holds for a stream whatever it stands on. */
#include <asynccancel/coroutine.h>
#include <string.h>

#include "support/links.h"

TLS_SUITE(every_transport);

enum { LARGE = 12 << 20 }; /* more than any link holds */

static char sent[LARGE], got[LARGE];
static ac_stream_t *ends[2];

static void on_every_link(void (*check)(link_t link)) {
  for (size_t i = 0; i < LARGE; i++) sent[i] = (char)(i * 31 % 251);
  for (link_t link = 0; link < LINKS; link++) {
    /* On Windows a write that waits is a request in flight, which stops virtual time. */
    reopen_loop((ac_loop_options_t){.virtual_time = !ON_WINDOWS || link == IN_MEMORY});
    link_streams(link, ends);
    check(link);
    release_both(ends);
  }
}

#define ON_EVERY_LINK(claim)              \
  static void check_##claim(link_t link); \
  Test(every_transport, claim) {          \
    on_every_link(check_##claim);         \
  }                                       \
  static void check_##claim(__attribute__((unused)) link_t link)

static bool can_end(link_t link) {
  return !ON_WINDOWS || link != OVER_LOCAL_SOCKET;
}

#define assert_reads(task, text)                                           \
  do {                                                                     \
    cr_assert_eq(number_of(task), (int64_t)strlen(text), "link %d", link); \
    cr_assert_eq(memcmp(got, text, strlen(text)), 0, "link %d", link);     \
  } while (0)

/* The kernel takes real time now and then, so nothing that it has to move gets a
 * virtual deadline. */
static void run_both(ac_task_t *first, ac_task_t *second) {
  ac_result_t both = ac_run(AC_GATHER(loop, 0, first, second));
  cr_assert_eq(both.status, AC_OK, "error %d", both.error);
  ac_result_clear(&both);
}

ON_EVERY_LINK(puts_and_writes_go_in_the_order_in_which_they_began) {
  if (!can_end(link)) {
    cr_assert_eq(error_of(ac_write_end(ends[0])), UV_ENOTSUP);
    return;
  }
  uv_buf_t parts[] = {uv_buf_init("d", 1), uv_buf_init(NULL, 0), uv_buf_init("e", 1)};
  ac_task_t *begins_late = ac_put(ends[0], "c", 1);
  cr_assert_eq(ac_try_put(ends[0], "a", 1), 0);
  ac_task_t *all =
      AC_GATHER(loop, 0, ac_write(ends[0], sent, LARGE), ac_put(ends[0], "b", 1), begins_late,
                ac_writev(ends[0], parts, 3), ac_flush(ends[0]), ac_write_end(ends[0]));
  ac_spawn(all);
  assert_reads(ac_read(ends[1], got, 1), "a");
  cr_assert(number_of(ac_read_exactly(ends[1], got, LARGE)) == LARGE && !memcmp(got, sent, LARGE));
  run_both(all, ac_hung_up(ends[1]));
  assert_reads(ac_read_until_or_end(ends[1], got, 4, "\n", 1), "bcde");
  assert_reads(ac_read(ends[1], got, 9), "");
  cr_assert_eq(ac_try_put(ends[0], "f", 1), UV_EPIPE);
}

ON_EVERY_LINK(a_put_needs_no_flush_and_a_read_that_times_out_loses_nothing) {
  number_of(ac_put(ends[0], "ha", 2));
  cr_assert_eq(number_of(ac_readable(ends[1])), 2);
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_read_until(ends[1], got, 9, "\n", 1), 5)).status,
               AC_TIMEOUT);
  number_of(ac_put(ends[0], "lf\n", 3));
  assert_reads(ac_read_until(ends[1], got, 9, "\n", 1), "half\n");
  cr_assert_not(uv_loop_alive(&uv));
}

ON_EVERY_LINK(a_read_that_does_not_wait_finds_bytes_and_the_end) {
  for (int round = 0; round < 3; round++) {
    number_of(round < 2 ? ac_write(ends[0], "x", 1) : ac_io_close(ac_io_ref(ends[0])));
    ssize_t size = 0;
    for (int tries = 0; (size = ac_try_read(ends[1], got, 9)) == UV_EAGAIN; tries++) {
      cr_assert_lt(tries, 5000, "link %d", link);
      uv_sleep(1);
      number_of(ac_yield(loop));
    }
    cr_assert_eq(size, round < 2);
  }
  cr_assert_eq(number_of(ac_readable(ends[1])), 0);
}

ON_EVERY_LINK(a_frame_that_is_too_long_can_be_skipped) {
  if (!can_end(link)) return;
  memset(got, 'x', 1 << 20);
  ac_task_t *write =
      ac_spawn(AC_GATHER(loop, 0, ac_write_copy(ends[0], got, 1 << 20),
                         ac_write(ends[0], "\r\nok\r\nend", 9), ac_write_end(ends[0])));
  cr_assert_eq(error_of(ac_read_until(ends[1], got, 99, "\r\n", 2)), UV_EMSGSIZE);
  cr_assert_eq(number_of(ac_skip_until(ends[1], "\r\n", 2)), (1 << 20) + 2);
  assert_reads(ac_read_until_or_end(ends[1], got, 99, "\r\n", 2), "ok\r\n");
  cr_assert_eq(number_of(ac_skip_until(ends[1], "\r\n", 2)), 3);
  ac_unref(write);
}

static size_t put_until_full(void) {
  size_t total = 0;
  int error = 0;
  while (!(error = ac_try_put(ends[0], sent + total, 1000))) total += 1000;
  cr_assert_eq(error, UV_EAGAIN);
  return total;
}

ON_EVERY_LINK(the_outbox_is_bounded_and_all_that_was_put_arrives_after_the_release) {
  size_t total = put_until_full();
  cr_assert_lt(total, LARGE);
  ac_io_unref(ends[0]);
  ends[0] = NULL;
  cr_assert(number_of(ac_read_exactly(ends[1], got, total)) == (int64_t)total &&
            !memcmp(got, sent, total));
}

ON_EVERY_LINK(a_partial_write_counts_exactly_and_drops_the_puts_behind_it) {
  ac_task_t *write = ac_spawn(ac_write(ends[0], sent, LARGE));
  number_of(ac_put(ends[0], "behind", 6));
  ac_cancel(write);
  ac_result_t torn = ac_run(write);
  cr_assert(torn.status == AC_CANCELLED && torn.num > 0 && torn.num < LARGE);
  expect_report(AC_REPORT_ERROR, "stopped halfway");
  cr_assert_eq(error_of(ac_put(ends[0], "x", 1)), UV_EPIPE);
  cr_assert(number_of(ac_read_exactly(ends[1], got, torn.num)) == torn.num &&
            !memcmp(got, sent, torn.num));
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_readable(ends[1]), 5)).status, AC_TIMEOUT);
}

ON_EVERY_LINK(a_put_to_a_peer_that_has_gone_gives_an_error_later) {
  number_of(ac_io_close(ends[1]));
  ends[1] = NULL;
  int error = 0;
  for (int tries = 0; !error; tries++) {
    cr_assert_lt(tries, 1000);
    error = ac_run(ac_then(ac_put(ends[0], "x", 1), sleep_step, NUMBER(1))).error;
  }
  cr_assert(error == UV_EPIPE || error == UV_ECONNRESET, "link %d: %d", link, error);
}

ON_EVERY_LINK(a_copy_takes_what_was_read_ahead_and_can_go_on_after_a_cancel) {
  ac_stream_t *sink[2];
  link_streams(link, sink);
  ac_task_t *write = ac_spawn(ac_write(ends[0], sent, LARGE));
  number_of(ac_read_exactly(ends[1], got, 1));
  ac_result_t first = ac_run(ac_wait_for_ms(ac_copy(ends[1], sink[0], AC_TO_END), 5));
  cr_assert(first.status == AC_TIMEOUT && first.num > 0);
  ac_task_t *rest = ac_spawn(ac_copy(ends[1], sink[0], LARGE - 2 - first.num));
  number_of(ac_read_exactly(sink[1], got + 1, LARGE - 2));
  cr_assert_eq(number_of(rest), LARGE - 2 - first.num);
  number_of(ac_read(ends[1], got + LARGE - 1, 9));
  cr_assert(number_of(write) == LARGE && !memcmp(got, sent, LARGE), "link %d", link);
  release_both(sink);
}

ON_EVERY_LINK(a_relay_passes_bytes_and_ends_both_ways) {
  if (link == OVER_PIPE || !can_end(link)) return;
  ac_stream_t *onward[2];
  link_streams(link, onward);
  ac_task_t *relay = ac_spawn(ac_relay(ends[1], onward[0]));
  ac_stream_t *sides[] = {ends[0], onward[1]};
  for (int i = 0; i < 2; i++) {
    memset(got, 0, LARGE);
    run_both(AC_GATHER(loop, 0, ac_write(sides[i], sent, LARGE), ac_write_end(sides[i])),
             ac_read_exactly(sides[!i], got, LARGE));
    cr_assert(!memcmp(got, sent, LARGE) && !number_of(ac_read(sides[!i], got, 1)));
  }
  cr_assert_eq(number_of(relay), 2 * LARGE);
  release_both(onward);
}

ON_EVERY_LINK(a_hang_up_is_seen_behind_unread_bytes_and_beside_a_read) {
  ac_task_t *hung_up = ac_spawn(ac_hung_up(ends[1]));
  run_both(ac_write(ends[0], "ab", 2), ac_read(ends[1], got, 1));
  settle_down();
  cr_assert_not(ac_ended(hung_up));
  ac_io_unref(ends[0]);
  ends[0] = NULL;
  number_of(hung_up);
  assert_reads(ac_read(ends[1], got, 9), "b");
}

ON_EVERY_LINK(closing_the_loop_with_everything_waiting_leaves_nothing) {
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = 20});
  ac_detach(
      AC_GATHER(loop, 0, ac_write(ends[0], sent, LARGE), ac_hung_up(ends[1]), ac_flush(ends[0])),
      NULL, NULL);
  settle_down();
  begin_closing();
  drain();
  cr_assert(loop_closed);
  forget_reports(); /* a layer's lower may have had records left */
}

/* ---- A cancel at each wait, and each allocation failing ---- */

static link_t spoken_over;

static ac_task_t *converse(ac_co_t *co, void *state) {
  ac_stream_t **own = state;
  static const size_t size = 300000;
  AC_BEGIN(co);
  AC_AWAIT(co, open_link(co->loop, spoken_over));
  for (int i = 0; i < 2; i++) own[i] = ((ac_outcomes_t *)co->result.ptr)->at[i].ptr;
  AC_AWAIT(co, open_link(co->loop, IN_MEMORY));
  for (int i = 0; i < 2; i++) own[i + 2] = ((ac_outcomes_t *)co->result.ptr)->at[i].ptr;
  AC_AWAIT(co, AC_GATHER(co->loop, 0, ac_read_until(own[1], got, 9, "\n", 1),
                         ac_put(own[0], "line\n", 5), ac_flush(own[0])));
  AC_AWAIT(co, AC_GATHER(co->loop, 0, ac_write(own[0], sent, size), ac_flush(own[0]),
                         can_end(spoken_over)
                             ? ac_write_end(own[0])
                             : ac_after(ac_flush(own[0]), ac_io_close(ac_io_ref(own[0]))),
                         ac_copy(own[1], own[2], AC_TO_END), ac_read_exactly(own[3], got, size)));
  cr_assert_eq(memcmp(got, sent, size), 0);
  AC_AWAIT(co, ac_hung_up(own[1]));
  AC_AWAIT(co, ac_io_close(ac_io_ref(own[0])));
  AC_END(co);
}

static ac_task_t *new_conversation(ac_loop_t *on, void *link) {
  spoken_over = *(link_t *)link;
  return ac_coroutine(on, converse, NULL, 4 * sizeof(ac_stream_t *));
}

Test(every_transport, a_cancel_at_any_wait_is_clean) {
  for (link_t link = 0; link < LINKS; link++) {
    ac_sweep_result_t found =
        ac_sweep(new_conversation, &link, &(ac_sweep_options_t){.real_time = true});
    cr_assert(found.passed && found.waits >= 3 && strstr(found.message, "ended: ok"), "link %d: %s",
              link, found.message);
  }
}

Test(every_transport, any_allocation_may_fail_once_or_from_then_on) {
  for (int i = 0; i < 2 * LINKS; i++) {
    link_t link = (link_t)(i / 2);
    size_t skipped = 0;
    do {
      count_allocations();
      refuse_allocations(skipped++, i % 2 ? SIZE_MAX : 1);
      ac_result_t outcome = ac_run(new_conversation(loop, &link));
      cr_assert(outcome.status == AC_OK || allocations_refused, "link %d: error %d", link,
                outcome.error);
      drain();
      if (allocations_refused) forget_reports();
    } while (allocations_refused);
    cr_assert_gt(skipped, 10);
  }
}
