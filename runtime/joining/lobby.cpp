#include "runtime/joining/lobby.hpp"

#include "runtime/joining/connection_state.hpp"

namespace twinrail::scenarios {

bool Lobby::wait_until(const std::function<bool()>& holds, core::Time timeout) {
  using namespace std::chrono_literals;
  using std::chrono::steady_clock;
  // Nothing wakes it, so it spins at first and then dozes for a small part of the time that it has been idle.
  constexpr core::Time longest_spin = 200us;
  constexpr core::Time longest_doze = 2ms;
  constexpr int dozes_in_idle_time = 8;

  const auto start = steady_clock::now();
  for (auto idle_since = start; !holds();) {
    const auto now = steady_clock::now();
    for (Connection::State* connection : connections_) {
      if (connection->serve()) idle_since = now;
    }
    if (holds()) break;
    if (now - start > timeout) return false;
    const core::Time idle = now - idle_since;
    pause_(idle < longest_spin ? core::Time() : std::min(idle / dozes_in_idle_time, longest_doze));
  }
  return true;
}

} // namespace twinrail::scenarios
