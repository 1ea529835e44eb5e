/* A cancel token: one call stops a task and a plain libuv timer, through a child token. */
#include "tour.h"

static uv_timer_t blinker;
static ac_hook_t blinker_hook;

static void blink(uv_timer_t *timer) {
  say("blinker: blinks");
}

static void stop_blinker(void *timer) {
  say("blinker: the token's cleanup closes its timer");
  uv_close(timer, NULL);
}

static void close_file(void *data) {
  say("upload: cancelled, and its cleanup closes the file");
}

static void end_session(void *session) {
  say("main: cancels the session's token");
  ac_token_cancel(session);
  ac_token_unref(session);
}

static ac_task_t *pattern(ac_loop_t *loop) {
  ac_token_t *session = ac_token_new(loop, NULL);
  uv_timer_init(ac_loop_uv(loop), &blinker);
  uv_timer_start(&blinker, blink, 60, 60);
  ac_token_on_cancel(session, &blinker_hook, stop_blinker, &blinker);

  ac_token_t *child = ac_token_new(loop, session);
  ac_task_t *upload = ac_with_token(ac_defer(ac_sleep(loop, 60), close_file, NULL), child);
  ac_token_unref(child);

  ac_detach(ac_defer(ac_sleep_ms(loop, 150), end_session, session), NULL, NULL);
  return upload;
}

int main(void) {
  return run_pattern("2. Cancel many things with a token", pattern, AC_CANCELLED);
}
