/* Every operation and combinator, in the hands of a careful user: swept with a cancel at each wait,
 * and with each allocation failing in turn. */
#include <asynccancel/coroutine.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/sockets.h"

SUITE(every_operation);

typedef struct {
  void *objects[4]; /* I/O objects */
  ac_token_t *token;
  ac_semaphore_t *semaphore;
  ac_channel_t *channel;
  ac_event_t *event;
  ac_task_t *task;
  int descriptors[2];
  struct sockaddr_in address;
  char buffer[16];
  ac_ticker_t ticker;
  ac_condition_t *condition;
  ac_portal_t *portal;
} scene_t;

#define TRY_CALL(co, call)                         \
  do {                                             \
    int failure = (call);                          \
    if (failure) AC_RETURN(co, ac_error(failure)); \
  } while (0)

static STEP(fail_once) {
  return result->status == AC_OK ? fail_after(1, 1) : ok_after(1, 1);
}

static STEP(three_rounds) {
  return result->num < 3 ? ok_after(1, result->num + 1) : NULL;
}

static ac_task_t *combinators(ac_co_t *co, void *state) {
  scene_t *self = state;
  AC_BEGIN(co);
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_shield(ok_after(1, 1)), cleaned_in(ac_yield(loop), 1)));
  AC_AWAIT(co, AC_RACE(loop, ac_wait_for_idle_ms(forever(), 50),
                       ac_wait_for(ac_repeat(loop, three_rounds, NULL), 1)));
  AC_AWAIT(co, AC_ANY(loop, 5, ac_wait_for_ms(forever(), 5000),
                      ac_named(ac_retry(loop, fail_once, NULL, NULL), "retry")));
  self->task = ac_spawn(ok_after(3, 1));
  AC_AWAIT(co, ac_watch(self->task));
  self->token = ac_token_new(loop, NULL);
  ac_token_cancel_after_ms(self->token, 5);
  AC_AWAIT(co, AC_GATHER(loop, AC_RETURN_EXCEPTIONS, ac_token_wait(self->token),
                         ac_with_token(forever(), self->token)));
  AC_AWAIT(co, ac_with_shutdown(ok_after(1, 1), self->token,
                                &(ac_shutdown_options_t){.drain_ms = 5, .on_signals = true}));
  AC_END(co);
}

static ac_task_t *full_group(void) {
  ac_group_t *group = ac_group_new(loop, 1, 0);
  for (int i = 0; i < 3; i++) ac_group_add(group, cleaned_in(ok_after(1, 1), 1));
  return ac_group_join(group, ac_group_room(group));
}

static STEP(set_event) {
  ac_event_set(data);
  return NULL;
}

static ac_task_t *waiters(ac_co_t *co, void *state) {
  scene_t *self = state;
  AC_BEGIN(co);
  self->semaphore = ac_semaphore_new(loop, 1);
  self->channel = ac_channel_new(loop, 0);
  self->event = ac_event_new(loop);
  if (!self->semaphore || !self->channel || !self->event) AC_RETURN(co, ac_error(UV_ENOMEM));
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_then(ac_acquire(self->semaphore), sleep_step, NUMBER(1)),
                         ac_acquire(self->semaphore)));
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_send(self->channel, ac_ok_ptr(malloc(1), free)),
                         ac_receive(self->channel)));
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_receive(self->channel),
                         ac_send(self->channel, ac_ok_ptr(malloc(1), free))));
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_event_wait(self->event),
                         ac_then(ac_yield(loop), set_event, self->event)));
  AC_AWAIT(co, full_group());
  AC_END(co);
}

static ac_task_t *streams(ac_co_t *co, void *state) {
  static char large[8 << 20];
  scene_t *self = state;
  void **objects = self->objects;
  AC_BEGIN(co);
  TRY_CALL(co, ac_tcp_listen(loop, "127.0.0.1", 0, (ac_listener_t **)&objects[0]));
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_accept(objects[0]),
                         ac_tcp_connect(loop, "127.0.0.2+127.0.0.1", ac_io_port(objects[0]))));
  for (int i = 0; i < 2; i++) objects[i + 1] = ac_take(&((ac_outcomes_t *)co->result.ptr)->at[i]);
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_read_until(objects[1], self->buffer, 16, "\n", 1),
                         ac_write(objects[2], "line\n", 5)));
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_read_exactly(objects[1], large, sizeof large),
                         ac_write(objects[2], large, sizeof large)));
  AC_AWAIT(co,
           AC_GATHER(loop, 0, ac_read_chunk(objects[2]), ac_write_copy(objects[1], "chunk", 5)));
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_read(objects[1], self->buffer, 16), ac_write_end(objects[2])));
  AC_AWAIT(co, ac_io_close(ac_io_ref(objects[1])));
  AC_END(co);
}

