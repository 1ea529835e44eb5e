/* ac_run_process: feeding a process, and collecting what it prints, all at once. */
#include <stdlib.h>
#include <string.h>

#include "process.h"

enum { DEFAULT_LIMIT = 16 << 20, STDIN = 0, STDOUT = 1, STDERR = 2 };

typedef struct command command_t;

typedef struct {
  command_t *command;
  ac_stream_t *pipe;
  ac_chunk_t *text;
  size_t capacity;
  bool has_ended;
} collector_t;

struct command {
  ac_process_options_t options;
  ac_run_options_t run;
  ac_process_t *process;
  ac_output_t *output;
  collector_t collectors[2];
  int error;             /* in collecting */
  const char *strings[]; /* the two lists, and then the bytes of every string */
};

/* ---- Collecting ---- */

void ac_output_free(void *output) {
  ac_output_t *self = output;
  if (!self) return;
  free(self->output.data);
  free(self->errors.data);
  ac_free(self);
}

/* Not from the pool, since realloc can grow a large text without a copy. */
static bool append(collector_t *self, const char *bytes, size_t size) {
  ac_chunk_t *text = self->text;
  if (text->size + size >= self->capacity) {
    size_t capacity =
        text->size + size + 1 > 2 * self->capacity ? text->size + size + 1 : 2 * self->capacity;
    char *larger = realloc(text->data, capacity);
    if (!larger) return false;
    text->data = larger;
    self->capacity = capacity;
  }
  memcpy(text->data + text->size, bytes, size);
  text->size += size;
  text->data[text->size] = '\0';
  return true;
}

/* No bytes are the end. An error stops the command, which fails with it. */
static void take(collector_t *self, const char *bytes, size_t size) {
  size_t fits = ac__smaller(self->command->run.limit - self->text->size, size);
  int error = !append(self, bytes, fits) ? UV_ENOMEM : fits < size ? UV_EMSGSIZE : 0;
  if (error) {
    self->command->error = error;
    ac_io_stop(self->command->process);
  }
  self->has_ended = error || !size;
}

static ac_task_t *collect_next(ac_loop_t *loop, ac_result_t *last, void *data) {
  (void)loop;
  collector_t *self = data;
  const ac_chunk_t *chunk = last->ptr;
  if (chunk) take(self, chunk->data, chunk->size);
  return self->has_ended || !self->pipe ? NULL : ac_read_chunk(self->pipe);
}

/* A pipe holds no more than this, and a descendant may go on filling it. */
static ac_task_t *collect_rest(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  enum { LARGEST_PIPE = 1 << 20, PART = 16 * 1024 };
  (void)loop;
  collector_t *self = data;
  char bytes[PART];
  ssize_t got = 0;
  *outcome = ac_ok(0);
  for (ssize_t left = LARGEST_PIPE; left > 0 && self->pipe && !self->has_ended; left -= got) {
    got = ac_try_read(self->pipe, bytes, sizeof bytes);
    if (got < 0) break;
    take(self, bytes, (size_t)got);
  }
  return NULL;
}

static ac_task_t *yield_once(ac_loop_t *loop, ac_result_t *exit, void *data) {
  (void)exit, (void)data;
  return ac_yield(loop);
}

/* What it prints while it is being stopped counts too. A descendant may keep the pipe open. */
static ac_task_t *collect_until_exit(ac_loop_t *loop, ac_result_t *cancelled, void *data) {
  (void)cancelled;
  if (((collector_t *)data)->has_ended) return NULL;
  ac_task_t *stop = ac_process_wait(((collector_t *)data)->command->process);
  ac_cancel(stop); /* the race's own wait may have failed, and stopped nothing */
  ac_task_t *both =
      AC_RACE(loop, ac_repeat(loop, collect_next, data), ac_finally(stop, yield_once, NULL));
  return ac_finally(both, collect_rest, data);
}

static ac_task_t *collect(ac_loop_t *loop, collector_t *self) {
  return ac_on_cancel(ac_repeat(loop, collect_next, self), collect_until_exit, self);
}

/* ---- Feeding ---- */

static ac_task_t *end_input(ac_loop_t *loop, ac_result_t *written, void *pipe) {
  (void)loop, (void)written;
  return ac_io_close(ac_io_ref((ac_stream_t *)pipe));
}

static ac_task_t *allow_unread_input(ac_loop_t *loop, ac_result_t *failure, void *data) {
  (void)data;
  return ac_ready(loop, ac__ok_unless(failure->error == UV_EPIPE ? 0 : failure->error));
}

static ac_task_t *feed(ac_loop_t *loop, const command_t *self) {
  ac_stream_t *pipe = ac_process_pipe(self->process, STDIN);
  if (!pipe) return ac_ready(loop, ac_ok(0));
  ac_task_t *write = ac_write(pipe, self->run.input, self->run.input_size);
  return ac_then(ac_catch(write, allow_unread_input, NULL), end_input, pipe);
}

/* ---- The task ---- */

