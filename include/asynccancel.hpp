/**
 * @file
 * C++20 coroutines as tasks. Optional and header-only: `#include <asynccancel.hpp>`. See
 * docs/cpp.md.
 */
#ifndef ASYNCCANCEL_HPP
#define ASYNCCANCEL_HPP

#include <concepts>
#include <coroutine>
#include <exception>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "asynccancel.h"
#include "asynccancel/coroutine.h"

/** The C++ interface. */
namespace ac {

/** The `error()` of a task that ended with an exception. Its value is that exception. */
inline constexpr int exception_error = -0x200000;

/** The result of a task. It owns its value. */
class result {
 public:
  result() = default; /**< Success, with 0. */
  /** Consumes `outcome`, which may be lent. */
  result(ac_result_t outcome) noexcept : held_(outcome.drop ? ac_move(&outcome) : outcome) {}
  /** Moves the value. `other` keeps its status. */
  result(result &&other) noexcept : held_(other.release()) {}
  /** Drops the old value, and moves the new one. */
  result &operator=(result &&other) noexcept {
    result moved(std::move(other));
    std::swap(held_, moved.held_);
    return *this;
  }
  ~result() {
    if (held_.drop) ac_result_clear(&held_);
  }

  ac_status_t status() const noexcept {
    return held_.status;
  } /**< How the task ended. */
  int error() const noexcept {
    return held_.error;
  } /**< Its code, or 0. */
  int64_t num() const noexcept {
    return held_.num;
  } /**< The value, as a number. */

  /** The value, borrowed from this result: `get<ac_stream_t>()` or `get<ac_stream_t *>()`. */
  template <class T>
  auto get() const noexcept {
    return static_cast<std::conditional_t<std::is_pointer_v<T>, T, T *>>(held_.ptr);
  }

  /** One child's result of a gather. Use it in place, or store it in a result, which moves it. */
  result &&slot(size_t index) const {
    const auto *all = get<ac_outcomes_t>();
    bool has_slots = status() == AC_OK && held_.drop && all;
    if (!has_slots || index >= all->count) throw std::out_of_range("no such slot");
    return std::move(*reinterpret_cast<result *>(&all->at[index]));
  }

  /** Converts it to a C result. The caller then owns the value. */
  ac_result_t release() noexcept {
    return held_.drop ? ac_move(&held_) : held_;
  }

  /** Returns itself if it is a success. Otherwise it throws, as `co_await` does. */
  result check() &&;

 private:
  ac_result_t held_{};
};

/** What `co_await` throws if the awaited task fails, or if only that task is cancelled. */
class failure : public std::exception {
 public:
  /** Takes a result that is not a success. */
  explicit failure(result outcome) : outcome_(std::make_shared<result>(std::move(outcome))) {
    ac_result_t plain{status(), error(), {0}, nullptr, 0};
    ac_result_text(&plain, text_, sizeof text_);
  }
  ac_status_t status() const noexcept {
    return outcome_->status();
  } /**< How the task ended. */
  int error() const noexcept {
    return outcome_->error();
  } /**< Its code. */
  result &outcome() const noexcept {
    return *outcome_;
  } /**< The result, with any value that it had. */
  const char *what() const noexcept override {
    return text_;
  } /**< As ac_result_text(). */

 private:
  std::shared_ptr<result> outcome_;
  char text_[AC_TEXT_SIZE];
};

inline result result::check() && {
  if (status() == AC_OK) return std::move(*this);
  if (error() == exception_error && held_.drop) std::rethrow_exception(*get<std::exception_ptr>());
  throw failure(std::move(*this));
}

/** A coroutine's return type. It holds a reference, and releases that unless it is passed on. */
class [[nodiscard]] task {
 public:
  task(ac_task_t *handle) noexcept : handle_(handle) {} /**< Consumes `handle`. */
  /** Moves the reference. */
  task(task &&other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~task() {
    ac_unref(handle_);
  }
  /** Passes the reference on to any function that consumes a task. */
  operator ac_task_t *() &&noexcept {
    return std::exchange(handle_, nullptr);
  }

 private:
  ac_task_t *handle_;
};

/** `co_await attempt(task)` gives the result, even a failure, and does not throw. */
struct [[nodiscard]] attempt {
  explicit attempt(ac_task_t *tried) noexcept : handle(tried) {} /**< Consumes the task. */
  ac_task_t *handle;                                             /**< For the `co_await`. */
};

/** @cond */
namespace detail {

/* For a catch block: the exception as an outcome, which can cross C code. */
inline ac_result_t caught() noexcept {
  try {
    throw;
  } catch (const failure &failed) {
    return failed.outcome().release();
  } catch (...) {
    ac_describe_errors([](int error) -> const char * {
      return error == exception_error ? "an unhandled C++ exception" : nullptr;
    });
    ac_result_t outcome =
        ac_ok_ptr(new (std::nothrow) std::exception_ptr(std::current_exception()),
                  [](void *held) { delete static_cast<std::exception_ptr *>(held); });
    if (!outcome.ptr) return ac_error(UV_ENOMEM);
    outcome.status = AC_ERROR;
    outcome.error = exception_error;
    return outcome;
  }
}

/* What a frame and the C coroutine that drives it tell each other. */
struct frame {
  std::coroutine_handle<> handle;
  ac_co_t *co = nullptr;
  ac_task_t *awaited = nullptr;
  result outcome;
};

/* The C coroutine gives the cancels and the cleanup: its own cancel leaves AC_TRY for AC_FINALLY.
 */
inline ac_task_t *drive(ac_co_t *co, void *state) {
  frame *self = *static_cast<frame **>(state);
  AC_BEGIN(co);
  for (self->co = co; self->handle.resume(), !self->handle.done();) AC_TRY(co, self->awaited);
  AC_RETURN(co, self->outcome.release());
  AC_FINALLY(co);
  self->handle.destroy();
  AC_END(co);
}

template <bool Throws>
struct awaiter : std::suspend_always {
  frame *self;
  result await_resume() const {
    if (Throws && self->co->result.status != AC_OK) result(self->co->result).check();
    return self->co->result;
  }
};

inline ac_loop_t *loop_among(ac_loop_t *loop, const auto &...) {
  return loop;
}
inline ac_loop_t *loop_among(const auto &, const auto &...rest) {
  return loop_among(rest...);
}

/* Nothing tells the failure of `operator new` which loop it was for. */
inline thread_local ac_loop_t *loop_without_memory;

inline void *allocate(ac_loop_t *loop, size_t size) noexcept {
  void *memory = ac_alloc(loop, size);
  if (!memory) loop_without_memory = loop;
  return memory;
}

template <class Parameter>
constexpr bool binds_temporaries =
    std::is_reference_v<Parameter> && !std::is_same_v<Parameter, std::remove_cvref_t<Parameter> &>;

/* A first parameter that is a reference may be the object of a member function or a lambda. */
template <class First, class... Rest>
struct promise : frame {
  static_assert((std::is_same_v<First, ac_loop_t *> || ... || std::is_same_v<Rest, ac_loop_t *>),
                "a coroutine that returns ac::task needs an ac_loop_t * among its parameters");
  static_assert((!binds_temporaries<Rest> && ...),
                "a task starts later, when a temporary has gone: take the parameter by value");

