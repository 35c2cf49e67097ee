#include "runtime/joining/connection_poller.hpp"

#include <boost/scope_exit.hpp>

#include "runtime/joining/connection_state.hpp"

namespace twinrail::runtime {

bool ConnectionPoller::wait_until(const std::function<bool()>& holds, core::Time timeout) {
  if (holds()) return true;
  waiter_.add(*this);
  BOOST_SCOPE_EXIT_ALL(this) { waiter_.remove(*this); };
  const auto start = std::chrono::steady_clock::now();
  for (step_(); !holds(); step_()) {
    if (std::chrono::steady_clock::now() - start > timeout) return false;
  }
  return true;
}

std::uint64_t ConnectionPoller::serve() {
  std::uint64_t activity = 0;
  for (Connection::State* connection : connections_) activity += connection->serve();
  return activity;
}

// A connection's peer cannot ring this process's doorbell, so the process only dozes.
void ConnectionPoller::prepare_to_sleep(Waiter::Sleep& sleep) {
  constexpr core::Time longest_doze = std::chrono::milliseconds(2);
  sleep.rest = std::min(sleep.rest, backends::Rest::doze);
  sleep.at_most = std::min(sleep.at_most, longest_doze);
}

} // namespace twinrail::runtime
