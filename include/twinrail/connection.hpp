#pragma once

// Joining a running job, as with MPI's connect and accept. Only on a real backend.

#include <memory>
#include <optional>
#include <string>

#include "twinrail/communicator.hpp"
#include "twinrail/registry.hpp"

namespace twinrail {

/// Two processes as a communicator of their own, over the job's kind of rails and with its protocol. The one
/// that accepted is rank 0, and `any_source` means the other.
class Connection : public Communicator {
public:
  class State;
  explicit Connection(std::unique_ptr<State> state);
  Connection(Connection&& other) noexcept;
  Connection& operator=(Connection&& other) noexcept;
  /// Leaves.
  ~Connection();

  Rank peer() const { return 1 - rank(); }

  /// Returns when all that this end sent has arrived. The other can still receive it; any further operation
  /// there ends with `peer_failed`.
  void leave();

private:
  std::unique_ptr<State> state_;
};

/// Where guests can connect, for as long as it exists.
class Port {
public:
  class State;
  explicit Port(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// It holds the job's key, so whoever has it may join.
  std::string address() const;
  /// Nothing if nobody came in time.
  std::optional<Connection> accept(Seconds timeout);

private:
  std::shared_ptr<State> state_;
};

/// A process that belongs to no job. While it waits on one of its connections, it serves the others too.
class Guest {
public:
  /// It needs the scheduler and the rail that the job uses, if those are not built in.
  explicit Guest(const Registry& registry = {});

  /// Returns once the port has accepted. Throws InputError for what is no address, and Unavailable.
  Connection connect(std::string_view address, Seconds timeout);

private:
  class State;
  std::shared_ptr<State> state_;
};

} // namespace twinrail
