/* features WORKLOAD ours|peer prints the CPU nanoseconds for one operation: with this library, or
 * with what a C programmer would use instead. docs/performance.md defines the workloads. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>
#include <asynccancel/tls.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(ok) ((ok) ? (void)0 : (fprintf(stderr, "failed: %s\n", #ok), exit(1)))

enum { LINE = 64, BLOCK = 64 * 1024, FILE_SIZE = 16 << 20, AT_ONCE = 8, CALLS = 100 };

static ac_loop_t *loop;
static char path[64]; /* of a file of lines */

/* Each workload does a round, and returns how many operations that was. */

static long run(ac_task_t *task) {
  ac_result_t result = ac_run(task);
  CHECK(result.status == AC_OK);
  return (long)result.num;
}

static ac_stream_t *stream_on(int descriptor) {
  ac_stream_t *stream = NULL;
  CHECK(ac_stream_open(loop, descriptor, &stream) == 0);
  return stream;
}

static int new_file(void) {
  return open(P_tmpdir, O_TMPFILE | O_RDWR, 0600);
}

/* ---- Lines ---- */

typedef struct {
  ac_stream_t *file;
  long count;
  size_t left;
  char line[2 * LINE];
} lines_t;

AC_COROUTINE(read_lines, lines_t) {
  AC_BEGIN(co);
  AC_LET(co, self->file, ac_fs_open_stream(loop, path, O_RDONLY, 0));
  for (; self->count < FILE_SIZE / LINE; self->count++) {
    AC_AWAIT(co, ac_read_until(self->file, self->line, sizeof self->line, "\n", 1));
    CHECK(co->result.num == LINE);
  }
  AC_RETURN(co, ac_ok(self->count));
  AC_END(co);
}

AC_COROUTINE(view_lines, lines_t) {
  AC_BEGIN(co);
  AC_LET(co, self->file, ac_fs_open_stream(loop, path, O_RDONLY, 0));
  while (self->count < FILE_SIZE / LINE) {
    AC_AWAIT(co, ac_fill(self->file, self->left + 1));
    ac_chunk_t rest = ac_peek(self->file);
    for (char *end = NULL; (end = memchr(rest.data, '\n', rest.size)); self->count++) {
      CHECK(end == rest.data + LINE - 1);
      rest = (ac_chunk_t){end + 1, rest.size - LINE};
    }
    self->left = rest.size;
    ac_consume(self->file, co->result.num - rest.size);
  }
  AC_RETURN(co, ac_ok(self->count));
  AC_END(co);
}

static long our_lines(void) {
  return run(AC_TASK(loop, read_lines, 0));
}

static long our_lines_in_place(void) {
  return run(AC_TASK(loop, view_lines, 0));
}

static long getline_lines(void) {
  FILE *file = fopen(path, "r");
  char *line = NULL;
  size_t room = 0;
  for (long i = 0; i < FILE_SIZE / LINE; i++) CHECK(getline(&line, &room, file) == LINE);
  free(line);
  fclose(file);
  return FILE_SIZE / LINE;
}

/* ---- Copying a file ---- */

static long our_copy(void) {
  ac_stream_t *from = stream_on(open(path, O_RDONLY));
  ac_stream_t *to = stream_on(new_file());
  CHECK(run(ac_copy(from, to, AC_TO_END)) == FILE_SIZE);
  run(ac_after(ac_io_close(from), ac_io_close(to)));
  return FILE_SIZE / BLOCK;
}

static long kernels_copy(void) {
  int from = open(path, O_RDONLY);
  int to = new_file();
  CHECK(copy_file_range(from, NULL, to, NULL, FILE_SIZE, 0) == FILE_SIZE);
  close(from);
  close(to);
  return FILE_SIZE / BLOCK;
}

/* ---- Collecting a command's output ---- */

static long our_output(void) {
  ac_process_options_t cat = {.args = (const char *[]){"cat", path, NULL}};
  ac_result_t ran = ac_run(ac_run_process(loop, &cat, NULL));
  CHECK(ran.status == AC_OK && ((ac_output_t *)ran.ptr)->output.size == FILE_SIZE);
  ac_result_clear(&ran);
  return FILE_SIZE / BLOCK;
}

static long popens_output(void) {
  char command[128];
  snprintf(command, sizeof command, "exec cat %s", path);
  FILE *cat = popen(command, "r");
  char *bytes = NULL;
  size_t size = 0;
  size_t room = 0;
  for (ssize_t got = 1; got > 0; size += got) {
    if (size == room) bytes = realloc(bytes, room = 2 * room + BLOCK);
    CHECK(bytes);
    got = read(fileno(cat), bytes + size, room - size);
  }
  CHECK(pclose(cat) == 0 && size == FILE_SIZE);
  free(bytes);
  return FILE_SIZE / BLOCK;
}

/* ---- Threads ---- */

static long calls_left;

static ac_result_t do_nothing(const ac_work_t *work, void *data) {
  (void)work, (void)data;
  return ac_ok(0);
}

static ac_task_t *next_call(ac_loop_t *on, ac_result_t *last, void *is_lookup) {
  ac_result_clear(last);
  if (calls_left-- <= 0) return NULL;
  return is_lookup ? ac_resolve(on, "localhost", 80) : ac_blocking(on, do_nothing, NULL, NULL);
}

