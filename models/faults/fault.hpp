#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/types.hpp"

namespace twinrail::models {

enum class FaultAction : std::uint8_t {
  drop,
  lose,
  duplicate,
  corrupt,
  delay,
  rail_down,
  rail_slow,
  rail_stall,
  kill,
  pause,
  link_down,
  link_slow
};

inline constexpr auto fault_action_names =
    std::to_array<std::string_view>({"drop", "lose", "duplicate", "corrupt", "delay", "rail_down",
                                     "rail_slow", "rail_stall", "kill", "pause", "link_down", "link_slow"});

constexpr bool acts_on_frames(FaultAction action) { return action <= FaultAction::delay; }
constexpr bool acts_on_rank(FaultAction action) {
  return action == FaultAction::kill || action == FaultAction::pause;
}
constexpr bool acts_on_links(FaultAction action) { return action >= FaultAction::link_down; }

/// An ack frame is an `ack`, a `credit` or both, by why it was sent.
enum class FrameKind : std::uint8_t { eager, rendezvous, clear_to_send, fragment, ack, credit };

enum class FramePart : std::uint8_t { data, header };

/// docs/faults.md says what each member means.
struct Fault {
  FaultAction action = FaultAction::drop;

  std::optional<core::RailIndex> rail;
  std::optional<core::Rank> from;
  std::optional<core::Rank> to; ///< The rank at which it acts.
  std::optional<FrameKind> frame;

  // Exactly one of these triggers it.
  std::optional<std::uint64_t> nth;
  std::optional<double> probability;
  std::optional<std::uint64_t> after_frames;
  std::optional<core::Time> at;

  std::optional<core::Time> lasts;
  std::optional<std::uint64_t> burst;
  std::optional<std::uint64_t> limit;
  std::optional<core::Time> by;
  std::optional<core::Time> jitter;
  std::optional<double> factor;
  std::optional<FramePart> part;
  std::optional<bool> reported;
  bool optional = false;
  std::vector<std::string> link; ///< Its two ends, or its name in a platform.
  std::optional<std::string> switch_name;

  bool must_fire() const { return !optional && probability.value_or(1) >= 1; }
  double slowdown() const { return factor.value_or(10); }
  /// As Routes::select takes it.
  std::vector<std::string> link_selector() const { return switch_name ? std::vector{*switch_name} : link; }
};

} // namespace twinrail::models
