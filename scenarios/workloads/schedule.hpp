#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/containers/flat_map.hpp"
#include "scenarios/workloads/program.hpp"

namespace twinrail::scenarios {

/// The operations of every rank, as a file gives them.
class Schedule {
public:
  virtual ~Schedule() = default;

  /// The schedule must outlive it.
  virtual Program program(core::Rank rank, Clock& clock, double flop_rate) const = 0;
  /// The file and line of an operation.
  virtual std::string place_of(core::Rank rank, std::uint32_t step) const = 0;
  /// Sentences on how the file's format could be the cause of a stall.
  virtual std::vector<std::string> stall_hints(std::uint32_t /*eager_limit*/) const { return {}; }

  core::Rank ranks = 0;
  Demand demand;
  bool depends_on_timing = false;
  bool has_any_tag = false;
  bool is_ordered_by_tag = false;
  bool counts_flops = false;
  bool computes = false; ///< A computation on the protocol's own processor, which therefore holds it up.
  std::vector<std::string> notes;
  /// Of all its files together, from which `parse_schedule` makes the same again.
  std::string text;
};

struct NamedText {
  std::string name;
  std::string text;
};

// These throw InputError.

/// A GOAL schedule, a connection matrix, an SMPI trace, or a list of SMPI traces.
std::shared_ptr<const Schedule> read_schedule(const std::filesystem::path& file);
/// One of the first three.
std::shared_ptr<const Schedule> parse_schedule(NamedText file);
std::shared_ptr<const Schedule> parse_goal(NamedText file);
std::shared_ptr<const Schedule> parse_connection_matrix(NamedText file);
std::shared_ptr<const Schedule> parse_smpi(std::vector<NamedText> files);

/// The room that a receive needs for whichever message it matches.
class LargestSends {
public:
  void add(core::Rank sender, const core::Envelope& to, std::uint64_t size);
  std::uint64_t matching(core::Rank receiver, const core::Envelope& from);

private:
  core::FlatMap<std::uint64_t, std::uint64_t> largest_;
};

} // namespace twinrail::scenarios
