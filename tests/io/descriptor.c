/* Streams on every kind of descriptor, and on handles of the program's. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>

#include "support/links.h"

SUITE(descriptor);

enum { LARGE = 8 << 20 };

static char large[LARGE], got[LARGE];

static ac_stream_t *opened(int descriptor) {
  ac_stream_t *stream = NULL;
  cr_assert_eq(ac_stream_open(loop, descriptor, &stream), 0);
  return stream;
}

static int temporary_file(size_t size) {
  int file = open(P_tmpdir, O_TMPFILE | O_RDWR, 0600);
  for (size_t i = 0; i < size; i++) large[i] = (char)(i * 31 % 251);
  cr_assert_eq(pwrite(file, large, size, 0), (ssize_t)size);
  return file;
}

static void open_terminal(int ends[2]) {
  struct termios mode;
  ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
  cr_assert(grantpt(ends[0]) == 0 && unlockpt(ends[0]) == 0);
  ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY);
  cr_assert_eq(tcgetattr(ends[1], &mode), 0);
  cfmakeraw(&mode);
  tcsetattr(ends[1], TCSANOW, &mode);
}

enum { PIPE, SOCKET, TERMINAL, TERMINAL_MASTER, KINDS };

/* What is written to the second is read from the first. */
static void open_ends(int kind, int ends[2]) {
  if (kind == PIPE) cr_assert_eq(pipe(ends), 0);
  if (kind == SOCKET) cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  if (kind >= TERMINAL) open_terminal(ends);
  if (kind == TERMINAL_MASTER) memcpy(ends, (int[]){ends[1], ends[0]}, 2 * sizeof(int));
}

Test(descriptor, standard_input_is_read_whatever_it_is_and_is_left_open_and_blocking) {
  for (int kind = 0; kind <= KINDS; kind++) {
    int ends[2] = {-1, -1};
    if (kind < KINDS) open_ends(kind, ends);
    if (kind < KINDS) send_text(ends[1], "line\n");
    if (kind == KINDS) cr_assert_eq(pwrite(ends[0] = temporary_file(0), "line\n", 5, 0), 5);
    dup2(ends[0], STDIN_FILENO);
    ac_stream_t *input = opened(STDIN_FILENO);
    cr_assert_eq(number_of(ac_read_until(input, got, 9, "\n", 1)), 5, "kind %d", kind);
    number_of(ac_io_close(input));
    cr_assert_eq(fcntl(STDIN_FILENO, F_GETFL) & O_NONBLOCK, 0);
    for (int i = 0; i < 2; i++) close(ends[i]);
  }
  ac_stream_t *nothing = opened(open("/dev/null", O_RDWR));
  cr_assert(number_of(ac_write(nothing, large, LARGE)) == LARGE &&
            !number_of(ac_read(nothing, got, 9)));
  ac_io_unref(nothing);
  cr_assert_eq(ac_stream_open(loop, 999, &nothing), UV_EBADF);
}

Test(descriptor, no_write_blocks_whoever_has_cleared_o_nonblock) {
  for (int kind = 0; kind < KINDS; kind++) {
    int ends[2];
    open_ends(kind, ends);
    ac_stream_t *stream = stream_on(loop, ends[1]);
    fcntl(ends[1], F_SETFL, 0);
    cr_assert_eq(ac_run(ac_wait_for_ms(ac_write(stream, large, LARGE), 5)).status, AC_TIMEOUT,
                 "kind %d", kind);
    ac_io_unref(stream);
    close(ends[0]);
  }
}

Test(descriptor, stalled_writes_hold_no_descriptor_and_no_timer) {
  enum { WRITERS = 50 };
  int peers[WRITERS];
  ac_task_t *writes[WRITERS];
  for (int i = 0; i < WRITERS; i++) {
    ac_stream_t *stream = paired_stream(&peers[i]);
    writes[i] = ac_defer(ac_write(stream, large, LARGE), ac_io_unref, stream);
  }
  int timers = count_handles(UV_TIMER);
  exhaust_descriptors();
  ac_task_t *all = ac_spawn(ac_gather(loop, writes, WRITERS, 0));
  settle_down();
  restore_descriptors();
  cr_assert(!ac_ended(all) && count_handles(UV_TIMER) == timers && uv_backend_timeout(&uv) == -1);
  ac_cancel(all);
  ac_run(all);
  for (int i = 0; i < WRITERS; i++) close(peers[i]);
}