static ac_result_t with_output(command_t *self, ac_result_t result) {
  result.ptr = self->output;
  result.drop = self->output ? ac_output_free : NULL;
  self->output = NULL;
  return result;
}

static ac_task_t *give_status(ac_loop_t *loop, ac_result_t *exit, void *data) {
  command_t *self = data;
  self->output->status = exit->num;
  return ac_ready(loop, with_output(self, ac__ok_unless(self->error)));
}

static ac_task_t *give_failure(ac_loop_t *loop, ac_result_t *failure, void *self) {
  return ac_ready(loop, with_output(self, ac_error(failure->error)));
}

static ac_task_t *give_partial(ac_loop_t *loop, ac_result_t *cancelled, void *self) {
  (void)loop;
  *cancelled = with_output(self, ac_cancelled());
  return NULL;
}

static ac_task_t *close_process(ac_loop_t *loop, ac_result_t *outcome, void *self) {
  (void)loop, (void)outcome;
  return ac_io_close(ac_io_ref(((command_t *)self)->process));
}

static bool make_output(ac_loop_t *loop, command_t *self) {
  self->output = ac_alloc(loop, sizeof *self->output);
  if (!self->output) return false;
  *self->output = (ac_output_t){0};
  self->collectors[0] = (collector_t){.command = self, .text = &self->output->output};
  self->collectors[1] = (collector_t){.command = self, .text = &self->output->errors};
  return append(&self->collectors[0], "", 0) && append(&self->collectors[1], "", 0);
}

static ac_task_t *begin(ac_loop_t *loop, ac_result_t *start, void *data) {
  (void)start;
  command_t *self = data;
  if (ac_cancel_requested(ac_current(loop))) return ac_ready(loop, ac_cancelled());
  int error = make_output(loop, self)
                  ? ac__spawn_process(loop, &self->options, self->options.own_group, &self->process)
                  : UV_ENOMEM;
  if (error) return ac__failed(loop, error);
  self->collectors[0].pipe = ac_process_pipe(self->process, STDOUT);
  self->collectors[1].pipe = ac_process_pipe(self->process, STDERR);
  /* It ends with the command, and not with the pipes, which a background job may keep open. */
  ac_task_t *all = AC_GATHER(loop, 0, feed(loop, self), collect(loop, &self->collectors[0]),
                             collect(loop, &self->collectors[1]));
  all = AC_RACE(loop, ac_process_wait(self->process), ac_after(all, ac_sleep_ms(loop, AC_FOREVER)));
  all = ac_catch(ac_finally(all, close_process, self), give_failure, self);
  return ac_on_cancel(ac_then(all, give_status, self), give_partial, self);
}

static void release(void *data) {
  command_t *self = data;
  ac_output_free(self->output);
  ac_io_unref(self->process);
  ac_free(self);
}

/* Counts the places that a list needs, its NULL included, and adds up its bytes. */
static size_t measure(const char *const *list, size_t *bytes) {
  size_t count = 0;
  for (; list && list[count]; count++) *bytes += strlen(list[count]) + 1;
  return count + 1;
}

static const char *const *copy_list(const char *const *list, const char **copy, char **bytes) {
  if (!list) return NULL;
  size_t i = 0;
  for (; list[i]; i++) {
    size_t size = strlen(list[i]) + 1;
    copy[i] = memcpy(*bytes, list[i], size);
    *bytes += size;
  }
  copy[i] = NULL;
  return copy;
}

ac_task_t *ac_run_process(ac_loop_t *loop, const ac_process_options_t *command,
                          const ac_run_options_t *options) {
  ac_run_options_t run = options ? *options : (ac_run_options_t){0};
  if (!command || !command->args || (run.input_size && !run.input)) {
    return ac__failed(loop, UV_EINVAL);
  }
  const char *const cwd[] = {command->cwd, NULL};
  size_t size = 0;
  size_t env_at = measure(command->args, &size);
  size_t cwd_at = env_at + measure(command->env, &size);
  size_t places = cwd_at + measure(cwd, &size);
  command_t *self = ac_alloc(loop, sizeof *self + places * sizeof(char *) + size);
  if (!self) return ac__failed(loop, UV_ENOMEM);
  *self = (command_t){.options = *command, .run = run};
  if (!run.limit) self->run.limit = DEFAULT_LIMIT;
  char *bytes = (char *)(self->strings + places);
  self->options.args = copy_list(command->args, self->strings, &bytes);
  self->options.env = copy_list(command->env, self->strings + env_at, &bytes);
  self->options.cwd = *copy_list(cwd, self->strings + cwd_at, &bytes);
  self->options.own_group = !run.shares_group;
  ac_stdio_t *stdio = self->options.stdio;
  if (!run.input && stdio[STDIN].kind == AC_STDIO_SHARED) stdio[STDIN].kind = AC_STDIO_NOWHERE;
  self->options.pipe[STDIN] = run.input;
  for (int i = STDOUT; i <= STDERR; i++) self->options.pipe[i] = stdio[i].kind == AC_STDIO_SHARED;
  return ac_defer(ac_call(loop, begin, self), release, self);
}
