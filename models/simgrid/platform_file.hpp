#pragma once

#include <map>
#include <set>

#include "models/network/network.hpp"
#include "models/network/rail_model.hpp"

namespace twinrail::models {

/// A platform file that SimGrid has loaded, and what SimGrid does not tell of it.
struct LoadedPlatform {
  std::string path;
  std::vector<simgrid::s4u::Host*> hosts;        ///< Those of the nodes, in the file's order.
  std::map<std::string, double> wifi_bandwidths; ///< By link: its first rate.
  std::set<std::string> links_with_latency_profile;
  std::vector<std::string> notes; ///< What is not honoured.
};

/// It must come before any zone is made, and only once, because the names in such files are global to
/// SimGrid. Throws PlatformError.
LoadedPlatform load_platform_file(std::size_t rail, const PlatformFile& file, std::uint32_t nodes);

} // namespace twinrail::models
