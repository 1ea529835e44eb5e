/* What is particular to Windows: processes, the console, and sockets that libuv gives up on. */
#include <fcntl.h>
#include <io.h>
#include <signal.h>

#include "support/links.h"

REAL_TIME_SUITE(windows);

enum { LARGE = 1 << 20 };

static char sent[LARGE], got[LARGE];

static ac_process_t *start_child(const char *role, bool own_group) {
  ac_process_t *child = NULL;
  ac_process_options_t options = {.args = (const char *[]){"./child.exe", role, NULL},
                                  .pipe = {false, true},
                                  .own_group = own_group};
  cr_assert_eq(ac_process_spawn(loop, &options, &child), 0);
  return child;
}

Test(windows, a_command_gets_its_input_and_gives_its_output_and_status) {
  memset(sent, 'x', LARGE);
  ac_process_options_t echo = {.args = (const char *[]){"./child.exe", "echo", NULL}};
  ac_result_t ran =
      ac_run(ac_run_process(loop, &echo, &(ac_run_options_t){.input = sent, .input_size = LARGE}));
  cr_assert_eq(ran.status, AC_OK, "error %d", ran.error);
  const ac_output_t *printed = ran.ptr;
  cr_assert(printed->output.size == LARGE && !memcmp(printed->output.data, sent, LARGE));
  cr_assert(!printed->status && !strcmp(printed->errors.data, "done"));
  ac_result_clear(&ran);

  ac_process_options_t fails = {.args = (const char *[]){"./child.exe", "exit", "7", NULL}};
  ran =
      ac_run(ac_run_process(loop, &fails, &(ac_run_options_t){.input = sent, .input_size = LARGE}));
  cr_assert(ran.status == AC_OK && ((ac_output_t *)ran.ptr)->status == 7, "error %d", ran.error);
  ac_result_clear(&ran);
  fails.args = (const char *[]){"./no-such-program", NULL};
  cr_assert_eq(error_of(ac_run_process(loop, &fails, NULL)), UV_ENOENT);
}

Test(windows, a_timeout_stops_a_process) {
  ac_process_t *child = start_child("sleep", false);
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_process_wait(child), 20)).status, AC_TIMEOUT);
  cr_assert_eq(number_of(ac_process_wait(child)), -SIGTERM);
  ac_io_unref(child);
}

Test(windows, a_process_with_its_own_group_takes_its_descendants_with_it) {
  for (int own_group = 0; own_group < 2; own_group++) {
    ac_process_t *child = start_child("parent", own_group);
    number_of(ac_read_until(ac_process_pipe(child, 1), got, 20, "\n", 1));
    HANDLE sleeper = OpenProcess(PROCESS_ALL_ACCESS, FALSE, strtoul(got, NULL, 10));
    cr_assert(sleeper);
    number_of(ac_io_close(child));
    cr_assert_eq(WaitForSingleObject(sleeper, own_group ? 10000 : 50),
                 own_group ? WAIT_OBJECT_0 : WAIT_TIMEOUT);
    TerminateProcess(sleeper, 1);
    CloseHandle(sleeper);
  }
}

Test(windows, a_write_that_waits_for_room_uses_no_timer) {
  for (link_t link = OVER_TCP; link < LINKS; link++) {
    ac_stream_t *ends[2];
    link_streams(link, ends);
    int writes = 0;
    ac_task_t *write = NULL;
    do {
      ac_unref(write);
      write = ac_spawn(ac_write(ends[0], sent, LARGE));
      writes++;
      number_of(ac_sleep_ms(loop, 10));
    } while (ac_ended(write));
    cr_assert_eq(uv_backend_timeout(&uv), -1, "link %d", link);
    while (writes--) cr_assert_eq(number_of(ac_read_exactly(ends[1], got, LARGE)), LARGE);
    cr_assert_eq(number_of(write), LARGE);
    release_both(ends);
  }
}

Test(windows, a_reply_reaches_a_peer_that_goes_on_sending_after_the_close) {
  ac_stream_t *ends[2];
  link_streams(OVER_TCP, ends);
  number_of(ac_write(ends[0], "reply", 5));
  number_of(ac_io_close(ends[0]));
  for (int i = 0; i < 3; i++) {
    number_of(ac_then(ac_write(ends[1], sent, LARGE), sleep_step, NUMBER(5)));
  }
  cr_assert_eq(number_of(ac_read_until_or_end(ends[1], got, 9, "\n", 1)), 5);
  ac_io_unref(ends[1]);
}

static void ignore(uv_handle_t *handle) {
  (void)handle;
}

