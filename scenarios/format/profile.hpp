#pragma once

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// A rail's costs, as `calibrate` has fitted them.
struct Profile : models::HostCosts {
  static constexpr std::uint32_t largest_eager_limit = 8U << 20U;

  std::string source; ///< What was measured, for people.
  RailKind kind = RailKind::verbs;
  core::Time latency{}; ///< From node to node.
  double bandwidth = 1e9;
  std::optional<std::uint32_t> eager_limit; ///< If the measurements contradict the scenario's.
  /// If the fit had to assume one.
  std::optional<std::uint32_t> first_fragment_size;

  /// In place of all the costs that the rail has.
  void apply_costs_to(RailSpec& rail) const;
  void apply_limits_to(core::RailParameters& parameters) const;
};

// These throw InputError.
Profile load_profile(const std::filesystem::path& file);
Profile parse_profile(std::string_view text, const std::filesystem::path& path);

std::string to_json(const Profile& profile);

} // namespace twinrail::scenarios