static ac_result_t no_work(const ac_work_t *work, void *data) {
  (void)work, (void)data;
  return ac_ok_ptr(malloc(1), free);
}

static int stat_root(uv_loop_t *on, uv_fs_t *request, uv_fs_cb done, void *data) {
  (void)data;
  return uv_fs_stat(on, request, "/", done);
}

static ac_task_t *thread_pool(ac_co_t *co, void *state) {
  scene_t *self = state;
  AC_BEGIN(co);
  AC_AWAIT(co, ac_work(loop, no_work, NULL));
  AC_AWAIT(co, ac_fs(loop, stat_root, NULL));
  AC_AWAIT(co, ac_fs_open(loop, "/dev/zero", O_RDWR, 0));
  self->descriptors[0] = (int)ac_move(&co->result).num;
  AC_AWAIT(co, ac_fs_write(loop, self->descriptors[0], "x", 1, -1));
  AC_AWAIT(co, ac_fs_read(loop, self->descriptors[0], self->buffer, 16, -1));
  AC_AWAIT(co, ac_fs_close(loop, dup(self->descriptors[0])));
  AC_END(co);
}

static ac_task_t *other_handles(ac_co_t *co, void *state) {
  static const char *const args[] = {"true", NULL};
  scene_t *self = state;
  void **objects = self->objects;
  AC_BEGIN(co);
  TRY_CALL(co, ac_udp_open(loop, "127.0.0.1", 0, (ac_udp_t **)&objects[0]));
  uv_ip4_addr("127.0.0.1", ac_io_port(objects[0]), &self->address);
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_udp_receive(objects[0], self->buffer, 16, NULL),
                         ac_udp_send(objects[0], "x", 1, (struct sockaddr *)&self->address)));
  TRY_CALL(co, ac_signal_open(loop, SIGUSR1, (ac_signal_t **)&objects[1]));
  raise(SIGUSR1);
  AC_AWAIT(co, ac_signal_wait(objects[1]));
  TRY_CALL(co, uv_pipe(self->descriptors, 0, 0));
  TRY_CALL(co, ac_poll_open(loop, self->descriptors[1], (ac_poll_t **)&objects[2]));
  AC_AWAIT(co, ac_poll_wait(objects[2], UV_WRITABLE));
  TRY_CALL(co, ac_process_spawn(loop, &(ac_process_options_t){.args = args, .pipe = {true, true}},
                                (ac_process_t **)&objects[3]));
  AC_AWAIT(co, ac_process_wait(objects[3]));
  AC_TRY(co, ac_pipe_connect(loop, "/no/such/socket"));
  AC_END(co);
}

static ac_task_t *greet(const ac_client_t *client) {
  return ac_put(client->stream, "hi", 2);
}

static STEP(read_greeting) {
  return ac_read(result->ptr, ((scene_t *)data)->buffer, 2);
}

static ac_task_t *servers_and_commands(ac_co_t *co, void *state) {
  static const char *const args[] = {"cat", NULL};
  scene_t *self = state;
  AC_BEGIN(co);
  AC_AWAIT(co, ac_blocking(loop, no_work, NULL, NULL));
  AC_AWAIT(co, ac_run_process(loop, &(ac_process_options_t){.args = args},
                              &(ac_run_options_t){.input = "x", .input_size = 1}));
  TRY_CALL(co, ac_tcp_listen(loop, "localhost", 0, (ac_listener_t **)&self->objects[0]));
  AC_AWAIT(co, AC_RACE(loop, ac_serve(ac_io_ref(self->objects[0]), greet, NULL, NULL),
                       ac_then(ac_tcp_connect(loop, "127.0.0.1", ac_io_port(self->objects[0])),
                               read_greeting, self)));
  AC_END(co);
}

