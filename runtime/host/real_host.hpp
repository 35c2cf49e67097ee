#pragma once

#include <atomic>

#include "backends/host/devices.hpp"
#include "runtime/host/waiter.hpp"

namespace twinrail::runtime {

/// What an application gets from a real process, and not from a simulated one.
struct RealHost {
  std::uint64_t job_key = 0;
  std::vector<backends::Device> devices;
  std::atomic<bool>& is_in_application;
  Waiter& waiter;
};

} // namespace twinrail::runtime
