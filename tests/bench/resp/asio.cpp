// The server on Asio. Its cheapest deadline is a time that one timer for each connection looks at.
#include <utility>

#include <asio.hpp>
#include <string>

#include "protocol.h"

namespace {

using executor = asio::io_context::executor_type;
using clock_type = std::chrono::steady_clock;
using socket_type = asio::basic_stream_socket<asio::ip::tcp, executor>;
using task = asio::awaitable<void, executor>;
constexpr asio::use_awaitable_t<executor> awaited;
constexpr size_t batch = 64 * 1024;

settings_t settings;

struct connection : std::enable_shared_from_this<connection> {
  socket_type socket;
  asio::basic_waitable_timer<clock_type, asio::wait_traits<clock_type>, executor> timer;
  clock_type::time_point deadline;
  std::string input, output;

  explicit connection(socket_type accepted)
      : socket(std::move(accepted)), timer(socket.get_executor()) {
    allow(settings.idle_ms);
  }

  void allow(int ms) {
    deadline = clock_type::now() + std::chrono::milliseconds(ms);
  }

  // The deadline can move closer, but never to less than a request's time from now.
  void watch() {
    auto soonest = clock_type::now() + std::chrono::milliseconds(settings.request_ms);
    timer.expires_at(std::min(deadline, soonest));
    timer.async_wait([self = shared_from_this()](std::error_code cancelled) {
      if (cancelled) return;
      self->deadline > clock_type::now() ? self->watch() : self->socket.close();
    });
  }

  void run(const command_t &command) {
    word_t reply = run_command(&command);
    output.append(reply.bytes, reply.size);
  }

  auto read_line() {
    return asio::async_read_until(socket, asio::dynamic_buffer(input, batch), '\n', awaited);
  }

  auto read_up_to(size_t size) {
    return asio::async_read(socket, asio::dynamic_buffer(input),
                            asio::transfer_at_least(size - input.size()), awaited);
  }

  int take_header(size_t size, char mark) {
    int value = size <= MAX_HEADER ? header_value(input.data(), size, mark) : -1;
    if (value < 0) throw std::invalid_argument("not a header");
    input.erase(0, size);
    return value;
  }

  task ordinary() {
    std::string words[MAX_WORDS];
    for (command_t command{};; allow(settings.idle_ms)) {
      if (input.empty()) {
        co_await read_up_to(1);
      }
      allow(settings.request_ms);
      command.count = take_header(co_await read_line(), '*');
      for (int i = 0; i < command.count; i++) {
        size_t size = take_header(co_await read_line(), '$');
        if (input.size() < size + 2) {
          co_await read_up_to(size + 2);
        }
        command.words[i] = {words[i].assign(input, 0, size).data(), size};
        input.erase(0, size + 2);
      }
      run(command);
      if (!input.empty() && output.size() < batch) continue;
      co_await asio::async_write(socket, asio::buffer(output), awaited);
      output.clear();
    }
  }

  task in_place() {
    constexpr size_t room = 16 * 1024;
    std::unique_ptr<char[]> bytes(new char[room]);
    for (size_t left = 0;;) {
      size_t size =
          left + co_await socket.async_read_some(asio::buffer(&bytes[left], room - left), awaited);
      size_t done = 0;
      ptrdiff_t used = 0;
      for (command_t command; (used = parse_request(&bytes[done], size - done, &command)) > 0;) {
        run(command);
        done += used;
      }
      if (used) co_return;
      if (done || !left) allow(settings.request_ms);
      left = size - done;
      memmove(bytes.get(), &bytes[done], left);
      if (done) {
        co_await asio::async_write(socket, asio::buffer(output), awaited);
      }
      output.clear();
      if (!left) allow(settings.idle_ms);
    }
  }
};

task accept_all(executor on) {
  asio::basic_socket_acceptor<asio::ip::tcp, executor> listener(
      on, {asio::ip::address_v4::loopback(), static_cast<uint16_t>(settings.port)});
  for (;;) {
    auto made = std::make_shared<connection>(co_await listener.async_accept(on, awaited));
    made->socket.set_option(asio::ip::tcp::no_delay(true));
    made->watch();
    asio::co_spawn(on, settings.is_in_place ? made->in_place() : made->ordinary(),
                   [made](const std::exception_ptr &) { made->timer.cancel(); });
  }
}

}  // namespace

int main(int argc, char **argv) try {
  settings = read_settings(argc, argv);
  asio::io_context context(ASIO_CONCURRENCY_HINT_UNSAFE);
  asio::co_spawn(context, accept_all(context.get_executor()), asio::detached);
  context.run();
} catch (const std::exception &) {
  return 1;
}