static bool is_late(void *data) {
  return ac_now_ms(loop) > *(int64_t *)data;
}

static STEP(notify) {
  ac_condition_notify(data);
  return NULL;
}

static STEP(sleep_there) {
  return ac_yield(on);
}

static ac_task_t *time_and_context(ac_co_t *co, void *state) {
  scene_t *self = state;
  AC_BEGIN(co);
  self->ticker.period_ms = 1;
  AC_AWAIT(co, ac_with_context(ac_tick(loop, &self->ticker), self, self));
  AC_AWAIT(co, ac_wait_until(ac_sleep_until(loop, ac_now_ms(loop) + 1), AC_FOREVER));
  self->condition = ac_condition_new(loop);
  self->channel = ac_channel_new(loop, 0);
  if (!self->condition || !self->channel) AC_RETURN(co, ac_error(UV_ENOMEM));
  AC_AWAIT(co,
           AC_GATHER(loop, 0, ac_condition_wait(self->condition, is_late, &self->ticker.next_ms),
                     ac_then(ac_sleep_ms(loop, 5), notify, self->condition)));
  AC_AWAIT(co, AC_GATHER(loop, 0, ac_send(self->channel, ac_ok(1)), ac_until_empty(self->channel),
                         ac_receive(self->channel)));
  TRY_CALL(co, ac_portal_new(loop, &self->portal));
  AC_AWAIT(co, ac_run_on(loop, self->portal, sleep_there, NULL));
  AC_END(co);
}

static const ac_coroutine_cb scenes[] = {
    time_and_context, combinators,         waiters, streams, thread_pool,
    other_handles,    servers_and_commands};

static ac_coroutine_cb playing;
static scene_t props;

static ac_task_t *act(ac_co_t *co, void *state) {
  (void)state;
  return playing(co, &props);
}

static void clear_scene(void *data) {
  (void)data;
  for (int i = 0; i < 4; i++) ac_io_unref(props.objects[i]);
  for (int i = 0; i < 2; i++) {
    if (props.descriptors[i]) close(props.descriptors[i]);
  }
  ac_token_unref(props.token);
  ac_semaphore_unref(props.semaphore);
  ac_channel_unref(props.channel);
  ac_event_unref(props.event);
  ac_condition_unref(props.condition);
  ac_portal_release(props.portal);
  ac_unref(props.task);
  props = (scene_t){0};
}

static ac_task_t *play(ac_loop_t *on, void *data) {
  (void)data;
  loop = on;
  return ac_defer(ac_coroutine(on, act, NULL, 0), clear_scene, NULL);
}

Test(every_operation, a_cancel_at_any_wait_is_clean) {
  ac_loop_t *own = loop;
  for (size_t i = 0; i < sizeof scenes / sizeof scenes[0]; i++) {
    playing = scenes[i];
    ac_sweep_result_t found = ac_sweep(play, NULL, NULL);
    loop = own;
    cr_assert(found.passed && found.waits >= 5 && strstr(found.message, "ended: ok"),
              "scene %zu: %s", i, found.message);
  }
}

static void fail_each_allocation(size_t count) {
  for (size_t i = 0; i < sizeof scenes / sizeof scenes[0]; i++) {
    playing = scenes[i];
    size_t skipped = 0;
    do {
      count_allocations(); /* which also checks what the last run left */
      refuse_allocations(skipped++, count);
      ac_result_t outcome = ac_run(play(loop, NULL));
      /* A token that has no memory is born cancelled. */
      bool fits =
          outcome.status == AC_OK ||
          (allocations_refused && (outcome.error == UV_ENOMEM || outcome.status == AC_CANCELLED ||
                                   outcome.error == UV_ECONNREFUSED));
      ac_result_clear(&outcome);
      cr_assert(fits, "scene %zu, allocation %zu: error %d", i, skipped, outcome.error);
      drain();
      if (allocations_refused) forget_reports();
    } while (allocations_refused);
    cr_assert_gt(skipped, 10);
  }
}

Test(every_operation, any_one_allocation_may_fail) {
  fail_each_allocation(1);
}

Test(every_operation, all_allocations_from_any_one_on_may_fail) {
  fail_each_allocation(SIZE_MAX);
}
