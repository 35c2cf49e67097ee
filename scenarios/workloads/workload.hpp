#pragma once

// What the ranks are to do, as a scenario states it. workloads/ turns it into programs.

#include <map>
#include <variant>
#include <vector>

#include "reports/osu.hpp"
#include "scenarios/workloads/schedule.hpp"
#include "scenarios/workloads/size_distribution.hpp"
#include "twinrail/value.hpp"

namespace twinrail::scenarios {

enum class PatternKind : std::uint8_t {
  pingpong,
  stream,
  ring,
  pairwise,
  incast,
  alltoall,
  farm,
  allreduce,
  bcast,
  random,
  permutation,
  allgather,
  reduce_scatter
};
enum class AllreduceAlgorithm : std::uint8_t { recursive_doubling, ring, hierarchical };

/// Before each round of a pattern.
struct ComputeTimes {
  std::map<core::Rank, core::Time> by_rank;
  std::optional<core::Time> otherwise;

  std::optional<core::Time> of(core::Rank rank) const {
    const auto own = by_rank.find(rank);
    return own != by_rank.end() ? own->second : otherwise;
  }
};

struct Pattern {
  PatternKind kind = PatternKind::pingpong;
  std::uint64_t size = 8;
  std::uint64_t count = 1;
  std::uint64_t warmup = 0;
  std::uint32_t window = 64;
  bool bidirectional = false;
  AllreduceAlgorithm algorithm{};
  ComputeTimes compute;
  // For `random`.
  double load = 0.5;
  std::optional<double> link_rate;
  std::optional<SizeDistribution> sizes;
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

struct WorkloadFile {
  std::string path;
  std::optional<double> flop_rate;
  std::shared_ptr<const Schedule> schedule;
};

/// Each has a stack of its own, and Linux limits the mappings of a process.
inline constexpr core::Rank most_application_ranks = 1 << 14;

/// One of the functions that a user's program has registered.
struct ApplicationCall {
  std::string name;
  Arguments arguments;
  bool depends_on_timing = false;
};

/// Each is two processes, and a few open files.
inline constexpr core::Rank most_program_ranks = 4096;

/// An MPI program. The name is only a label, since nothing but the command line can start a program.
struct MpiProgram {
  std::string name;
};

struct Job;
/// They run at once, and no two share a rank.
using Jobs = std::vector<Job>;

using Workload = std::variant<Pattern, Script, WorkloadFile, ApplicationCall, MpiProgram, Jobs>;

/// A pattern or a script on some of the ranks. It numbers those from 0, in the order given.
struct Job {
  std::string name;
  std::vector<core::Rank> ranks;
  Workload workload;
};

/// By rank, the position of its job. It is past the last for a rank that has none.
std::vector<std::uint32_t> job_of_each_rank(const Jobs& jobs, core::Rank ranks);

/// Makes a rank's computations take longer.
struct Straggler {
  std::optional<core::Rank> rank; ///< By default, every one.
  double probability = 1;
  double slowdown = 1;
  core::Time delay{};
};

/// Null unless the workload is a file.
std::shared_ptr<const Schedule> schedule_of(const Workload& workload);

/// Whether timing can decide who gets which message, and so the digest.
bool depends_on_timing(const Workload& workload);

/// Whether it has no any-tag receive and many tags, of which a late message should hold up only its own.
bool is_ordered_by_tag(const Workload& workload);

/// The OSU benchmark that it does the work of.
reports::OsuTest osu_test_of(const Pattern& pattern);

/// None for an application or a program, which do not tell.
Demand demand_of(const Workload& workload, core::Rank ranks, core::Rank ranks_per_node = 1);

} // namespace twinrail::scenarios
