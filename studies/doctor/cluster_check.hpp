#pragma once

#include "reports/cluster_checkup.hpp"
#include "runtime/launch/launch.hpp"
#include "scenarios/format/load.hpp"

namespace twinrail::studies {

/// Tries rails between the nodes of a launched job: those of the scenario in `file`, or without one a rail of
/// the backend, or of each kind. All ranks call it, and only the lead gets the findings.
reports::ClusterCheckup check_cluster(const runtime::Launch& launch, const std::string& file,
                                      scenarios::LoadOptions options,
                                      const std::optional<scenarios::Backend>& backend,
                                      const std::function<void(std::string_view kind)>& on_rail);

} // namespace twinrail::studies
