#pragma once

// A rail's "device", which is kept as JSON text because it is decided for each rank, where that runs.

#include "backends/host/devices.hpp"
#include "core/types.hpp"

namespace twinrail::scenarios {

bool wants_all_devices(const std::string& choice);

/// At least one. Throws Unavailable if no pattern fits this host or rank.
std::vector<backends::DeviceWish> devices_wanted(const std::string& choice, const std::string& host,
                                                 core::Rank rank);

} // namespace twinrail::scenarios
