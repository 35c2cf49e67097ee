#pragma once

#include <functional>

#include "scenarios/scenario.hpp"

namespace twinrail::studies {

/// A scenario and what came of it.
struct Trial {
  scenarios::Scenario scenario;
  reports::Result result;
  /// The simulation itself died or hung. The result then holds only a diagnosis.
  bool crashed = false;
};

/// Runs simulations side by side.
class SimulationPool {
public:
  /// Nothing when there are no more.
  using Source = std::function<std::optional<scenarios::Scenario>()>;
  /// False to stop.
  using Sink = std::function<bool(Trial&)>;

  explicit SimulationPool(unsigned jobs) : jobs_(jobs) {}

  /// Trials reach the sink in the source's order, so what follows from them does not depend on `jobs`.
  void run(const Source& source, const Sink& sink) const;
  Trial run_one(scenarios::Scenario scenario) const;

  /// From now on, a simulation that computes for longer has hung.
  void set_cpu_limit(std::chrono::seconds limit) { cpu_limit_ = limit; }

private:
  unsigned jobs_;
  std::optional<std::chrono::seconds> cpu_limit_;
};

} // namespace twinrail::studies