  explicit promise(const auto &...parameters) : loop(loop_among(parameters...)) {}

  static void *operator new(size_t size, const std::remove_reference_t<First> &first,
                            const std::remove_reference_t<Rest> &...rest) noexcept {
    return allocate(loop_among(first, rest...), size);
  }
  /* clang leaves out the object of a lambda. */
  static void *operator new(size_t size, const std::remove_reference_t<Rest> &...rest) noexcept
      requires std::is_reference_v<First> {
    return allocate(loop_among(rest...), size);
  }
  static void operator delete(void *memory) noexcept {
    ac_free(memory);
  }
  static task get_return_object_on_allocation_failure() noexcept {
    return ac_ready(loop_without_memory, ac_error(UV_ENOMEM));
  }

  task get_return_object() noexcept {
    handle = std::coroutine_handle<promise>::from_promise(*this);
    frame *self = this;
    return ac_coroutine(loop, drive, &self,
                        sizeof(frame *)); /* NOLINT(bugprone-sizeof-expression) */
  }
  std::suspend_always initial_suspend() noexcept {
    return {};
  }
  std::suspend_always final_suspend() noexcept {
    return {};
  }
  void return_value(result value) noexcept {
    outcome = std::move(value);
  }
  void unhandled_exception() noexcept {
    outcome = caught();
  }

  awaiter<true> await_transform(ac_task_t *next) noexcept {
    awaited = next;
    return {{}, this};
  }
  awaiter<false> await_transform(attempt next) noexcept {
    awaited = next.handle;
    return {{}, this};
  }

  ac_loop_t *loop;
};

}  // namespace detail
/** @endcond */

/**
 * Calls `body` inside a C callback, which must not let an exception out. It passes `loop` if `body`
 * takes that.
 *
 * @return The task that `body` returns; NULL if it returns nothing; or a task that fails with what
 *         it throws.
 */
template <class Body>
ac_task_t *guard(ac_loop_t *loop, Body &&body) noexcept {
  try {
    auto call = [&] {
      if constexpr (std::invocable<Body, ac_loop_t *>) {
        return body(loop);
      } else {
        return body();
      }
    };
    if constexpr (std::is_void_v<decltype(call())>) {
      return call(), nullptr;
    } else {
      return call();
    }
  } catch (...) {
    return ac_ready(loop, detail::caught());
  }
}

/** Like ac_finally(). The cleanup is called as by guard(), and lives until its task has ended.
 */
template <class Cleanup>
task finally(task body, Cleanup &&cleanup) {
  using kept_t = std::decay_t<Cleanup>;
  auto *kept = new kept_t(std::forward<Cleanup>(cleanup));
  auto step = [](ac_loop_t *loop, ac_result_t *, void *data) {
    return guard(loop, *static_cast<kept_t *>(data));
  };
  auto free_kept = [](void *data) { delete static_cast<kept_t *>(data); };
  return ac_defer(ac_finally(std::move(body), step, kept), free_kept, kept);
}

/** Like AC_GATHER(). */
task gather(ac_loop_t *loop, unsigned flags, std::convertible_to<ac_task_t *> auto &&...tasks) {
  ac_task_t *list[] = {std::forward<decltype(tasks)>(tasks)..., nullptr};
  return ac_gather(loop, list, sizeof...(tasks), flags);
}

/** Like AC_GATHER(), with no flags. */
task gather(ac_loop_t *loop, std::convertible_to<ac_task_t *> auto &&...tasks) {
  return gather(loop, 0U, std::forward<decltype(tasks)>(tasks)...);
}

/** Like AC_RACE(). */
task race(ac_loop_t *loop, std::convertible_to<ac_task_t *> auto &&...tasks) {
  ac_task_t *list[] = {std::forward<decltype(tasks)>(tasks)...};
  return ac_race(loop, list, sizeof...(tasks));
}

/** Like ac_run(). It does not throw. To have a failure thrown, call `check()` on the result. */
inline result run(ac_task_t *root) {
  return ac_run(root);
}

}  // namespace ac

/** @cond */
template <class... Parameters>
struct std::coroutine_traits<ac::task, Parameters...> {
  using promise_type = ac::detail::promise<Parameters...>;
};
/** @endcond */

#endif
