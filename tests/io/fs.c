#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "support/parts.h"

static void open_with_one_thread(void) {
  setenv("UV_THREADPOOL_SIZE", "1", 1);
  setenv("UV_USE_IO_URING", "0", 1);
  open_loop();
}

TestSuite(work, .init = open_with_one_thread, .fini = close_and_check, .timeout = 120);

static atomic_int jobs_begun;

static ac_result_t until_cancelled(const ac_work_t *work, void *value) {
  jobs_begun++;
  while (!ac_work_cancelled(work)) uv_sleep(1);
  return value ? owned(value) : ac_cancelled();
}

static ac_task_t *occupy_the_thread(void *value) {
  int before = jobs_begun;
  ac_task_t *job = ac_spawn(ac_work(loop, until_cancelled, value));
  while (jobs_begun == before) uv_run(&uv, UV_RUN_NOWAIT);
  return job;
}

Test(work, queued_requests_are_taken_out_and_running_ones_awaited) {
  ac_task_t *running = occupy_the_thread(NULL);
  assert_ends(ac_wait_for_ms(ac_work(loop, until_cancelled, NULL), 0), AC_TIMEOUT, 0);
  assert_ends(ac_wait_for_ms(ac_fs_open(loop, "/dev/null", O_RDONLY, 0), 0), AC_TIMEOUT, 0);
  assert_ends(ac_wait_for_ms(running, 0), AC_TIMEOUT, 0);
  assert_ends(ac_wait_for_ms(occupy_the_thread("delivered"), 0), AC_OK, 0);
  cr_assert_eq(jobs_begun, 2);
  assert_trace("delivered@0");
  cr_assert_eq(error_of(ac_work(loop, NULL, NULL)), UV_EINVAL);
}

static int lowest_free_descriptor(void) {
  int descriptor = dup(STDERR_FILENO);
  close(descriptor);
  return descriptor;
}

Test(work, an_open_that_beats_its_cancel_is_closed_if_nobody_takes_it) {
  int expected = lowest_free_descriptor();
  ac_task_t *open = ac_spawn(ac_fs_open(loop, "/dev/null", O_RDONLY, 0));
  ac_task_t *after_it = occupy_the_thread(NULL);
  ac_cancel(open);
  ac_cancel(after_it);
  assert_ends(after_it, AC_CANCELLED, 0);
  cr_assert(ac_outcome(open).num == expected && fcntl(expected, F_GETFD) != -1);
  ac_unref(open);
  cr_assert_eq(fcntl(expected, F_GETFD), -1);
}

static int make_temporary(uv_loop_t *on, uv_fs_t *request, uv_fs_cb done, void *data) {
  (void)data;
  return uv_fs_open(on, request, P_tmpdir, O_TMPFILE | O_RDWR, 0600, done);
}

static int stat_file(uv_loop_t *on, uv_fs_t *request, uv_fs_cb done, void *file) {
  return uv_fs_fstat(on, request, *(uv_file *)file, done);
}

Test(work, a_file_is_written_read_examined_and_closed) {
  char got[16];
  ac_result_t opened = ac_run(ac_fs(loop, make_temporary, NULL));
  cr_assert_eq(opened.status, AC_OK);
  uv_file file = (uv_file)ac_move(&opened).num;
  cr_assert_eq(number_of(ac_fs_write(loop, file, "hello ", 6, -1)), 6);
  cr_assert_eq(number_of(ac_fs_write(loop, file, "world", 5, 6)), 5);
  cr_assert_eq(number_of(ac_fs_write(loop, file, NULL, 0, 0)), 0);
  cr_assert(number_of(ac_fs_read(loop, file, got, sizeof got, 3)) == 8 &&
            memcmp(got, "lo world", 8) == 0);
  cr_assert_eq(number_of(ac_fs_read(loop, file, got, sizeof got, 11)), 0);
  ac_result_t examined = ac_run(ac_fs(loop, stat_file, &file));
  cr_assert_eq(((uv_fs_t *)examined.ptr)->statbuf.st_size, 11);
  ac_result_clear(&examined);
  number_of(ac_fs_close(loop, file));
  cr_assert_eq(error_of(ac_fs_read(loop, file, got, 1, 0)), UV_EBADF);
}

static int open_directory(uv_loop_t *on, uv_fs_t *request, uv_fs_cb done, void *path) {
  return uv_fs_opendir(on, request, path, done);
}

Test(work, what_nobody_takes_or_starts_is_still_closed) {
  int before = lowest_free_descriptor();
  assert_ends(ac_fs(loop, open_directory, "/"), AC_OK, 0);
  ac_unref(ac_fs_close(loop, dup(STDERR_FILENO)));
  drain();
  cr_assert_eq(lowest_free_descriptor(), before);
}

static int refuse(uv_loop_t *on, uv_fs_t *request, uv_fs_cb done, void *data) {
  (void)on, (void)request, (void)done, (void)data;
  return UV_ENOSYS;
}

