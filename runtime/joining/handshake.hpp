#pragma once

#include "runtime/host/real_host.hpp"
#include "runtime/joining/connection_poller.hpp"
#include "runtime/joining/connection_result.hpp"
#include "runtime/session/session.hpp"

namespace twinrail::runtime {

/// Opens a port for the session's rank. If `host` is empty, it is chosen from the rank's devices.
Port open_port(std::shared_ptr<ConnectionPoller> poller, const Session& session, const RealHost& real_host,
               std::shared_ptr<AcceptedConnections> accepted, std::string host);

/// It opens the devices that the job's scenario gives to `rank`.
Connection connect(const std::shared_ptr<ConnectionPoller>& poller, const scenarios::Catalog& catalog,
                   core::Rank rank, std::string_view address, Seconds timeout);

} // namespace twinrail::runtime
