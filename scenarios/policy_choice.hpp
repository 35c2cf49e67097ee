#pragma once

#include "core/policies/policies.hpp"
#include "scenarios/catalog.hpp"

namespace twinrail::scenarios {

/// Which of a user's policies are checked for determinism, by making two of each.
enum class Doubling : std::uint8_t {
  none,
  /// Not those of `Registry::schedulers`, which may share state with their program.
  policies,
  all,
};

/// The keys of "protocol" that name policies.
struct PolicyChoice {
  std::string scheduler = "weighted";
  std::string retransmit_timer = "default";
  std::string ack_policy = "default";
  std::string congestion_control = "aimd";
  std::map<std::string, Arguments> arguments; ///< By the policy's name.

  const std::string& name_of(PolicyKind kind) const;
  bool is_own(PolicyKind kind) const;
  bool control_needs_acks() const { return congestion_control != "aimd" && congestion_control != "none"; }
  /// For one endpoint. Throws InputError if the catalog lacks one, or one refuses its arguments.
  core::Policies make_policies(const Catalog& catalog, Doubling doubling = Doubling::none) const;
  bool heeds_marks(const Catalog& catalog) const;
};

} // namespace twinrail::scenarios
