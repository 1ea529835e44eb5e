/* The tree of live tasks, as text. A run of wrappers shares a line with the task inside them, so
 * there is a line for each wait and each fan:
 *
 *   server > group
 *     client 7 > wait_for [2.5 s left] > read [for 500 ms]
 */
#include <asynccancel/deadline.h>
#include <asynccancel/debug.h>
#include <inttypes.h>
#include <string.h>

#include "core/clock.h"
#include "core/roots.h"
#include "core/task.h"

enum { LINE_SIZE = 400, MAX_INDENT = 40 };

typedef struct {
  char text[LINE_SIZE];
  size_t length;
  bool has_task, shows_request;
} line_t;

/* A line that is too long loses its middle, since its end says what is being waited for. */
static void add(line_t *line, const char *text) {
  enum { KEPT = LINE_SIZE / 2 };
  size_t size = strlen(text);
  if (size > AC__NAME_SIZE) size = AC__NAME_SIZE;
  if (line->length + size >= LINE_SIZE) {
    memcpy(line->text + KEPT, " ...", 4);
    line->length = KEPT + 4;
  }
  for (size_t i = 0; i < size; i++) {
    line->text[line->length] = text[i];
    if ((unsigned char)text[i] < ' ') line->text[line->length] = '?';
    line->length++;
  }
  line->text[line->length] = '\0';
}

static void add_time(line_t *line, const char *before, uint64_t ms, const char *after) {
  char text[64];
  if (ms < 1000) {
    snprintf(text, sizeof text, " [%s%" PRIu64 " ms%s]", before, ms, after);
  } else {
    snprintf(text, sizeof text, " [%s%" PRIu64 ".%u s%s]", before, ms / 1000,
             (unsigned)(ms % 1000 / 100), after);
  }
  add(line, text);
}

static void add_task(line_t *line, const ac_task_t *task) {
  const ac_loop_t *loop = ac__loop_of(task);
  if (line->has_task) add(line, " > ");
  add(line, ac__describe(task));
  bool requested = task->flags & AC__CANCEL;
  if (requested && !line->shows_request) {
    add(line, " [");
    add(line, ac__reason_text(ac__reason(task)));
    add(line, "]");
  }
  line->shows_request = requested;
  if (task->flags & AC__CLEANING) add(line, " [cleaning up]");
  if (ac__unstarted(task) && !line->has_task) add(line, " [not started]");
  line->has_task = true;
  if (ac__state(task) == AC__DONE) add(line, " [ready]");
  if (ac__state(task) != AC__RUNNING) return;

  if (task == loop->current) add(line, " [running]");
  if (ac__is_leaf(task) && task->flags & (AC__QUEUED | AC__IN_CALL)) {
    add(line, " [ready]");
  } else if (ac__is_leaf(task)) {
    add_time(line, "for ", ac__rough_ms(loop) - task->since_ms, "");
  }
  int64_t left = ac__ms_until(
      loop, task->kind->deadline ? task->kind->deadline(task) : ac__timer_deadline(task));
  if (left != AC_FOREVER) add_time(line, "", (uint64_t)left, " left");
}

static void dump_tree(const ac_task_t *root, ac_line_cb emit, void *data) {
  size_t depth = 0;
  for (const ac_task_t *task = root; task;) {
    line_t line = {.length = 2 * (depth < MAX_INDENT ? depth : MAX_INDENT)};
    memset(line.text, ' ', line.length);
    const ac_task_t *child = NULL;
    for (;; task = child) {
      child = ac__child_after(task, NULL);
      if (!child || !task->kind->is_plumbing) add_task(&line, task);
      if (!child || task->kind->is_fan) break;
    }
    emit(line.text, data);
    if (child) depth++;
    for (; !child && task != root; task = task->awaiter) {
      child = ac__child_after(task->awaiter, task);
      if (!child && task->awaiter->kind->is_fan) depth--;
    }
    task = child;
  }
}

typedef struct {
  ac_line_cb line;
  void *data;
} sink_t;

static void dump_root(ac_task_t *root, void *sink) {
  dump_tree(root, ((sink_t *)sink)->line, ((sink_t *)sink)->data);
}

void ac_dump_lines(ac_loop_t *loop, const ac_task_t *root, ac_line_cb line, void *data) {
  ac__require_loop(loop);
  if (!line) return;
  if (root) {
    if (!ac_ended(root)) dump_tree(root, line, data);
    return;
  }
  ac__visit_roots(loop, dump_root, &(sink_t){line, data});
}

static void write_line(const char *line, void *file) {
  fprintf(file, "%s\n", line);
}

void ac_dump(ac_loop_t *loop, FILE *file) {
  if (file) ac_dump_lines(loop, NULL, write_line, file);
}
