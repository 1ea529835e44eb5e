/* Writing spans as Trace Event JSON, on the public observer. A branch is a "thread" there. A span
 * is written whole at its end, since its branch changes if a spawned task is awaited meanwhile. */
#include <asynccancel.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* From malloc, since an observer cannot use the pool. */
typedef struct {
  ac_span_t span;
  char names[]; /* its own, and then the nearest one around it */
} open_span_t;

typedef struct {
  ac_loop_t *loop;
  FILE *file;
  void *open_spans; /* a tree of tsearch() */
  bool has_gaps;
  ac_resource_t resource;
} timeline_t;

/* ---- JSON ---- */

/* The length of the UTF-8 sequence at `text`, or 0 if it is not a valid one. */
static size_t sequence_length(const unsigned char *text) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*text < 0x80) return 1;
  if (*text < 0xc0 || *text >= 0xf8) return 0;
  size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
  uint32_t point = *text & 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    point = point << 6 | (text[i] & 0x3fU);
  }
  return point >= least[length] && point <= 0x10ffff && (point >> 11) != 0x1b ? length : 0;
}

static void write_field(FILE *file, const char *key, const char *value) {
  fprintf(file, "\"%s\":\"", key);
  for (const unsigned char *at = (const unsigned char *)value; *at;) {
    size_t length = sequence_length(at);
    if (!length || *at < ' ' || *at == '"' || *at == '\\') {
      fprintf(file, "\\u%04x", length ? *at : 0xfffdU);
    } else {
      fwrite(at, 1, length, file);
    }
    at += length ? length : 1;
  }
  fputc('"', file);
}

static void write_event(FILE *file, const ac_span_t *span, const char *around, int64_t end_us,
                        const char *outcome) {
  static const char *const categories[] = {"task", "wait", "cleanup", "cancel"};
  fprintf(file, ",\n{\"ph\":\"%c\",\"cat\":\"%s\",\"pid\":1,\"tid\":%" PRIu32 ",",
          outcome ? 'X' : 'i', categories[span->kind],
          (uint32_t)((uintptr_t)span->branch >> 4) & INT32_MAX);
  fprintf(file, "\"ts\":%" PRId64 ",\"dur\":%" PRId64 ",", span->time_us, end_us - span->time_us);
  write_field(file, "name", span->name);
  fputs(",\"args\":{", file);
  write_field(file, "task", around);
  if (outcome) {
    fputc(',', file);
    write_field(file, "outcome", outcome);
  }
  fputs("}}", file);
}

/* ---- Spans ---- */

static int compare(const void *left, const void *right) {
  const ac_span_t *a = left;
  const ac_span_t *b = right;
  if (a->task != b->task) return (uintptr_t)a->task < (uintptr_t)b->task ? -1 : 1;
  return (int)a->kind - (int)b->kind;
}

static void close_span(timeline_t *self, open_span_t *open, int64_t time_us, const char *outcome) {
  write_event(self->file, &open->span, strchr(open->names, '\0') + 1, time_us, outcome);
  tdelete(open, &self->open_spans, compare);
  free(open);
}

static void open_span(timeline_t *self, const ac_span_t *span, const char *around) {
  size_t size = strlen(span->name) + 1;
  size_t around_size = strlen(around) + 1;
  open_span_t *open = malloc(sizeof *open + size + around_size);
  if (open) {
    open->span = *span;
    open->span.name = memcpy(open->names, span->name, size);
    memcpy(open->names + size, around, around_size);
  }
  if (open && tsearch(open, &self->open_spans, compare)) return;
  free(open);
  self->has_gaps = true;
}

static void observe(const ac_span_t *span, void *data) {
  timeline_t *self = data;
  char text[AC_TEXT_SIZE];
  open_span_t **found = tfind(span, &self->open_spans, compare);
  if (found)
    close_span(self, *found, span->time_us, ac_result_text(&span->outcome, text, sizeof text));
  if (span->has_ended) return;
  const char *around = ac_task_name(span->task);
  if (span->kind == AC_SPAN_CANCEL) {
    write_event(self->file, span, around ? around : "", span->time_us, NULL);
  } else {
    open_span(self, span, around ? around : "");
  }
}

/* ---- Starting and stopping ---- */

static int stop(timeline_t *self) {
  if (!self->file) return 0;
  ac_observe(self->loop, NULL, NULL);
  int64_t now_us = (ac_now_ms(self->loop) + 1) * 1000;
  while (self->open_spans)
    close_span(self, *(open_span_t **)self->open_spans, now_us, "unfinished");
  fputs("]\n", self->file);
  bool is_whole = fflush(self->file) == 0 && !ferror(self->file) && !self->has_gaps;
  self->file = NULL;
  ac_resource_closed(&self->resource);
  return is_whole ? 0 : UV_EIO;
}

static void stop_with_loop(void *data) {
  timeline_t *self = data;
  if (!stop(self)) return;
  ac_loop_report(self->loop, &(ac_report_t){AC_REPORT_ERROR, UV_EIO, "timeline",
                                            "some of it could not be written"});
}

int ac_record_timeline(ac_loop_t *loop, FILE *file) {
  static const char key = 0;
  timeline_t *self = ac_loop_local(loop, &key, sizeof *self);
  if (!file) return self ? stop(self) : 0;
  if (!self) return UV_ENOMEM;
  int error = self->file ? UV_EBUSY : ac_observe(loop, observe, self);
  if (error) return error;
  *self = (timeline_t){.loop = loop, .file = file};
  ac_resource_opened(loop, &self->resource, stop_with_loop, self);
  fputs("[{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"tasks\"}}", file);
  return 0;
}
