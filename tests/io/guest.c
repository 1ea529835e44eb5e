/* Living in a program that forks, walks its handles, and still has callbacks. */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/resolver.h"
#include "support/sockets.h"

REAL_TIME_SUITE(guest);

static void assert_exits_well(pid_t child) {
  int status = -1;
  cr_assert_eq(waitpid(child, &status, 0), child);
  cr_assert_eq(status, 0, "status %d", status);
}

Test(guest, a_forked_worker_hears_of_a_hang_up_that_its_parent_has_stopped_watching_for) {
  int peer = -1;
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *wait = ac_spawn(ac_wait_for_ms(ac_hung_up(stream), 30000));
  settle_down();
  pid_t child = fork();
  if (!child) {
    close(peer);
    _exit(uv_loop_fork(&uv) != 0 || ac_run(wait).status != AC_OK);
  }
  ac_cancel(wait);
  ac_run(wait);
  number_of(ac_io_close(stream));
  close(peer);
  assert_exits_well(child);
}

Test(guest, a_forked_worker_that_closes_its_copy_leaves_the_parents_watch_alone) {
  int peer = -1;
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *wait = ac_spawn(ac_wait_for_ms(ac_hung_up(stream), 30000));
  settle_down();
  pid_t child = fork();
  if (!child) _exit(uv_loop_fork(&uv) != 0 || ac_run(ac_io_close(stream)).status != AC_OK);
  assert_exits_well(child);
  close(peer);
  number_of(wait);
  ac_io_unref(stream);
}

Test(guest, a_child_does_not_wait_for_a_lookup_of_its_parents) {
  ac_task_t *lookup = ac_spawn(ac_resolve(loop, "slow+127.0.0.1", 80));
  while (!lookups_begun) number_of(ac_sleep_ms(loop, 1));
  pid_t child = fork();
  let_resolver_answer();
  if (!child) {
    _exit(uv_loop_fork(&uv) != 0 ||
          ac_run(ac_wait_for_ms(ac_resolve(loop, "slow+127.0.0.1", 80), 30000)).status != AC_OK);
  }
  assert_exits_well(child);
  ac_result_t found = ac_run(lookup);
  cr_assert_eq(found.status, AC_OK);
  ac_result_clear(&found);
}

static void count_others(uv_handle_t *handle, void *count) {
  *(int *)count += !ac_owns_handle(loop, handle);
}

static uv_stream_t *open_pipe(uv_pipe_t *pipe, int *peer) {
  int ends[2];
  cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && uv_pipe_init(&uv, pipe, 0) == 0 &&
            uv_pipe_open(pipe, ends[0]) == 0);
  *peer = ends[1];
  return (uv_stream_t *)pipe;
}

Test(guest, a_walk_tells_the_librarys_handles_from_the_hosts) {
  uv_pipe_t pipe;
  int peers[2];
  int others = 0;
  ac_stream_t *wrapped = NULL;
  ac_portal_t *portal = NULL;
  ac_remote_t *remote = NULL;
  ac_token_t *token = ac_token_new(loop, NULL);
  uv_timer_t *in_pool = ac_alloc(loop, sizeof *in_pool);
  void *own[2] = {listen_on_loopback()};
  peers[0] = connect_to_port(ac_io_port(own[0]));
  own[1] = ac_run(ac_accept(own[0])).ptr;
  uv_timer_init(&uv, in_pool);
  cr_assert(ac_portal_new(loop, &portal) == 0 &&
            ac_remote_new(token, AC_REASON_SIGNAL, &remote) == 0);
  cr_assert_eq(ac_stream_wrap(loop, open_pipe(&pipe, &peers[1]), NULL, &wrapped), 0);
  uv_walk(&uv, count_others, &others);
  cr_assert(others == 2 && !ac_owns_handle(loop, (uv_handle_t *)&pipe) &&
            !ac_owns_handle(loop, (uv_handle_t *)in_pool));
  number_of(ac_io_close(wrapped));
  uv_close((uv_handle_t *)&pipe, NULL);
  uv_close((uv_handle_t *)in_pool, (uv_close_cb)ac_free);
  ac_portal_release(portal);
  ac_remote_release(remote);
  ac_token_unref(token);
  for (int i = 0; i < 2; i++) ac_io_unref(own[i]), close(peers[i]);
  drain();
}

static void must_stay_open(uv_handle_t *handle) {
  (void)handle;
  note("closed");
}

Test(guest, a_handle_goes_back_with_what_was_read_ahead_and_after_what_was_put) {
  uv_pipe_t pipe;
  char line[16];
  int peer = -1;
  ac_stream_t *stream = NULL;
  cr_assert_eq(ac_stream_wrap(loop, open_pipe(&pipe, &peer), must_stay_open, &stream), 0);
  ac_task_t *read = ac_spawn(ac_read_until(stream, line, sizeof line, "\n", 1));
  cr_assert_eq(error_of(ac_stream_unwrap(stream)), UV_EBUSY);
  send_text(peer, "one\ntwo");
  cr_assert_eq(number_of(read), 4);
  cr_assert_eq(ac_try_put(stream, "a", 1), 0);
  ac_result_t rest = ac_run(ac_stream_unwrap(stream));
  const ac_chunk_t *unread = rest.ptr;
  cr_assert(rest.status == AC_OK && unread->size == 3 && memcmp(unread->data, "two", 3) == 0);
  ac_result_clear(&rest);
  cr_assert_eq(error_of(ac_stream_unwrap(stream)), UV_EBADF);
  ac_io_unref(stream);
  cr_assert_eq(uv_try_write((uv_stream_t *)&pipe, &(uv_buf_t){"b", 1}, 1), 1);
  assert_gets(peer, "ab");
  cr_assert(uv_has_ref((uv_handle_t *)&pipe) && !uv_is_active((uv_handle_t *)&pipe));
  cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)&pipe, NULL, &stream), 0);
  number_of(ac_io_close(stream));
  uv_close((uv_handle_t *)&pipe, NULL);
  drain();
  assert_trace("");
  close(peer);
}
