#pragma once

#include "runtime/launch/run.hpp"
#include "scenarios/format/load.hpp"
#include "shell.hpp"

namespace twinrail::test {

using reports::Outcome;
using reports::Result;
using runtime::run_scenario;
using scenarios::Backend;
using Settings = std::vector<std::string>;

constexpr std::array<Backend, 2> both_backends{Backend::sim, Backend::shm};

Result run_text(std::string_view scenario, const Settings& settings = {}, Backend backend = Backend::sim);
Result run_file(const std::filesystem::path& file, const Settings& settings = {},
                Backend backend = Backend::sim);
Result record(const std::filesystem::path& file, const std::filesystem::path& trace,
              const Settings& settings = {}, Backend backend = Backend::sim);
void check_replays(const std::filesystem::path& trace);
/// Fails the test, showing the summary, unless the run met its expectations.
Result passing(const Result& result);

/// The .json files of a folder of the source tree, sorted.
std::vector<std::filesystem::path> scenarios_in(std::string_view folder);

std::string diagnosis_of(const Result& result);

/// The same digest, unless the scenario is a farm: who gets which of its tasks depends on timing.
void check_same_deliveries(const std::filesystem::path& scenario, const Result& one, const Result& other);

std::vector<pid_t> children_of(pid_t parent);

/// The command line, run in this process.
struct Invocation : Finished {
  explicit Invocation(const std::vector<std::string>& arguments, bool on_terminal = false);
};

/// The message of the InputError that it must throw.
std::string complaint_of(const std::function<void()>& action);

} // namespace twinrail::test
