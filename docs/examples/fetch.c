/* Downloads URLs into the current directory, a few at a time. Each goes to a temporary file, which
 * gets its real name only when it is whole, and which a cleanup removes however the task ends. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arguments.h"
#include "curl_task.h"

typedef struct {
  const char *url;
  char name[256], temporary[sizeof ".fetch-XXXXXX"];
  FILE *file;
  CURL *easy;
  int64_t bytes;
  long http_status;
  curl_off_t retry_after_s;
} download_t;

static struct {
  int64_t jobs, url_ms, total_ms, retries;
} settings = {.jobs = 4, .url_ms = 60000, .total_ms = 3600000, .retries = 2};

static curl_driver_t driver;
static download_t *downloads;
static int count, saved, failed;
static mode_t file_mode;

/* ---- One URL ---- */

static size_t write_body(char *bytes, size_t size, size_t items, void *data) {
  download_t *self = data;
  self->bytes += (int64_t)(size * items);
  return fwrite(bytes, size, items, self->file);
}

static void discard_attempt(void *data) {
  download_t *self = data;
  if (self->easy) curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &self->http_status);
  if (self->easy) curl_easy_getinfo(self->easy, CURLINFO_RETRY_AFTER, &self->retry_after_s);
  curl_easy_cleanup(self->easy);
  if (self->file) fclose(self->file);
  if (self->temporary[0]) unlink(self->temporary);
  self->easy = NULL;
  self->file = NULL;
  self->temporary[0] = '\0';
}

static ac_task_t *system_error(ac_loop_t *loop) {
  return ac_ready(loop, ac_error(uv_translate_sys_error(errno)));
}

/* No file is overwritten: the name is the first of NAME, NAME.1, NAME.2 and so on that is free. */
static bool claim_name(download_t *self) {
  char *suffix = self->name + strlen(self->name);
  for (unsigned copy = 1; copy <= 9999; copy++) {
    int descriptor = open(self->name, O_WRONLY | O_CREAT | O_EXCL, file_mode);
    if (descriptor >= 0) return close(descriptor) == 0;
    if (errno != EEXIST) break;
    snprintf(suffix, sizeof ".9999", ".%u", copy % 10000);
  }
  return false;
}

static ac_task_t *save(ac_loop_t *loop, ac_result_t *transferred, void *data) {
  download_t *self = data;
  /* libcurl fails only from 400 on, but a redirect that it could not follow is no file either. */
  curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &self->http_status);
  if (self->http_status / 100 != 2) return ac_ready(loop, ac_error(CURLE_HTTP_RETURNED_ERROR));
  bool whole = fflush(self->file) == 0 && fchmod(fileno(self->file), file_mode) == 0;
  if (!whole || !claim_name(self) || rename(self->temporary, self->name) != 0) {
    return system_error(loop);
  }
  self->temporary[0] = '\0';
  return NULL;
}

