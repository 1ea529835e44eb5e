#include <string.h>
#include <unistd.h>

#include "support/sockets.h"

SUITE(observe);

Test(observe, counters_follow_the_tasks) {
  ac_counters_t before = ac_counters(loop);
  ac_task_t *all = AC_GATHER(loop, AC_RETURN_EXCEPTIONS, ac_wait_for_ms(ac_sleep_ms(loop, 9), 1),
                             ac_ready(loop, ac_error(7)));
  cr_assert_eq(ac_counters(loop).live_tasks, 4);
  ac_detach(ac_then(all, ok_step, NULL), NULL, NULL);
  drain();
  ac_counters_t after = ac_counters(loop);
  cr_assert(after.live_tasks == 0 && after.deadlines_fired == 1 && after.most_late_us == 0);
  const uint64_t expected[] = {[AC_OK] = 3, [AC_ERROR] = 1, [AC_CANCELLED] = 1, [AC_TIMEOUT] = 1};
  for (int i = 0; i < 4; i++) cr_assert_eq(after.ended[i] - before.ended[i], expected[i], "%d", i);
}

Test(observe, counters_show_memory_objects_and_lateness) {
  reopen_loop((ac_loop_options_t){.manual_time = true});
  uint64_t before = ac_counters(loop).pool_bytes;
  void *memory = ac_alloc(loop, 100000);
  cr_assert_geq(ac_counters(loop).pool_bytes, before + 100000);
  ac_free(memory);
  cr_assert_eq(ac_counters(loop).pool_bytes, before);
  ac_stream_t *ends[2];
  cr_assert(ac_stream_pair(loop, ends) == 0 && ac_io_count(loop) == 2);
  for (int i = 0; i < 2; i++) number_of(ac_io_close(ends[i]));
  cr_assert_eq(ac_io_count(loop), 0);
  for (int late_ms = 7; late_ms > 0; late_ms -= 5) {
    ac_task_t *sleep = ac_spawn(ac_sleep_ms(loop, 10));
    settle_down();
    ac_advance_ms(loop, 10 + late_ms);
    number_of(sleep);
  }
  cr_assert(ac_counters(loop).late_us == 2000 && ac_counters(loop).most_late_us == 7000);
}

Test(observe, a_stream_that_could_not_be_made_is_not_counted) {
  int peer = -1;
  ac_stream_t *stream = paired_stream(&peer);
  ac_stream_t *second = NULL;
  cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)ac_io_handle(stream), NULL, &second), UV_EBUSY);
  cr_assert_eq(ac_io_count(loop), 1);
  ac_io_unref(stream);
  close(peer);
}

static void note_span(const ac_span_t *span, void *data) {
  (void)data;
  char word[64];
  snprintf(word, sizeof word, "%s%s", span->has_ended ? "/" : "", span->name);
  note(word);
}

static ac_task_t *timed_out_request(const char *name) {
  return ac_named(ac_wait_for_ms(cleaned_in(forever(), 2), 5), name);
}

Test(observe, an_observer_sees_names_waits_cancels_and_cleanups) {
  cr_assert(ac_observe(loop, note_span, NULL) == 0 && ac_record_timeline(loop, stderr) == UV_EBUSY);
  assert_ends(timed_out_request("request"), AC_TIMEOUT, 7);
  ac_observe(loop, NULL, NULL);
  assert_ends(timed_out_request("unseen"), AC_TIMEOUT, 14);
  assert_trace(
      "request@0 sleep@0 cancelled: deadline@5 /sleep@5 cleanup@5 sleep@5 /sleep@7 "
      "/cleanup@7 /request@7");
}

Test(observe, a_timeline_keeps_names_as_text_and_ends_with_its_loop) {
  char *json = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&json, &size);
  cr_assert_eq(ac_record_timeline(loop, file), 0);
  assert_ends(timed_out_request("\"}]\\\n\xff\xc3\xa9\xed\xa0\x80"), AC_TIMEOUT, 7);
  begin_closing();
  drain();
  fclose(file);
  cr_assert(strstr(json,
                   "\"dur\":7000.001,\"name\":\"\\u0022}]\\u005c\\u000a\\ufffd\xc3\xa9"
                   "\\ufffd\\ufffd\\ufffd\""),
            "%s", json);
  cr_assert(strstr(json, "\"ts\":5000.000,\"name\":\"cancelled: deadline\""));
  cr_assert(strstr(json, "\"dur\":1999.999,\"name\":\"cleanup\""));
  cr_assert_str_eq(json + size - strlen("\"timed out\"}}]\n"), "\"timed out\"}}]\n");
  free(json);
}

Test(observe, stopping_writes_what_is_unfinished_and_tells_of_a_full_disk) {
  char json[1024] = "";
  ac_task_t *task = ac_spawn(ac_named(forever(), "long"));
  FILE *files[] = {fmemopen(json, sizeof json, "w"), fopen("/dev/full", "w")};
  for (int i = 0; i < 2; i++) {
    cr_assert_eq(ac_record_timeline(loop, files[i]), 0);
    settle_down();
    cr_assert_eq(ac_record_timeline(loop, NULL), i ? UV_EIO : 0);
    fclose(files[i]);
  }
  cr_assert(strstr(json, "\"name\":\"long\"") && strstr(json, "\"outcome\":\"unfinished\""));
  ac_unref(task);
}
