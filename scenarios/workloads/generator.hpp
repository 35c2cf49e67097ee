#pragma once

#include <coroutine>
#include <utility>

namespace twinrail::scenarios {

/// A coroutine that yields values on demand; std::generator, once C++23 can be required.
/// GCC 12 may evaluate both arms of a conditional within a `co_yield`, so keep any that guards something
/// outside.
template <class T> class Generator {
public:
  struct promise_type { // NOLINT(readability-identifier-naming): the language fixes the name.
    const T* value =
        nullptr; ///< A pointer is enough, because even a temporary lives until the coroutine is resumed.

    Generator get_return_object() {
      return Generator(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(const T& yielded) {
      value = &yielded;
      return {};
    }
    void return_void() {}
    void unhandled_exception() { throw; }
  };

  Generator(Generator&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Generator& operator=(Generator&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Generator() {
    if (handle_) handle_.destroy();
  }

  /// Valid until the next call; null from the end on.
  const T* next() {
    if (!handle_.done()) handle_.resume();
    return handle_.done() ? nullptr : handle_.promise().value;
  }

private:
  explicit Generator(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

} // namespace twinrail::scenarios