Test(descriptor, a_file_is_written_in_order_and_a_failure_is_told) {
  int file = temporary_file(LARGE);
  int copy = temporary_file(0);
  ac_stream_t *ends[] = {opened(file), opened(dup(copy))};
  number_of(ac_put(ends[1], "head", 4));
  cr_assert_eq(number_of(ac_copy(ends[0], ends[1], AC_TO_END)), LARGE);
  cr_assert_eq(ac_try_put(ends[1], "tail", 4), 0);
  number_of(ac_io_close(ac_io_ref(ends[1])));
  cr_assert(pread(copy, got, LARGE, 4) == LARGE && !memcmp(got, large, LARGE));
  cr_assert(pread(copy, got, 9, LARGE + 4) == 4 && !memcmp(got, "tail", 4) &&
            !ac_io_handle(ends[0]));
  release_both(ends);
  close(copy);
  ac_stream_t *full = opened(open("/dev/full", O_WRONLY));
  cr_assert_eq(error_of(ac_defer(ac_write(full, "x", 1), ac_io_unref, full)), UV_ENOSPC);
  number_of(ac_put(full = opened(open("/dev/full", O_WRONLY)), "x", 1));
  cr_assert_eq(error_of(ac_io_close(full)), UV_ENOSPC);
}

Test(descriptor, a_file_is_sent_whether_it_is_cached_or_not_and_raises_no_sigpipe) {
  signal(SIGPIPE, SIG_DFL);
  for (int cached = 0; cached < 2; cached++) {
    ac_stream_t *ends[2];
    link_streams(OVER_TCP, ends);
    int file = temporary_file(LARGE);
    if (!cached) cr_assert(fsync(file) == 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    ac_stream_t *source = opened(file);
    cr_assert_eq(ac_allow_sendfile(source), 0);
    number_of(ac_read_exactly(source, got, 5));
    ac_task_t *copy = ac_spawn(ac_copy(source, ends[0], LARGE / 2));
    number_of(ac_read_exactly(ends[1], got + 5, LARGE / 2));
    cr_assert(number_of(copy) == LARGE / 2 && !memcmp(got, large, LARGE / 2 + 5));
    number_of(ac_io_close(ends[1]));
    ac_result_t rest = ac_run(ac_copy(source, ends[0], AC_TO_END));
    cr_assert(rest.error == UV_EPIPE || rest.error == UV_ECONNRESET, "%d", rest.error);
    ac_io_unref(source);
    ac_io_unref(ends[0]);
  }
}

static void give_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  (void)handle, (void)suggested;
  *buffer = uv_buf_init(got, 1);
}

static void ignore_bytes(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  (void)stream, (void)size, (void)buffer;
}

Test(descriptor, a_handle_that_is_a_file_is_being_read_or_has_an_owner_is_refused) {
  ac_stream_t *stream = NULL;
  cr_assert(!stream_on(loop, temporary_file(1)) && !stream_on(loop, open("/dev/null", O_RDONLY)));
  ac_stream_t *ends[2];
  link_streams(OVER_TCP, ends);
  cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)ac_io_handle(ends[0]), NULL, &stream), UV_EBUSY);
  release_both(ends);

  enum { MANY = 100 }; /* more than the table first has room for */
  uv_pipe_t pipes[MANY];
  ac_stream_t *streams[MANY];
  int descriptors[2];
  open_ends(SOCKET, descriptors);
  for (int i = 0; i < MANY; i++) {
    uv_stream_t *own = (uv_stream_t *)&pipes[i];
    cr_assert(uv_pipe_init(&uv, &pipes[i], 0) == 0 &&
              uv_pipe_open(&pipes[i], dup(descriptors[0])) == 0);
    uv_read_start(own, give_buffer, ignore_bytes);
    cr_assert_eq(ac_stream_wrap(loop, own, NULL, &stream), UV_EBUSY);
    uv_read_stop(own);
    cr_assert_eq(ac_stream_wrap(loop, own, NULL, &streams[i]), 0);
  }
  for (int i = 0; i < MANY; i++) {
    cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)&pipes[i], NULL, &stream), UV_EBUSY);
    ac_io_unref(streams[i]);
    uv_close((uv_handle_t *)&pipes[i], NULL);
  }
  drain();
  for (int i = 0; i < 2; i++) close(descriptors[i]);
}