static long our_jobs(void) {
  ac_group_t *callers = ac_group_new(loop, AT_ONCE, 0);
  calls_left = CALLS * AT_ONCE;
  for (int i = 0; i < AT_ONCE; i++) ac_group_add(callers, ac_repeat(loop, next_call, NULL));
  run(ac_group_join(callers, NULL));
  return CALLS * AT_ONCE;
}

static long our_lookups(void) {
  calls_left = CALLS;
  run(ac_repeat(loop, next_call, &calls_left));
  return CALLS;
}

static void work(uv_work_t *request) {
  (void)request;
}

static void queue_again(uv_work_t *request, int status) {
  CHECK(status == 0);
  if (calls_left-- > 0) uv_queue_work(uv_default_loop(), request, work, queue_again);
}

static long libuvs_jobs(void) {
  uv_work_t requests[AT_ONCE];
  calls_left = CALLS * AT_ONCE;
  for (int i = 0; i < AT_ONCE; i++) queue_again(&requests[i], 0);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  return CALLS * AT_ONCE;
}

static void look_up_again(uv_getaddrinfo_t *request, int status, struct addrinfo *found) {
  CHECK(status == 0);
  uv_freeaddrinfo(found);
  if (calls_left-- <= 0) return;
  uv_getaddrinfo(uv_default_loop(), request, look_up_again, "localhost", "80",
                 &(struct addrinfo){.ai_socktype = SOCK_STREAM});
}

static long libuvs_lookups(void) {
  uv_getaddrinfo_t request;
  calls_left = CALLS;
  look_up_again(&request, 0, NULL);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  return CALLS;
}

/* ---- A loop's life, with one timer ---- */

static long our_loop(void) {
  uv_loop_t uv;
  ac_loop_t *own = NULL;
  CHECK(uv_loop_init(&uv) == 0 && ac_loop_new(&uv, NULL, &own) == 0);
  run(ac_sleep_ms(own, 0));
  ac_loop_close(own, NULL, NULL);
  CHECK(uv_run(&uv, UV_RUN_DEFAULT) == 0 && uv_loop_close(&uv) == 0);
  return 1;
}

static void close_timer(uv_timer_t *timer) {
  uv_close((uv_handle_t *)timer, NULL);
}

static long libuvs_loop(void) {
  uv_loop_t uv;
  uv_timer_t timer;
  CHECK(uv_loop_init(&uv) == 0 && uv_timer_init(&uv, &timer) == 0);
  uv_timer_start(&timer, close_timer, 0, 0);
  CHECK(uv_run(&uv, UV_RUN_DEFAULT) == 0 && uv_loop_close(&uv) == 0);
  return 1;
}

/* ---- A process's first TLS connection, up to its first message. It has only one round. ---- */

static long our_first_hello(void) {
  ac_stream_t *ends[2];
  CHECK(ac_stream_pair(loop, ends) == 0);
  CHECK(run(AC_RACE(loop, ac_readable(ends[1]), ac_tls_connect(ends[0], "localhost", NULL))) > 0);
  return 1;
}

static long openssls_first_hello(void) {
  SSL_CTX *context = SSL_CTX_new(TLS_client_method());
  CHECK(SSL_CTX_set_default_verify_dir(context));
  SSL *ssl = SSL_new(context);
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  CHECK(SSL_connect(ssl) < 0 && BIO_pending(SSL_get_wbio(ssl)) > 0);
  return 1;
}

/* ---- Measuring ---- */

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double measure(long (*round)(void), double wall_seconds) {
  double end = seconds(CLOCK_MONOTONIC) + wall_seconds;
  double began = seconds(CLOCK_PROCESS_CPUTIME_ID);
  long operations = round();
  while (seconds(CLOCK_MONOTONIC) < end) operations += round();
  return (seconds(CLOCK_PROCESS_CPUTIME_ID) - began) * 1e9 / (double)operations;
}

static void make_file_of_lines(void) {
  static char block[BLOCK];
  int file = new_file();
  for (int i = 0; i < BLOCK; i++) block[i] = i % LINE == LINE - 1 ? '\n' : 'x';
  for (int i = 0; i < FILE_SIZE / BLOCK; i++) CHECK(write(file, block, BLOCK) == BLOCK);
  snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    long (*ours)(void), (*peer)(void);
    double seconds;
  } workloads[] = {{"lines", our_lines, getline_lines, 0.5},
                   {"lines-in-place", our_lines_in_place, getline_lines, 0.5},
                   {"copy", our_copy, kernels_copy, 0.5},
                   {"output", our_output, popens_output, 0.5},
                   {"blocking", our_jobs, libuvs_jobs, 0.5},
                   {"resolve", our_lookups, libuvs_lookups, 0.5},
                   {"loop", our_loop, libuvs_loop, 0.5},
                   {"first-tls", our_first_hello, openssls_first_hello, 0}};
  for (size_t i = 0; argc == 3 && i < sizeof workloads / sizeof *workloads; i++) {
    if (strcmp(argv[1], workloads[i].name) != 0) continue;
    long (*round)(void) = strcmp(argv[2], "ours") == 0 ? workloads[i].ours : workloads[i].peer;
    if (round == workloads[i].ours) CHECK(ac_loop_new(uv_default_loop(), NULL, &loop) == 0);
    make_file_of_lines();
    if (workloads[i].seconds > 0) measure(round, workloads[i].seconds / 5); /* to warm up */
    printf("%.1f\n", measure(round, workloads[i].seconds));
    return 0;
  }
  fprintf(stderr, "usage: features WORKLOAD ours|peer\n");
  return 2;
}
