#include "runtime/application/fiber.hpp"

#include <boost/context/protected_fixedsize_stack.hpp>
#include <cxxabi.h>

// AddressSanitizer has to be told of a change of stacks. These are null without it.
// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** old_bottom,
                                                   std::size_t* old_size);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, readability-identifier-naming)

namespace twinrail::runtime {
namespace {

void announce_departure(void** saved, const auto& to) {
  if (__sanitizer_start_switch_fiber != nullptr) __sanitizer_start_switch_fiber(saved, to.bottom, to.size);
}

void announce_arrival(void* saved, auto& from) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(saved, &from.bottom, &from.size);
}

} // namespace

Fiber::Fiber(std::size_t stack_size, std::function<void()> body) : body_(std::move(body)) {
  boost::context::protected_fixedsize_stack allocator(stack_size);
  const boost::context::stack_context stack = allocator.allocate();
  own_stack_ = {static_cast<const char*>(stack.sp) - stack.size, stack.size};
  inside_ = {std::allocator_arg, boost::context::preallocated(stack.sp, stack.size, stack), allocator,
             [this](boost::context::fiber&& outside) {
               announce_arrival(nullptr, outer_stack_);
               outside_ = std::move(outside);
               body_();
               announce_departure(nullptr, outer_stack_);
               return std::move(outside_);
             }};
}

void Fiber::swap_exceptions() {
  std::swap(exceptions_, *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals()));
}

void Fiber::resume() {
  void* saved = nullptr;
  swap_exceptions();
  announce_departure(&saved, own_stack_);
  inside_ = std::move(inside_).resume();
  announce_arrival(saved, own_stack_);
  swap_exceptions();
}

void Fiber::suspend() {
  void* saved = nullptr;
  announce_departure(&saved, outer_stack_);
  outside_ = std::move(outside_).resume();
  announce_arrival(saved, outer_stack_);
}

} // namespace twinrail::runtime
