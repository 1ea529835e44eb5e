/* The workloads of the C++ header. `request` is that of core.c, with a coroutine for each part. */
#include <asynccancel.hpp>

extern "C" {
#include "bench.h"
}

namespace {

struct cleanup {
  ~cleanup() {
    cleanups++;
  }
};

ac::task part(ac_loop_t *, intptr_t value) {
  cleanup counted;
  co_return co_await turn(value);
}

ac::task request_worker(ac_loop_t *on) {
  do {
    ac::result parts =
        co_await ac_wait_for_ms(ac::gather(on, part(on, 1), part(on, 2), part(on, 3)), 5000);
    total += parts.slot(0).num() + parts.slot(1).num() + parts.slot(2).num();
  } while (again());
  co_return {};
}

void run_request() {
  run_workers([]() -> ac_task_t * { return request_worker(loop); });
  CHECK(total == 6 * operations && cleanups == 3 * operations);
}

ac::task awaiter(ac_loop_t *on) {
  do {
    ac::result value = co_await ac_ready(on, ac_ok_ptr(on, count_cleanup));
  } while (again());
  co_return {};
}

void run_await() {
  run_workers([]() -> ac_task_t * { return awaiter(loop); });
  CHECK(cleanups == operations);
}

}  // namespace

const workload_t cpp_workloads[] = {
    {"request-cpp", run_request}, {"await-cpp", run_await}, {nullptr, nullptr}};
