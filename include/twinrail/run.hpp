#pragma once

// Ranks run in forked processes, so call these before your program starts a thread, and never from a rank.
// They throw InputError and Unavailable, std::invalid_argument for a Registry that breaks its rules, and
// std::runtime_error if a simulation crashes or a file cannot be written.

#include <filesystem>
#include <optional>
#include <vector>

#include "twinrail/errors.hpp"
#include "twinrail/registry.hpp"

namespace twinrail {

/// What to run: a file, or the text of one.
struct Source {
  std::filesystem::path file = {};
  std::string json = {};
  /// Each is KEY=VALUE, as for --set.
  std::vector<std::string> settings = {};
  /// As for --backend.
  std::string backend = "sim";
};

struct Result {
  std::string outcome; ///< "completed", "failed", "stalled" or "violated".
  bool passed = false; ///< Whether every expectation held.
  Seconds elapsed{};
  std::vector<Value> answers; ///< By rank, if the workload is an application.
  std::string digest;
  std::vector<std::string> diagnosis; ///< What went wrong, and which expectations were not met.
  /// Every number by its dotted path, such as "counters.retransmits" or "rails.net.frames".
  std::map<std::string, double> numbers;
  std::string json; ///< As in result.json.
};

/// Under mpirun or srun every task calls it; all learn `passed`, and only the first has an `outcome` and the
/// rest.
Result run(const Source& source, const Registry& registry = {});

struct Exploration {
  struct Failure {
    std::string scenario; ///< The smallest that fails, as JSON that `run` reproduces it from.
    Result result;
  };

  std::uint64_t runs = 0;
  std::optional<Failure> failure;
};

/// Simulates up to `runs` variations in faults, limits and timing, as `twinrail explore` does.
Exploration explore(const Source& source, const Registry& registry = {}, std::uint64_t runs = 2000);

struct Check {
  std::string name;
  std::string problem; ///< Empty if it passed.
};

/// Holds a kind of rail to the contract that the protocol relies on, as `twinrail conform` does.
std::vector<Check> check_conformance(const std::string& kind, const Registry& registry = {},
                                     const std::vector<std::string>& settings = {});

/// All of twinrail's commands, with what you have registered. Returns the exit status, and never throws.
int run_command_line(int argc, const char* const* argv, const Registry& registry = {});

} // namespace twinrail
