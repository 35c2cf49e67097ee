#pragma once

#include <map>

#include "scenarios/workloads/schedule.hpp"

namespace twinrail::scenarios {

/// htsim's traffic format. Each connection is one message, which starts at a time or when others have ended.
class ConnectionMatrix final : public Schedule {
public:
  struct Connection {
    core::Rank from = 0;
    core::Rank to = 0;
    std::uint64_t size = 0;
    std::uint32_t line = 0;
    core::Time start{};
    // Positions among the triggers.
    std::optional<std::uint32_t> trigger;
    std::optional<std::uint32_t> on_sent;
    std::optional<std::uint32_t> on_received;
  };

  struct Trigger {
    /// How often it must be activated before its first connection starts.
    std::uint32_t activations = 1;
    bool is_multishot = false; ///< Each further connection takes one more.
  };

  /// Throws InputError if a connection could never start.
  ConnectionMatrix(NamedText file, core::Rank nodes, std::vector<Connection> connections,
                   const std::vector<Trigger>& triggers);

  Program program(core::Rank rank, Clock& clock, double flop_rate) const override;
  std::string place_of(core::Rank rank, std::uint32_t step) const override;

private:
  /// A connection, and the activations that it waits for.
  struct Target {
    std::uint32_t connection;
    std::uint32_t activations;
  };
  /// An end of one connection activates a trigger for the targets at one rank.
  struct Notice {
    std::uint32_t connection;
    std::uint32_t trigger;
    core::Rank from;
  };
  struct Part {
    std::vector<std::uint32_t> receives;
    std::vector<std::uint32_t> timed_sends;               ///< By their start.
    std::map<std::uint32_t, std::vector<Target>> targets; ///< By trigger.
    std::vector<Notice> notices;                          ///< Those that come from other ranks.
  };

  Part& part_of(core::Rank rank) { return parts_[static_cast<std::size_t>(rank)]; }
  void require_all_to_start(const std::vector<std::vector<Target>>& targets) const;
  void plan_notices();
  core::Tag tag_of_trigger(std::uint32_t trigger) const {
    return static_cast<core::Tag>(connections_.size() + trigger);
  }
  /// The triggers that one end of a connection activates when it is done, each with a rank that listens.
  std::vector<std::pair<std::uint32_t, core::Rank>> activations_at(std::uint32_t index, bool is_sender) const;

  std::string name_;
  std::vector<Connection> connections_;
  std::vector<std::vector<core::Rank>> listeners_; ///< By trigger: the ranks that its connections start from.
  std::vector<Part> parts_;
};

} // namespace twinrail::scenarios
