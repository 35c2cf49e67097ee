#pragma once

#include "twinrail/policies.hpp"
#include "twinrail/scheduler.hpp"
#include "twinrail/transport.hpp"

namespace twinrail {

class Process;

/// A workload of your own: `"workload": {"application": NAME, "arguments": {...}}`.
struct Application {
  /// Called once for each rank. What it returns is that rank's answer in the result. If it throws, the
  /// rank has died.
  std::function<Value(Process&)> function;
  /// What a scenario may set, with the defaults, which also give the types. One with no value is required.
  Arguments arguments = {};
  /// Whether timing can change the answers or who gets which message. If not, `explore` holds them fixed.
  bool depends_on_timing = false;
  /// Of each rank, in bytes. Only what is touched takes up memory.
  std::size_t stack_size = std::size_t{8} << 20U;
};

/// A kind of rail of your own: `"kind": NAME`, or `--backend NAME`.
struct RailType {
  TransportFactory open;
  /// What a rail's "arguments" may set, as for an Application.
  Arguments arguments = {};
};

/// A scheduler, retransmission timer, ack policy or congestion control of your own. What `make` returns
/// decides which of these keys of "protocol" can name it.
struct PolicyType {
  template <class T> using Factory = std::function<std::unique_ptr<T>(const Arguments&)>;

  /// If it throws, the arguments are refused.
  std::variant<Factory<Scheduler>, Factory<policies::RetransmitTimer>, Factory<policies::AckPolicy>,
               Factory<policies::CongestionControl>>
      make;
  /// What `protocol.arguments.NAME` may set, as for an Application.
  Arguments arguments = {};
};

/// What your program adds to twinrail, by the names that scenarios use. A name has up to 31 letters, digits,
/// `_` and `-`, and is none of the built-in ones.
struct Registry {
  std::map<std::string, Application> applications = {};
  std::map<std::string, SchedulerFactory> schedulers = {}; ///< Those that take no arguments.
  std::map<std::string, RailType> rails = {};
  std::map<std::string, PolicyType> policies = {};
};

} // namespace twinrail
