#pragma once

#include "core/endpoint/endpoint.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// A rank's endpoint as the scenario describes it. The caller fills in the rails and the hooks.
inline core::EndpointConfig endpoint_config(const scenarios::Scenario& scenario, core::Rank rank) {
  core::EndpointConfig config{.self = rank,
                              .ranks = scenario.ranks,
                              .parameters = scenario.protocol,
                              .scheduler = scenario.catalog.make_scheduler(scenario.protocol.scheduler),
                              .seed = scenario.seed};
  for (const scenarios::RailSpec& rail : scenario.rails)
    config.rails.push_back({nullptr, rail.protocol, rail.exclusivity});
  return config;
}

} // namespace twinrail::runtime
