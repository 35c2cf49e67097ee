#pragma once

#include <deque>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "core/status.hpp"
#include "reports/osu.hpp"
#include "scenarios/generator.hpp"

namespace twinrail::scenarios {

enum class Verb : std::uint8_t { send, ssend, bsend, isend, recv, irecv, probe, waitall, compute, waitany };

constexpr bool is_send(Verb verb) { return verb <= Verb::isend; }
constexpr bool is_receive(Verb verb) { return verb == Verb::recv || verb == Verb::irecv; }
constexpr bool is_blocking(Verb verb) { return verb != Verb::isend && verb != Verb::irecv; }

/// What a step of a script must get.
struct StepExpectation {
  std::optional<core::Rank> from;
  std::optional<core::Tag> tag;
  std::optional<std::uint64_t> size;
  std::optional<core::Error> error;
  std::optional<core::Time> within;
};

/// How a program that depends on timing learns what its receives got. `waitany` waits until there is a
/// status.
struct Receipts {
  /// A message of this size only paces the pattern, and is left out of its figures.
  std::uint64_t size_of_notice = 0;
  std::deque<core::Status> statuses;

  core::Status take() {
    const core::Status oldest = statuses.front();
    statuses.pop_front();
    return oldest;
  }
};

/// One thing for a rank to do.
struct Operation {
  Verb verb = Verb::waitall;
  core::Envelope envelope;
  std::uint64_t size = 0;
  core::Time time{};
  /// False for messages that only pace a pattern, and are left out of its figures.
  bool counted = true;
  /// For a script: the step's position and expectation.
  std::uint32_t step = 0;
  const StepExpectation* expect = nullptr;
  Receipts* receipts = nullptr;
  std::uint64_t repeat = 1; ///< At least once.
};

using Program = Generator<Operation>;

enum class PatternKind : std::uint8_t { pingpong, stream, ring, pairwise, incast, alltoall, farm };

struct Pattern {
  PatternKind kind = PatternKind::pingpong;
  std::uint64_t size = 8;
  std::uint64_t count = 1;
  std::uint64_t warmup = 0;
  std::uint32_t window = 64;
  bool bidirectional = false;
};

struct Step {
  Verb verb = Verb::waitall;
  std::optional<core::Rank> to;
  std::optional<core::Rank> from;
  std::optional<core::Tag> tag;
  std::optional<core::Context> context;
  std::optional<std::uint64_t> size;
  std::optional<core::Time> time;
  std::optional<std::uint64_t> repeat;
  std::optional<StepExpectation> expect;
};

using Script = std::map<core::Rank, std::vector<Step>>;
using Workload = std::variant<Pattern, Script>;

enum class Stage : std::uint8_t { warmup, timed };

/// The workload must outlive the program.
Program program_for(const Workload& workload, Stage stage, core::Rank rank, core::Rank ranks);

/// The one workload in which who gets which message depends on timing.
bool is_farm(const Workload& workload);

/// The OSU benchmark that it does the work of.
reports::OsuTest osu_test_of(const Pattern& pattern);

/// A workload's extent, in floating point because products of the limits overflow 64 bits.
struct Demand {
  double messages = 0; ///< Counted ones, in all.
  std::uint64_t largest_buffer = 0;
  /// The most that the buffers of unfinished operations can add up to, over all ranks.
  double buffer_bytes = 0;
};

Demand demand_of(const Workload& workload, core::Rank ranks);

} // namespace twinrail::scenarios
