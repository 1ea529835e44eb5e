/* A process handle is closed only after its exit callback, or the child would stay a zombie. */
#include <signal.h>

#include "stream.h"

#ifndef SIGKILL
#define SIGKILL 9 /* as libuv has it on Windows */
#endif

enum { DEFAULT_GRACE_MS = 2000, GROUP_CHECK_MS = 5, PIPES = 3 };

struct ac_process {
  ac__io_t io;
  ac__waiter_t waiters;
  ac_stream_t *pipes[PIPES];
  bool running; /* it, or while it is being stopped, any of its group */
  bool reaped, terminating, own_group;
  uint64_t kill_at_ms;
  unsigned grace_ms;
  ac_result_t outcome;
  uv_process_t uv;
  uv_timer_t grace;
};

/* Once it has been reaped, its number may be another's. */
static void send_signal(ac_process_t *process, int number) {
  if (!process->running) return;
  if (number == SIGKILL) process->kill_at_ms = 0;
  bool reached_group = process->own_group && uv_kill(-process->uv.pid, number) == 0;
  if (!reached_group && !process->reaped) uv_process_kill(&process->uv, number);
}

static void close_handles(ac_process_t *process) {
  ac__io_close_handle(&process->io, &process->grace, NULL);
  ac__io_close_handle(&process->io, &process->uv, NULL);
}

static void note_end(ac_process_t *process) {
  process->running = false;
  uv_timer_stop(&process->grace);
  while (!ac__line_is_empty(&process->waiters)) ac__serve(process->waiters.next, process->outcome);
  if (process->io.closing) close_handles(process);
}

/* Descendants give no callback, so they are looked for. Their group keeps its number meanwhile. */
static void on_grace_timer(uv_timer_t *timer) {
  ac_process_t *process = ac__io_of(timer);
  if (!process->reaped || uv_now(timer->loop) >= process->kill_at_ms) send_signal(process, SIGKILL);
  if (process->reaped && (!process->kill_at_ms || uv_kill(-process->uv.pid, 0) != 0)) {
    note_end(process);
  }
}

static void terminate(ac_process_t *process) {
  if (!process->running || process->terminating) return;
  process->terminating = true;
  send_signal(process, SIGTERM);
  uv_ref(process->io.handle);
  uv_update_time(process->uv.loop);
  process->kill_at_ms = uv_now(process->uv.loop) + process->grace_ms;
  uv_timer_start(&process->grace, on_grace_timer, process->grace_ms, 0);
}

static void on_exit_of(uv_process_t *uv, int64_t status, int signal_number) {
  ac_process_t *process = ac__io_of(uv);
  process->reaped = true;
  process->outcome = ac_ok(signal_number ? -signal_number : status);
  if (process->terminating && process->own_group) {
    uv_timer_start(&process->grace, on_grace_timer, 0, GROUP_CHECK_MS);
  } else {
    note_end(process);
  }
}

/* If the program has closed the handle, as with uv_walk, no exit will ever be heard of. */
static void give_up_if_closed(ac_process_t *process) {
  if (!process->running || !uv_is_closing(process->io.handle)) return;
  send_signal(process, SIGKILL);
  process->outcome = ac_error(UV_EBADF);
  note_end(process);
}

static void stop(ac__io_t *io) {
  ac_process_t *process = (ac_process_t *)io;
  if (!process->running) close_handles(process);
  give_up_if_closed(process);
  terminate(process);
}

static void destroy(ac__io_t *io) {
  for (int i = 0; i < PIPES; i++) ac_io_unref(((ac_process_t *)io)->pipes[i]);
}

/* ---- Starting ---- */

static void find_handle(uv_handle_t *handle, void *sought) {
  if (handle == *(uv_handle_t **)sought) *(uv_handle_t **)sought = NULL;
}

/* After a failed spawn the handle may need closing or may not, by libuv's version and the cause. */
static void undo_spawn(ac_process_t *process) {
  uv_handle_t *sought = process->io.handle;
  uv_walk(process->grace.loop, find_handle, &sought);
  if (!sought) {
    ac_io_unref(process);
    return;
  }
  process->io.closing = true;
  ac__io_close_handle(&process->io, &process->grace, NULL);
  ac__io_forget_handle(&process->io);
  ac_io_unref(process);
}

