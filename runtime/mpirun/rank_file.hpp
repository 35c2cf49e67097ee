#pragma once

#include <array>
#include <climits>

#include "runtime/control/hello.hpp"

namespace twinrail::runtime {

/// How far a rank's program has got.
enum class Stage : std::uint8_t {
  not_found,   ///< It could not be started, which is the user's mistake.
  unavailable, ///< It could not be started here.
  before_init,
  in_init,
  running,
  in_finalize,
  finalized,
  stopped, ///< twinrail has ended it.
};

/// What twinrail tells a rank before it starts.
struct RankPlan {
  core::Rank ranks = 0;
  bool is_simulated = true;
  double cpu_factor = 0;
  // For real rails.
  FixedText<32> backend;
  std::uint64_t job_key = 0;
  std::uint64_t rails = 0;
  bool spans_nodes = false;
  bool is_first_on_node = false;
  bool shares_its_core = false;
  bool records = false;
  bool is_far = false; ///< It is not on twinrail's own node.
};

/// A file in memory that a rank's agent shares with the MPI process. On real rails, text follows this struct:
/// first the scenario, and at the end the rank's result in its place.
struct RankFile {
  static constexpr const char* variable = "TWINRAIL_RANK_FILE";
  using Path = FixedText<128>;

  // From the process.
  Stage stage = Stage::before_init;
  bool has_result = false;
  FixedText<1024> last_words; ///< Why it ended, such as "called MPI_Abort with code 3".

  // From the agent.
  RankPlan plan;
  Hello hello;
  Path socket;
  FixedText<PATH_MAX> library;
  std::int32_t launcher_id = 0; ///< A process from which all of the node's ranks descend.
  Path trace_spool;
  /// In the order in which they are asked for: the job's board, its shm segments, and the trace's page.
  std::array<Path, core::max_rails + 2> memories;
};

} // namespace twinrail::runtime