Test(work, failures_give_libuvs_codes) {
  cr_assert_eq(error_of(ac_fs_open(loop, "/no/such/file", O_RDONLY, 0)), UV_ENOENT);
  cr_assert_eq(error_of(ac_fs_open(loop, NULL, O_RDONLY, 0)), UV_EINVAL);
  cr_assert_eq(error_of(ac_fs_read(loop, 0, NULL, 1, 0)), UV_EINVAL);
  cr_assert_eq(error_of(ac_fs(loop, NULL, NULL)), UV_EINVAL);
  cr_assert_eq(error_of(ac_fs(loop, refuse, NULL)), UV_ENOSYS);
}

static uv_dirent_t entry;

static int read_directory(uv_loop_t *on, uv_fs_t *request, uv_fs_cb done, void *data) {
  uv_dir_t *directory = data;
  directory->dirents = &entry;
  directory->nentries = 1;
  return uv_fs_readdir(on, request, directory, done);
}

static STEP(list_one) {
  return ac_fs(on, read_directory, ((uv_fs_t *)result->ptr)->ptr);
}

Test(work, a_listing_outlives_its_directory) {
  ac_result_t listed = ac_run(ac_then(ac_fs(loop, open_directory, "/"), list_one, NULL));
  cr_assert(((uv_fs_t *)listed.ptr)->result == 1 && strlen(entry.name) > 0);
  ac_result_clear(&listed);
}

static int make_named_temporary(uv_loop_t *on, uv_fs_t *request, uv_fs_cb done, void *data) {
  (void)data;
  return uv_fs_mkstemp(on, request, P_tmpdir "/asynccancel-XXXXXX", done);
}

Test(work, a_temporary_file_comes_with_its_name_and_is_closed_with_the_request) {
  ac_result_t made = ac_run(ac_fs(loop, make_named_temporary, NULL));
  int descriptor = (int)((uv_fs_t *)made.ptr)->result;
  cr_assert_eq(unlink(((uv_fs_t *)made.ptr)->path), 0);
  ac_result_clear(&made);
  cr_assert_eq(fcntl(descriptor, F_GETFD), -1);
}

Test(work, a_write_that_fails_half_way_says_how_much_was_written) {
  ac_result_t opened = ac_run(ac_fs(loop, make_temporary, NULL));
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
  ac_result_t outcome = ac_run(ac_fs_write(loop, (uv_file)opened.num, "too long", 8, 0));
  setrlimit(RLIMIT_FSIZE, &before);
  cr_assert(outcome.error == UV_EFBIG && outcome.num == 4);
  ac_result_clear(&opened);
}

Test(work, a_cached_file_is_read_while_the_thread_pool_is_busy) {
  char got[4];
  int file = open("/proc/self/exe", O_RDONLY);
  struct iovec probe = {got, sizeof got};
  bool system_can_tell = read(file, got, 1) == 1 && preadv2(file, &probe, 1, 0, RWF_NOWAIT) == 4;
  if (system_can_tell) {
    ac_task_t *job = occupy_the_thread(NULL);
    cr_assert(number_of(ac_fs_read(loop, file, got, 3, 1)) == 3 && !memcmp(got, "ELF", 3));
    ac_cancel(job);
    cr_assert_eq(ac_run(job).status, AC_CANCELLED);
  }
  close(file);
  if (!system_can_tell) cr_skip_test("This file system has no RWF_NOWAIT.");
}

Test(work, a_file_is_opened_as_a_stream) {
  char line[64];
  cr_assert_eq(error_of(ac_fs_open_stream(loop, "/no such file", O_RDONLY, 0)), UV_ENOENT);
  ac_result_t file = ac_run(ac_fs_open_stream(loop, "/proc/self/status", O_RDONLY, 0));
  cr_assert_eq(number_of(ac_read_until(file.ptr, line, sizeof line, ":", 1)), 5);
  cr_assert_eq(memcmp(line, "Name:", 5), 0);
  ac_result_clear(&file);
}

Test(work, a_cached_file_is_opened_while_the_thread_pool_is_busy_and_a_fifo_is_not) {
  char path[] = P_tmpdir "/asynccancel-XXXXXX";
  struct stat about;
  close(mkstemp(path));
  struct open_how how = {.flags = O_PATH, .resolve = RESOLVE_CACHED};
  bool system_can_tell = stat(path, &about) == 0 && major(about.st_dev) &&
                         close((int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how)) == 0;
  ac_task_t *job = occupy_the_thread(NULL);
  ac_result_t opened = ac_run(ac_wait_for_ms(ac_fs_open(loop, path, O_RDONLY, 0), 0));
  cr_assert_eq(opened.status, system_can_tell ? AC_OK : AC_TIMEOUT);
  cr_assert(!system_can_tell || (fcntl((int)opened.num, F_GETFD) == FD_CLOEXEC &&
                                 !(fcntl((int)opened.num, F_GETFL) & O_NONBLOCK)));
  ac_result_clear(&opened);
  cr_assert(unlink(path) == 0 && mkfifo(path, 0600) == 0);
  assert_ends(ac_wait_for_ms(ac_fs_open(loop, path, O_RDONLY, 0), 0), AC_TIMEOUT, 0);
  unlink(path);
  ac_cancel(job);
  cr_assert_eq(ac_run(job).status, AC_CANCELLED);
}
