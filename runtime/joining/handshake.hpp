#pragma once

#include "runtime/session/rank_context.hpp"
#include "runtime/joining/lobby.hpp"

namespace twinrail::scenarios {

/// For a rank of a job that runs the scenario. An empty `host` is chosen from its devices.
Port open_port(std::shared_ptr<Lobby> lobby, const Scenario& scenario, core::Rank rank,
               const RealHost& real_host, std::string host);

/// It opens the devices that the job's scenario gives to `rank`.
Connection connect(const std::shared_ptr<Lobby>& lobby, const Catalog& catalog, core::Rank rank,
                   std::string_view address, Seconds timeout);

} // namespace twinrail::scenarios