Test(windows, a_close_that_cannot_wait_cancels_what_libuv_is_writing_and_says_so) {
  ac_set_lingering(loop, &(ac_linger_options_t){.idle_ms = 20});
  for (int is_borrowed = 0; is_borrowed < 2; is_borrowed++) {
    uv_file ends[2];
    uv_pipe_t pipe;
    ac_stream_t *stream = NULL;
    cr_assert_eq(uv_pipe(ends, 0, UV_NONBLOCK_PIPE), 0);
    cr_assert(uv_pipe_init(&uv, &pipe, 0) == 0 && uv_pipe_open(&pipe, ends[1]) == 0);
    cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)&pipe, is_borrowed ? NULL : ignore, &stream),
                 0);
    for (int i = 0; i < 2; i++) {
      number_of(ac_then(ac_put(stream, sent, 60000), sleep_step, NUMBER(5)));
    }
    cr_assert_eq(error_of(ac_io_close(stream)), UV_ECANCELED);
    if (is_borrowed) uv_close((uv_handle_t *)&pipe, NULL);
    drain();
    _close(ends[0]);
  }
}

static void break_socket(void *object) {
  uv_os_fd_t socket = NULL;
  cr_assert_eq(uv_fileno(ac_io_handle(object), &socket), 0);
  cr_assert(CancelIoEx(socket, NULL) && closesocket((SOCKET)socket) == 0);
  CreateEventA(NULL, FALSE, FALSE, NULL); /* so that no new socket gets its number */
}

Test(windows, an_error_on_a_listener_or_a_udp_socket_ends_every_wait) {
  ac_listener_t *listener = NULL;
  ac_udp_t *udp = NULL;
  cr_assert(!ac_tcp_listen(loop, "localhost", 0, &listener) &&
            !ac_udp_open(loop, "localhost", 0, &udp));
  ac_task_t *waits[] = {ac_spawn(ac_accept(listener)), ac_spawn(ac_accept(listener)),
                        ac_spawn(ac_udp_receive(udp, got, 9, NULL)),
                        ac_spawn(ac_udp_receive(udp, got, 9, NULL))};
  settle_down();
  break_socket(listener);
  break_socket(udp);
  for (int i = 0; i < 4; i++) {
    cr_assert_eq(ac_run(ac_wait_for_ms(waits[i], 10000)).status, AC_ERROR, "wait %d", i);
  }
  ac_io_unref(listener);
  ac_io_unref(udp);
}

/* AllocConsole would need a display. */
static void attach_hidden_console(void) {
  PROCESS_INFORMATION child;
  cr_assert(CreateProcessA(NULL, (char[]){"child.exe sleep"}, NULL, NULL, FALSE, CREATE_NO_WINDOW,
                           NULL, NULL, &(STARTUPINFOA){.cb = sizeof(STARTUPINFOA)}, &child));
  FreeConsole();
  for (int tries = 0; !AttachConsole(child.dwProcessId); tries++) {
    cr_assert_lt(tries, 1000);
    uv_sleep(10);
  }
  TerminateProcess(child.hProcess, 0);
}

static void type(uv_file console, const char *keys) {
  for (; *keys; keys++) {
    INPUT_RECORD press = {KEY_EVENT, {.KeyEvent = {.bKeyDown = TRUE, .wRepeatCount = 1}}};
    press.Event.KeyEvent.uChar.UnicodeChar = (WCHAR)*keys;
    press.Event.KeyEvent.wVirtualKeyCode = *keys == '\r' ? VK_RETURN : 0;
    cr_assert(WriteConsoleInputW(uv_get_osfhandle(console), &press, 1, &(DWORD){0}));
  }
}

Test(windows, a_cancelled_read_of_the_console_keeps_no_buffer_and_loses_no_line) {
  attach_hidden_console();
  uv_file console = _open("CONIN$", O_RDWR);
  uv_tty_t tty;
  ac_stream_t *stream = NULL;
  cr_assert_eq(uv_tty_init(&uv, &tty, console, 0), 0);
  cr_assert_eq(ac_stream_wrap(loop, (uv_stream_t *)&tty, NULL, &stream), 0);
  size_t before = bytes_out;
  cr_assert_eq(ac_run(ac_wait_for_ms(ac_read(stream, got, LARGE), 50)).status, AC_TIMEOUT);
  cr_assert_lt(bytes_out - before, 1000);
  type(console, "hi\r");
  cr_assert_eq(number_of(ac_read_until(stream, sent, 9, "\n", 1)), 4);
  cr_assert(!memcmp(sent, "hi\r\n", 4) && !got[0]);
  cr_assert_not(uv_is_active((uv_handle_t *)&tty));
  number_of(ac_io_close(stream));
  uv_close((uv_handle_t *)&tty, NULL);
  drain();
}
