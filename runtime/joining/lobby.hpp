#pragma once

#include <functional>
#include <vector>

#include "core/types.hpp"
#include "twinrail/connection.hpp"

namespace twinrail::scenarios {

/// All the connections of one process. Whatever it waits for, each of them is served meanwhile.
class Lobby {
public:
  /// Passes up to this much time, in which a rank's own job can go on.
  using Pause = std::function<void(core::Time)>;

  explicit Lobby(Pause pause) : pause_(std::move(pause)) {}

  void add(Connection::State& connection) { connections_.push_back(&connection); }
  void remove(Connection::State& connection) { std::erase(connections_, &connection); }
  bool is_empty() const { return connections_.empty(); }

  /// False if the time ran out.
  bool wait_until(const std::function<bool()>& holds, core::Time timeout = core::never);

private:
  Pause pause_;
  std::vector<Connection::State*> connections_;
};

} // namespace twinrail::scenarios
