#include <adapters.inc>

#include "support/links.h"

SUITE(adapters);

static ac_task_t *new_random(ac_loop_t *on, void *buffer) {
  return random_bytes(on, buffer, 32);
}

Test(adapters, the_promise_gives_bytes_and_survives_a_cancel) {
  static const char zeros[32];
  char bytes[32] = {0};
  cr_assert(number_of(new_random(loop, bytes)) == 32 && memcmp(bytes, zeros, 32) != 0);
  cr_assert(ac_sweep(new_random, bytes, NULL).passed);
}

Test(adapters, the_transport_counts_both_ways_under_back_pressure_and_passes_the_end_on) {
  static char sent[1 << 20];
  static char got[sizeof sent];
  size_t total = 0;
  ac_stream_t *ends[2];
  ac_stream_t *metered = NULL;
  for (size_t i = 0; i < sizeof sent; i++) sent[i] = (char)(i % 251);
  link_streams(IN_MEMORY, ends);
  cr_assert_eq(meter(ends[0], &total, &metered), 0);
  ac_result_t all =
      ac_run(AC_GATHER(loop, 0, ac_write(metered, sent, sizeof sent), ac_write_end(metered),
                       ac_read_exactly(ends[1], got, sizeof got)));
  cr_assert(all.status == AC_OK && memcmp(sent, got, sizeof sent) == 0);
  ac_result_clear(&all);
  cr_assert_eq(number_of(ac_read(ends[1], got, 1)), 0);
  number_of(ac_put(ends[1], "back\n", 5));
  cr_assert_eq(number_of(ac_read_until(metered, got, 9, "\n", 1)), 5);
  cr_assert_eq(total, sizeof sent + 5);
  ac_io_unref(metered);
  release_both(ends);
}
