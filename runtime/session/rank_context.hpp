#pragma once

#include <atomic>

#include "backends/host/devices.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// What only a real process has to offer to an application.
struct RealHost {
  std::uint64_t job_key = 0;
  std::vector<backends::Device> devices;
  std::atomic<bool>& is_in_application;
};

/// One rank, as its program sees it.
struct Performer {
  core::Rank rank = 0;
  Clock& clock;
  const RealHost* real_host = nullptr;
  core::Time start{};

  // What an application leaves behind.
  Value answer;
  std::optional<std::string> failure;
};

/// Runs the application's function, and yields an operation whenever that asks for one.
Program perform(const Scenario& scenario, Performer& performer);

} // namespace twinrail::scenarios