Test(descriptor, the_programs_own_write_in_the_middle_of_one_makes_that_fail) {
  int peer = -1;
  uv_write_t request;
  ac_stream_t *stream = paired_stream(&peer);
  ac_task_t *write = ac_spawn(ac_write(stream, large, LARGE));
  settle_down();
  cr_assert_eq(
      uv_write(&request, (uv_stream_t *)ac_io_handle(stream), &(uv_buf_t){"own", 3}, 1, NULL), 0);
  discard_arrived(peer);
  cr_assert_eq(error_of(write), UV_EBUSY);
  number_of(ac_io_close(stream));
  close(peer);
}

static STEP(write_thrice) {
  return AC_GATHER(on, 0, ac_write(data, "a", 1), ac_write(data, "b", 1), ac_write(data, "c", 1));
}

Test(descriptor, writes_that_share_a_packet_have_left_when_ac_run_returns) {
  ac_stream_t *ends[2];
  uv_os_fd_t receiver = -1;
  link_streams(OVER_TCP, ends);
  uv_fileno(ac_io_handle(ends[1]), &receiver);
  assert_ends(ac_call(loop, write_thrice, ends[0]), AC_OK, 0);
  cr_assert_eq(discard_arrived(receiver), 3);
  release_both(ends);
}

Test(descriptor, a_wrapped_pipe_can_be_ended_behind_a_put_that_had_to_wait) {
  int ends[2];
  cr_assert_eq(pipe(ends), 0);
  ac_stream_t *reader = opened(ends[0]);
  ac_stream_t *writer = stream_on(loop, ends[1]);
  ac_task_t *sent = ac_spawn(ac_after(ac_put(writer, large, 100000), ac_write_end(writer)));
  settle_down();
  cr_assert_eq(number_of(ac_read_until_or_end(reader, got, LARGE, "end", 3)), 100000);
  number_of(sent);
  number_of(ac_io_close(writer));
  settle_down(); /* the poller must have let go of it */
  ac_io_unref(reader);
}

Test(descriptor, a_fifo_that_has_no_writer_yet_has_not_ended) {
  char path[64];
  snprintf(path, sizeof path, P_tmpdir "/fifo-%d", getpid());
  cr_assert_eq(mkfifo(path, 0600), 0);
  ac_stream_t *reader = opened(open(path, O_RDONLY | O_NONBLOCK));
  ssize_t tried = ac_try_read(reader, got, 9);
  int writer = open(path, O_WRONLY);
  unlink(path);
  send_text(writer, "hi");
  cr_assert(tried == UV_EAGAIN && number_of(ac_read(reader, got, 9)) == 2);
  close(writer);
  ac_io_unref(reader);
}

Test(descriptor, a_stream_whose_handle_was_closed_leaves_the_next_user_of_its_number_alone) {
  int ends[2];
  uv_pipe_t handle;
  ac_stream_t *old = NULL;
  cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  cr_assert(uv_pipe_init(&uv, &handle, 0) == 0 && uv_pipe_open(&handle, ends[0]) == 0);
  cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)&handle, NULL, &old), 0);
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_hung_up(old), 1)).status, AC_TIMEOUT);
  uv_close((uv_handle_t *)&handle, NULL);
  close(ends[1]);
  ac_stream_t *next = paired_stream(&ends[1]);
  ac_task_t *hung_up = ac_spawn(ac_hung_up(next));
  settle_down();
  ac_io_unref(old);
  close(ends[1]);
  number_of(ac_wait_for_ms(hung_up, 1000));
  ac_io_unref(next);
}

Test(descriptor, a_copy_sends_a_file_as_it_was_unless_sendfile_is_allowed) {
  for (int allowed = 0; allowed < 2; allowed++) {
    ac_stream_t *ends[2];
    link_streams(OVER_TCP, ends);
    int file = temporary_file(60000);
    ac_stream_t *source = opened(dup(file));
    if (allowed) cr_assert_eq(ac_allow_sendfile(source), 0);
    cr_assert_eq(number_of(ac_copy(source, ends[0], AC_TO_END)), 60000);
    cr_assert_eq(pwrite(file, "later", 5, 0), 5);
    number_of(ac_read_exactly(ends[1], got, 60000));
    cr_assert_eq(memcmp(got + 5 * allowed, large + 5 * allowed, 60000 - 5), 0);
    cr_assert_eq(ac_allow_sendfile(ends[0]), UV_EINVAL);
    ac_io_unref(source);
    release_both(ends);
    close(file);
  }
}

