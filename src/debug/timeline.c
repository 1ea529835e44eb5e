/* Writing spans as Trace Event JSON, on the public observer. A branch is a "thread" there. A span
 * is written whole at its end, since viewers differ in how they pair beginnings and ends. */
#include "timeline.h"

#include <asynccancel.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum { BUCKETS = 1 << 14 };

typedef struct open_span {
  ac_span_t span;
  int64_t began_ns;
  struct open_span *next;
  char texts[]; /* its name and its path */
} open_span_t;

typedef struct {
  ac_loop_t *loop;
  FILE *file;
  open_span_t **open_spans; /* a hash table, from malloc: an observer cannot use the pool */
  int64_t last_ns;
  unsigned row;
  bool has_gaps, closes_array;
  ac_hook_t resource;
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

/* Not with %f, whose point depends on the locale. */
static void write_time(FILE *file, const char *key, int64_t ns) {
  fprintf(file, "\"%s\":%" PRId64 ".%03d,", key, ns / 1000, (int)(ns % 1000));
}

/* With no outcome it is an instant. */
static void write_event(const timeline_t *self, const open_span_t *open, int64_t end_ns,
                        const char *outcome) {
  FILE *file = self->file;
  static const char *const categories[] = {"task", "wait", "cleanup", "cancel"};
  fprintf(file, ",\n{\"ph\":\"%c\",\"cat\":\"%s\",\"pid\":%u,\"tid\":%" PRIu32 ",",
          outcome ? 'X' : 'I', categories[open->span.kind], self->row,
          (uint32_t)((uintptr_t)open->span.branch >> 4) & INT32_MAX);
  write_time(file, "ts", open->began_ns);
  if (outcome) write_time(file, "dur", end_ns - open->began_ns);
  write_field(file, "name", open->span.name);
  fputs(",\"args\":{", file);
  write_field(file, "task", open->span.path);
  if (outcome) {
    fputc(',', file);
    write_field(file, "outcome", outcome);
  }
  fputs("}}", file);
}

/* ---- Spans ---- */

/* Where the open one is that has the task and the kind of `span`, or would go. */
static open_span_t **place_of(const timeline_t *self, const ac_span_t *span) {
  open_span_t **place = &self->open_spans[ac__hash_address((uintptr_t)span->task) % BUCKETS];
  while (*place && ((*place)->span.task != span->task || (*place)->span.kind != span->kind)) {
    place = &(*place)->next;
  }
  return place;
}

/* No two times are equal, or a viewer could not tell which span is inside which. Nor is any 0. */
static int64_t next_ns(timeline_t *self, int64_t time_us) {
  int64_t ns = time_us < INT64_MAX / 2000 ? time_us * 1000 : 0;
  return self->last_ns = ns > self->last_ns ? ns : self->last_ns + 1;
}

static void close_span(timeline_t *self, open_span_t **place, int64_t time_us,
                       const char *outcome) {
  open_span_t *open = *place;
  write_event(self, open, next_ns(self, time_us), outcome);
  *place = open->next;
  free(open);
}

static void keep_open(timeline_t *self, const open_span_t *begun) {
  size_t size = strlen(begun->span.name) + 1;
  size_t path_size = strlen(begun->span.path) + 1;
  open_span_t *open = malloc(sizeof *open + size + path_size);
  self->has_gaps |= !open;
  if (!open) return;
  *open = *begun;
  open->span.name = memcpy(open->texts, begun->span.name, size);
  open->span.path = memcpy(open->texts + size, begun->span.path, path_size);
  *place_of(self, &open->span) = open;
}

static void observe(const ac_span_t *span, void *data) {
  timeline_t *self = data;
  char text[AC_TEXT_SIZE];
  open_span_t **found = place_of(self, span);
  if (*found) {
    close_span(self, found, span->time_us, ac_result_text(&span->outcome, text, sizeof text));
  }
  if (span->has_ended) return;
  open_span_t begun = {*span, next_ns(self, span->time_us), NULL};
  if (span->kind == AC_SPAN_CANCEL) {
    write_event(self, &begun, 0, NULL);
  } else {
    keep_open(self, &begun);
  }
}

/* ---- Starting and stopping ---- */

static int stop(timeline_t *self) {
  if (!self->file) return 0;
  ac_observe(self->loop, NULL, NULL);
  int64_t now_us = (ac_now_ms(self->loop) + 1) * 1000;
  for (open_span_t **place = self->open_spans; place < self->open_spans + BUCKETS; place++) {
    while (*place) close_span(self, place, now_us, "unfinished");
  }
  free(self->open_spans);
  if (self->closes_array) fputs("]\n", self->file);
  bool is_complete = fflush(self->file) == 0 && !ferror(self->file) && !self->has_gaps;
  self->file = NULL;
  ac_resource_closed(&self->resource);
  return is_complete ? 0 : UV_EIO;
}

static void stop_with_loop(void *data) {
  timeline_t *self = data;
  if (!stop(self)) return;
  ac_loop_report(self->loop, &(ac_report_t){AC_REPORT_ERROR, UV_EIO, "timeline",
                                            "some of the timeline could not be written"});
}

static int record(timeline_t chosen, const char *name) {
  static const char key = 0;
  timeline_t *self = ac_loop_local(chosen.loop, &key, sizeof *self);
  if (!chosen.file) return self ? stop(self) : 0;
  if (!self) return UV_ENOMEM;
  chosen.open_spans = calloc(BUCKETS, sizeof(open_span_t *));
  int error = !chosen.open_spans ? UV_ENOMEM
              : self->file       ? UV_EBUSY
                                 : ac_observe(chosen.loop, observe, self);
  if (error) {
    free(chosen.open_spans);
    return error;
  }
  *self = chosen;
  ac_resource_opened(self->loop, &self->resource, stop_with_loop, self);
  fprintf(self->file,
          "%s{\"ph\":\"M\",\"cat\":\"__metadata\",\"pid\":%u,\"tid\":0,\"ts\":0,"
          "\"name\":\"process_name\",\"args\":{",
          self->row == 1 ? "[" : ",\n", self->row);
  write_field(self->file, "name", name);
  fputs("}}", self->file);
  return 0;
}

int ac_record_timeline(ac_loop_t *loop, FILE *file) {
  return record((timeline_t){.loop = loop, .file = file, .row = 1, .closes_array = true}, "tasks");
}

int ac__record_timeline_row(ac_loop_t *loop, FILE *file, unsigned row, const char *name) {
  return record((timeline_t){.loop = loop, .file = file, .row = row}, name);
}
