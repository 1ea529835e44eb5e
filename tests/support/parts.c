#include "parts.h"

#include <stdio.h>
#include <string.h>

static char words[4096];

void note(void *word) {
  size_t used = strlen(words);
  snprintf(words + used, sizeof words - used, "%s%s@%d", used ? " " : "", (char *)word,
           loop_closed ? -1 : (int)elapsed_ms());
}

const char *trace(void) {
  return words;
}

int64_t number_of(ac_task_t *task) {
  ac_result_t result = ac_run(task);
  cr_assert_eq(result.status, AC_OK, "status %d, error %d", result.status, result.error);
  return result.num;
}

int error_of(ac_task_t *task) {
  ac_result_t result = ac_run(task);
  cr_assert_eq(result.status, AC_ERROR, "status %d", result.status);
  return result.error;
}

ac_result_t owned(const char *word) {
  return ac_ok_ptr((void *)word, note);
}

STEP(note_step) {
  note(data);
  return NULL;
}

STEP(sleep_step) {
  return ac_sleep_ms(on, (intptr_t)data);
}

STEP(time_left_step) {
  return ac_ready(on, ac_ok(ac_time_left_ms(ac_current(on))));
}

STEP(ok_step) {
  return ac_ready(on, ac_ok((intptr_t)data));
}

STEP(fail_step) {
  return ac_ready(on, ac_error((int)(intptr_t)data));
}

STEP(task_step) {
  return data;
}

static STEP(owned_step) {
  return ac_ready(on, owned(data));
}

ac_task_t *ok_after(int64_t ms, int64_t number) {
  return ac_then(ac_sleep_ms(loop, ms), ok_step, NUMBER(number));
}

ac_task_t *fail_after(int64_t ms, int error) {
  return ac_then(ac_sleep_ms(loop, ms), fail_step, NUMBER(error));
}

ac_task_t *owned_after(int64_t ms, const char *word) {
  return ac_then(ac_sleep_ms(loop, ms), owned_step, (void *)word);
}

ac_task_t *forever(void) {
  return ac_sleep_ms(loop, AC_FOREVER);
}

ac_task_t *noted(ac_task_t *task, const char *word) {
  return ac_defer(task, note, (void *)word);
}

ac_task_t *cleaned_in(ac_task_t *task, int64_t ms) {
  return ac_finally(task, sleep_step, NUMBER(ms));
}

ac_task_t *stubborn(ac_task_t *task, int64_t ms) {
  return ac_catch_cancel(task, sleep_step, NUMBER(ms));
}

void at_ms(int64_t ms, ac_cleanup_cb action, void *data) {
  ac_detach(ac_defer(ac_sleep_ms(loop, ms), action, data), NULL, NULL);
}

static void cancel_and_release(void *task) {
  ac_cancel(task);
  ac_unref(task);
}

ac_task_t *cancelled_at(int64_t ms, ac_task_t *task) {
  at_ms(ms, cancel_and_release, ac_ref(task));
  return task;
}

static void abort_and_release(void *task) {
  ac_abort(task);
  ac_unref(task);
}

ac_task_t *aborted_at(int64_t ms, ac_task_t *task) {
  at_ms(ms, abort_and_release, ac_ref(task));
  return task;
}

void increment(void *counter) {
  ++*(int *)counter;
}

void close_handle(uv_handle_t *handle, void *data) {
  (void)data;
  if (!uv_is_closing(handle)) uv_close(handle, NULL);
}

void keep_result(ac_result_t *result, void *kept) {
  *(ac_result_t *)kept = ac_move(result);
}

static void start(ac_task_t *promise, void *data) {
  manual_t *manual = data;
  manual->promise = promise;
  manual->starts++;
}

static void hear(ac_task_t *promise, void *manual) {
  (void)promise;
  ((manual_t *)manual)->cancels++;
}

static void stop(ac_task_t *promise, void *manual) {
  hear(promise, manual);
  ac_settle(promise, ac_cancelled());
}

static void abandon(ac_task_t *promise, void *manual) {
  hear(promise, manual);
  ac_abandon(promise);
}

static void release(void *manual) {
  ((manual_t *)manual)->releases++;
}

ac_task_t *stoppable(manual_t *manual) {
  static const ac_promise_type_t type = {"stoppable", start, stop, release};
  return ac_promise(loop, &type, manual);
}

ac_task_t *slow_to_stop(manual_t *manual) {
  static const ac_promise_type_t type = {"slow to stop", start, hear, release};
  return ac_promise(loop, &type, manual);
}

ac_task_t *unstoppable(manual_t *manual) {
  static const ac_promise_type_t type = {"unstoppable", start, NULL, release};
  return ac_promise(loop, &type, manual);
}

ac_task_t *abandonable(manual_t *manual) {
  static const ac_promise_type_t type = {"abandonable", start, abandon, release};
  return ac_promise(loop, &type, manual);
}

void settle_manual(void *manual) {
  ac_settle(((manual_t *)manual)->promise, ac_ok(1));
}
