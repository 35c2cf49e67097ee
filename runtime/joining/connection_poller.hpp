#pragma once

#include <functional>

#include "runtime/host/waiter.hpp"
#include "twinrail/connection.hpp"

namespace twinrail::runtime {

/// All the connections of one process. Whatever the process waits for here, each of them is served meanwhile.
class ConnectionPoller final : private Waiter::Source {
public:
  /// `step` returns once the waiter has taken a step. In a job, that is the rank's driver's to do.
  ConnectionPoller(Waiter& waiter, std::function<void()> step) : waiter_(waiter), step_(std::move(step)) {}

  void add(Connection::State& connection) { connections_.push_back(&connection); }
  void remove(Connection::State& connection) { std::erase(connections_, &connection); }
  bool is_empty() const { return connections_.empty(); }

  /// False if the time ran out.
  bool wait_until(const std::function<bool()>& holds, core::Time timeout = core::never);

private:
  std::uint64_t serve() override;
  void prepare_to_sleep(Waiter::Sleep& sleep) override;

  Waiter& waiter_;
  std::function<void()> step_;
  std::vector<Connection::State*> connections_;
};

} // namespace twinrail::runtime
