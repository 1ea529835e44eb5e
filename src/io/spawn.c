/* Starting a process, and setting up its descriptors. */
#include "handle/system.h"
#include "process.h"
#include "transport.h"

enum { DEFAULT_GRACE_MS = 2000 };

/* UV_CREATE_PIPE would be a socket, which a child cannot open as /dev/stdin. */
static int make_pipe(ac_process_t *process, int number, uv_file *childs_end) {
  uv_file ends[2];
  bool is_input = number == 0;
  int error = uv_pipe(ends, is_input ? 0 : UV_NONBLOCK_PIPE, is_input ? UV_NONBLOCK_PIPE : 0);
  if (error) return uv_translate_sys_error(error); /* on Windows it may be the system's code */
  *childs_end = ends[!is_input];
  error = ac__stream_on(process->io.object.loop, ends[is_input], UV_NAMED_PIPE, true,
                        &process->pipes[number]);
  if (error) {
    ac__close_file(ends[is_input]);
  } else {
    process->pipes[number]->io.is_lent = true;
  }
  return error;
}

static bool is_valid(const ac_process_options_t *options, int number) {
  ac_stdio_t stdio = options->stdio[number];
  if (stdio.kind == AC_STDIO_SHARED) return true;
  if (options->pipe[number] || stdio.kind > AC_STDIO_SAME_AS) return false;
  if (stdio.kind != AC_STDIO_SAME_AS) {
    return stdio.kind == AC_STDIO_NOWHERE || stdio.descriptor >= 0;
  }
  return stdio.descriptor >= 0 && stdio.descriptor < AC__PIPES &&
         options->stdio[stdio.descriptor].kind != AC_STDIO_SAME_AS;
}

static uv_stdio_container_t container_of(const ac_process_options_t *options,
                                         const uv_file childs_ends[AC__PIPES], int number) {
  if (options->stdio[number].kind == AC_STDIO_SAME_AS) number = options->stdio[number].descriptor;
  ac_stdio_t stdio = options->stdio[number];
  uv_file file = options->pipe[number]         ? childs_ends[number]
                 : stdio.kind == AC_STDIO_FILE ? stdio.descriptor
                                               : number;
  return (uv_stdio_container_t){.flags = stdio.kind == AC_STDIO_NOWHERE ? UV_IGNORE : UV_INHERIT_FD,
                                .data.fd = file};
}

static void find_handle(uv_handle_t *handle, void *sought) {
  if (handle == *(uv_handle_t **)sought) *(uv_handle_t **)sought = NULL;
}

/* After a failed spawn the handle may need closing or may not, by libuv's version and the cause. */
static bool is_listed(uv_loop_t *uv, uv_process_t *handle) {
  void *sought = handle;
  uv_walk(uv, find_handle, &sought);
  return !sought;
}

static int spawn(ac_process_t *made, const ac_process_options_t *options,
                 const uv_file childs_ends[AC__PIPES], uv_file lifeline) {
  uv_stdio_container_t stdio[AC__LIFELINE + 1] = {
      [AC__LIFELINE] = {.flags = UV_INHERIT_FD, .data.fd = lifeline}};
  for (int i = 0; i < AC__PIPES; i++) stdio[i] = container_of(options, childs_ends, i);
  uv_process_options_t how = {.exit_cb = ac__on_process_exit,
                              .file = options->args[0],
                              .args = (char **)options->args,
                              .env = (char **)options->env,
                              .cwd = options->cwd,
                              .flags = options->own_group ? UV_PROCESS_DETACHED : 0,
                              .stdio_count = lifeline < 0 ? AC__PIPES : AC__LIFELINE + 1,
                              .stdio = stdio};
  return ac__spawn(ac_loop_uv(made->io.object.loop), &made->own.uv, how);
}

static int set_up_and_spawn(ac_process_t *made, const ac_process_options_t *options, bool is_tied) {
  uv_file childs_ends[AC__PIPES] = {-1, -1, -1};
  uv_file lifeline = -1;
  int error = is_tied ? ac__open_lifeline(&made->lifeline, &lifeline) : 0;
  for (int i = 0; i < AC__PIPES && !error; i++) {
    error = options->pipe[i] ? make_pipe(made, i, &childs_ends[i]) : 0;
  }
  if (!error) error = spawn(made, options, childs_ends, lifeline);
  if (lifeline >= 0 && !error) ac__tie_lifeline(lifeline, made->own.uv.pid);
  if (lifeline >= 0) ac__close_file(lifeline);
  for (int i = 0; i < AC__PIPES; i++) {
    if (childs_ends[i] >= 0) ac__close_file(childs_ends[i]);
  }
  return error;
}

int ac__spawn_process(ac_loop_t *loop, const ac_process_options_t *options, bool is_tied,
                      ac_process_t **process) {
  if (process) *process = NULL;
  if (!process || !options || !options->args || !options->args[0]) return UV_EINVAL;
  for (int i = 0; i < AC__PIPES; i++) {
    if (!is_valid(options, i)) return UV_EINVAL;
  }
  if (ac__system(loop)) return UV_ENOTSUP;
  ac_process_t *made = ac__io_new(loop, &ac__process_type, sizeof *made);
  if (!made) return UV_ENOMEM;
  int error = set_up_and_spawn(made, options, is_tied);
  if (error && !is_listed(ac_loop_uv(loop), &made->own.uv)) {
    ac__process_type.destroy(&made->io);
    ac_free(made);
    return error;
  }
  ac__ring_init(&made->waiters);
  made->parent = uv_os_getpid();
  made->is_running = !error;
  if (options->own_group && !error) error = ac__open_group(made);
  made->group_lives = options->own_group && !error;
  made->grace_ms = options->grace_ms ? options->grace_ms : DEFAULT_GRACE_MS;
  uv_timer_init(ac_loop_uv(loop), &made->timer.uv);
  ac__io_add_handle(&made->io, &made->own.handle);
  ac__io_add_handle(&made->io, &made->timer.handle);
  ac__io_open(&made->io);
  return ac__io_hand_out(made, error, process);
}

int ac_process_spawn(ac_loop_t *loop, const ac_process_options_t *options, ac_process_t **process) {
  return ac__spawn_process(loop, options, false, process);
}
