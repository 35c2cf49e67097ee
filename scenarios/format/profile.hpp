#pragma once

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// A rail's costs, as `calibrate` has fitted them.
struct Profile {
  std::string source; ///< What was measured, for people.
  RailKind kind = RailKind::verbs;
  core::Time latency{}; ///< From node to node.
  double bandwidth = 1e9;
  models::SizedCosts costs;
  /// If the fit had to assume one.
  std::optional<std::uint32_t> first_fragment_size;

  /// In place of all the costs that the rail has.
  void apply_to(RailSpec& rail) const;
};

// These throw InputError.
Profile load_profile(const std::filesystem::path& file);
Profile parse_profile(std::string_view text, const std::filesystem::path& path);

std::string to_json(const Profile& profile);

} // namespace twinrail::scenarios