static ac_task_t *transfer(ac_loop_t *loop, ac_result_t *start, void *data) {
  download_t *self = data;
  char pattern[] = ".fetch-XXXXXX";
  int descriptor = mkstemp(pattern);
  if (descriptor < 0) return system_error(loop);
  memcpy(self->temporary, pattern, sizeof pattern);
  self->file = fdopen(descriptor, "wb");
  self->easy = curl_easy_init();
  if (!self->file) close(descriptor);
  if (!self->file || !self->easy) return ac_ready(loop, ac_error(UV_ENOMEM));
  self->bytes = 0;
  curl_easy_setopt(self->easy, CURLOPT_URL, self->url);
  curl_easy_setopt(self->easy, CURLOPT_FOLLOWLOCATION, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  curl_easy_setopt(self->easy, CURLOPT_QUICK_EXIT, 1L); /* or a cancel would wait for a lookup */
#endif
  curl_easy_setopt(self->easy, CURLOPT_MAXREDIRS, 20L);
  curl_easy_setopt(self->easy, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(self->easy, CURLOPT_WRITEFUNCTION, write_body);
  curl_easy_setopt(self->easy, CURLOPT_WRITEDATA, self);
  return ac_then(curl_perform(&driver, self->easy), save, self);
}

static bool may_pass(const download_t *self, int error) {
  if (error == CURLE_HTTP_RETURNED_ERROR) {
    long status = self->http_status;
    return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
  }
  return error > 0 && error != CURLE_UNSUPPORTED_PROTOCOL && error != CURLE_WRITE_ERROR &&
         error != CURLE_TOO_MANY_REDIRECTS;
}

static ac_task_t *attempt(ac_loop_t *loop, ac_result_t *last, void *self) {
  if (last->status != AC_OK && !may_pass(self, last->error)) return NULL;
  curl_off_t wait_s = ((download_t *)self)->retry_after_s;
  if (wait_s > ac_time_left_ms(ac_current(loop)) / 1000) return NULL;
  ac_task_t *wait = ac_sleep_ms(loop, wait_s * 1000);
  return ac_defer(ac_then(wait, transfer, self), discard_attempt, self);
}

static const char *clear_line(void) {
  return isatty(STDERR_FILENO) ? "\r\033[K" : "";
}

static ac_task_t *tell_outcome(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  const download_t *self = data;
  char text[AC_TEXT_SIZE];
  const char *why = ac_result_text(outcome, text, sizeof text);
  if (outcome->error > 0) why = curl_easy_strerror((CURLcode)outcome->error);
  if (outcome->error == CURLE_HTTP_RETURNED_ERROR) {
    snprintf(text, sizeof text, "HTTP status %ld", self->http_status);
    why = text;
  }
  ++*(outcome->status == AC_OK ? &saved : &failed);
  fprintf(stderr, "%s%s: %s%s\n", clear_line(), self->url,
          outcome->status == AC_OK ? "saved as " : "", outcome->status == AC_OK ? self->name : why);
  return NULL;
}

static ac_task_t *go_on(ac_loop_t *loop, ac_result_t *failure, void *data) {
  return ac_ready(loop, ac_ok(0));
}

static ac_task_t *download(ac_loop_t *loop, download_t *self) {
  ac_task_t *tries = ac_retry(loop, attempt, self,
                              &(ac_retry_options_t){.attempts = (unsigned)settings.retries + 1});
  return ac_catch(ac_finally(ac_wait_for_ms(tries, settings.url_ms), tell_outcome, self), go_on,
                  NULL);
}

/* ---- All of them ---- */

static void show_progress(const char *end) {
  int64_t bytes = 0;
  for (int i = 0; i < count; i++) bytes += downloads[i].bytes;
  fprintf(stderr, "%s%d of %d saved, %d failed, %lld bytes%s", clear_line(), saved, count, failed,
          (long long)bytes, end);
}

static ac_task_t *keep_showing_progress(ac_loop_t *loop, ac_result_t *last, void *data) {
  bool on_terminal = *clear_line();
  show_progress(on_terminal ? "" : "\n");
  return ac_sleep_ms(loop, on_terminal ? 100 : 5000);
}

static ac_task_t *give_up(ac_loop_t *loop, ac_result_t *signalled, void *data) {
  return ac_ready(loop, ac_cancelled());
}

static ac_result_t download_all(ac_loop_t *loop) {
  ac_group_t *group = ac_group_new(loop, (size_t)settings.jobs, 0);
  for (int i = 0; i < count; i++) ac_group_add(group, download(loop, &downloads[i]));
  ac_task_t *all =
      AC_RACE(loop, ac_group_join(group, NULL), ac_repeat(loop, keep_showing_progress, NULL));
  all = ac_wait_for_ms(all, settings.total_ms);
  ac_signal_t *hang_up = NULL; /* its terminal has gone, unless it was started with nohup */
  if (signal(SIGHUP, SIG_IGN) != SIG_IGN && ac_signal_open(loop, SIGHUP, &hang_up) == 0) {
    all = AC_RACE(loop, all, ac_then(ac_signal_wait(hang_up), give_up, NULL));
  }
  ac_result_t outcome =
      ac_run(ac_with_shutdown(all, NULL, &(ac_shutdown_options_t){.on_signals = true}));
  ac_io_unref(hang_up);
  return outcome;
}

/* The name is the last part of the path, not decoded, so it cannot lead out of the directory. */
static void name_download(download_t *self) {
  char *path = NULL;
  CURLU *url = curl_url();
  CURLUcode error = curl_url_set(url, CURLUPART_URL, self->url, CURLU_GUESS_SCHEME);
  if (!error) error = curl_url_get(url, CURLUPART_PATH, &path, 0);
  if (error) refuse_arguments("'%s' is not a URL: %s", self->url, curl_url_strerror(error));
  char *scheme = NULL;
  curl_url_get(url, CURLUPART_SCHEME, &scheme, 0);
  /* libcurl reads some others, such as file, in one blocking call. */
  if (!scheme || strncmp(scheme, "http", 4) != 0) {
    refuse_arguments("'%s' is not http or https", self->url);
  }
  curl_free(scheme);
  const char *last = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
  if (strlen(last) >= sizeof self->name - sizeof ".9999") {
    refuse_arguments("the file name in '%s' is too long", self->url);
  }
  snprintf(self->name, sizeof self->name, "%s", *last ? last : "index.html");
  curl_free(path);
  curl_url_cleanup(url);
}

static void read_settings(int argc, char **argv) {
  const option_t options[] = {
      {"--jobs", "N", "downloads at once", &settings.jobs, 1, 1000, NULL},
      {"--timeout-ms", "N", "for each URL, with its retries", &settings.url_ms, 1, INT32_MAX, NULL},
      {"--total-timeout-ms", "N", "for all of them", &settings.total_ms, 1, INT32_MAX, NULL},
      {"--retries", "N", "after a failure that may pass", &settings.retries, 0, 1000, NULL},
      {0}};
  const program_t program = {
      "fetch", "[OPTION]... URL...",
      "Downloads each URL into the current directory. Ctrl-C leaves only whole files.", options};
  int first = read_arguments(&program, argc, argv);
  count = argc - first;
  if (!count) refuse_arguments("name at least one URL");
  downloads = calloc((size_t)count, sizeof *downloads);
  if (!downloads) refuse_arguments("there is no memory for so many URLs");
  for (int i = 0; i < count; i++) {
    downloads[i].url = argv[first + i];
    name_download(&downloads[i]);
  }
}

int main(int argc, char **argv) {
  read_settings(argc, argv);
  mode_t mask = umask(0);
  umask(mask);
  file_mode = 0666 & ~mask;
  signal(SIGPIPE, SIG_IGN); /* for libcurl */

  uv_loop_t *uv = uv_default_loop();
  ac_loop_t *loop = NULL;
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != 0 || ac_loop_new(uv, NULL, &loop) != 0 ||
      !curl_driver_open(&driver, loop)) {
    fprintf(stderr, "fetch: cannot start libcurl\n");
    return 1;
  }
  char text[AC_TEXT_SIZE];
  ac_result_t outcome = download_all(loop);
  show_progress("\n");
  if (outcome.status != AC_OK) {
    fprintf(stderr, "fetch: %s\n", ac_result_text(&outcome, text, sizeof text));
  }

  curl_driver_close(&driver);
  ac_loop_close(loop, NULL, NULL);
  uv_run(uv, UV_RUN_DEFAULT);
  curl_global_cleanup();
  free(downloads);
  if (uv_loop_close(uv) != 0) return 1;
  return outcome.status == AC_CANCELLED ? 128 + SIGINT : saved < count;
}