static bool make_pipes(ac_process_t *process, const bool wanted[PIPES],
                       uv_stdio_container_t stdio[PIPES]) {
  for (int i = 0; i < PIPES; i++) {
    stdio[i] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = i};
    if (!wanted[i]) continue;
    process->pipes[i] = ac__stream_new(process->io.loop, UV_NAMED_PIPE);
    if (!process->pipes[i]) return false;
    stdio[i].flags =
        (uv_stdio_flags)(UV_CREATE_PIPE | (i == 0 ? UV_READABLE_PIPE : UV_WRITABLE_PIPE));
    stdio[i].data.stream = ac__uv_stream(process->pipes[i]);
  }
  return true;
}

int ac_process_spawn(ac_loop_t *loop, const ac_process_options_t *options, ac_process_t **process) {
  static const ac__io_type_t type = {stop, destroy};
  if (process) *process = NULL;
  if (!process || !options || !options->args || !options->args[0]) return UV_EINVAL;
  ac_process_t *made = ac__io_new(loop, &type, sizeof *made);
  if (!made) return UV_ENOMEM;
  uv_stdio_container_t stdio[PIPES];
  if (!make_pipes(made, options->pipe, stdio)) {
    destroy(&made->io);
    ac_free(made);
    return UV_ENOMEM;
  }
  ac__init_line(&made->waiters);
  made->own_group = options->own_group;
  made->grace_ms = options->grace_ms ? options->grace_ms : DEFAULT_GRACE_MS;
  uv_timer_init(ac_loop_uv(loop), &made->grace);
  ac__io_attach(&made->io, &made->grace);

  uv_process_options_t spawn = {.exit_cb = on_exit_of,
                                .file = options->args[0],
                                .args = (char **)options->args,
                                .env = (char **)options->env,
                                .cwd = options->cwd,
                                .flags = options->own_group ? UV_PROCESS_DETACHED : 0,
                                .stdio_count = PIPES,
                                .stdio = stdio};
  int error = uv_spawn(ac_loop_uv(loop), &made->uv, &spawn);
  ac__io_open(&made->io, &made->uv);
  if (error) {
    undo_spawn(made);
    return error;
  }
  made->running = true;
  *process = made;
  return 0;
}

ac_stream_t *ac_process_pipe(const ac_process_t *process, int descriptor) {
  return descriptor >= 0 && descriptor < PIPES ? process->pipes[descriptor] : NULL;
}

/* ---- Waiting ---- */

static void start_wait(ac_task_t *promise, void *data) {
  ac__waiter_t *waiter = data;
  ac_process_t *process = waiter->object;
  if (!process->running) {
    ac_settle(promise, process->outcome);
    return;
  }
  ac__join_line(&process->waiters, waiter);
  uv_ref(process->io.handle);
  give_up_if_closed(process);
}

static ac_task_t *wait_for_exit(ac_process_t *process) {
  static const ac_promise_type_t type = {"process", start_wait, ac__leave_line,
                                         ac__io_release_operation};
  return ac__io_wait(&process->io, &type);
}

/* It still runs here only if an abort, or a lack of memory, has ended the grace period. */
static ac_task_t *kill_and_reap(ac_loop_t *loop, ac_result_t *result, void *data) {
  static const ac_promise_type_t type = {"reap", start_wait, NULL, ac__io_release_operation};
  (void)loop, (void)result;
  ac_process_t *process = data;
  send_signal(process, SIGKILL);
  return process->running ? ac__io_wait(&process->io, &type) : NULL;
}

static ac_task_t *stop_in_stages(ac_loop_t *loop, ac_result_t *result, void *process) {
  (void)loop, (void)result;
  terminate(process);
  return ac_finally(wait_for_exit(process), kill_and_reap, process);
}

ac_task_t *ac_process_wait(ac_process_t *process) {
  AC__REQUIRE_OBJECT(process);
  ac_task_t *wait = ac_on_cancel(wait_for_exit(process), stop_in_stages, process);
  return ac_defer(wait, ac_io_unref, ac_io_ref(process));
}
