/* <asynccancel.hpp>. It is a plain program, so that each compiler can build it by itself. */
#include <asynccancel.hpp>
#include <cpp.inc>
#include <cstdio>
#include <cstring>
#include <string>

#define CHECK(holds) \
  ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), abort()))

namespace {

std::string trace, reports;
size_t blocks_out, to_skip = SIZE_MAX;

struct noted {
  explicit noted(const char *word) : word_(word) {}
  noted(noted &&other) noexcept : word_(std::exchange(other.word_, "")) {}
  ~noted() {
    trace += word_;
  }

 private:
  const char *word_;
};

ac_result_t owned(const char *word) {
  return ac_ok_ptr(new noted(word), [](void *value) { delete static_cast<noted *>(value); });
}

ac::task number_after(ac_loop_t *loop, int64_t ms, int number) {
  noted local("local ");
  co_await ac_sleep_ms(loop, ms);
  co_return ac_ok(number);
}

ac::task thrower(ac_loop_t *loop) {
  co_await ac_yield(loop);
  throw std::logic_error("thrown");
}

ac::task values_belong_to_their_results(ac_loop_t *loop) {
  co_await ac_ready(loop, owned("discarded "));
  ac::result kept;
  for (const char *word : {"first ", "second "}) {
    kept = co_await ac_ready(loop, owned(word));
  }
  CHECK(trace == "discarded first " && kept.get<noted>() == kept.get<noted *>());
  ac::result all =
      co_await ac::gather(loop, number_after(loop, 1, 7), ac_ready(loop, owned("slot ")));
  CHECK(all.slot(0).num() == 7 && all.slot(1).get<noted>());
  ac::result moved = all.slot(1);
  all = {};
  CHECK(trace == "discarded first local ");
  co_return std::move(moved);
}

ac::task failures_are_thrown_and_attempts_are_not(ac_loop_t *loop) {
  ac::result tried = co_await ac::attempt(ac_ready(loop, ac_error(UV_EPIPE)));
  CHECK(tried.status() == AC_ERROR && tried.error() == UV_EPIPE);
  try {
    co_await ac_wait_for_ms(number_after(loop, 9, 1), 1);
  } catch (const ac::failure &failed) {
    trace += failed.what();
  }
  CHECK(trace == "local timed out");
  co_await ac_ready(loop, ac_error(7));
  co_return {};
}

ac::task an_exception_crosses_c_code(ac_loop_t *loop) {
  auto throwing_step = [](ac_loop_t *on, ac_result_t *, void *) {
    return ac::guard(on, [] { throw std::logic_error("guarded"); });
  };
  for (int i = 0; i < 2; i++) {
    try {
      co_await (i ? ac_call(loop, throwing_step, nullptr)
                  : ac_wait_for(ac::race(loop, thrower(loop), ac_sleep(loop, 9)), 5));
    } catch (const std::logic_error &error) {
      trace += error.what();
    }
  }
  co_return {};
}

ac::task stubborn(noted parameter, ac_loop_t *loop) {
  (void)parameter;
  try {
    co_await number_after(loop, 9, 1);
  } catch (...) {
    trace += "caught ";
  }
  co_return {};
}

struct counter {
  int count = 0;
  ac::task add(ac_loop_t *loop, int &total) {
    total += ++count;
    co_return co_await ac_yield(loop);
  }
};

ac::task everything(ac_loop_t *loop) {
  std::string text(100, 'x');
  auto cleanup = [text](ac_loop_t *on) -> ac::task {
    co_await ac_sleep_ms(on, 1);
    CHECK(text.size() == 100);
    co_return {};
  };
  co_await ac::finally(
      ac::gather(loop, AC_RETURN_EXCEPTIONS, thrower(loop), number_after(loop, 2, 1)), cleanup);
  co_await ac::race(loop, number_after(loop, 1, 1), stubborn(noted(""), loop));
  co_return co_await ac_ready(loop, owned(""));
}

void check_on(ac_loop_t *loop) {
  CHECK(ac::run(values_belong_to_their_results(loop)).get<noted>());
  CHECK(std::exchange(trace, "") == "discarded first local second slot ");
  CHECK(ac::run(failures_are_thrown_and_attempts_are_not(loop)).error() == 7);
  trace = "";
  ac::run(an_exception_crosses_c_code(loop)).check();
  CHECK(std::exchange(trace, "") == "thrownguarded");

  /* Its own cancel destroys the frame, and no catch sees it. So does a release before the start. */
  CHECK(ac::run(ac_wait_for_ms(stubborn(noted("parameter "), loop), 1)).status() == AC_TIMEOUT);
  (void)stubborn(noted("unstarted "), loop);
  ac::run(ac_yield(loop));
  CHECK(std::exchange(trace, "") == "local parameter unstarted ");

  counter object;
  int total = 0;
  ac::run(ac::finally(object.add(loop, total), [&total] { total *= 10; })).check();
  CHECK(total == 10 && reports.empty());
  ac_detach(thrower(loop), nullptr, nullptr);
  ac::run(ac_sleep_ms(loop, 1));
  CHECK(reports == "nobody handled: an unhandled C++ exception");
}

/* Returns whether an allocation was refused. */
bool with_loop(void (*use)(ac_loop_t *), size_t allocations) {
  ac_loop_options_t options{};
  options.virtual_time = true;
  options.report = [](const ac_report_t *report, void *) { reports += report->message; };
  options.allocate = [](size_t size, void *) {
    return to_skip-- ? (blocks_out++, malloc(size)) : nullptr;
  };
  options.deallocate = [](void *memory, void *) { blocks_out--, free(memory); };
  ac_loop_t *loop = nullptr;
  to_skip = SIZE_MAX;
  CHECK(ac_loop_new(uv_default_loop(), &options, &loop) == 0);
  to_skip = allocations;
  use(loop);
  ac_loop_close(loop, nullptr, nullptr);
  CHECK(uv_run(uv_default_loop(), UV_RUN_DEFAULT) == 0 && blocks_out == 0);
  return to_skip > allocations;
}

/* ---- The worker of docs/cpp.md, against a server that hangs up after each reply ---- */

ac::task answer_once(ac_loop_t *, ac_stream_t *stream) {
  co_await ac_fill(stream, 4);
  co_return co_await ac_put(stream, "+ok\n", 4);
}

ac::task with_server(ac_loop_t *loop) {
  ac_listener_t *listener = nullptr;
  CHECK(ac_tcp_listen(loop, "localhost", 0, &listener) == 0);
  int port = ac_io_port(listener);
  auto handler = [](const ac_client_t *client) -> ac_task_t * {
    return answer_once(client->loop, client->stream);
  };
  ac::result frame = co_await ac::race(loop, ac_serve(listener, handler, nullptr, nullptr),
                                       collect(loop, port, 3));
  CHECK(*frame.get<std::string>() == "+ok\n+ok\n+ok\n");
  co_return {};
}

void sweep(ac_task_t *(*make)(ac_loop_t *, void *)) {
  ac_sweep_result_t found = ac_sweep(make, nullptr, nullptr);
  puts(found.message);
  CHECK(found.passed && found.waits > 3 && strstr(found.message, "ended: ok"));
}

}  // namespace

int main() { /* NOLINT(bugprone-exception-escape): that fails the test */
  with_loop(check_on, SIZE_MAX);
  size_t allocations = 0;
  auto run_everything = [](ac_loop_t *loop) {
    int error = ac::run(everything(loop)).error();
    CHECK(!error || error == UV_ENOMEM);
  };
  while (with_loop(run_everything, allocations)) allocations++;
  CHECK(allocations > 20);
  sweep([](ac_loop_t *loop, void *) -> ac_task_t * { return everything(loop); });
  sweep([](ac_loop_t *loop, void *) -> ac_task_t * { return with_server(loop); });
  return 0;
}
