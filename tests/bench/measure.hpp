#pragma once

// Core-to-core latency swings from second to second, so every round runs all contenders in turn, and only
// ratios of medians are worth quoting.

#include <fmt/format.h>

#include <filesystem>
#include <functional>

#include "reports/files.hpp"
#include "reports/result.hpp"
#include "reports/units.hpp"

namespace twinrail::bench {

namespace fs = std::filesystem;
using Command = std::vector<std::string>;

inline constexpr const char* twinrail_program = TWINRAIL_PROGRAM;
inline constexpr const char* one_thread_program = TWINRAIL_ONE_THREAD;
inline constexpr const char* peer_sources = TWINRAIL_PEER_SOURCES;
inline constexpr const char* scratch = TWINRAIL_SCRATCH;

struct Case {
  std::string pattern;
  std::uint64_t size;
  std::uint64_t count;
  int ranks = 2;

  std::string name() const { return pattern + ", " + reports::format_size(size); }
};

struct Contender {
  std::string name;
  std::function<double(const Case&)> measure;
};

Command operator+(Command command, const Command& more);

/// Of a command and all its children.
struct Usage {
  std::string output;
  double wall_seconds = 0;
  double cpu_seconds = 0;
  double peak_bytes = 0; ///< Of the largest process.
};

/// Throws unless it succeeds.
Usage run(Command command);
std::string compile(const std::string& name, const std::string& compiler, const std::string& source,
                    const Command& flags = {});

double median(std::vector<double> values);
std::vector<double> interleaved_medians(const std::vector<Contender>& contenders, const Case& work,
                                        int rounds);

/// The runs that were made while the two cores were equally far apart.
struct Distance {
  std::string name;
  double cache_line_ns = 0;
  std::size_t fewest_runs = 0; ///< Of any contender.
  std::vector<double> medians; ///< By contender.
};
/// Leaves out a distance at which some contender has had no run.
std::vector<Distance> medians_by_distance(const std::vector<Contender>& contenders, const Case& work,
                                          int rounds);

/// Returns the file's path.
std::string write_scenario(const Case& work);
Command twinrail_run(const Case& work, const Command& settings);
/// For a peer's program.
Command arguments_of(const Case& work);

// The parts.
void shared_memory(const std::vector<Case>& cases, int rounds, const std::string& open_mpi_5);
void mpi_provider(const std::vector<Case>& cases, int rounds);
void instructions(const std::vector<Case>& cases);
void traces(int rounds);
void simulation(const std::vector<Case>& cases, int rounds);
void scale(int rounds);
void million_ranks();
/// `htsim` is the folder in which its programs were built.
void fabric(const fs::path& htsim, int rounds);

} // namespace twinrail::bench
