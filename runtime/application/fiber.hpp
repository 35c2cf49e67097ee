#pragma once

#include <boost/context/fiber.hpp>

#include <functional>

namespace twinrail::runtime {

/// A function with a stack of its own, so that it can be suspended at any depth of calls.
class Fiber {
public:
  /// `body` must not throw. It starts at the first `resume`.
  Fiber(std::size_t stack_size, std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() = default;

  /// Returns when the body suspends itself or ends.
  void resume();
  /// From inside the body.
  void suspend();
  bool has_ended() const { return !inside_; }

private:
  struct Stack {
    const void* bottom = nullptr;
    std::size_t size = 0;
  };

  /// The C++ ABI keeps one of these for a thread, and a rank may be suspended in a catch block.
  struct Exceptions {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  void swap_exceptions();

  std::function<void()> body_;
  boost::context::fiber inside_;
  boost::context::fiber outside_;
  Stack own_stack_;
  Stack outer_stack_;
  Exceptions exceptions_;
};

} // namespace twinrail::runtime
