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
inline constexpr const char* peer_sources = TWINRAIL_PEER_SOURCES;
inline constexpr const char* scratch = TWINRAIL_SCRATCH;

struct Case {
  std::string pattern;
  std::uint64_t size;
  std::uint64_t count;
  int ranks = 2;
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

Command twinrail_run(const Case& work, const Command& settings);
/// For a peer's program.
Command arguments_of(const Case& work);

// The parts.
void shared_memory(const std::vector<Case>& cases, int rounds, const std::string& open_mpi_5);
void traces(int rounds);
void simulation(const std::vector<Case>& cases, int rounds);
void scale(int rounds);
/// `htsim` is the folder in which its programs were built.
void fabric(const fs::path& htsim, int rounds);

} // namespace twinrail::bench
