/* Waiting for a process, and stopping it. Its handle is closed only after its exit callback, or the
 * child would stay a zombie. */
#include "process.h"

#include <signal.h>

/* Neither descendants nor a child that someone else has reaped give a callback, so they are looked
 * for. */
enum { STOPPING_LOOK_MS = 5, IDLE_LOOK_MS = 100 };

static bool is_over(const ac_process_t *process) {
  return !process->is_running && !process->group_lives;
}

/* After a fork, the process and its pipes are the parent's. */
static void notice_fork_or_reap(ac_process_t *process) {
  if (!is_over(process) && process->parent != uv_os_getpid()) {
    process->group_lives = false;
    for (int i = 0; i < AC__PIPES; i++) ac_io_stop(process->pipes[i]);
  }
  if (!process->is_running || !ac__was_reaped_by_another(process)) return;
  process->is_running = false;
  process->outcome = ac_error(UV_ESRCH);
  uv_unref(process->own.handle.uv);
}

/* Once it has been reaped and its group is empty, its number may be another's. */
static void send_signal(ac_process_t *process, int number) {
  notice_fork_or_reap(process);
  process->was_killed |= number == SIGKILL;
  bool reached_group = process->group_lives && ac__signal_group(process, number);
  if (!reached_group && process->is_running) uv_process_kill(&process->own.uv, number);
}

static void look(ac_process_t *process);

static void on_timer(uv_timer_t *timer) {
  ac_process_t *process = ac__owner_of(timer);
  if (!process->is_running && process->was_killed) {
    process->group_lives = false; /* zombies may be left */
  }
  if (process->is_terminating && uv_now(timer->loop) >= process->kill_at_ms) {
    send_signal(process, SIGKILL);
  }
  look(process);
}

static void plan_next_look(ac_process_t *process) {
  bool is_awaited = process->is_terminating || !ac__ring_empty(&process->waiters);
  ac__keep_loop_alive(&process->timer.uv, is_awaited);
  if (is_over(process) || (process->is_running && !is_awaited)) {
    uv_timer_stop(&process->timer.uv);
  } else if (!uv_is_active(process->timer.handle.uv) || process->is_terminating) {
    uv_timer_start(&process->timer.uv, on_timer,
                   process->is_terminating ? STOPPING_LOOK_MS : IDLE_LOOK_MS, 0);
  }
}

/* If the program has closed the handles, as with uv_walk, no exit will ever be heard of. */
static void give_up_if_closed(ac_process_t *process) {
  if (is_over(process) ||
      !(uv_is_closing(process->own.handle.uv) || uv_is_closing(process->timer.handle.uv))) {
    return;
  }
  send_signal(process, SIGKILL);
  if (process->is_running) process->outcome = ac_error(UV_EBADF);
  process->is_running = process->group_lives = false;
}

static void look(ac_process_t *process) {
  if (process->handles_are_closing) return;
  notice_fork_or_reap(process);
  give_up_if_closed(process);
  if (!process->is_running && process->group_lives) {
    process->group_lives = ac__signal_group(process, 0);
  }
  if (process->is_terminating ? is_over(process) : !process->is_running) {
    while (!ac__ring_empty(&process->waiters)) {
      ac__serve(ac__waiter_at(process->waiters.next), process->outcome);
    }
  }
  plan_next_look(process);
  if (process->io.state == AC__IO_OPEN || !is_over(process)) return;
  process->handles_are_closing = true;
  ac__io_close_handle(&process->io, &process->timer.handle);
  ac__io_close_handle(&process->io, &process->own.handle);
}

void ac__on_process_exit(uv_process_t *uv, int64_t status, int signal_number) {
  ac_process_t *process = ac__owner_of(uv);
  process->is_running = false;
  process->outcome = ac_ok(signal_number ? -signal_number : status);
  look(process);
}

static void terminate(ac_process_t *process) {
  if (!is_over(process) && !process->is_terminating) {
    process->is_terminating = true;
    send_signal(process, SIGTERM);
#ifdef SIGCONT
    send_signal(process, SIGCONT); /* one that is suspended cannot handle it */
#endif
    uv_update_time(process->timer.uv.loop);
    process->kill_at_ms = uv_now(process->timer.uv.loop) + process->grace_ms;
  }
  look(process);
}

static void stop(ac__io_t *io) {
  terminate((ac_process_t *)io);
  if (ac_is_aborting(io->object.loop)) send_signal((ac_process_t *)io, SIGKILL);
}

static void destroy(ac__io_t *io) {
  ac__close_group((ac_process_t *)io);
  ac__close_lifeline(&((ac_process_t *)io)->lifeline);
  for (int i = 0; i < AC__PIPES; i++) {
    ac_stream_t *pipe = ((ac_process_t *)io)->pipes[i];
    if (pipe) pipe->io.is_lent = false;
    ac_io_unref(pipe);
  }
}

const ac__io_type_t ac__process_type = {.stop = stop, .destroy = destroy};

ac_stream_t *ac_process_pipe(const ac_process_t *process, int descriptor) {
  AC__REQUIRE(process, AC__IO);
  return descriptor >= 0 && descriptor < AC__PIPES ? process->pipes[descriptor] : NULL;
}

int ac_process_pid(const ac_process_t *process) {
  AC__REQUIRE(process, AC__IO);
  return process->own.uv.pid;
}

int ac_process_kill(ac_process_t *process, int signal) {
  AC__REQUIRE(process, AC__IO);
  notice_fork_or_reap(process);
  return process->is_running ? uv_process_kill(&process->own.uv, signal) : UV_ESRCH;
}

/* ---- Waiting ---- */

static void start_wait(ac_task_t *promise, void *waiter) {
  ac_process_t *process = ((ac__waiter_t *)waiter)->object;
  if (is_over(process)) {
    ac_settle(promise, process->outcome);
    return;
  }
  ac__join_line(&process->waiters, waiter);
  look(process);
}

static ac_task_t *wait_for_exit(ac_process_t *process) {
  static const ac_promise_type_t type = {"process", start_wait, ac__leave_line,
                                         ac__io_release_operation};
  return ac__new_waiter(&process->io.object, &type, sizeof(ac__waiter_t));
}

/* It still runs here only if an abort, or a lack of memory, has ended the grace period. */
static ac_task_t *kill_and_reap(ac_loop_t *loop, ac_result_t *result, void *data) {
  static const ac_promise_type_t type = {"reap", start_wait, NULL, ac__io_release_operation};
  (void)loop, (void)result;
  ac_process_t *process = data;
  if (is_over(process)) return NULL;
  send_signal(process, SIGKILL);
  return ac__new_waiter(&process->io.object, &type, sizeof(ac__waiter_t));
}

static ac_task_t *stop_in_stages(ac_loop_t *loop, ac_result_t *result, void *process) {
  (void)loop, (void)result;
  terminate(process);
  return ac_finally(wait_for_exit(process), kill_and_reap, process);
}

ac_task_t *ac_process_wait(ac_process_t *process) {
  AC__REQUIRE(process, AC__IO);
  ac_task_t *wait = ac_on_cancel(wait_for_exit(process), stop_in_stages, process);
  return ac_defer(wait, ac_io_unref, ac_io_ref(process));
}
