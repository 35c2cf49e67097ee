#pragma once

#include "twinrail/connection.hpp"

namespace twinrail {

/// One rank of a job, as its function sees it. It is the same in a simulation and on a real backend.
///
/// Simulated ranks share a process and real ones do not, so keep a rank's state inside its function.
class Process : public Communicator {
public:
  class State;
  explicit Process(State& state);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() = default;

  /// One that the Application declares, as the scenario has set it.
  const Value& argument(std::string_view name) const;

  /// Since the common start: simulated, or on the wall clock.
  Seconds now() const;
  /// Stands for work that takes this long. A simulation counts no other time between calls.
  void compute(Seconds time);

  /// Listens on the address of the rail's device, or on loopback if that has none, unless `host` names
  /// another. Throws Unavailable, and always in a simulation.
  Port open_port(const std::string& host = {});
  /// As Guest::connect, while this rank's own job goes on.
  Connection connect(std::string_view address, Seconds timeout);

private:
  State& state_;
};

} // namespace twinrail
