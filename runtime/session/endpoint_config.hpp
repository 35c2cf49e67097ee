#pragma once

#include "core/endpoint/endpoint.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// A rank's endpoint as the scenario describes it. The caller fills in the rails and the hooks.
inline core::EndpointConfig endpoint_config(const scenarios::Scenario& scenario, core::Rank rank,
                                            std::optional<scenarios::Doubling> doubling = {}) {
  // On a real backend, a second policy would cost time that is being measured.
  const bool is_simulated = scenario.backend == scenarios::Backend::sim;
  const auto usual = is_simulated ? scenarios::Doubling::policies : scenarios::Doubling::none;
  core::EndpointConfig config{.self = rank,
                              .ranks = scenario.ranks,
                              .parameters = scenario.protocol,
                              .policies =
                                  scenario.protocol.make_policies(scenario.catalog, doubling.value_or(usual)),
                              .seed = scenario.seed};
  for (const scenarios::RailSpec& rail : scenario.rails)
    config.rails.push_back({nullptr, rail.protocol, rail.exclusivity});
  return config;
}

} // namespace twinrail::runtime
