#pragma once

#include <span>

#include "scenarios/workloads/schedule.hpp"

namespace twinrail::scenarios {

/// One rank's operations, and which wait for which.
struct GoalGraph {
  /// Tags have 32 bits, and this one is the wildcard.
  static constexpr std::uint32_t any_tag = UINT32_MAX;

  struct Task {
    core::Envelope envelope() const { return {peer, tag == any_tag ? core::WideTag{core::any_tag} : tag}; }

    Verb verb{};
    std::uint16_t cpu = 0;
    core::Rank peer = 0;
    std::uint32_t tag = 0;
    std::uint32_t line = 0;
    std::uint32_t prerequisites = 0;
    std::uint32_t first_edge = 0;
    std::uint64_t amount = 0; ///< Bytes, or nanoseconds.
  };
  struct Edge {
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    bool follows_start = false; ///< And not the end.
  };

  std::vector<Task> tasks;
  std::vector<Edge> edges; ///< Sorted by `from`.

  std::span<const Edge> edges_from(std::uint32_t task) const {
    const std::size_t end = task + 1 < tasks.size() ? tasks[task + 1].first_edge : edges.size();
    return std::span(edges).subspan(tasks[task].first_edge, end - tasks[task].first_edge);
  }
};

class GoalSchedule final : public Schedule {
public:
  /// Takes graphs whose edges are in any order. Throws InputError for a cycle.
  GoalSchedule(NamedText file, std::vector<GoalGraph> graphs);

  Program program(core::Rank rank, Clock& clock, double flop_rate) const override;
  std::string place_of(core::Rank rank, std::uint32_t step) const override;
  std::vector<std::string> stall_hints(std::uint32_t eager_limit) const override;

private:
  Operation operation_of(const GoalGraph::Task& message) const;
  void fit_receives_to_sends();
  void survey(const GoalGraph& graph);
  void look_for_races(const GoalGraph& graph);

  std::string name_;
  std::vector<GoalGraph> graphs_;
  bool has_wide_tags_ = false;
};

} // namespace twinrail::scenarios