Test(descriptor, no_file_is_cut_short_by_the_limits_of_lingering) {
  enum { FILES = 20, SIZE = 300000 };
  int files[FILES];
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = 1, .total_ms = 1, .max_streams = 1});
  for (int i = 0; i < FILES; i++) {
    ac_stream_t *stream = opened(dup(files[i] = temporary_file(0)));
    cr_assert_eq(ac_try_put(stream, large, SIZE), 0);
    ac_io_unref(stream);
  }
  drain();
  for (int i = 0; i < FILES; i++) {
    cr_assert_eq(lseek(files[i], 0, SEEK_END), SIZE);
    close(files[i]);
  }
}

static off64_t cache_ends_at = INT64_MAX;

/* As on Linux 5.9 and 5.10, RWF_NOWAIT gives 0 where the cache ends. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t preadv64v2(int file, const struct iovec *parts, int count, off64_t offset, int flags) {
  if ((offset < 0 ? lseek(file, 0, SEEK_CUR) : offset) >= cache_ends_at) return 0;
  return syscall(SYS_preadv2, file, parts, count, offset, 0, flags);
}

Test(descriptor, a_cache_that_ends_early_is_not_the_end_of_the_file) {
  int file = temporary_file(1 << 20);
  cache_ends_at = 1 << 17;
  cr_assert_eq(number_of(ac_fs_read(loop, file, got, 4096, 1 << 19)), 4096);
  ac_stream_t *stream = opened(file);
  number_of(ac_read_exactly(stream, got, 1 << 20));
  cr_assert(!memcmp(got, large, 1 << 20) && !number_of(ac_readable(stream)));
  ac_io_unref(stream);
}

Test(descriptor, a_write_to_a_disk_that_fills_counts_what_the_file_has) {
  struct rlimit before;
  int file = temporary_file(0);
  ac_stream_t *stream = opened(dup(file));
  signal(SIGXFSZ, SIG_IGN);
  getrlimit(RLIMIT_FSIZE, &before);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, before.rlim_max});
  ac_result_t outcome = ac_run(ac_write(stream, large, LARGE));
  setrlimit(RLIMIT_FSIZE, &before);
  cr_assert(outcome.error == UV_EFBIG && outcome.num == 100000);
  cr_assert_eq(number_of(ac_readable(stream)), 0);
  ac_io_unref(stream);
  close(file);
}

Test(descriptor, a_shared_socket_keeps_its_input_and_its_blocking_mode) {
  int ends[2];
  open_ends(SOCKET, ends);
  ac_stream_t *stream = opened(dup(ends[0]));
  number_of(ac_write(stream, "hi", 2));
  send_text(ends[1], "reply");
  number_of(ac_io_close(stream));
  cr_assert(discard_arrived(ends[0]) == 5 && !(fcntl(ends[0], F_GETFL) & O_NONBLOCK));
  for (int i = 0; i < 2; i++) close(ends[i]);
}

Test(descriptor, a_childs_input_can_be_ended_with_no_descriptor_left) {
  ac_process_t *child = NULL;
  ac_process_options_t cat = {.args = (const char *[]){"cat", NULL}, .pipe[0] = true};
  cr_assert_eq(ac_process_spawn(loop, &cat, &child), 0);
  struct rlimit before;
  getrlimit(RLIMIT_NOFILE, &before);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, before.rlim_max});
  int taken[256];
  int count = 0;
  while ((taken[count] = dup(STDERR_FILENO)) >= 0) count++;
  ac_result_t ended = ac_run(ac_write_end(ac_process_pipe(child, 0)));
  while (count) close(taken[--count]);
  cr_assert(ended.status == AC_OK && number_of(ac_process_wait(child)) == 0);
  ac_io_unref(child);
}

Test(descriptor, a_put_stays_ahead_of_the_programs_own_write_or_the_stream_says_so) {
  int peer = -1;
  uv_write_t requests[2];
  ac_stream_t *stream = paired_stream(&peer);
  uv_stream_t *handle = (uv_stream_t *)ac_io_handle(stream);
  cr_assert_eq(ac_try_put(stream, "put ", 4), 0);
  cr_assert_eq(uv_write(&requests[0], handle, &(uv_buf_t){"own", 3}, 1, NULL), 0);
  assert_gets(peer, "put own");
  while (uv_try_write(handle, &(uv_buf_t){large, 4096}, 1) > 0) continue;
  cr_assert_eq(ac_try_put(stream, "put ", 4), 0);
  cr_assert_eq(uv_write(&requests[1], handle, &(uv_buf_t){"own", 3}, 1, NULL), 0);
  cr_assert_eq(error_of(ac_flush(stream)), UV_EBUSY);
  number_of(ac_io_close(stream));
  close(peer);
}
