#pragma once

// What makes a stock MPI and its launcher work with twinrail. It all goes through the environment, where each
// MPI passes over what is meant for the others. So nothing here needs to know which MPI it is.

#include <filesystem>
#include <map>

#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

using Environment = std::map<std::string, std::string>;

/// The user's own environment and flags win over these.
Environment launcher_settings(const scenarios::Scenario& scenario, const std::filesystem::path& folder,
                              bool stays_on_this_node);
/// These win over the user's, since with others some traffic would bypass the provider.
Environment program_settings(const scenarios::Scenario& scenario);

} // namespace twinrail::runtime
