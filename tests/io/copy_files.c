/* ac_copy from one file to another, which goes in large pieces. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/parts.h"

SUITE(copy_files);

enum { SIZE = (3 << 20) + 12345 };

static char bytes[SIZE], found[SIZE + 16];
static int source, target;
static ac_stream_t *from, *to;

static void open_files(int target_flags) {
  for (size_t i = 0; i < SIZE; i++) bytes[i] = (char)(i % 251);
  source = open(P_tmpdir, O_TMPFILE | O_RDWR, 0600);
  target = open(P_tmpdir, O_TMPFILE | O_RDWR | target_flags, 0600);
  cr_assert_eq(pwrite(source, bytes, SIZE, 0), SIZE);
  cr_assert(ac_stream_open(loop, source, &from) == 0 &&
            ac_stream_open(loop, dup(target), &to) == 0);
}

/* Returns how many bytes the target has. */
static int64_t close_files(void) {
  ac_io_unref(from);
  ac_io_unref(to);
  drain();
  ssize_t size = pread(target, found, sizeof found, 0);
  close(target);
  return size;
}

static void check_copy_in_parts(void) {
  char first[5];
  number_of(ac_read_exactly(from, first, sizeof first));
  number_of(ac_put(to, first, sizeof first));
  cr_assert_eq(number_of(ac_copy(from, to, 2000000)), 2000000);
  number_of(ac_read_exactly(from, first, sizeof first));
  number_of(ac_put(to, first, sizeof first));
  cr_assert_eq(number_of(ac_copy(from, to, AC_TO_END)), SIZE - 2000010);
  cr_assert(close_files() == SIZE && !memcmp(found, bytes, SIZE));
}

Test(copy_files, reads_puts_and_copies_keep_their_order) {
  open_files(0);
  check_copy_in_parts();
}

Test(copy_files, a_target_that_appends_works_too) {
  open_files(O_APPEND);
  check_copy_in_parts();
}

Test(copy_files, what_a_cancelled_copy_counted_arrives_though_its_source_changes) {
  open_files(0);
  ac_result_t stopped = ac_run(ac_wait_for_ms(ac_copy(from, to, AC_TO_END), 0));
  cr_assert(stopped.status == AC_TIMEOUT && stopped.num > 0 && stopped.num < SIZE);
  cr_assert_eq(ftruncate(source, 0), 0);
  cr_assert(close_files() == stopped.num && !memcmp(found, bytes, (size_t)stopped.num));
}

Test(copy_files, it_goes_on_from_the_disk_when_the_cache_runs_out) {
  open_files(0);
  cr_assert(fdatasync(source) == 0 && posix_fadvise(source, 0, 0, POSIX_FADV_DONTNEED) == 0);
  check_copy_in_parts();
}

Test(copy_files, a_copy_that_fails_counts_only_what_was_written) {
  open_files(0);
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1500000, before.rlim_max});
  ac_result_t failed = ac_run(ac_copy(from, to, AC_TO_END));
  setrlimit(RLIMIT_FSIZE, &before);
  cr_assert(failed.error == UV_EFBIG && failed.num == 1500000);
  cr_assert_eq(close_files(), 1500000);
}
